package main

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter/archive"
	"github.com/outrigger-sidecar/outrigger/sidecar/printable"

	"github.com/spf13/cobra"
)

func printJSON[T any](w io.Writer, value T) error {
	return json.MarshalEncode(jsontext.NewEncoder(w, jsontext.AllowInvalidUTF8(true)), value, json.Deterministic(true))
}

// printAnswer prints as JSON or for people, as --json says.
func printAnswer[T any](cmd *cobra.Command, answer T, forPeople func(io.Writer, T)) error {
	if wantsJSON(cmd) {
		return printJSON(cmd.OutOrStdout(), answer)
	}
	forPeople(cmd.OutOrStdout(), answer)
	return nil
}

// printIndented prints someone else's text a line at a time.
func printIndented(w io.Writer, text string) {
	for line := range strings.Lines(text) {
		fmt.Fprint(w, "  ")
		// A line can be a whole body.
		for piece := range archive.Text(strings.TrimRight(line, "\r\n")).Pieces() {
			fmt.Fprint(w, printable.Line(string(piece)))
		}
		fmt.Fprintln(w)
	}
}

// table lines up columns. Every cell is made printable, and an empty one shows as a dash.
type table struct{ w *tabwriter.Writer }

func newTable(w io.Writer, headings ...string) table {
	t := table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
	if len(headings) > 0 {
		t.row(headings...)
	}
	return t
}

func (t table) row(cells ...string) {
	for i, cell := range cells {
		if cells[i] = printable.Line(cell); cell == "" {
			cells[i] = "-"
		}
	}
	fmt.Fprintln(t.w, strings.Join(cells, "\t"))
}

// fact is a row that is left out if it has no value.
func (t table) fact(name, value string) {
	if value != "" {
		t.row(name, value)
	}
}

func (t table) flush() { _ = t.w.Flush() }
