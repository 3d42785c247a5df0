package console

import (
	"cmp"
	"context"
	"strings"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/outrigger-sidecar/outrigger/sidecar/effects"
)

func (v *visit) effects() (page, error) {
	q := effects.Query{State: v.query.Get("state"), Name: v.query.Get("name"), Route: v.query.Get("route"), EventID: strings.TrimSpace(v.query.Get("event_id"))}
	q.Reason = v.form("reason")
	stateTabs := g.Group{tab(v.here("state", "", "seen", "", "event_id", ""), "To reconcile", q.State+q.EventID == "")}
	for _, state := range effects.States {
		stateTabs = append(stateTabs, tab(v.here("state", state, "seen", ""), capital(state), q.State == state))
	}
	list := v.part("Reading the effects", func(ctx context.Context) (g.Node, error) {
		list, pager, err := v.takePage(ctx, v.Effects.List(ctx, v.Caller, q), pageSize, nil)
		switch {
		case len(list) == 0 && q == effects.Query{}:
			return card("", empty("Nothing to reconcile", "If a crash or a timeout hides whether a provider acted, the call shows here for a person to settle.")), err
		case len(list) == 0:
			return card("", empty("No effect matches", "Clear a filter, or look under All."), pager), err
		}
		return card("", table([]string{"Effect", "State", "Why", "Event", "Sent"}, list, func(e *effects.Effect) []g.Node {
			return []g.Node{
				g.Group{h.A(h.Class("name"), h.Href(effectURL(e.ID)), user(e.Name)), div("muted", code(e.Call))},
				div("chips", effectBadges(e)), user(cmp.Or(e.Difference(), e.Why)), effectEvent(e), when(e.SentAt),
			}
		}), pager), err
	})
	return page{title: "Effects", section: "effects", live: 10 * time.Second, body: g.Group{
		heading("Effects", text("Calls that handlers made to providers, such as a charge or an email.")), tabs("States", stateTabs),
		h.Form(h.Class("row search"), h.Action("effects"), hidden("state", q.State),
			v.queryField("event_id", "Event ID", ""), v.queryField("name", "Provider", ""), v.queryField("route", "Route", ""), submit("", "Filter")),
		list,
	}}, nil
}

func effectBadges(e *effects.Effect) g.Node {
	return g.Group{stateBadge(e.State), g.If(e.Held, badge(warn, "needs a person")), g.If(len(e.Differs) > 0, badge(warn, "a repeat differed"))}
}

func effectEvent(e *effects.Effect) g.Node {
	if e.Route == "" {
		return span("muted", text("not named by the call"))
	}
	name := user(e.EventID)
	if e.Letter != "" {
		name = link(letterURL(e.Letter), cmp.Or(e.EventID, e.Letter))
	}
	return g.Group{g.If(e.Likely, text("probably ")), name, text(" on "), user(e.Route)}
}
