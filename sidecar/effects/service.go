// Package effects makes a handler's side effects happen once. It works out which effect a call is,
// and serves the proxy, the API and the operator over the state machine in package dedupe.
package effects

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/dedupe"
	"github.com/outrigger-sidecar/outrigger/sidecar/await"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/redact"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// Service is the effects of one process.
type Service struct {
	// Machine is for a door that identifies calls in its own way.
	Machine *dedupe.Effects

	store      store.Store
	committer  *store.Committer
	log        *slog.Logger
	routes     redact.Policies
	providers  []*provider
	deliveries *deliveries
	// sending counts the protected calls whose answer is not yet recorded.
	sending atomic.Int64
}

// running exists while a process does, so that the next can tell that it crashed.
const running store.Table[bool] = "effect.running"

// New opens the effects. It must come before the first delivery.
func New(ctx context.Context, cfg *config.Config, st store.Store, committer *store.Committer, log *slog.Logger) (*Service, error) {
	machine, err := dedupe.OpenEffects(ctx, st, committer)
	if err != nil {
		return nil, fmt.Errorf("cannot read the effects: %w", err)
	}
	_, err = running.Get(ctx, st, "")
	s := &Service{Machine: machine, store: st, committer: committer, log: log, routes: redact.Policies{}, deliveries: newDeliveries(cfg, !errors.Is(err, store.ErrNotFound))}
	s.deliveries.fleet = store.FleetOf(st)
	for _, r := range cfg.Routes {
		s.routes[r.Name] = redact.New(&r)
	}
	for i := range cfg.Effects {
		p := newProvider(&cfg.Effects[i], store.FleetOf(st), committer, log)
		if err := errors.Join(s.recallKeys(ctx, p), p.recallBreaker(ctx, st)); err != nil {
			return nil, fmt.Errorf("cannot read the effects: %w", err)
		}
		s.providers = append(s.providers, p)
	}
	if s.deliveries.turn != nil {
		if err := s.recallHandlers(ctx, cfg.Routes[0].Timeout); err != nil {
			return nil, fmt.Errorf("cannot read the effects: %w", err)
		}
	}
	if len(s.providers) > 0 {
		committer.Submit(store.Change{Records: []store.Record{running.Put("", new(true))}}, nil)
	}
	if n := len(machine.Unknown()); n > 0 {
		log.Warn("some effects have an unknown outcome; see outrigger effects list", "count", n)
	}
	return s, nil
}

const (
	// sweepEvery is also the time after a start in which a crashed process's messages come back from their broker.
	sweepEvery = 10 * time.Minute
	// lastAnswers is how long a stop waits for calls that outlived their handlers.
	lastAnswers = 10 * time.Second
)

// Run removes expired recordings until ctx ends, and then waits a while for the answers that are still due.
func (s *Service) Run(ctx context.Context) {
	every := sweepEvery
	for _, p := range s.providers {
		every = min(every, p.Keep)
	}
	var following sync.WaitGroup
	defer following.Wait()
	following.Go(func() { s.Machine.Follow(ctx) })
	store.Lead(ctx, s.store, "effects", func(ctx context.Context) {
		for await.Sleep(ctx, every) {
			if _, err := s.Machine.Sweep(ctx); err != nil && ctx.Err() == nil {
				s.log.Error("cannot remove expired recordings", "error", err)
			}
		}
	})
	for end := time.Now().Add(lastAnswers); s.sending.Load() > 0 && time.Now().Before(end); {
		time.Sleep(10 * time.Millisecond)
	}
	if len(s.providers) > 0 && s.deliveries.idle() {
		s.committer.Submit(store.Change{Records: []store.Record{running.Delete("")}}, nil)
	}
	for _, p := range s.providers {
		p.transport.CloseIdleConnections()
	}
}

func (s *Service) find(name string) *provider {
	if i := slices.IndexFunc(s.providers, func(p *provider) bool { return p.Name == name }); i >= 0 {
		return s.providers[i]
	}
	return nil
}

// provider returns the effect with a name, if it belongs to the door that asks.
func (s *Service) provider(name string, proxied bool) (*provider, error) {
	switch p := s.find(name); {
	case p == nil && len(s.providers) == 0:
		return nil, problem.NotFound.Errorf("there is no effect %q; add it to the config, under effects", name)
	case p == nil:
		return nil, problem.NotFound.Unknown("effect", name, s.names())
	case p.Proxied() == proxied:
		return p, nil
	case proxied:
		return nil, problem.NotFound.Errorf(`effect %[1]s has no provider; give it a "to", or use /v1/effects/%[1]s/begin`, name)
	}
	return nil, problem.NotFound.Errorf(`effect %[1]s has a provider, so its calls go to /effects/%[1]s/; for the API, add an effect with no "to"`, name)
}

func (s *Service) names() []string {
	names := make([]string, len(s.providers))
	for i, p := range s.providers {
		names[i] = p.Name
	}
	return names
}

// needsPerson also holds for an effect that the config no longer has.
func (s *Service) needsPerson(e *dedupe.Effect) bool {
	policy := new(config.Effect)
	if p := s.find(e.Label.Name); p != nil {
		policy = p.Effect
	}
	return e.NeedsPerson(policy, time.Now())
}
