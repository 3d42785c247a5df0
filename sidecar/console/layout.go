package console

import (
	"fmt"
	"slices"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

func (v *visit) layout(p *page) g.Node {
	main := h.Main(h.ID("main"), h.TabIndex("-1"), g.If(p.live > 0 && !v.posted(), h.Data("live", fmt.Sprint(p.live.Milliseconds()))), p.body)
	brand := g.Group{h.Img(h.Src("assets/icon.svg"), h.Alt(""), h.Width("28"), h.Height("28")), text("Outrigger")}
	body := h.Body(h.Class("gate"), div("brand", brand), main)
	if v.Cookie != "" {
		body = h.Body(
			h.A(h.Class("skip"), h.Href("#main"), text("Skip to the content")),
			h.Header(h.Class("side"), h.A(h.Class("brand"), h.Href("./"), brand), findBox(), menu(p.section), v.account()),
			div("notice bad", h.ID("offline"), h.Role("alert"), h.Hidden("")),
			main)
	}
	return h.Doctype(h.HTML(h.Lang("en"),
		h.Head(
			h.Meta(h.Charset("utf-8")),
			h.Meta(h.Name("viewport"), h.Content("width=device-width, initial-scale=1")),
			h.TitleEl(text(p.title+" · Outrigger")),
			h.Link(h.Rel("icon"), h.Href("assets/icon.svg")),
			h.Link(h.Rel("stylesheet"), h.Href("assets/console.css")),
			h.Script(h.Src("assets/console.js"))),
		body))
}

func findBox() g.Node {
	return h.Form(h.Class("find"), h.Role("search"), h.Action("find"),
		h.Input(h.ID("find"), h.Type("search"), h.Name("q"), h.Required(), h.Placeholder("Find an event ID"), h.AutoComplete("off"),
			h.Aria("label", "Find an event or a letter by its ID"), h.Aria("keyshortcuts", "/")))
}

func menu(section string) g.Node {
	item := func(to, label, drawing string) g.Node {
		return h.A(h.Href(to), g.If(to == section, h.Aria("current", "page")), icon(drawing), text(label))
	}
	return h.Nav(h.Class("menu"), h.Aria("label", "Sections"),
		item("./", "Overview", "M2 10h3.5l2.5-6 4 12 2.5-6H18"),
		item("causes", "Causes", "M3 5h14M3 10h9M3 15h5"),
		item("letters", "Letters", "M3 5h14v10H3zM3 6l7 5 7-5"),
		item("replays", "Replays", "M4 10a6 6 0 1 0 2-4.5L3.5 8M3.5 4v4h4"),
		item("effects", "Effects", "M11 2.5 4.5 11H10l-1 6.5L15.5 9H10z"),
		item("audit", "Audit", "M10 2.5 4 5v5c0 3.5 2.5 6 6 7.5 3.5-1.5 6-4 6-7.5V5zM7.5 10l2 2 3-4"))
}

func (v *visit) account() g.Node {
	c := v.Caller
	return div("account",
		div("who", h.Strong(user(c.Name)), span("muted", text(c.Role.String())),
			g.If(c.Limited(), span("muted limits", user("only "+strings.Join(slices.Concat(c.Routes, c.Tenants), ", "))))),
		h.Button(h.ID("theme"), h.Type("button"), h.Class("button small quiet"), h.Aria("label", "Switch between light and dark"),
			icon("M16 12A7 7 0 0 1 8 4a6.5 6.5 0 1 0 8 8z")),
		v.post("sign-out", submit("small quiet", "Sign out")))
}

func icon(drawing string) g.Node {
	return h.SVG(h.Class("icon"), g.Attr("viewBox", "0 0 20 20"), h.Aria("hidden", "true"), g.El("path", g.Attr("d", drawing)))
}
