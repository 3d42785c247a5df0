package main

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/outrigger-sidecar/outrigger/sidecar/api"
	"github.com/outrigger-sidecar/outrigger/sidecar/client"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter/archive"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
)

var exportFormats = []string{"jsonl", "csv"}

func dlqExportCommand() *cobra.Command {
	var req api.ExportRequest
	var output, format string
	cmd := &cobra.Command{
		Use:   "export [ID...] --reason TEXT",
		Short: "Write letters out whole, payloads included",
		Long: `Write letters out whole, with their stories and every revision, as JSON Lines or as CSV that is safe
to open in a spreadsheet. Nothing is masked, so it needs an approver and is audited. The letters stay.`,
		Example:           "  outrigger dlq export --route orders --reason 'for the payments team' -o orders.csv",
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			req.Selection.IDs = args
			if format == "" && strings.EqualFold(filepath.Ext(output), ".csv") {
				format = "csv"
			}
			if format != "" && format != "jsonl" && format != "csv" {
				return problem.Invalid.Unknown("format", format, exportFormats)
			}
			export := func(w io.Writer) (int, error) { return exportLetters(cmd, req, format == "csv", w) }
			var n int
			if output == "" || output == "-" {
				n, err = export(cmd.OutOrStdout())
			} else {
				n, err = writeWhole(output, export)
			}
			if err == nil {
				fmt.Fprintf(cmd.ErrOrStderr(), "Exported %s.\n", lettersText(n))
			}
			return err
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "the `file` to write, which only you can read (default standard output)")
	cmd.Flags().StringVar(&format, "format", "", "the `format`: jsonl or csv (default by the file's name, or jsonl)")
	_ = cmd.RegisterFlagCompletionFunc("format", completeFrom(exportFormats))
	addReasonFlag(cmd, &req.Reason)
	addSelectionFlags(cmd, &req.Selection)
	return cmd
}

func exportLetters(cmd *cobra.Command, req api.ExportRequest, asCSV bool, w io.Writer) (n int, err error) {
	meter := newProgress(cmd)
	defer meter.clear()
	update := func(n int) { meter.update("%d letters exported", n) }
	request := client.Post("/v1/letters/export", req)
	if !asCSV {
		err := copyLines(cmd, request, w, func(line []byte) {
			n += archive.LettersIn(line)
			update(n)
		})
		return n, err
	}
	c, err := connect(cmd)
	if err != nil {
		return 0, err
	}
	out := archive.NewCSVWriter(w)
	for record, err := range c.Many[archive.Record](cmd.Context(), request) {
		if err == nil {
			err = out.Write(&record)
		}
		if err != nil {
			if n > 0 {
				_ = out.Flush()
			}
			return n, err
		}
		n += record.Letters()
		update(n)
	}
	return n, out.Flush()
}
