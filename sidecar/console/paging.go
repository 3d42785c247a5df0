package console

import (
	"cmp"
	"context"
	"iter"
	"strconv"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

// take collects up to n items, and says whether there are more.
func take[T any](ctx context.Context, items iter.Seq2[T, error], n int) (list []T, more bool, err error) {
	for item, err := range items {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, false, err
		}
		if len(list) == n {
			return list, true, nil
		}
		list = append(list, item)
	}
	return list, false, nil
}

// takePage is take for the page that the address asks for, of a list that has no cursor. wanted may be nil.
func (v *visit) takePage[T any](ctx context.Context, items iter.Seq2[T, error], n int, wanted func(*T) bool) (list []T, pager g.Node, err error) {
	seen, skipped := v.seen(), 0
	list, more, err := take(ctx, func(yield func(T, error) bool) {
		for item, err := range items {
			switch err = cmp.Or(err, ctx.Err()); {
			case err == nil && wanted != nil && !wanted(&item):
			case err == nil && skipped < seen:
				skipped++
			case !yield(item, err):
				return
			}
		}
	}, n)
	return list, v.pager(len(list), more), err
}

// seen is how many rows the earlier pages held.
func (v *visit) seen() int {
	n, _ := strconv.Atoi(v.query.Get("seen"))
	return max(n, 0)
}

// pager leads from a page of so many rows to the next, whose address gets the cursor's parameters too.
func (v *visit) pager(rows int, more bool, cursor ...string) g.Node {
	seen := v.seen()
	if seen == 0 && !more {
		return nil
	}
	turn := func(label, to string) g.Node {
		if v.posted() && v.form("reason") != "" {
			return v.post(to, hidden("reason", v.form("reason")), submit("small", label))
		}
		return linkButton("small", to, label)
	}
	return h.Nav(h.Class("pager"), h.Aria("label", "Pages"),
		span("muted", g.If(rows > 0, text(number(seen+1)+" to "+number(seen+rows)))),
		g.If(seen > 0, turn("First page", v.here("seen", "", "after", "", "before", ""))),
		g.If(more, turn("Next page", v.here(append(cursor, "seen", strconv.Itoa(seen+rows))...))))
}
