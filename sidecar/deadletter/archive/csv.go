package archive

import (
	"encoding/csv"
	"encoding/json/v2"
	"fmt"
	"io"
	"slices"

	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
)

// CSVWriter writes records as CSV that a spreadsheet neither runs nor alters.
type CSVWriter struct {
	out   *csv.Writer
	cells []string
}

// NewCSVWriter starts a file. Nothing reaches w until there is a buffer's worth, or Flush.
func NewCSVWriter(w io.Writer) *CSVWriter {
	out := &CSVWriter{out: csv.NewWriter(w), cells: make([]string, len(columns))}
	for i, c := range columns {
		out.cells[i] = c.name
	}
	// Without the mark, Excel takes the file for a local code page.
	out.cells[0] = "\ufeff" + out.cells[0]
	_ = out.out.Write(out.cells)
	return out
}

// Write adds a record.
func (w *CSVWriter) Write(r *Record) error {
	for i, c := range columns {
		w.cells[i] = c.write(r)
	}
	return w.out.Write(w.cells)
}

// Flush writes what is buffered.
func (w *CSVWriter) Flush() error {
	w.out.Flush()
	return w.out.Error()
}

func isExport(names []string) bool {
	return slices.Contains(names, "id") && slices.Contains(names, "details")
}

func (h header) read(lines *lineReader, yield func(numbered, error) bool) {
	places := make([]int, len(columns))
	for i, c := range columns {
		places[i] = slices.Index(h.names, c.name)
		if places[i] < 0 || slices.Contains(h.names[places[i]+1:], c.name) {
			yield(numbered{}, problem.Invalid.Errorf("line %d must have one column named %s, as dlq export writes it", lines.number, c.name))
			return
		}
	}
	for cells, err := range h.rows(lines) {
		r := numbered{line: cells.Line, err: cells.Err}
		if err == nil && r.err == nil {
			r.err = r.fromCells(cells.Cells, places)
		}
		if !yield(r, err) {
			return
		}
	}
}

func (r *Record) fromCells(cells []string, places []int) error {
	for i, c := range columns {
		if places[i] >= len(cells) {
			return fmt.Errorf("the row ends before the column %s", c.name)
		}
		if err := c.read(r, cells[places[i]]); err != nil {
			return fmt.Errorf("column %s: %w", c.name, err)
		}
	}
	return nil
}

// detailsCell spells out what a spreadsheet with another separator would split on. In JSON it can only be in a string.
func detailsCell(r *Record) string {
	text, err := json.Marshal(&r.Details)
	if err != nil {
		panic(err) // every field has a JSON form
	}
	return formula.ReplaceAllStringFunc(string(text), func(s string) string {
		return fmt.Sprintf(`\u%04x%s`, s[0], s[1:])
	})
}
