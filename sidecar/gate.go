package sidecar

import (
	"context"
	"net/http"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/turnstile"
)

// through sends requests through a turnstile, so that a reload waits for them and they for it.
func through(gate *turnstile.Turnstile, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := gate.Enter(r.Context()); err != nil {
			problem.Write(w, problem.Unavailable.Errorf("%s", err))
			return
		}
		defer gate.Leave()
		if r.ContentLength != 0 {
			// The wait was ours, not the client's.
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout))
		}
		next.ServeHTTP(w, r)
	})
}

// briefly is through for requests that have no bound, such as a listing that nobody reads. A reload cuts those off.
func briefly(gate *turnstile.Turnstile, next http.Handler) http.Handler {
	return through(gate, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		cut := make(chan struct{})
		stop := gate.OnCut(func() {
			defer close(cut)
			cancel()
			control := http.NewResponseController(w)
			_ = control.SetReadDeadline(time.Now())
			// There is time to tell a reader that is still there.
			_ = control.SetWriteDeadline(time.Now().Add(time.Second))
		})
		defer func() {
			if !stop() {
				<-cut
				// The deadlines have spoiled the connection for a next request.
				_ = http.NewResponseController(w).Flush()
				panic(http.ErrAbortHandler)
			}
		}()
		next.ServeHTTP(w, r.WithContext(ctx))
	}))
}
