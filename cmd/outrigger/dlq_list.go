package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
)

func dlqListCommand() *cobra.Command {
	var search letterSearch
	cmd := &cobra.Command{
		Use:   "list [ID...]",
		Short: "List letters, oldest first",
		Long: `List letters, oldest first: the dead and replay_failed ones, unless --state says otherwise.
The table shows 50 at a time. With --json the list is complete, unless --limit is given.`,
		Example:           "  outrigger dlq list --route orders --since 2h\n  outrigger dlq list --state waiting --order-key ord-17",
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if search.IDs = args; wantsJSON(cmd) {
				return printLines(cmd, search.request("/v1/letters"))
			}
			page := cmp.Or(search.Limit, 50)
			search.Limit = page + 1
			letters, err := askAll[deadletter.Letter](cmd, search.request("/v1/letters"))
			if err != nil {
				return err
			}
			if len(letters) == 0 {
				printNoLetters(cmd.OutOrStdout(), &search.Query)
				return nil
			}
			printLetters(cmd.OutOrStdout(), letters[:min(page, len(letters))])
			if len(letters) > page {
				fmt.Fprintf(cmd.OutOrStdout(), "\nThere are more. For the next page add --after %s, or for all use --json.\n", letters[page-1].ID)
			}
			return nil
		},
	}
	search.addFlags(cmd)
	return cmd
}

func printNoLetters(w io.Writer, q *selection.Query) {
	if len(q.States)+len(q.IDs) > 0 {
		fmt.Fprintln(w, "No letters match.")
		return
	}
	fmt.Fprintln(w, "No dead letters match. For messages that are still being retried, or are held behind their key, add --state waiting.")
}

func printLetters(w io.Writer, letters []deadletter.Letter) {
	type column struct {
		heading string
		cell    func(l *deadletter.Letter) string
	}
	columns := []column{
		{"ID", func(l *deadletter.Letter) string { return l.ID }},
		{"ROUTE", func(l *deadletter.Letter) string { return l.Route }},
		{"EVENT", func(l *deadletter.Letter) string { return clipText(l.EventID, 40) }},
		{"TENANT", func(l *deadletter.Letter) string { return clipText(l.Tenant, 24) }},
		{"STATE", letterState},
		{"SINCE", func(l *deadletter.Letter) string { return humanize.Time(l.ChangedAt) }},
		{"ATTEMPTS", func(l *deadletter.Letter) string { return number(l.Attempts) }},
		{"CLASS", func(l *deadletter.Letter) string { return string(l.Class) }},
		{"ERROR", func(l *deadletter.Letter) string { return clipText(failureText(l.Status, l.Error), 60) }},
	}
	columns = slices.DeleteFunc(columns, func(c column) bool {
		return !slices.ContainsFunc(letters, func(l deadletter.Letter) bool { return c.cell(&l) != "" })
	})
	t, cells := newTable(w), make([]string, len(columns))
	for i, c := range columns {
		cells[i] = c.heading
	}
	t.row(cells...)
	for _, l := range letters {
		for i, c := range columns {
			cells[i] = c.cell(&l)
		}
		t.row(cells...)
	}
	t.flush()
}

func letterState(l *deadletter.Letter) string {
	if l.Held && l.State == message.Waiting {
		return "waiting (held)"
	}
	return string(l.State)
}
