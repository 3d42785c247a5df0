package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/outrigger-sidecar/outrigger/sidecar/api"
	"github.com/outrigger-sidecar/outrigger/sidecar/client"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter/archive"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/printable"
	"github.com/outrigger-sidecar/outrigger/sidecar/spool"
)

func dlqShowCommand() *cobra.Command {
	var reveal bool
	var revision int
	var body api.RevealRequest
	cmd := &cobra.Command{
		Use:               "show ID",
		Short:             "Show a letter's whole story, with its payload masked",
		Args:              takes(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			request := client.Request{Path: "/v1/letters/" + url.PathEscape(args[0])}
			if cmd.Flag("revision").Changed {
				body.Revision, request.Query = &revision, url.Values{"revision": {number(revision)}}
			}
			if reveal {
				request = client.Post(request.Path+"/reveal", body)
			}
			story, err := askStory(cmd, request)
			if err != nil {
				return err
			}
			w := bufio.NewWriter(cmd.OutOrStdout())
			if wantsJSON(cmd) {
				err = errors.Join(archive.WriteJSON(w, &story, jsontext.AllowInvalidUTF8(true)), w.WriteByte('\n'))
			} else {
				printStory(w, story)
			}
			return cmp.Or(err, w.Flush())
		},
	}
	cmd.Flags().BoolVar(&reveal, "reveal", false, "show the payload and the answers unmasked; needs an approver and --reason, and is audited")
	addReasonFlag(cmd, &body.Reason)
	cmd.Flags().IntVar(&revision, "revision", 0, "the `number` of the payload to show, where 0 is the original (default the latest)")
	return cmd
}

// askStory is ask, without the copies that decoding would make of a large body.
func askStory(cmd *cobra.Command, request client.Request) (story deadletter.Story, err error) {
	const place = "/payload/body"
	c, err := connect(cmd)
	if err != nil {
		return story, err
	}
	story, bodies, err := c.OneWithBodies[deadletter.Story](cmd.Context(), request, regexp.MustCompile("^"+place+"$"))
	if story.Payload != nil {
		story.Payload.Body = bodies.At(place, story.Payload.Body)
	}
	return story, err
}

func printStory(w io.Writer, s deadletter.Story) {
	t := newTable(w)
	t.fact("Letter", s.ID)
	t.fact("Route", s.Route)
	t.fact("State", letterState(&s.Letter)+" since "+whenAndAgo(s.ChangedAt))
	if !s.Held {
		t.fact("Next call", timeText(s.DueAt))
	}
	if s.Class != "" {
		t.fact("Failure", fmt.Sprintf("%s: %s", s.Class, failureText(s.Status, s.Error)))
	}
	t.fact("Cause", s.Cause)
	t.fact("Attempts", number(s.Attempts))
	if s.Minted {
		s.EventID += " (minted, since the message had none)"
	}
	t.fact("Event ID", s.EventID)
	t.fact("Idempotency key", s.IdempotencyKey)
	t.fact("Order key", s.OrderKey)
	t.fact("Tenant", s.Tenant)
	t.fact("Type", s.Type)
	t.fact("Schema version", s.SchemaVersion)
	t.fact("Workflow", s.WorkflowID)
	t.fact("Trace", s.TraceID)
	t.fact("Position", s.Position)
	t.fact("Imported from", s.Origin)
	t.fact("Last replay", s.Batch)
	t.fact("Held behind", s.HeldBy)
	if s.Overtaken {
		t.fact("Overtaken", "a newer event of its order key is done")
	}
	t.flush()

	printTimeline(w, &s)
	printHolds(w, &s)
	printPayload(w, &s)
}

func printTimeline(w io.Writer, s *deadletter.Story) {
	type moment struct {
		at         time.Time
		what, text string
	}
	moments := []moment{{s.CreatedAt, "created", "by the producer"}, {s.EnqueuedAt, "enqueued", "at the source"}, {s.ReceivedAt, "received", "by the sidecar"}}
	for _, call := range s.Calls {
		what := "call"
		switch {
		case call.Batch != "":
			what = "replay"
		case call.Ending == message.NotCalled:
			what = "not called"
		case call.Ending == message.Elsewhere:
			what = "failed elsewhere"
		}
		moments = append(moments, moment{call.At, what, callText(&call)})
	}
	for _, n := range s.Notes {
		text := "by " + string(n.By)
		if n.Revision > 0 {
			text = fmt.Sprintf("revision %d, %s", n.Revision, text)
		}
		moments = append(moments, moment{n.At, string(n.Act), strings.TrimSuffix(text+": "+string(n.Reason), ": ")})
	}
	for _, e := range s.Effects {
		moments = append(moments, moment{e.At, "effect", fmt.Sprintf("%s %s: %s (%s)", e.Name, e.Call, strings.TrimSpace(e.State+" "+failureText(e.Status, "")), e.ID)})
	}
	slices.SortStableFunc(moments, func(a, b moment) int { return a.at.Compare(b.at) })

	fmt.Fprintln(w, "\nStory")
	t := newTable(w)
	for _, m := range moments {
		if !m.at.IsZero() {
			t.row("  "+timeText(m.at), m.what, m.text)
		}
	}
	t.flush()
	if s.OmittedCalls > 0 {
		fmt.Fprintf(w, "  (%d more calls, between the first and the latest, were not kept)\n", s.OmittedCalls)
	}
}

func callText(call *deadletter.Call) string {
	var asides []string
	aside := func(when bool, text string) {
		if when {
			asides = append(asides, text)
		}
	}
	called := call.Ending != message.NotCalled && call.Ending != message.Elsewhere
	aside(true, cmp.Or(string(call.Class), "done"))
	aside(called, time.Duration(call.DurationMS*float64(time.Millisecond)).Round(100*time.Microsecond).String())
	aside(called && !call.Spent && call.Class != "", "no attempt spent")
	aside(call.HandlerVersion != "", "handler "+call.HandlerVersion)
	aside(call.Revision > 0, "revision "+number(call.Revision))
	aside(call.Batch != "", "replay "+call.Batch)
	return fmt.Sprintf("%s (%s)", failureText(call.Status, strings.TrimSpace(call.Answer)), strings.Join(asides, ", "))
}

func printHolds(w io.Writer, s *deadletter.Story) {
	if s.HoldCount == 0 {
		return
	}
	count := lettersText(s.HoldCount)
	if s.HoldCount == deadletter.MaxHoldCount {
		count += " or more"
	}
	fmt.Fprintf(w, "\nHeld behind it: %s\n", count)
	for _, id := range s.Holds {
		fmt.Fprintln(w, " ", id)
	}
	if s.HoldCount > len(s.Holds) {
		fmt.Fprintln(w, "  …")
	}
}

func printPayload(w io.Writer, s *deadletter.Story) {
	p := s.Payload
	if p == nil {
		fmt.Fprintln(w, "\nThe stored payload is damaged. Repair the letter from a file, or discard it.")
		return
	}
	heading := "Payload"
	if s.Revision > 0 {
		heading += fmt.Sprintf(", revision %d of %d (0 is the original)", p.Revision, s.Revision)
	}
	if !s.Revealed {
		heading += ", masked; to see its values add --reveal --reason TEXT"
	}
	fmt.Fprintf(w, "\n%s\n", heading)
	line := func(name, value string) {
		if value != "" {
			fmt.Fprintf(w, "  %s: %s\n", printable.Line(name), printable.Line(value))
		}
	}
	line("content type", string(p.ContentType))
	line("subject", string(p.Subject))
	line("key", string(p.Key))
	line("message ID", string(p.MessageID))
	for _, h := range p.Headers {
		line("header "+string(h.Name), cmp.Or(string(h.Value), `""`))
	}
	if !utf8.ValidString(string(p.Body)) {
		dump := hex.Dumper(&indenter{w: w})
		_, _ = dump.Write(p.Body.Bytes())
		_ = dump.Close()
		return
	}
	printIndented(w, cmp.Or(indentBody(string(p.Body)), "(the body is empty)"))
}

// indenter starts each line of a hex dump with two spaces. A dumper ends a line only at the end of a write.
type indenter struct {
	w       io.Writer
	midLine bool
}

func (i *indenter) Write(p []byte) (int, error) {
	if !i.midLine {
		fmt.Fprint(i.w, "  ")
	}
	i.midLine = !bytes.HasSuffix(p, []byte("\n"))
	return i.w.Write(p)
}

// indentBody lays out a JSON body, and leaves any other as it is. A large one stays too, since it could swell many times over.
func indentBody(body string) string {
	if len(body) > spool.Large {
		return body
	}
	v := jsontext.Value(body)
	if v.Indent(jsontext.WithIndent("  "), jsontext.AllowDuplicateNames(true)) != nil {
		return body
	}
	return string(v)
}
