package console

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/outrigger-sidecar/outrigger/sidecar/printable"
)

// tone is how a thing should strike the reader. It never stands alone: words say the same.
type tone string

const (
	plain tone = "plain"
	good  tone = "good"
	busy  tone = "busy"
	warn  tone = "warn"
	bad   tone = "bad"
)

// text is how every string reaches a page: escaped, and with what cannot be seen spelled out.
func text(s string) g.Node  { return g.Text(printable.Line(s)) }
func block(s string) g.Node { return g.Text(printable.Block(s)) }

// user isolates someone else's words, so that a right-to-left script cannot reorder ours. It is nil for none.
func user(s string) g.Node { return g.If(s != "", g.El("bdi", text(s))) }
func code(s string) g.Node { return g.If(s != "", h.Code(user(s))) }

func div(class string, children ...g.Node) g.Node  { return h.Div(h.Class(class), g.Group(children)) }
func span(class string, children ...g.Node) g.Node { return h.Span(h.Class(class), g.Group(children)) }
func para(class, words string) g.Node              { return h.P(h.Class(class), text(words)) }
func link(to, label string) g.Node                 { return h.A(h.Href(to), user(label)) }
func badge(t tone, label string) g.Node            { return span("badge "+string(t), text(label)) }

func linkButton(class, to, label string) g.Node {
	return h.A(h.Class("button "+class), h.Href(to), text(label))
}

func counted(name g.Node, n int64) g.Node {
	return span("chip", name, span("muted", text("×"+number(n))))
}

func notice(t tone, children ...g.Node) g.Node { return div("notice "+string(t), children...) }

func heading(title string, lead g.Node, actions ...g.Node) g.Node {
	return div("heading", h.Div(h.H1(user(title)), g.If(lead != nil, div("lead", lead))), div("actions", actions...))
}

func card(title string, children ...g.Node) g.Node {
	return h.Section(h.Class("card"), g.If(title != "", h.H2(text(title))), g.Group(children))
}

func empty(title, advice string, more ...g.Node) g.Node {
	return div("empty", h.Strong(text(title)), para("muted", advice), g.Group(more))
}

func loading(doing string, more ...g.Node) g.Node {
	return span("loading", h.Role("status"), text(doing+"… "), g.Group(more))
}

func stat(t tone, label, value string, note g.Node) g.Node {
	return div("stat "+string(t), span("label", text(label)), h.Strong(text(value)), span("note", note))
}

// fact is one row of a facts list. It is left out if it has no value.
func fact(name string, value g.Node) g.Node {
	return g.If(value != nil, h.Div(h.Dt(text(name)), h.Dd(value)))
}

func facts(rows ...g.Node) g.Node { return h.Dl(h.Class("facts"), g.Group(rows)) }

// table labels each cell too, since on a phone its rows become stacks. A column named with a leading # holds numbers.
func table[T any](columns []string, items []T, cells func(*T) []g.Node) g.Node {
	cell := func(element func(...g.Node) g.Node, i int, content g.Node) g.Node {
		name, numeric := strings.CutPrefix(columns[i], "#")
		return element(g.If(numeric, h.Class("number")), h.Data("label", name), content)
	}
	var head, rows g.Group
	for i, name := range columns {
		head = append(head, cell(h.Th, i, g.Group{h.Scope("col"), text(strings.TrimPrefix(name, "#"))}))
	}
	for i := range items {
		var row g.Group
		for j, content := range cells(&items[i]) {
			row = append(row, cell(h.Td, j, g.If(content != nil, h.Div(content))))
		}
		rows = append(rows, h.Tr(row))
	}
	return h.Table(h.THead(h.Tr(head)), h.TBody(rows))
}

func tabs(name string, items ...g.Node) g.Node {
	return h.Nav(h.Class("tabs"), h.Aria("label", name), g.Group(items))
}

func tab(to, label string, current bool) g.Node {
	return h.A(h.Href(to), g.If(current, h.Aria("current", "true")), text(label))
}

// when shows a time as its distance from now. It is nil for none.
func when(t time.Time) g.Node {
	words := duration(time.Since(t)) + " ago"
	switch ahead := time.Until(t); {
	case ahead > time.Second:
		words = "in " + duration(ahead)
	case ahead > -time.Second:
		words = "just now"
	}
	return g.If(!t.IsZero(), h.Time(h.DateTime(t.UTC().Format(time.RFC3339)), h.Title(clock(t)), text(words)))
}

func exactly(t time.Time) g.Node {
	return g.If(!t.IsZero(), h.Time(h.DateTime(t.UTC().Format(time.RFC3339)), text(clock(t))))
}

// failure shows a status and a masked answer.
func failure(status int, answer string) g.Node {
	if answer == "" {
		answer = http.StatusText(status)
	}
	return span("failure", g.If(status != 0, span("status", text(strconv.Itoa(status)))), text(" "), user(answer))
}

var causeMention = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\bcause ([0-9a-f]{12})\b`) })

// withCause links the cause that a sentence names.
func withCause(s string) g.Node {
	at := causeMention().FindStringSubmatchIndex(s)
	if at == nil {
		return user(s)
	}
	return h.Span(text(s[:at[2]]), idLink(causeURL, s[at[2]:at[3]]), text(s[at[3]:]))
}

// stateBadge covers the states of letters, replays, their results and effects.
func stateBadge[S ~string](state S) g.Node {
	t := plain
	switch state {
	case "dead", "replay_failed", "failed", "unknown":
		t = bad
	case "waiting", "pending", "paused":
		t = warn
	case "replaying", "sampling", "running", "started":
		t = busy
	case "resolved", "completed", "recovered", "done":
		t = good
	}
	return badge(t, spaced(string(state)))
}

// idLink is nil for no ID.
func idLink(to func(string) string, id string) g.Node {
	return g.If(id != "", h.A(h.Href(to(id)), code(id)))
}
