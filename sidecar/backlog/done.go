package backlog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter/archive"
	"github.com/outrigger-sidecar/outrigger/sidecar/spool"
)

// idColumns are the names of a column of event IDs, the surest first.
var idColumns = []string{"event_id", "eventid", "idempotency_key", "message_id", "messageid", "uuid", "id"}

func idColumn(names []string) int {
	for _, name := range idColumns {
		if i := slices.Index(names, name); i >= 0 {
			return i
		}
	}
	return -1
}

// checkColumn refuses a table such as id,order_id, whose own row numbers could resolve the letters of other events.
func checkColumn(names []string) error {
	other := slices.IndexFunc(names, func(name string) bool { return strings.HasSuffix(name, "_id") })
	if names[idColumn(names)] != "id" || other < 0 {
		return nil
	}
	return fmt.Errorf("the event IDs could be in the column id or in %q; rename the right one event_id", names[other])
}

// ReadDone reads event IDs: one a line, or a column of CSV.
func ReadDone(r io.Reader) (ids []string, problems []deadletter.Problem, err error) {
	text, err := spool.ReadAll(archive.WithoutBOM(r), archive.MaxLine)
	if errors.Is(err, spool.ErrTooLong) {
		err = fmt.Errorf("the list is longer than %d MiB; split it, and import each part", archive.MaxLine>>20)
	}
	if err != nil {
		return nil, nil, err
	}
	if !bytes.Contains(text, []byte("\n")) {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	take := func(line int, id string, err error) {
		id = strings.TrimPrefix(strings.Trim(id, " \t\r\n\u00a0\ufeff"), "'")
		switch {
		case err != nil:
		case decoration.MatchString(id):
			return
		case !utf8.ValidString(id) || strings.ContainsRune(id, 0):
			err = errors.New("not UTF-8; save the file as UTF-8")
		case rounded.MatchString(id):
			err = errors.New("a spreadsheet has rounded this ID to a number; export it again with the column as text")
		default:
			ids = append(ids, id)
			return
		}
		problems = append(problems, deadletter.Problem{Line: line, Error: err.Error()})
	}

	isHeader := func(names []string) bool { return idColumn(names) >= 0 }
	if archive.HasHeader(text, isHeader) {
		for row, err := range archive.ReadTable(bytes.NewReader(text), isHeader) {
			if err == nil {
				err = checkColumn(row.Names)
			}
			if err != nil {
				return nil, nil, err
			}
			take(row.Line, row.Cell(idColumn(row.Names)), row.Err)
		}
		return ids, problems, nil
	}
	for i, line := range strings.Split(string(text), "\n") {
		var err error
		// A spreadsheet may add empty columns, and quotes.
		id := strings.Trim(line, ",; \t\r\"")
		if strings.ContainsAny(id, ",;\t\r\"") {
			err = errors.New("more than an ID is here; write one a line, or add a header that names their column event_id")
		}
		take(i+1, id, err)
	}
	return ids, problems, nil
}

// DoneParts cuts a list of IDs into parts that each fit a request.
func DoneParts(ids []string) iter.Seq[[]string] {
	// Even with every byte escaped, this is within the API's limit.
	const mostBytes = 3 << 20
	return func(yield func([]string) bool) {
		from, size := 0, 0
		for i, id := range ids {
			if size += len(id); size >= mostBytes || i+1-from == deadletter.MaxDoneIDs || i+1 == len(ids) {
				if !yield(ids[from : i+1]) {
					return
				}
				from, size = i+1, 0
			}
		}
	}
}

// decoration is nothing, or what psql and others print around a list.
var decoration = regexp.MustCompile(`^[[:punct:]]*$|^\(\d+ rows?\)$`)

var rounded = regexp.MustCompile(`^\d([.,]\d+)?[Ee]\+\d+$|^\d+[.,]0+$`)
