// Package replay gives dead letters another call, deliberately.
//
//	plan.go      freezes a selection into a batch, leaving out what must not go
//	operate.go   is what people then do to the batch: approve, pause, resume, cancel
//	runner.go    takes an approved batch through its sample and its run
//	window.go    holds a few of its letters at a time, in order within each key
//	call.go      hands each to its route at the batch's pace, and counts the result
//	health.go    says when the batch must stop itself
//	fleet.go     has one replica at a time do all this, and orders_fleet.go reaches that one
package replay

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/await"
	"github.com/outrigger-sidecar/outrigger/sidecar/consumer"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/route"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// Hooks let other capabilities hold a replay back. They must be quick, and safe for concurrent use.
type Hooks struct {
	// Veto, if set, says why a letter must not be replayed, or returns "". It is asked for each letter of a
	// plan, and again just before its call. The reason completes "the letter", and is shown to viewers
	// and counted by its text, so it must name nothing particular to one letter.
	Veto func(context.Context, *message.Letter) (reason string, err error)
	// Stops each say why a route's replays must stop now, or return "". They must not call the route.
	Stops []func(route string) (reason string)
	// Isolate, if set, goes around each call to an isolated consumer.
	Isolate func(*config.Route, consumer.Deliverer) consumer.Deliverer
}

func (h *Hooks) stop(route string) string {
	for _, stop := range h.Stops {
		if reason := stop(route); reason != "" {
			return reason
		}
	}
	return ""
}

// Parts are what the service is built from.
type Parts struct {
	Routes    route.Set
	Store     store.Store
	Committer *store.Committer
	Hooks     Hooks
	Log       *slog.Logger
}

// Service holds the operations, and runs the batches.
type Service struct {
	routes    route.Set
	store     store.Store
	committer *store.Committer
	hooks     Hooks
	log       *slog.Logger
	// fleet is nil unless replicas share the store.
	fleet store.Fleet

	traffic traffic
	wake    await.Signal
	// planning lets one plan at a time take letters.
	planning chan struct{}

	// mu is taken after a batch's lock, never before.
	mu sync.Mutex
	// open holds every batch that may still change.
	open    map[string]*batch
	stats   Stats
	stopped map[string]Stopped
}

// New reads the stored batches. None runs until Run.
func New(ctx context.Context, p Parts) (*Service, error) {
	s := &Service{
		routes: p.Routes, store: p.Store, committer: p.Committer, hooks: p.Hooks, log: p.Log, wake: await.NewSignal(),
		fleet: store.FleetOf(p.Store), stats: Stats{Routes: map[string]Counts{}}, planning: make(chan struct{}, 1),
	}
	return s, s.readBatches(ctx, s.fleet == nil)
}

// readBatches counts the batches that have not ended, and loads them if this process is to hold them.
func (s *Service) readBatches(ctx context.Context, hold bool) error {
	read := &Service{open: map[string]*batch{}, stopped: map[string]Stopped{}, stats: Stats{Batches: map[State]int64{}}}
	for r, err := range s.openRecords(ctx) {
		if err == nil && hold {
			read.open[r.ID], err = s.load(ctx, r)
		}
		switch {
		case errors.Is(err, store.ErrDamaged): // damage must not keep the operator out
			if delete(read.open, r.ID); hold {
				s.log.Error("a replay's record is damaged, so it will not run; plan its letters again", "batch", r.ID)
				s.committer.Submit(store.Change{Records: []store.Record{openIDs.Delete(r.ID), purgeAfter(r.ID, time.Now().Add(keepEnded))}}, nil)
			}
		case err != nil:
			return err
		default:
			read.note(&r.Batch, "")
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open, s.stopped, s.stats.Batches = read.open, read.stopped, read.stats.Batches
	return nil
}

// Run runs the approved batches and expires the others, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	if s.fleet != nil {
		s.runInTurn(ctx)
	} else {
		s.run(ctx)
	}
}

func (s *Service) run(ctx context.Context) {
	var runners sync.WaitGroup
	defer runners.Wait()
	if err := s.putBackStrays(ctx); err != nil && ctx.Err() == nil {
		s.log.Error("cannot put back the letters of an interrupted replay", "error", err)
	}
	runners.Go(func() { s.keepPurging(ctx) })
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	s.measureTraffic()
	for {
		for _, b := range s.openBatches() {
			if b.attend(ctx, &runners) {
				s.forget(ctx, b)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		case <-tick.C:
			s.measureTraffic()
		}
	}
}

// forget drops a finished batch from memory, once the store has all of it.
func (s *Service) forget(ctx context.Context, b *batch) {
	if s.sync(ctx) == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.open, b.ID)
	}
}

// sync waits until everything submitted so far is stored.
func (s *Service) sync(ctx context.Context) error { return s.committer.Commit(ctx, store.Change{}) }

func (s *Service) openBatches() []*batch {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.open))
}
