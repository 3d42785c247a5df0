// Package control is what operators do to routes: see how they are, pause, resume and drain.
package control

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/audit"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/route"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// Service holds the operations.
type Service struct {
	Routes    route.Set
	Store     store.Store
	Committer *store.Committer
	Reloads   *Reloads
	Version   string
}

// Pause stops a route's delivery until it is resumed.
func (s *Service) Pause(ctx context.Context, c access.Caller, name, reason string) (RouteStatus, error) {
	r, err := s.operate(c, name, reason, "pause a route")
	if err != nil {
		return RouteStatus{}, err
	}
	err = s.Committer.Attempt(ctx, func(ctx context.Context) error { return r.Pause(ctx, act(c, "route.pause", reason, "paused", name)) })
	return statusOf(r), err
}

// Resume undoes a pause or a drain. With force it also overrides the breaker for the messages now held.
func (s *Service) Resume(ctx context.Context, c access.Caller, name, reason string, force bool) (RouteStatus, error) {
	r, err := s.operate(c, name, reason, "resume a route")
	if err != nil {
		return RouteStatus{}, err
	}
	result := "resumed"
	if force {
		result = "resumed, overriding the breaker"
	}
	err = s.Committer.Attempt(ctx, func(ctx context.Context) error {
		return r.Resume(ctx, force, act(c, "route.resume", reason, result, name))
	})
	return statusOf(r), err
}

// Drain stops every route, and returns once the calls in flight are recorded.
func (s *Service) Drain(ctx context.Context, c access.Caller, reason string) (Status, error) {
	for _, name := range s.Routes.Names() {
		if _, err := s.operate(c, name, reason, "drain"); err != nil {
			return Status{}, err
		}
	}
	err := s.Committer.Attempt(ctx, func(ctx context.Context) error {
		s.Committer.Submit(store.Change{Log: [][]byte{act(c, "route.drain", reason, "draining", s.Routes.Names()...)}}, nil)
		if err := Each(s.Routes, func(r *route.Route) error { return r.Drain(ctx) }); err != nil {
			return problem.Unavailable.Errorf("%s", err)
		}
		return s.Committer.Commit(ctx, store.Change{})
	})
	return s.Status(c), err
}

// Each does something slow to all routes at once.
func Each(routes route.Set, do func(*route.Route) error) error {
	errs := make([]error, len(routes))
	var wg sync.WaitGroup
	for i, r := range routes {
		wg.Go(func() { errs[i] = do(r) })
	}
	wg.Wait()
	return errors.Join(errs...)
}

func (s *Service) operate(c access.Caller, name, reason, what string) (*route.Route, error) {
	if err := cmp.Or(c.Need(config.RoleOperator, what), c.NeedRoute(name), c.NeedAllTenants(what), selection.CheckReason(reason)); err != nil {
		return nil, err
	}
	r := s.Routes.Find(name)
	if r == nil {
		return nil, problem.NotFound.Unknown("route", name, c.Visible(s.Routes.Names()))
	}
	return r, nil
}

func act(c access.Caller, action, reason, result string, routes ...string) []byte {
	return audit.Act{Who: c.Name, Action: action, Reason: reason, Result: result, Scope: audit.Scope{Routes: routes}}.Entry()
}
