package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/outrigger-sidecar/outrigger/sidecar/api"
	"github.com/outrigger-sidecar/outrigger/sidecar/backup"
	"github.com/outrigger-sidecar/outrigger/sidecar/client"
	"github.com/outrigger-sidecar/outrigger/sidecar/printable"
)

func backupCommand() *cobra.Command {
	var req api.ControlRequest
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy a running sidecar's store to a file, and check it",
		Long: `Copy a running sidecar's store, as it is at one moment, while delivery goes on. FILE may be - for standard output.

The file holds every payload, so it needs an admin and is audited. It is encrypted if the store is, with the same key.`,
		Example: "  outrigger store backup orders.backup",
		Args:    takes(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var summary backup.Summary
			// With no count, a part of a backup is never kept.
			take := func(w io.Writer) (_ int, err error) {
				summary, err = takeBackup(cmd, req, w)
				return 0, err
			}
			report := cmd.OutOrStdout()
			switch {
			case args[0] != "-":
				_, err = writeWhole(args[0], take)
			case isTerminal(report):
				return errors.New("a backup is not text; name a file, or redirect standard output")
			default:
				_, err = take(report)
				report = cmd.ErrOrStderr()
			}
			if err != nil {
				return err
			}
			if wantsJSON(cmd) {
				err = printJSON(report, summary)
			} else {
				printBackup(report, "Wrote and checked", summary)
			}
			if len(summary.Faults) > 0 {
				return errors.New("the backup is written, but the store that it copies is damaged; check the disk, and keep an earlier backup too")
			}
			return err
		},
	}
	addClientFlags(cmd)
	addReasonFlag(cmd, &req.Reason)
	return cmd
}

func takeBackup(cmd *cobra.Command, req api.ControlRequest, w io.Writer) (backup.Summary, error) {
	c, err := connect(cmd)
	if err != nil {
		return backup.Summary{}, err
	}
	body, err := c.Open(cmd.Context(), client.Post("/v1/store/backup", req))
	if err != nil {
		return backup.Summary{}, err
	}
	defer body.Close()
	summary, err := backup.Check(io.TeeReader(body, w))
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the backup broke off, as it does at a reload or a stop; take it again")
	}
	return summary, err
}

func printBackup(w io.Writer, verb string, s backup.Summary) {
	kind := "unencrypted"
	if s.Encrypted {
		kind = "encrypted"
	}
	fmt.Fprintf(w, "%s the %s backup taken at %s\n", verb, kind, timeText(s.Taken))
	fmt.Fprintf(w, "letters: %d, ledger entries: %d, audit head: %s\n", s.Letters, s.Events, printable.Line(s.AuditHead))
	if len(s.Faults) > 0 {
		fmt.Fprintf(w, "warning: the store was damaged: %s\n", printable.Line(strings.Join(s.Faults, "; ")))
	}
}
