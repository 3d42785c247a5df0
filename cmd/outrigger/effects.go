package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/outrigger-sidecar/outrigger/dedupe"
	"github.com/outrigger-sidecar/outrigger/sidecar/client"
	"github.com/outrigger-sidecar/outrigger/sidecar/effects"
)

func effectsCommand() *cobra.Command {
	return group("effects", "See side effects, and settle those whose outcome is unknown", effectsListCommand(), effectsShowCommand(), effectsResolveCommand())
}

func effectsListCommand() *cobra.Command {
	var q effects.Query
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the effects that need attention",
		Long: `List the effects whose outcome is unknown, oldest first, and then those of which a repeat has differed.
--state and --event-id list others. The table shows 50. With --json the list is complete, unless --limit is given.`,
		Example: "  outrigger effects list\n  outrigger effects list --event-id evt-17\n  outrigger effects list --name payments --state all --json",
		Args:    takes(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if wantsJSON(cmd) {
				return printLines(cmd, effectsRequest(q, q.Limit))
			}
			page := cmp.Or(q.Limit, 50)
			if page < 0 {
				return errors.New("--limit must be above zero")
			}
			list, err := askAll[effects.Effect](cmd, effectsRequest(q, page+1))
			if err != nil {
				return err
			}
			printEffects(cmd.OutOrStdout(), q, list, page)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&q.State, "state", "", "only this `state`: "+strings.Join(effects.States, ", "))
	flags.StringVar(&q.Name, "name", "", "only effects with this `name` in the config")
	flags.StringVar(&q.Route, "route", "", "only those of this `route`'s events")
	flags.StringVar(&q.EventID, "event-id", "", "only those of the event with this `ID`, in any state")
	flags.IntVar(&q.Limit, "limit", 0, "at most this `number` of effects")
	addReasonFlag(cmd, &q.Reason)
	_ = cmd.RegisterFlagCompletionFunc("state", completeFrom(effects.States))
	_ = cmd.RegisterFlagCompletionFunc("route", completeRoutes)
	return cmd
}

func effectsRequest(q effects.Query, limit int) client.Request {
	return client.Request{Path: "/v1/effects", Query: url.Values{
		"state": {q.State}, "name": {q.Name}, "route": {q.Route}, "event_id": {q.EventID}, "limit": {number(limit)}, "reason": {q.Reason},
	}}
}

func printEffects(w io.Writer, q effects.Query, list []effects.Effect, page int) {
	switch {
	case len(list) > 0:
	case q.State+q.EventID == "":
		fmt.Fprintln(w, "No effect needs attention. To see the others, add --state all.")
		return
	default:
		fmt.Fprintln(w, "No effects match.")
		return
	}
	t, held := newTable(w, "ID", "NAME", "CALL", "EVENT", "SENT", "STATE", "WHY"), false
	for _, e := range list[:min(page, len(list))] {
		sent := "never"
		if !e.SentAt.IsZero() {
			sent = humanize.Time(e.SentAt)
		}
		why := e.Why
		if e.State != dedupe.Unknown && len(e.Differs) > 0 {
			why = e.Difference()
		}
		t.row(e.ID, e.Name, clipText(effectCall(&e), 40), clipText(e.EventID, 40), sent, effectState(&e), clipText(why, 80))
		held = held || e.Held
	}
	t.flush()
	if len(list) > page {
		fmt.Fprintln(w, "\nThere are more. Raise --limit, or for all use --json.")
	}
	if held {
		fmt.Fprintln(w, "\nA held effect waits for a person. For what to check and how to settle it: outrigger effects show ID")
	}
}

func effectCall(e *effects.Effect) string {
	if e.Number > 0 {
		return fmt.Sprintf("#%d %s", e.Number, e.Call)
	}
	return e.Call
}

func effectState(e *effects.Effect) string {
	if e.Held {
		return "unknown (held)"
	}
	return string(e.State)
}
