package sidecar

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/await"
	"github.com/outrigger-sidecar/outrigger/sidecar/control"
	"github.com/outrigger-sidecar/outrigger/sidecar/route"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// ErrNotNow is wrapped by the error of a reload that can be tried again as it is.
var ErrNotNow = errors.New("the new config waits")

// Reloads is the record of this process's reloads, which status and the metrics show.
func (s *Sidecar) Reloads() *control.Reloads { return s.reloads }

// Patience is how long it can take for all that is in flight to finish.
func (s *Sidecar) Patience() time.Duration {
	var longest time.Duration
	for i := range s.cfg.Routes {
		longest = max(longest, s.cfg.Routes[i].Timeout)
	}
	for i := range s.cfg.Effects {
		longest = max(longest, s.cfg.Effects[i].Timeout)
	}
	return longest + 30*time.Second
}

// Reload stops the sidecar and starts one with another config behind the same ports, while their requests wait.
// It returns the one that is then running. With an error that one has the old config, or is nil if none would start.
func (s *Sidecar) Reload(ctx context.Context, cfg *config.Config, log *slog.Logger) (*Sidecar, error) {
	if err := errors.Join(CheckStore(cfg), needsRestart(s.cfg, cfg)); err != nil {
		return s, err
	}
	if err := s.mayBecome(ctx, cfg); err != nil {
		return s, err
	}
	s.log.Info("reloading the config: waiting for the calls in flight")
	if err := s.standStill(ctx, cfg); err != nil {
		if ctx.Err() == nil {
			s.eachRoute((*route.Route).Proceed)
		}
		return s, err
	}
	defer s.ports.gate.Lift()

	stopping, cancel := s.whilePatient(context.WithoutCancel(ctx))
	defer cancel()
	if err := s.dismantle(stopping, func(context.Context) {}); err != nil {
		s.log.Warn("the old config did not stop cleanly", "error", err)
	}
	next, err := s.start(context.WithoutCancel(ctx), cfg, log)
	if err == nil {
		return next, nil
	}
	next, fatal := s.startAgain(ctx)
	return next, errors.Join(err, fatal)
}

// standStill returns nil once no call or request is in flight, and new requests are held.
func (s *Sidecar) standStill(ctx context.Context, next *config.Config) error {
	waiting, cancel := s.whilePatient(ctx)
	defer cancel()
	// Requests are still served meanwhile, since a handler may need them to finish.
	err := control.Each(s.routes, func(r *route.Route) error { return r.StandStill(waiting) })
	if err == nil {
		err = s.ports.gate.Clear(waiting)
	}
	// A drain, or a message for a route that is to go, may have come in the meantime.
	obstacle := s.mayBecome(context.WithoutCancel(ctx), next)
	switch {
	case err == nil && obstacle != nil:
		s.ports.gate.Lift()
	case ctx.Err() != nil && err != nil:
		return fmt.Errorf("%w for the next start", ErrNotNow)
	case err != nil && obstacle == nil:
		return fmt.Errorf("calls or requests were still in flight after %s; try again with SIGHUP, or restart", s.Patience())
	}
	return obstacle
}

// whilePatient also ends with the lease, since nothing can finish without one.
func (s *Sidecar) whilePatient(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, s.Patience())
	go func() {
		select {
		case <-s.Lost():
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

func (s *Sidecar) eachRoute(do func(*route.Route)) {
	for _, r := range s.routes {
		do(r)
	}
}

// mayBecome returns what, in the sidecar's present state, is in the way of a config.
func (s *Sidecar) mayBecome(ctx context.Context, next *config.Config) error {
	switch {
	case slices.ContainsFunc(s.routes, (*route.Route).Draining):
		// A start would end the drain.
		return fmt.Errorf("%w until the drain ends with a resume or a restart", ErrNotNow)
	case s.committer.Problem() != nil:
		return fmt.Errorf("%w until the store can write", ErrNotNow)
	}
	// Another replica may have changed them since the start.
	stored, err := readLedgers(ctx, s.store)
	return errors.Join(err, s.checkFit(ctx, next, stored))
}

// Rejoin drops all that a sidecar which has lost its lease holds, as a crash would, and starts another.
func (s *Sidecar) Rejoin(ctx context.Context) (*Sidecar, error) {
	s.log.Warn("this replica was silent for longer than its lease, so it drops what it holds and starts afresh")
	s.ports.gate.Hold()
	defer s.ports.gate.Lift()
	s.ports.gate.Cut()
	now, cancel := context.WithCancel(ctx)
	cancel()
	_ = s.dismantle(now, func(context.Context) {}) // it reports the calls that it leaves
	return s.startAgain(ctx)
}

// startAgain starts a sidecar like one that has stopped. It waits for a database that is away until ctx ends.
func (s *Sidecar) startAgain(ctx context.Context) (*Sidecar, error) {
	defer s.ports.stopping.Store(false)
	for {
		next, err := s.start(ctx, s.cfg, s.log)
		if err == nil {
			return next, nil
		}
		s.ports.stopping.Store(true)
		if !errors.Is(err, store.ErrAway) || !await.Sleep(ctx, time.Second) {
			s.ports.shutDown(ctx)
			return nil, err
		}
	}
}
