package console

import (
	"context"
	"math"
	"net/url"
	"slices"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

func (v *visit) causes() (page, error) {
	q, err := v.selection()
	if err != nil {
		return page{}, err
	}
	list := v.part("Grouping the letters", func(ctx context.Context) (g.Node, error) {
		// A limit would count groups here, and letters in each link.
		whole := q
		whole.Limit = 0
		all, _, err := take(ctx, v.Letters.Causes(ctx, v.Caller, whole, v.form("reason")), math.MaxInt)
		switch {
		case len(all) == 0 && q.IsZero():
			return card("", empty("No dead letters", "When a message runs out of attempts, it is kept, and shows here with others that failed alike.")), err
		case len(all) == 0:
			return card("", empty("No letter matches", "Remove a filter to see more.")), err
		}
		var total int64
		for i := range all {
			total += all[i].Count
		}
		const perPage = 25
		rest := all[min(v.seen(), len(all)):]
		shown := rest[:min(perPage, len(rest))]
		window := trendWindow(shown)
		return card(count(total, "letter")+" in "+count(len(all), "cause"),
			h.Ol(h.Class("causes"), g.Map(shown, func(c deadletter.Cause) g.Node { return v.cause(&c, q, total, window) })),
			v.pager(len(shown), len(rest) > perPage)), err
	})
	return page{title: "Causes", section: "causes", live: 10 * time.Second, body: g.Group{
		heading("Causes", text("Letters that failed in the same way, the largest group first.")), v.filterBar("causes", q, false), list,
	}}, nil
}

// trendWindow is the same for every cause, so that they can be compared.
func trendWindow(causes []deadletter.Cause) time.Duration {
	for _, window := range []time.Duration{2 * time.Hour, 6 * time.Hour} {
		if !slices.ContainsFunc(causes, func(c deadletter.Cause) bool { return time.Since(c.FirstSeen) > window-store.TrendStep }) {
			return window
		}
	}
	return store.TrendSpan
}

func (v *visit) cause(c *deadletter.Cause, q selection.Query, total int64, window time.Duration) g.Node {
	title := failure(c.Status, c.Error)
	if q.Causes = []string{c.ID}; c.ID == "" {
		q.Causes, q.Routes, title = nil, []string{c.Route}, text("Not failed: held behind another letter, or not yet tried")
	}
	values := q.Values()
	percent := amount(max(0.01, 100*float64(c.Count)/float64(total))) + "%"
	return h.Li(
		div("size", h.Strong(text(number(c.Count))), meter(percent+" of the letters", total, share{bad, c.Count}), span("muted", text(percent))),
		div("about",
			h.H3(h.A(h.Class("subtle"), h.Href(address("letters", values)), title)),
			div("meta", g.If(c.Class != "", badge(plain, string(c.Class))), h.Span(user(c.Route)),
				h.Span(text("first "), when(c.FirstSeen)), h.Span(text("last "), when(c.LastSeen))),
			facts(
				fact("Tenants", spread(values, "tenant", c.Tenants)), fact("Types", spread(values, "type", c.Types)),
				fact("Schemas", spread(values, "schema_version", c.SchemaVersions)), fact("Handlers", spread(nil, "", c.HandlerVersions)))),
		div("trend", sparkline(c.Trend, window), div("actions", linkButton("", address("letters", values), "Letters"),
			g.If(c.ID != "", v.goTo(planning, address("plan", values))))))
}

// spread shows the commonest values. They are links if there is a filter by that name.
func spread(base url.Values, name string, s deadletter.Spread) g.Node {
	const most = 4
	var chips g.Group
	others := s.Others
	for _, value := range s.Values {
		shown := user(value.Value)
		if name != "" {
			shown = label(base, name, value.Value)
		}
		switch {
		case value.Value == "":
		case len(chips) == most:
			others += value.Count
		default:
			chips = append(chips, counted(shown, value.Count))
		}
	}
	return g.If(len(chips) > 0, div("chips", chips, g.If(others > 0, span("muted", text("and "+count(others, "other letter"))))))
}
