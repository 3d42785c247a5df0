package sidecar

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/await"
	"github.com/outrigger-sidecar/outrigger/sidecar/control"
	"github.com/outrigger-sidecar/outrigger/sidecar/route"
)

// drainPatience covers the start of the sidecar's own preStop hook. It has to end,
// since Kubernetes also runs the app's hook when it restarts the app alone.
const drainPatience = 10 * time.Second

// drained is the app's preStop hook: it answers once a drain has seen the last call finish.
// It only watches, because its port has no authentication.
func (s *Sidecar) drained(w http.ResponseWriter, req *http.Request) {
	ctx, deadline := req.Context(), time.Now().Add(drainPatience)
	for slices.ContainsFunc(s.routes, func(r *route.Route) bool { return !r.Draining() }) {
		if time.Now().After(deadline) || !await.Sleep(ctx, 50*time.Millisecond) {
			http.Error(w, "no drain is under way", http.StatusConflict)
			return
		}
	}
	if control.Each(s.routes, func(r *route.Route) error { return r.AwaitDrain(ctx) }) == nil {
		fmt.Fprintln(w, "drained")
	}
}

// ready does not depend on the consumer or the broker. Kubernetes starts the
// app only once the sidecar is up, and an unready sidecar takes the whole pod out of service.
func (s *Sidecar) ready(w http.ResponseWriter, _ *http.Request) {
	switch err := s.committer.Problem(); {
	case s.ports.stopping.Load():
		http.Error(w, "stopping", http.StatusServiceUnavailable)
	case err != nil:
		http.Error(w, "the store cannot write: "+err.Error(), http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(w, "ready")
	}
}
