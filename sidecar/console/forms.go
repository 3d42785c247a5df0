package console

import (
	"strconv"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/outrigger-sidecar/outrigger/config"
)

// post is a form that carries the session's key.
func (v *visit) post(action string, children ...g.Node) g.Node {
	return h.Form(h.Method("post"), h.Action(action), h.AutoComplete("off"), hidden("form_key", v.FormKey), g.Group(children))
}

func hidden(name, value string) g.Node {
	return h.Input(h.Type("hidden"), h.Name(name), h.Value(value))
}

func submit(class, label string, more ...g.Node) g.Node {
	return h.Button(h.Class("button "+class), g.Group(more), text(label))
}

func (v *visit) newID() string {
	v.ids++
	return "c" + strconv.Itoa(v.ids)
}

// field is a control with its label and hint.
func (v *visit) field(label, hint string, control func(...g.Node) g.Node, children ...g.Node) g.Node {
	id := v.newID()
	return div("field", h.Label(h.For(id), text(label)),
		control(h.ID(id), g.If(hint != "", h.Aria("describedby", id+"-hint")), g.Group(children)),
		g.If(hint != "", h.Small(h.ID(id+"-hint"), text(hint))))
}

// input is a field that keeps what was posted.
func (v *visit) input(name, label, hint string, more ...g.Node) g.Node {
	return v.field(label, hint, h.Input, h.Name(name), h.Value(v.form(name)), g.Group(more))
}

func (v *visit) reason(more ...g.Node) g.Node {
	return v.input("reason", "Reason", "It goes in the audit log, under your name.", h.Required(), h.MaxLength("1000"), g.Group(more))
}

func (v *visit) optionalReason() g.Node {
	return v.input("reason", "Note (optional)", "It goes in the audit log, under your name.", h.MaxLength("1000"))
}

// area is a field of many lines. The parser drops the first line break, so one is given for it.
func (v *visit) area(name, label, hint, content string, rows int, more ...g.Node) g.Node {
	return v.field(label, hint, h.Textarea, h.Name(name), h.Rows(strconv.Itoa(rows)), h.SpellCheck("false"), g.Group(more), g.Text("\n"+content))
}

func (v *visit) check(name, label string, more ...g.Node) g.Node {
	return h.Label(h.Class("check"), h.Input(h.Type("checkbox"), h.Name(name), g.If(v.form(name) != "", h.Checked()), g.Group(more)), h.Span(text(label)))
}

func option(value, label string, more ...g.Node) g.Node {
	return h.Option(h.Value(value), g.Group(more), text(label))
}

func fold(title string, children ...g.Node) g.Node {
	return h.Details(h.Summary(text(title)), div("stack", children...))
}

// action is a button. Its role decides only how it looks, since the service has the last word.
type action struct {
	label, class string
	role         config.Role
	// what completes "needs the role to", and is its dialog's title.
	what string
}

// ask is a button that opens a form in a dialog.
func (v *visit) ask(a action, to string, confirm g.Node, fields ...g.Node) g.Node {
	if locked := v.locked(a); locked != nil {
		return locked
	}
	return v.dialog(a, func(dismiss g.Node) g.Node { return v.post(to, g.Group(fields), div("actions", dismiss, confirm)) })
}

// goTo is a button that leads to a page.
func (v *visit) goTo(a action, to string) g.Node {
	if locked := v.locked(a); locked != nil {
		return locked
	}
	return linkButton(a.class, to, a.label)
}

// locked is a button that says why it is not for this visitor, or nil if it is.
func (v *visit) locked(a action) g.Node {
	err := v.Caller.Need(a.role, a.what)
	if err == nil {
		return nil
	}
	a.class = strings.NewReplacer("primary", "", "danger", "").Replace(a.class) + " locked"
	return v.dialog(a, func(dismiss g.Node) g.Node { return div("stack", para("", err.Error()+"."), div("actions", dismiss)) })
}

func (v *visit) dialog(a action, content func(dismiss g.Node) g.Node) g.Node {
	id := v.newID()
	button := func(class, command, label string) g.Node {
		return submit(class, label, h.Type("button"), g.Attr("command", command), g.Attr("commandfor", id))
	}
	return g.Group{
		button(a.class, "show-modal", a.label),
		h.Dialog(h.ID(id), h.Aria("labelledby", id+"-title"), h.H2(h.ID(id+"-title"), text(capital(a.what))), content(button("quiet", "close", "Close"))),
	}
}

// queryField is a field of a form that filters a page.
func (v *visit) queryField(name, label, example string) g.Node {
	return v.field(label, "", h.Input, h.Name(name), h.Value(v.query.Get(name)), h.Placeholder(example))
}
