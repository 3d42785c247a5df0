package archive

import (
	"bytes"
	"encoding/csv"
	"errors"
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

func findHeader(line []byte, isHeader func([]string) bool) (header, bool) {
	const longest = 1 << 20
	if len(line) > longest {
		return header{}, false
	}
	for _, separator := range ",;\t|" {
		h := header{separator: separator}
		cells, _ := h.reader(bytes.NewReader(line)).Read()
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

func (h header) reader(r io.Reader) *csv.Reader {
	in := csv.NewReader(r)
	in.Comma, in.FieldsPerRecord, in.TrimLeadingSpace = h.separator, -1, h.separator != '\t'
	// Database clients quote nothing between tabs.
	in.LazyQuotes = h.separator == '\t'
	return in
}

func (h header) rows(lines *lineReader) iter.Seq2[TableRow, error] {
	return func(yield func(TableRow, error) bool) {
		for in := h.reader(lines); ; {
			lines.startRow()
			cells, err := in.Read()
			row := TableRow{Names: h.names}
			switch bad, broken := errors.AsType[*csv.ParseError](err); {
			case broken:
				row.Line = lines.number + bad.StartLine
				row.Err = fmt.Errorf("the row's quotes do not match, so nothing up to the end of line %d was read", lines.number+bad.Line)
			case err != nil:
				if err := lines.err(); err != nil {
					yield(TableRow{}, err)
				}
				return
			case h.isFiller(cells):
				continue
			default:
				line, _ := in.FieldPos(0)
				row.Line, row.Cells = lines.number+line, cells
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
		namesOf(cells[:1])[0] == h.names[0] && slices.Equal(namesOf(cells), h.names)
}
