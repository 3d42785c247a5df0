package console

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/outrigger-sidecar/outrigger/sidecar/console/session"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

const (
	// budget is how long a page waits for its slow parts. The script then asks for those again, with no limit.
	budget   = 100 * time.Millisecond
	pageSize = 50
	maxForm  = 32 << 20
)

// visit is one request.
type visit struct {
	*Console
	session.Session
	w     http.ResponseWriter
	r     *http.Request
	query url.Values
	// ctx lasts as long as the request, and hurried as long as the budget.
	ctx, hurried context.Context
	status       int
	// ids numbers the controls, for their labels.
	ids int
}

type handler func(*visit) (page, error)

// page is a handler's answer: a body, or a redirect.
type page struct {
	title string
	// section is the address of its item in the menu.
	section string
	// live is how often it refreshes itself, or zero. The answer to a form never does.
	live     time.Duration
	body     g.Node
	redirect string
}

func (c *Console) serve(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		start := time.Now()
		v := &visit{Console: c, w: w, r: r, query: r.URL.Query(), ctx: r.Context(), hurried: r.Context(), status: http.StatusOK}
		if !v.posted() && !v.query.Has("wait") {
			var cancel context.CancelFunc
			v.hurried, cancel = context.WithTimeout(v.ctx, budget)
			defer cancel()
		}
		v.query.Del("wait")

		var p page
		err := v.readForm()
		if err == nil {
			p, err = handle(v)
		}
		if err != nil {
			p = page{title: "That did not work", body: g.Group{heading("That did not work", nil), v.problem(err), h.P(link("./", "Go to the overview"))}}
		}
		if p.redirect != "" {
			// http.Redirect would make the address absolute, and so lose a proxy's prefix.
			w.Header().Set("Location", p.redirect)
			w.WriteHeader(http.StatusSeeOther)
			return
		}
		var out bytes.Buffer
		_ = v.layout(&p).Render(&out) // a buffer takes every write
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Server-Timing", fmt.Sprintf("page;dur=%d", time.Since(start).Milliseconds()))
		w.WriteHeader(v.status)
		_, _ = out.WriteTo(w)
	}
}

func (v *visit) posted() bool { return v.r.Method == http.MethodPost }

func (v *visit) readForm() error {
	if new(http.CrossOriginProtection).Check(v.r) != nil {
		return problem.Forbidden.Errorf("this request came from another site, so nothing was done; if a proxy is in front, have it keep the Host header")
	}
	if _, err := url.ParseQuery(v.r.URL.RawQuery); err != nil {
		// A filter that is dropped would widen the selection.
		return problem.Invalid.Errorf("this address is damaged (%s); copy it again, whole", err)
	}
	limit := int64(maxForm)
	if v.r.URL.Path == "/sign-in" {
		limit = 16 << 10
	} else if v.Session, _ = v.findSession(); v.Cookie == "" {
		return nil
	}
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, limit)
	if err := v.r.ParseForm(); err != nil {
		return problem.Invalid.Errorf("the form is damaged, or larger than %s; send less", humanize.IBytes(uint64(limit)))
	}
	return nil
}

// form returns a posted value. A browser sends each line break as CR LF, whatever was typed.
func (v *visit) form(name string) string {
	return strings.ReplaceAll(v.r.PostForm.Get(name), "\r\n", "\n")
}

// formNumber returns nil for a field that is empty.
func (v *visit) formNumber(name string) (*int, error) {
	typed := strings.TrimSpace(v.form(name))
	if typed == "" {
		return nil, nil //nolint:nilnil // the services take nil for their default
	}
	n, err := strconv.Atoi(typed)
	if err != nil {
		return nil, problem.Invalid.Errorf("%s: %q is not a whole number; write only digits", spaced(name), typed)
	}
	return &n, nil
}

// part builds a piece of a page that may fail or be slow, without holding up the rest.
func (v *visit) part(doing string, build func(context.Context) (g.Node, error)) g.Node {
	node, err := build(v.hurried)
	switch _, needsReason := errors.AsType[selection.MissingReason](err); {
	case err == nil:
		return node
	case v.hurried.Err() != nil:
		return loading(doing, h.Data("loading", ""), h.NoScript(link(v.here("wait", "1"), "Wait for it")))
	case needsReason && !v.posted():
		return card("This selection reads payload values", div("pad", v.post(v.here(),
			para("muted", "It can confirm what a payload holds, so it is recorded in the audit log under your name."),
			v.reason(), submit("primary", "Search"))))
	}
	return v.problem(err)
}

// problem shows an error, gives the page its status, and logs one that is not the visitor's to fix.
func (v *visit) problem(err error) g.Node {
	switch p, ok := errors.AsType[*problem.Error](err); {
	case ok:
		v.status = int(p.Kind)
	case errors.Is(err, store.ErrAway):
		v.status = http.StatusServiceUnavailable
	default:
		if v.status = http.StatusInternalServerError; v.ctx.Err() == nil {
			v.Log.Error("a console page failed", "page", v.r.URL.Path, "error", err)
		}
	}
	return div("notice bad problem", h.Role("alert"), block(sentence(err.Error())))
}

func (v *visit) notFound() (page, error) {
	return page{}, problem.NotFound.Errorf("there is no such page; choose one from the menu")
}
