package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/outrigger-sidecar/outrigger/sidecar/client"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter/archive"
	"github.com/outrigger-sidecar/outrigger/sidecar/printable"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
	"github.com/outrigger-sidecar/outrigger/sidecar/spool"
)

func dlqRepairCommand() *cobra.Command {
	var req deadletter.RepairRequest
	var file, patch string
	cmd := &cobra.Command{
		Use:   "repair [ID...] --reason TEXT [--file FILE | --patch PATCH]",
		Short: "Store a corrected body beside a letter's original",
		Long: `Store a corrected body beside a letter's original: from a file, from $EDITOR, or by a JSON Patch
over a selection. The new body must fit the route's schema. The event ID stays, and nothing is
sent until a replay. The editor shows the payload, so it needs an approver and is audited.`,
		Example: `  outrigger dlq repair ID --file fixed.json --reason 'amount was a string'
  outrigger dlq repair --cause 3f2a9c1d0b7e --reason 'currency was missing' \
    --patch '[{"op": "add", "path": "/currency", "value": "EUR"}]'`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			req.Selection.IDs = args
			switch {
			case cmd.Flag("patch").Changed:
				return repairByPatch(cmd, req, patch)
			case len(args) != 1:
				return errors.New("name one letter by its ID, or repair a selection with --patch")
			case !cmd.Flag("file").Changed:
				return repairInEditor(cmd, req)
			}
			body, err := readText(cmd, file)
			if err != nil {
				return err
			}
			req.Body = archive.Text(body)
			return runRepair(cmd, req)
		},
	}
	cmd.Flags().StringVarP(&file, "file", "f", "", "the `file` that holds the new body, or - for standard input")
	cmd.Flags().StringVar(&patch, "patch", "", "a JSON `patch` (RFC 6902), or the name of a file that holds one")
	cmd.MarkFlagsMutuallyExclusive("file", "patch")
	addReasonFlag(cmd, &req.Reason)
	cmd.Flags().BoolVar(&req.DryRun, "dry-run", false, "check the repair and show the diff, but store nothing")
	cmd.Flags().BoolVar(&req.Reveal, "reveal", false, "show values in the diff; needs an approver, and is audited")
	addYesFlag(cmd)
	addSelectionFlags(cmd, &req.Selection)
	return cmd
}

// repairByPatch asks first, unless the letters are named one by one.
func repairByPatch(cmd *cobra.Command, req deadletter.RepairRequest, patch string) (err error) {
	if req.Patch = strings.TrimSpace(patch); !strings.HasPrefix(req.Patch, "[") && !strings.HasPrefix(req.Patch, "{") {
		if req.Patch, err = readText(cmd, patch); err != nil {
			return err
		}
	}
	if !utf8.ValidString(req.Patch) {
		return errors.New("the patch is not UTF-8, as JSON must be; save the file as UTF-8")
	}
	if req.DryRun || len(req.Selection.IDs) > 0 {
		return runRepair(cmd, req)
	}
	count, err := countLetters(cmd, deadletter.Repair, req.Target)
	if err != nil {
		return err
	}
	if yes, _ := cmd.Flags().GetBool("yes"); !yes && count.Count > 0 {
		trial := req
		trial.Selection, trial.DryRun = selection.Query{IDs: []string{count.First}}, true
		first, err := followReport(cmd, client.Post("/v1/letters/repair", trial))
		if err != nil {
			return err
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Selected %s.\n", countText(&count))
		printDiffs(cmd.ErrOrStderr(), first.Diffs)
		if err := problemsOf(&first); err != nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "The first would fail: %s\n", err)
		}
		if err := confirm(cmd, "Repair "+lettersText(count.Count)+"?"); err != nil {
			return err
		}
	}
	req.Selection, req.Ticket = selection.Query{}, count.Ticket
	return runRepair(cmd, req)
}

func runRepair(cmd *cobra.Command, req deadletter.RepairRequest) error {
	return runReport(cmd, client.PostBodies("/v1/letters/repair", req), func(w io.Writer, r deadletter.Report) {
		printDiffs(w, r.Diffs)
		printOutcome(w, r, "Repaired", "repair", "they failed the patch's test, or had moved on")
		if r.Done > 0 && !r.DryRun {
			fmt.Fprintln(w, "A dead letter's new revision is sent by a replay that is planned from now on: outrigger replay plan")
		}
	})
}

func printDiffs(w io.Writer, diffs []deadletter.Diff) {
	for _, d := range diffs {
		fmt.Fprintf(w, "Letter %s, revision %d\n", d.Letter, d.Revision)
		for _, e := range d.Edits {
			if e.Before == e.After {
				fmt.Fprintf(w, "  ~ %s: %s (a new value, masked)\n", printable.Line(cmp.Or(e.Path, "body")), printable.Line(clipText(e.After, 2000)))
				continue
			}
			for _, side := range [][2]string{{"-", e.Before}, {"+", e.After}} {
				if side[1] != "" {
					fmt.Fprintf(w, "  %s %s: %s\n", side[0], printable.Line(cmp.Or(e.Path, "body")), printable.Line(clipText(side[1], 2000)))
				}
			}
		}
		switch {
		case d.More > 0:
			fmt.Fprintf(w, "  and %d more changes\n", d.More)
		case d.TooLarge:
			fmt.Fprintln(w, "  (the bodies are too large to compare, so only their shapes were)")
		case d.ShapeOnly:
			fmt.Fprintln(w, "  (masked values were not compared, which takes an approver and a reason)")
		case len(d.Edits) == 0:
			fmt.Fprintln(w, "  (no value differs)")
		}
	}
}

// readText reads a file that a person wrote, or with "-" standard input.
func readText(cmd *cobra.Command, name string) (string, error) {
	in, err := openInput(cmd, name)
	if err != nil {
		return "", err
	}
	defer in.Close()
	text, err := spool.ReadAll(archive.WithoutBOM(in), archive.MaxBody)
	if errors.Is(err, spool.ErrTooLong) {
		err = fmt.Errorf("%s is larger than %d MiB, which no message is; check that it is the right file", name, archive.MaxBody>>20)
	}
	return string(archive.TextOf(text)), err
}
