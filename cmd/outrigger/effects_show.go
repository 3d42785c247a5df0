package main

import (
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/outrigger-sidecar/outrigger/dedupe"
	"github.com/outrigger-sidecar/outrigger/sidecar/api"
	"github.com/outrigger-sidecar/outrigger/sidecar/client"
	"github.com/outrigger-sidecar/outrigger/sidecar/effects"
	"github.com/outrigger-sidecar/outrigger/sidecar/printable"
)

func effectPath(id string) string { return "/v1/effects/" + url.PathEscape(strings.TrimSpace(id)) }

func effectsShowCommand() *cobra.Command {
	var reveal bool
	var body api.ControlRequest
	cmd := &cobra.Command{
		Use:               "show ID",
		Short:             "Show an effect, and what to do about it",
		Args:              takes(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			request := client.Request{Path: effectPath(args[0])}
			if reveal {
				request = client.Post(request.Path+"/reveal", body)
			}
			return show(cmd, request, printEffect)
		},
	}
	cmd.Flags().BoolVar(&reveal, "reveal", false, "show the key, the path and the recorded answer; needs an approver and --reason, and is audited")
	addReasonFlag(cmd, &body.Reason)
	return cmd
}

func printEffect(w io.Writer, e effects.Effect) {
	t := newTable(w)
	t.fact("Effect", e.ID+" ("+e.Name+")")
	t.fact("State", strings.TrimSuffix(effectState(&e)+": "+e.Why, ": "))
	t.fact("Version", e.Version)
	t.fact("Call", effectCall(&e))
	if e.Sends > 0 {
		t.fact("Sent", fmt.Sprintf("%s (try %d)", timeText(e.SentAt), e.Sends))
	}
	t.fact("Lease ends", timeText(e.LeaseEnd))
	t.fact("Provider's key", e.ProviderKey)
	t.fact("Event", effectEvent(&e))
	t.fact("Tenant", e.Tenant)
	t.fact("Letter", e.Letter)
	t.fact("May repeat", e.Like)
	t.fact("Repeats", e.Difference())
	if e.ResolvedBy != "" {
		t.fact("Resolved", fmt.Sprintf("%s by %s: %s", timeText(e.ResolvedAt), e.ResolvedBy, e.Reason))
	}
	if e.Private != nil {
		t.fact("Path", e.Private.Path)
		t.fact("Key", e.Private.Key)
	}
	t.flush()

	switch {
	case e.Private == nil:
		fmt.Fprintln(w, "\nTo see its key, path and recorded answer, add --reveal --reason TEXT.")
	case e.State == dedupe.Done:
		fmt.Fprintln(w, strings.TrimSuffix("\nRecorded answer: "+failureText(e.Status, ""), ": "))
		for _, header := range e.Private.Headers {
			fmt.Fprintln(w, "  "+printable.Line(header))
		}
		fmt.Fprintln(w)
		printIndented(w, string(e.Private.Body))
	}
	printEffectAdvice(w, &e)
}

func effectEvent(e *effects.Effect) string {
	switch {
	case e.Route == "":
		return "not known, since the call did not name it"
	case e.Likely:
		return "probably " + e.EventID + " on " + e.Route
	}
	return e.EventID + " on " + e.Route
}

func printEffectAdvice(w io.Writer, e *effects.Effect) {
	resolve := "outrigger effects resolve " + printable.Line(e.ID) + " --seen " + printable.Line(e.Version)
	switch {
	case e.Held && e.Like != "":
		fmt.Fprintf(w, "\nIf this is the same call as %s, give it that recording:\n  %s --happened --reason TEXT\n", printable.Line(e.Like), resolve)
		fmt.Fprintf(w, "If it is another call, let it be sent:\n  %s --not-happened --reason TEXT\n", resolve)
	case e.Held:
		fmt.Fprintf(w, "\nFind out whether it happened, and then run one of:\n  %[1]s --happened --reason TEXT [--body-file ANSWER]\n  %[1]s --not-happened --reason TEXT\n", resolve)
	case e.State == dedupe.Unknown:
		fmt.Fprintln(w, "\nThe event's next retry or replay will try to settle it. You can also resolve it yourself.")
	case e.State == dedupe.Done && len(e.Differs) > 0:
		fmt.Fprintf(w, "\nIf the difference means nothing, add those fields to effects.%s.ignore. To take this off the list:\n  %s --happened --reason TEXT\n",
			printable.Line(e.Name), resolve)
	}
}
