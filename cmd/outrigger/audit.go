package main

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/outrigger-sidecar/outrigger/sidecar/audit"
	"github.com/outrigger-sidecar/outrigger/sidecar/audit/trail"
	"github.com/outrigger-sidecar/outrigger/sidecar/client"
	"github.com/outrigger-sidecar/outrigger/sidecar/printable"
)

func auditCommand() *cobra.Command {
	return group("audit", "See who did what, and check that the record is intact", auditListCommand(), auditHeadCommand(), auditVerifyCommand())
}

func auditListCommand() *cobra.Command {
	var q trail.Query
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List who did what and why, oldest first",
		Long:  "List who did what and why, oldest first. With --json and no filter, this is an export that audit verify --file can check.",
		Example: `  outrigger audit list --since 2h
  outrigger audit list --action replay --who lead
  outrigger audit list --json > audit.jsonl`,
		Args: takes(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("limit") && q.Limit < 1 {
				return errors.New("--limit: write a whole number from 1 up")
			}
			request := client.Request{Path: "/v1/audit", Query: q.Values()}
			if wantsJSON(cmd) {
				return printLines(cmd, request)
			}
			return printAudit(cmd.OutOrStdout(), askEach[trail.Record](cmd, request))
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	addOnceFlag(cmd, &q.Who, "who", "acts of the operator with this `name`; the sidecar's own are by "+audit.System)
	addOnceFlag(cmd, &q.Action, "action", "this `action`, such as replay.approve, or either half of one")
	addOnceFlag(cmd, &q.Route, "route", "acts on this `route`")
	addOnceFlag(cmd, &q.Batch, "batch", "acts on the replay with this `ID`")
	addOnceFlag(cmd, &q.Letter, "letter", "acts that name the letter with this `ID` and, until it is purged, those of the replays that sent it")
	addOnceFlag(cmd, &q.Since, "since", "at or after this `time`: 2h, 2026-03-01 (UTC) or RFC 3339")
	addOnceFlag(cmd, &q.Until, "until", "before this `time`")
	flags.IntVar(&q.Limit, "limit", 0, "only the latest `number` of entries, still oldest first")
	_ = cmd.RegisterFlagCompletionFunc("route", completeRoutes)
	return cmd
}

func printAudit(w io.Writer, records iter.Seq2[trail.Record, error]) error {
	t, empty := newTable(w), true
	defer t.flush()
	for r, err := range records {
		if err != nil {
			return err
		}
		if empty {
			t.row("SEQ", "WHEN (UTC)", "WHO", "ACTION", "SCOPE", "RESULT", "REASON")
			empty = false
		}
		t.row(number(r.Seq), r.At.UTC().Format(time.DateTime), r.Who, r.Action, describeAuditScope(r.Scope), r.Result, r.Reason)
	}
	if empty {
		fmt.Fprintln(w, "no audit entries match")
	}
	return nil
}

// describeAuditScope names the narrowest thing that an act touched. --json has the rest.
func describeAuditScope(s audit.Scope) string {
	switch {
	case s.Batch != "":
		return "replay " + s.Batch
	case s.Effect != "":
		return "effect " + s.Effect
	case len(s.Letters) == 1:
		return "letter " + s.Letters[0]
	case len(s.Letters) > 1:
		return fmt.Sprintf("%d letters", max(s.Count, int64(len(s.Letters))))
	case s.Selection != "":
		return s.Selection
	}
	return strings.Join(s.Routes, ", ")
}

func auditHeadCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "head",
		Short: "Print the log's last number and hash, to keep elsewhere",
		Long: `Print the log's last number and hash. Keep it where the sidecar's host cannot change it:
audit verify --head then shows whether anything up to that entry was cut off or rewritten.`,
		Args: takes(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return show(cmd, client.Request{Path: "/v1/audit/head"}, func(w io.Writer, head trail.Head) { fmt.Fprintln(w, printable.Line(head.String())) })
		},
	}
}
