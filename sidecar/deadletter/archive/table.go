package archive

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
)

// TableRow is one row of a CSV file, or in Err why it cannot be read.
type TableRow struct {
	// Names are the header's, in lower case and with _ for spaces.
	Names, Cells []string
	// Line is where it starts, counting from 1.
	Line int
	Err  error
}

// Cell returns a cell, or "" if the row is too short.
func (r *TableRow) Cell(i int) string {
	if i >= len(r.Cells) {
		return ""
	}
	return r.Cells[i]
}

// ReadTable yields the rows of CSV as tools save it: with any usual separator, empty rows, and a
// title above the header, which is the first line that isHeader accepts. Its own error means that no more can be read.
func ReadTable(r io.Reader, isHeader func(names []string) bool) iter.Seq2[TableRow, error] {
	return func(yield func(TableRow, error) bool) {
		lines := newLineReader(r, MaxLine)
		if h, found := lines.seekHeader(isHeader); found {
			h.rows(lines)(yield)
		} else if err := lines.err(); err != nil {
			yield(TableRow{}, err)
		}
	}
}

// HasHeader says whether ReadTable would find one in a file that begins so.
func HasHeader(head []byte, isHeader func(names []string) bool) bool {
	_, found := newLineReader(bytes.NewReader(head), MaxLine).seekHeader(isHeader)
	return found
}

func (l *lineReader) seekHeader(isHeader func([]string) bool) (h header, found bool) {
	for range maxPreamble {
		if !l.next() {
			break
		}
		if h, found = findHeader(l.raw, isHeader); found {
			break
		}
	}
	return h, found
}

// header is a CSV file's first row.
type header struct {
	separator rune
	names     []string
}

const maxHeader = 1 << 20

func findHeader(line []byte, isHeader func([]string) bool) (header, bool) {
	if len(line) > maxHeader {
		return header{}, false
	}
	for _, separator := range ",;\t|" {
		h := header{separator: separator}
		in := cellReader{lineReader: &lineReader{in: bufio.NewReader(bytes.NewReader(line)), limit: maxHeader}, separator: separator}
		cells, _ := in.row()
		if h.names = namesOf(cells); isHeader(h.names) {
			return h, true
		}
	}
	return header{}, false
}

func namesOf(cells []string) (names []string) {
	for _, cell := range cells {
		names = append(names, strings.Join(strings.Fields(strings.ToLower(strings.TrimPrefix(cell, "\ufeff"))), "_"))
	}
	return names
}

func (h header) rows(lines *lineReader) iter.Seq2[TableRow, error] {
	return func(yield func(TableRow, error) bool) {
		for in := (cellReader{lineReader: lines, separator: h.separator}); lines.ended == nil; {
			row := TableRow{Names: h.names, Line: lines.number + 1}
			row.Cells, row.Err = in.row()
			switch {
			case lines.err() != nil:
				yield(TableRow{}, lines.err())
				return
			case row.Err != nil:
				row.Err = fmt.Errorf("%w, so nothing up to the end of line %d was read", row.Err, lines.number)
			case h.isFiller(row.Cells):
				continue
			}
			if !yield(row, nil) {
				return
			}
		}
	}
}

// isFiller knows an empty row, and the header of a second file that was joined on.
func (h header) isFiller(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" }) ||
		len(cells[0]) <= maxHeader && namesOf(cells[:1])[0] == h.names[0] && slices.Equal(namesOf(cells), h.names)
}
