package console

import (
	"context"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/outrigger-sidecar/outrigger/sidecar/control"
	"github.com/outrigger-sidecar/outrigger/sidecar/effects"
	"github.com/outrigger-sidecar/outrigger/sidecar/replay"
	"github.com/outrigger-sidecar/outrigger/sidecar/route"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
)

// need is something that waits for a person.
type need struct {
	rank   rank
	tone   tone
	title  string
	detail g.Node
	// label and to are its button.
	label, to string
}

type rank int

// The ranks, most urgent first.
const (
	storeTrouble rank = iota
	routeStopped
	replayStopped
	effectUnknown
	replayWaits
	lettersDead
	routeWarning
	// underWay needs nobody, and is listed to be watched.
	underWay
)

func (n need) row() g.Node {
	return h.Li(h.Class(string(n.tone)), h.Div(h.Strong(text(n.title)), div("detail", n.detail)), g.If(n.to != "", linkButton("", n.to, n.label)))
}

func needsOfStatus(s *control.Status) (needs []need) {
	if s.Store.Problem != "" {
		needs = append(needs, need{rank: storeTrouble, tone: bad, title: "The store cannot write", detail: text(sentence(s.Store.Problem))})
	}
	if s.Config.Refused != "" {
		needs = append(needs, need{rank: routeWarning, tone: warn, title: "A change to the config was refused, so the old one runs", detail: user(s.Config.Refused)})
	}
	for _, r := range s.Routes {
		if r.Condition != route.Running {
			needs = append(needs, need{routeStopped, conditionTone(r.Condition), r.Name + " is not delivering", text(sentence(r.Health)), "See the route", "#route-" + r.Name})
		}
		if !r.Balanced {
			needs = append(needs, need{rank: storeTrouble, tone: bad, title: "The books of " + r.Name + " do not balance",
				detail: text("What it received is not all accounted for. Keep the store as it is, and report this.")})
		}
		for _, warning := range r.Warnings {
			needs = append(needs, need{rank: routeWarning, tone: warn, title: r.Name + " has a warning", detail: text(sentence(warning))})
		}
	}
	return needs
}

// storedNeeds returns those that it has found, even with an error.
func (v *visit) storedNeeds(ctx context.Context, s *control.Status) (needs []need, err error) {
	for _, r := range s.Routes {
		if r.Dead == 0 {
			continue
		}
		n := need{lettersDead, bad, count(r.Dead, "dead letter") + " on " + r.Name, text("Counted over all tenants."), "See the causes", address("causes", nil, "route", r.Name)}
		// For some tenants only, the causes take a scan, which is too much to repeat every few seconds.
		if len(v.Caller.Tenants) == 0 {
			top, _, err := take(ctx, v.Letters.Causes(ctx, v.Caller, selection.Query{Routes: []string{r.Name}, Limit: 1}, ""), 1)
			if err != nil {
				return needs, err
			}
			for _, c := range top {
				n.detail = g.Group{text(number(c.Count) + " with "), failure(c.Status, c.Error), text(", last seen "), when(c.LastSeen)}
			}
		}
		needs = append(needs, n)
	}
	for b, err := range v.Replays.List(ctx, v.Caller, selection.Strings(replay.OpenStates)) {
		if err != nil {
			return needs, err
		}
		needs = append(needs, needOfReplay(&b))
	}
	const most = 1000
	list, more, err := take(ctx, v.Effects.List(ctx, v.Caller, effects.Query{}), most)
	if len(list) > 0 {
		title := count(len(list), "side effect") + " to reconcile"
		if more {
			title = "Over " + title
		}
		needs = append(needs, need{effectUnknown, bad, title, text("A call's outcome is unknown, or its repeat differed. Outrigger does not guess."), "Reconcile", "effects"})
	}
	return needs, err
}

func needOfReplay(b *replay.Batch) need {
	name, to := "A replay of "+count(b.Count, "letter"), replayURL(b.ID)
	switch {
	case b.StopReason != "":
		return need{replayStopped, bad, name + " stopped itself", text(sentence(b.StopReason)), "See why", to}
	case b.State == replay.Pending:
		return need{replayWaits, warn, name + " waits for approval", g.Group{user(b.PlannedBy), text(": "), h.Q(user(b.Reason)), text(" · expires "), when(b.ExpiresAt)}, "Review", to}
	case b.State == replay.Paused:
		return need{replayWaits, warn, name + " is paused", g.Group{text("By "), user(b.PausedBy), text(", "), when(b.ChangedAt)}, "Open", to}
	}
	return need{underWay, busy, name + " is " + string(b.State), text(progressWords(b)), "Watch", to}
}
