package archive

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
)

// Row is one letter of a file, or in Err why it cannot be used.
type Row struct {
	Entry
	// Large, if set, stands in for the entry's payloads. It reads them from the file: each once, in order, and before the next row.
	Large func(revision int) (message.Message, error)
	// Line is where it starts, counting from 1.
	Line int
	Err  error
}

// maxPreamble is how many lines, such as a title, may stand before the first record or the CSV header.
const maxPreamble = 20

// Read yields the rows of an export in either format. Its own error means that no more can be read.
func Read(r io.Reader) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		pull, stop := iter.Pull2(records(r))
		defer stop()
		(&joiner{pull: pull}).rows(yield)
	}
}

// numbered is a record of a file, or in err why it cannot be read.
type numbered struct {
	Record
	line int
	err  error
}

func records(r io.Reader) iter.Seq2[numbered, error] {
	return func(yield func(numbered, error) bool) {
		lines := newLineReader(r, maxRecord)
		var preamble []int
		for len(preamble) < maxPreamble && lines.next() {
			if err := reformatted(lines.text); err != nil {
				yield(numbered{}, err)
				return
			}
			if lines.text[0] == '{' {
				readJSON(lines, preamble, yield)
				return
			}
			if header, found := findHeader(lines.raw, isExport); found {
				header.read(lines, yield)
				return
			}
			preamble = append(preamble, lines.number)
		}
		if err := lines.err(); err != nil {
			yield(numbered{}, err)
		} else if len(preamble) > 0 {
			yield(numbered{}, problem.Invalid.Errorf("this is not what dlq export writes: one JSON object a line, or CSV whose header has the columns id and details; nor is it an export of Laravel's failed_jobs, which has a column named payload"))
		}
	}
}

var arrayStart = regexp.MustCompile(`^\[\s*(\{|$)`)

// reformatted tells from its first line of JSON that a tool has laid a file out anew, so that no line is a record.
func reformatted(line []byte) error {
	switch {
	case string(line) == "{":
		return problem.Invalid.Errorf("this JSON is pretty-printed, and an export has one letter a line; import the output of: jq -c . FILE")
	case arrayStart.Match(line):
		return problem.Invalid.Errorf("this is a JSON array, and an export has one letter a line; import the output of: jq -c '.[]' FILE")
	}
	return nil
}

func readJSON(lines *lineReader, preamble []int, yield func(numbered, error) bool) {
	for _, line := range preamble {
		if !yield(numbered{line: line, err: errNotAnObject}, nil) {
			return
		}
	}
	for more := true; more; more = lines.next() {
		r := numbered{line: lines.number}
		if r.err = decode(lines.text, &r.Record); !yield(r, nil) {
			return
		}
	}
	if err := lines.err(); err != nil {
		yield(numbered{}, err)
	}
}

var errNotAnObject = errors.New("not a whole JSON object in UTF-8; each letter must be on one line, as dlq export writes it")

// noNullCounts refuses a null that would be read as 0.
var noNullCounts = json.WithUnmarshalers(json.UnmarshalFromFunc(func(d *jsontext.Decoder, _ *int) error {
	if d.PeekKind() == 'n' {
		return errors.New("null is not a number")
	}
	return errors.ErrUnsupported // which leaves it to the usual decoding
}))

// decode's errors quote no values, since they may end up in a job's log.
func decode[T any](text []byte, into *T) error {
	err := json.Unmarshal(text, into, json.RejectUnknownMembers(true), noNullCounts)
	if _, broken := errors.AsType[*jsontext.SyntacticError](err); broken {
		return errNotAnObject
	}
	wrong, found := errors.AsType[*json.SemanticError](err)
	switch {
	case !found:
		return err
	case wrong.JSONPointer == "":
		return errNotAnObject
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("an export has no field %s; import a file that dlq export wrote", wrong.JSONPointer[1:])
	}
	return fmt.Errorf("%s has the wrong form; import a file that dlq export wrote", wrong.JSONPointer[1:])
}
