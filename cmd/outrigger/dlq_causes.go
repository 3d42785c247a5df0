package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/printable"
	"github.com/outrigger-sidecar/outrigger/sidecar/redact"
)

func dlqCausesCommand() *cobra.Command {
	var search letterSearch
	cmd := &cobra.Command{
		Use:   "causes",
		Short: "Group letters by why they failed, the largest group first",
		Long: `Group letters by why they failed: the route, the class, the status, and the error with
payload values, IDs, numbers and times masked. Give a cause's ID to any command as --cause.`,
		Args: takes(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if wantsJSON(cmd) {
				return printLines(cmd, search.request("/v1/causes"))
			}
			shown := cmp.Or(search.Limit, 10)
			search.Limit = 0
			causes, err := askAll[deadletter.Cause](cmd, search.request("/v1/causes"))
			if err != nil {
				return err
			}
			printCauses(cmd.OutOrStdout(), causes, shown, &search)
			return nil
		},
	}
	search.addFlags(cmd)
	cmd.Flag("limit").Usage = "at most this `number` of causes, the largest first"
	return cmd
}

func printCauses(w io.Writer, causes []deadletter.Cause, shown int, search *letterSearch) {
	if len(causes) == 0 {
		printNoLetters(w, &search.Query)
		return
	}
	var total, rest int64
	for i := range causes {
		if total += causes[i].Count; i >= shown {
			rest += causes[i].Count
		}
	}
	for i := range causes[:min(shown, len(causes))] {
		printCause(w, &causes[i], total)
	}
	if rest > 0 {
		fmt.Fprintf(w, "Smaller causes have the other %s; to see them add --limit %d.\n\n", lettersText(rest), len(causes))
	}
	top := &causes[0]
	// A command with a masked value would select nothing.
	if top.ID == "" || strings.Contains(search.Flags(), redact.Mask) {
		return
	}
	next := search.Query
	next.Causes = []string{top.ID}
	t := newTable(w)
	t.row("To see the first cause's letters:", "outrigger dlq list "+next.Flags())
	if len(search.States) == 0 && top.Class != message.Expired {
		t.row("Once it is fixed, to replay them:", "outrigger replay plan "+next.Flags()+" --reason '...'")
	}
	t.flush()
}

func printCause(w io.Writer, c *deadletter.Cause, total int64) {
	heading := fmt.Sprintf("%s (%.0f%%) on %s", lettersText(c.Count), 100*float64(c.Count)/float64(total), c.Route)
	if c.ID == "" {
		fmt.Fprintf(w, "%s that have not failed\n", printable.Line(heading))
	} else {
		fmt.Fprintf(w, "%s  %s, %s\n  %s\n", c.ID, printable.Line(heading), c.Class, printable.Line(failureText(c.Status, c.Error)))
	}
	t := newTable(w)
	t.row("  seen", "first "+timeText(c.FirstSeen)+", last "+whenAndAgo(c.LastSeen))
	spread := func(name string, s deadletter.Spread) {
		const listed = 4
		var parts []string
		for i, v := range s.Values {
			if i < listed {
				parts = append(parts, fmt.Sprintf("%s (%s)", clipText(v.Value, 40), humanize.Comma(v.Count)))
			} else {
				s.Others += v.Count
			}
		}
		if s.Others > 0 {
			parts = append(parts, fmt.Sprintf("others (%s)", humanize.Comma(s.Others)))
		}
		if len(parts) > 0 {
			t.row("  "+name, strings.Join(parts, ", "))
		}
	}
	spread("tenants", c.Tenants)
	spread("types", c.Types)
	spread("schemas", c.SchemaVersions)
	spread("handlers", c.HandlerVersions)
	t.flush()
	fmt.Fprintln(w)
}
