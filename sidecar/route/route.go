// Package route takes each message of one queue from its broker to its ack.
//
// A message in memory is a job (job.go). Read the files in the order that it meets them:
//
//	intake.go    takes messages from the broker
//	window.go    says how many there is room for
//	admit.go     names each one, and drops duplicates
//	dispatch.go  picks what a free worker does next
//	call.go      runs the filters and calls the consumer
//	settle.go    turns the outcome into a change to the store
//	submit.go    hands that change to the committer
//	synced.go    acks the broker once it is synced
//
// A message that fails, or has to wait, leaves that way:
//
//	aside.go     takes out of memory what may not run now
//	custody.go   moves a message into the store
//	sweep.go     finds those that are overdue for that
//	pump.go      brings them back when they are due
//	probe.go     brings one back to test an open breaker
//	replay.go    brings one back for an operator
//
// control.go and health.go hold delivery. outage.go acts on the breaker, and recall.go carries it over a restart.
// fleet.go is what changes when replicas share the store.
package route

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/dedupe"
	"github.com/outrigger-sidecar/outrigger/filters"
	"github.com/outrigger-sidecar/outrigger/sidecar/await"
	"github.com/outrigger-sidecar/outrigger/sidecar/consumer"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/redact"
	"github.com/outrigger-sidecar/outrigger/sidecar/source"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// Parts are what a route is built from.
type Parts struct {
	Config   *config.Route
	Source   source.Source
	Consumer consumer.Deliverer
	// Health is nil if the consumer has no health check.
	Health    HealthCheck
	Store     store.Store
	Committer *store.Committer
	// Reader names this store to the broker.
	Reader string
	Log    *slog.Logger
}

// Route delivers one queue to one consumer.
type Route struct {
	cfg       *config.Route
	source    source.Source
	consumer  consumer.Deliverer
	health    HealthCheck
	store     store.Store
	committer *store.Committer
	// fleet is nil unless replicas share the store.
	fleet  store.Fleet
	reader string
	log    *slog.Logger

	identifier *dedupe.Identifier
	privacy    *redact.Policy
	limiter    store.Limiter
	// window bounds the jobs from the broker, and again the jobs from the store.
	window int

	ctx   context.Context
	stop  context.CancelFunc
	tasks sync.WaitGroup
	// wake asks the loop for another turn.
	wake   await.Signal
	synced syncedJobs

	// admitting keeps jobs in memory while the store is asked about new arrivals,
	// so that what the store's snapshot lacks is still in events and lanes. Take it before mu.
	admitting sync.Mutex

	mu      sync.Mutex
	changed sync.Cond
	// events holds the jobs from the broker that the store does not know of yet.
	events   map[message.EventKey]*job
	lanes    filters.Lanes[*job]
	intake   intake
	work     workers
	pump     pump
	gate     gate
	deferred deferred

	breaker  *filters.Breaker
	openings int64
	handler  Handler
}

// New builds a route. It does nothing until Start.
func New(ctx context.Context, p Parts) (*Route, error) {
	r := &Route{
		cfg: p.Config, source: p.Source, consumer: p.Consumer, health: p.Health, store: p.Store, committer: p.Committer, reader: p.Reader,
		log:        p.Log.With("route", p.Config.Name),
		identifier: dedupe.NewIdentifier(p.Config.Fields),
		privacy:    redact.New(p.Config),
		limiter:    filters.NewLimiter(store.FleetOf(p.Store), "route "+p.Config.Name, p.Config.Rate),
		window:     perWorker * p.Config.Concurrency,
		wake:       await.NewSignal(),
		events:     map[message.EventKey]*job{},
		lanes:      filters.Lanes[*job]{},
		breaker:    filters.NewBreaker(p.Config.Retry.MaxRetryAfter),
	}
	if r.isInbox() {
		// Posts only pass through to the store, so the consumer's pace need not bound them.
		r.window = max(r.window, 512)
	}
	if r.health != nil {
		r.gate.unhealthy = unchecked
	}
	r.intake.received = p.Store.BooksOf(p.Config.Name).Received
	r.fleet, r.deferred.keys = store.FleetOf(p.Store), map[string]bool{}
	r.changed.L = &r.mu
	r.work.throttle = filters.NewThrottle(p.Config.Concurrency)
	r.pump.next = time.Now()
	r.ctx, r.stop = context.WithCancel(context.WithoutCancel(ctx))
	r.gate.passable, r.gate.shut = context.WithCancel(r.ctx)

	var errs [3]error
	r.gate.saved, errs[0] = settings.Get(ctx, p.Store, p.Config.Name)
	r.gate.source, errs[1] = sources.Get(ctx, p.Store, p.Config.Name)
	errs[2] = r.recall(ctx)
	for _, err := range errs {
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
	}
	return r, nil
}

// Config returns the route's settings, which must not be changed.
func (r *Route) Config() *config.Route { return r.cfg }

func (r *Route) isInbox() bool { return r.cfg.From == config.Inbox }

// Start begins delivery.
func (r *Route) Start() {
	if r.gate.saved.Paused {
		r.log.Warn("the route is still paused", "resume", "outrigger resume "+r.cfg.Name)
	}
	r.tasks.Go(r.read)
	r.tasks.Go(r.loop)
	if r.health != nil {
		r.tasks.Go(r.watchHealth)
	}
	if r.fleet != nil {
		r.tasks.Go(r.follow)
		r.tasks.Go(r.reconsider)
	}
}

// Stop ends intake, lets the calls in flight finish, and records them. If ctx ends
// first, it leaves them: the broker or the store still has each of their messages.
func (r *Route) Stop(ctx context.Context) error {
	r.mu.Lock()
	r.gate.stopping = true
	r.mu.Unlock()
	err := r.Drain(ctx)
	r.stop()
	r.tasks.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dismissWorkers()
	return err
}

// loop does all that follows a sync or a timer, and all claiming from the store.
func (r *Route) loop() {
	sweep, due := time.NewTicker(time.Second), time.NewTimer(0)
	defer sweep.Stop()
	defer due.Stop()
	for {
		select {
		case <-r.ctx.Done():
			return
		case <-r.wake:
		case <-due.C:
		case <-sweep.C:
			r.sweep()
		}
		r.finishSynced()
		if next := r.draw(); !next.IsZero() {
			due.Reset(time.Until(next))
		}
	}
}

// complain logs an error of the store, but not a stop's, or the database's absence, which the store reports once.
func (r *Route) complain(what string, err error) {
	if r.ctx.Err() == nil && !errors.Is(err, store.ErrAway) {
		r.log.Error(what, "error", err)
	}
}

// await waits, with mu held, until done says so or ctx ends.
func (r *Route) await(ctx context.Context, done func() bool) error {
	if done() {
		return ctx.Err()
	}
	defer context.AfterFunc(ctx, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.changed.Broadcast()
	})()
	for ctx.Err() == nil && !done() {
		r.changed.Wait()
	}
	return ctx.Err()
}
