// Package api serves the admin API. It authenticates and translates, and holds no
// logic: each operation is one call to a service, which checks the caller's role itself.
package api

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"path"
	"reflect"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/spool"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// Server is the admin API. Each capability adds its operations before it serves.
type Server struct {
	// Before, if set, runs ahead of each authenticated request.
	Before func(context.Context)
	// pages, if set, serves all that is outside /v1, and signs its own visitors in.
	pages http.Handler

	mux    *http.ServeMux
	api    huma.API
	roster *access.Roster
	log    *slog.Logger
	turns  spool.Turns

	pending []func()
	built   sync.Once
}

// New returns a server with no operations. Its OpenAPI document is /v1/openapi.json.
func New(roster *access.Roster, version string, log *slog.Logger) *Server {
	cfg := huma.DefaultConfig("Outrigger", version)
	// The default pages and links load from other hosts, or add fields to our answers.
	cfg.OpenAPIPath, cfg.DocsPath, cfg.SchemasPath, cfg.CreateHooks = "/v1/openapi", "", "", nil
	cfg.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	cfg.Security = []map[string][]string{{"token": {}}}
	cfg.Transformers = append(cfg.Transformers, withoutEcho)
	cfg.Formats = formats()
	cfg.RejectUnknownQueryParameters = true
	cfg.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	mux := http.NewServeMux()
	return &Server{mux: mux, api: humago.New(mux, cfg), roster: roster, log: log, turns: spool.NewTurns()}
}

// schemaName includes a type's package, since two types of one name would stop the server.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return path.Base(cmp.Or(t.PkgPath(), "api")) + "." + huma.DefaultSchemaNamer(t, hint)
}

type callerKey struct{}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, leave := s.turns.Join(store.Attended(r.Context()))
	defer leave()
	r = r.WithContext(ctx)
	w = &watched{ResponseWriter: w, ctx: r.Context()}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if s.pages != nil && !strings.HasPrefix(r.URL.Path, "/v1/") {
		s.pages.ServeHTTP(w, r)
		return
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	caller, known := s.roster.Authenticate(strings.TrimSpace(token))
	if !known || !strings.EqualFold(scheme, "Bearer") {
		w.Header().Set("WWW-Authenticate", "Bearer")
		problem.Write(w, problem.Unauthenticated.Errorf(
			"the token is missing or unknown; send an operator's, or the one in owner.token in the store, as OUTRIGGER_TOKEN or Authorization: Bearer"))
		return
	}
	if s.Before != nil {
		s.Before(r.Context())
	}
	s.built.Do(func() {
		for _, step := range s.pending {
			step()
		}
	})
	s.mux.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, caller)))
}

func callerOf(ctx context.Context) access.Caller {
	caller, _ := ctx.Value(callerKey{}).(access.Caller)
	return caller
}

// operation describes an endpoint, given as "METHOD /path".
func operation(id, endpoint, summary string) huma.Operation {
	method, path, _ := strings.Cut(endpoint, " ")
	return huma.Operation{OperationID: id, Method: method, Path: path, Summary: summary}
}

// later puts a step of building the API off until the first request. Its schemas take memory, and most sidecars are never asked.
func (s *Server) later(step func()) { s.pending = append(s.pending, step) }

func (s *Server) register[In, Out any](op huma.Operation, handle func(context.Context, *In) (*Out, error)) {
	s.later(func() { huma.Register(s.api, op, handle) })
}

// one adds an operation that answers with one JSON object.
func (s *Server) one[In, Out any](op huma.Operation, handle func(context.Context, access.Caller, *In) (Out, error)) {
	s.register(op, func(ctx context.Context, in *In) (*struct{ Body Out }, error) {
		out, err := handle(ctx, callerOf(ctx), in)
		if err != nil {
			return nil, s.explain(ctx, op, err)
		}
		return &struct{ Body Out }{out}, nil
	})
}

// explain gives an error its status, and logs one that is not the caller's to fix.
func (s *Server) explain(ctx context.Context, op huma.Operation, err error) huma.StatusError {
	if p, ok := errors.AsType[*problem.Error](err); ok {
		return huma.NewError(int(p.Kind), err.Error())
	}
	if errors.Is(err, store.ErrAway) {
		return huma.Error503ServiceUnavailable(err.Error())
	}
	if ctx.Err() == nil {
		s.log.Error("an admin operation failed", "operation", op.OperationID, "error", err)
	}
	return huma.Error500InternalServerError(err.Error())
}

// orZero reads a body that may be left out.
func orZero[T any](body *T) T {
	if body == nil {
		body = new(T)
	}
	return *body
}
