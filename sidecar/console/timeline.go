package console

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/outrigger-sidecar/outrigger/sidecar/audit"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// moment is one entry of a timeline.
type moment struct {
	at     time.Time
	tone   tone
	title  string
	detail g.Node
	// meta are small facts, of which any may be nil.
	meta []g.Node
}

func (v *visit) timeline(s *deadletter.Story) g.Node {
	moments := []moment{{at: s.CreatedAt, title: "Created by its producer"}, {at: s.EnqueuedAt, title: "Reached the source"}, {at: s.ReceivedAt, title: "Received"}}
	for i := range s.Calls {
		moments = append(moments, v.callMoment(&s.Calls[i]))
	}
	for _, e := range s.Effects {
		moments = append(moments, moment{e.At, busy, "Side effect: " + e.Name,
			div("chips", h.A(h.Href(effectURL(e.ID)), code(cmp.Or(e.Call, e.ID))), stateBadge(e.State), g.If(e.Status != 0, failure(e.Status, ""))), nil})
	}
	for _, n := range s.Notes {
		moments = append(moments, moment{n.At, warn, capital(string(n.Act)) + " by " + cmp.Or(string(n.By), audit.System), g.If(n.Reason != "", h.Q(user(string(n.Reason)))),
			[]g.Node{g.If(n.Revision > 0, link(v.here("revision", strconv.Itoa(n.Revision)), "revision "+strconv.Itoa(n.Revision)))}})
	}
	switch {
	case s.State.Failed():
		moments = append(moments, moment{at: s.ChangedAt, tone: bad, title: "Kept as a dead letter"})
	case s.State == message.Resolved:
		moments = append(moments, moment{at: s.ChangedAt, tone: good, title: "Resolved"})
	}
	moments = slices.DeleteFunc(moments, func(m moment) bool { return m.at.IsZero() })
	slices.SortStableFunc(moments, func(a, b moment) int { return a.at.Compare(b.at) })
	return g.Group{
		h.Ol(h.Class("timeline"), g.Map(moments, func(m moment) g.Node {
			return h.Li(h.Class(string(cmp.Or(m.tone, plain))), div("title", h.Strong(text(m.title)), exactly(m.at)), m.detail,
				div("meta", g.Map(m.meta, func(n g.Node) g.Node { return g.If(n != nil, h.Span(n)) })))
		})),
		g.If(s.OmittedCalls > 0, para("pad muted", "Not kept: "+count(s.OmittedCalls, "call")+" from the middle of this list.")),
	}
}

func (v *visit) callMoment(c *deadletter.Call) moment {
	m := moment{at: c.At, tone: bad, title: "Attempt", detail: failure(c.Status, c.Answer)}
	if c.Batch != "" {
		m.title = "Replay"
	}
	switch {
	case c.Class == "":
		m.tone, m.title = good, m.title+" succeeded"
	case c.Ending == message.NotCalled:
		m.title = "Stopped by a check, with no call"
	case c.Ending == message.Elsewhere:
		m.title = "Failed in another system"
	case c.Ending == message.TimedOut:
		m.title += " timed out"
	default:
		m.title += " failed"
	}
	m.meta = []g.Node{
		user(string(c.Class)), g.If(c.DurationMS > 0, text(amount(c.DurationMS)+" ms")), g.If(c.HandlerVersion != "", user("handler "+c.HandlerVersion)),
		g.If(c.Revision > 0, text("revision "+strconv.Itoa(c.Revision))), g.If(!c.Spent && c.Class != "", text("no attempt spent")),
		idLink(replayURL, c.Batch), v.trace(c.TraceID, text("trace")),
	}
	return m
}
