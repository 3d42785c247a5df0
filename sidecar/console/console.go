// Package console is the operator's web console. Like the admin API it holds no rule of its own: each page
// calls the services with its visitor's access.Caller, and they check the role, mask and audit.
//
//	console.go  lists the addresses, and visit.go answers one request
//	signin.go   lets a browser in
//	layout.go   is the frame of a page, and widgets.go, forms.go, paging.go, addresses.go, chart.go and words.go are its parts
//
// Each other file is a page. Every address is one segment long and every link is relative, so any path prefix works.
package console

import (
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"log/slog"
	"net/http"
	"path"
	"time"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/audit/trail"
	"github.com/outrigger-sidecar/outrigger/sidecar/console/session"
	"github.com/outrigger-sidecar/outrigger/sidecar/control"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter"
	"github.com/outrigger-sidecar/outrigger/sidecar/effects"
	"github.com/outrigger-sidecar/outrigger/sidecar/replay"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// Parts are what the console is built from.
type Parts struct {
	Sessions *session.Service
	Control  *control.Service
	Letters  *deadletter.Service
	Replays  *replay.Service
	Effects  *effects.Service
	Audit    *trail.Service

	Routes []config.Route
	Books  func(route string) store.Books
	// TraceLink is as in config.Tracing.
	TraceLink string
	// Before runs ahead of each signed-in request.
	Before func(context.Context)
	Log    *slog.Logger
}

// Console serves the pages.
type Console struct {
	Parts
	history history
	mux     *http.ServeMux
}

// New returns the console. Its charts are empty until Run.
func New(p Parts) *Console {
	c := &Console{Parts: p, mux: http.NewServeMux()}
	for pattern, handle := range map[string]handler{
		"GET /{$}":          (*visit).overview,
		"POST /route-pause": (*visit).pauseRoute, "POST /route-resume": (*visit).resumeRoute,

		// A search of payloads is audited, so it is a POST to the same address.
		"GET /causes": (*visit).causes, "POST /causes": (*visit).causes,
		"GET /letters": (*visit).letters, "POST /letters": (*visit).letters,
		"GET /filter": (*visit).addFilter, "GET /find": (*visit).find,
		"GET /letter": (*visit).letter, "POST /letter": (*visit).letter,

		"GET /repair": (*visit).repairForm, "POST /repair-preview": (*visit).previewRepair, "POST /repair": (*visit).repair,
		"GET /discard": discarding.form, "POST /discard-count": discarding.count, "POST /discard": discarding.carryOut,
		"GET /retry": retrying.form, "POST /retry-count": retrying.count, "POST /retry": retrying.carryOut,

		"GET /plan": (*visit).planForm, "POST /plan-estimate": (*visit).planForm, "POST /plan": (*visit).plan,
		"GET /replays": (*visit).replays, "GET /replay": (*visit).replay, "POST /replay": (*visit).operateReplay,

		"GET /effects": (*visit).effects, "POST /effects": (*visit).effects,
		"GET /effect": (*visit).effect, "POST /effect": (*visit).effect,
		"POST /effect-resolve": (*visit).resolveEffect,

		"GET /audit": (*visit).audit, "POST /audit": (*visit).audit,
		"POST /sign-out": (*visit).signOut,
	} {
		c.mux.Handle(pattern, c.serve(signedIn(handle)))
	}
	c.mux.Handle("GET /sign-in", c.serve((*visit).signInForm))
	c.mux.Handle("POST /sign-in", c.serve((*visit).signIn))
	c.mux.Handle("GET /{page}", c.serve(signedIn((*visit).notFound)))
	c.mux.HandleFunc("GET /assets/{name}", serveAsset)
	return c
}

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", contentPolicy)
	w.Header().Set("Referrer-Policy", "same-origin")
	w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
	w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
	c.mux.ServeHTTP(w, r)
}

//go:embed assets
var assets embed.FS

func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	content, err := assets.ReadFile("assets/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	// The system's own table of types is large to load, and on Windows often wrong.
	types := map[string]string{".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml"}
	w.Header().Set("Content-Type", types[path.Ext(name)])
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
