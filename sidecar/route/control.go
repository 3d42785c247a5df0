package route

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gammazero/deque"

	"github.com/outrigger-sidecar/outrigger/sidecar/await"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// gate holds what operators, and the health check, have asked of the route.
type gate struct {
	saved saved
	// saves counts the writes of saved, and synced those that the store has.
	saves  int64
	synced atomic.Int64
	// source is the queue that the route last read.
	source string
	// draining lasts until a resume or a restart. stopping is draining for good.
	draining, stopping bool
	// reloading is a drain of the sidecar's own, which an operator's drain or resume leaves as it is.
	reloading bool
	// unhealthy is why the health check fails, or empty.
	unhealthy string
	// passable ends whenever delivery stops, and releases the workers that wait for the rate limit.
	passable context.Context
	shut     context.CancelFunc
}

// saved is the part that survives a restart.
type saved struct {
	Paused bool `cbor:"1,keyasint,omitempty"`
	// Forced is the time of the last resume --force. Messages received by then cannot open the breaker.
	Forced time.Time `cbor:"2,keyasint,omitzero"`
	// Restored says that the pause is a restore's, and no operator's.
	Restored bool `cbor:"3,keyasint,omitempty"`
}

const (
	settings store.Table[saved] = "routes"
	// sources is a table apart, so that one replica's connecting cannot undo a pause on another.
	sources store.Table[string] = "route_sources"
)

// PausedRecord returns the record that makes a route start paused after a restore.
func PausedRecord(name string) store.Record {
	return settings.Put(name, &saved{Paused: true, Restored: true})
}

// Synced implements store.Waiter.
func (g *gate) Synced() { g.synced.Add(1) }

func (g *gate) closed() bool { return g.saved.Paused || g.draining || g.reloading || g.unhealthy != "" }

// maySend says whether a job may be sent now.
func (r *Route) maySend(j *job) bool {
	return !r.gate.closed() && (j.probe || r.breaker.Outage() == nil)
}

// passage is for a worker that is about to wait. It says whether the job may be sent, and until when.
func (r *Route) passage(j *job) (passable context.Context, admitted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.gate.passable, r.maySend(j)
}

// reviewGate follows any change to the gate or the breaker.
func (r *Route) reviewGate() {
	r.reviewIntake()
	if r.gate.closed() || r.breaker.Outage() != nil {
		r.gate.shut()
		r.gate.passable, r.gate.shut = context.WithCancel(r.ctx)
		w := &r.work
		for _, queue := range []*deque.Deque[*job]{&w.live, &w.retries, &w.solos, &w.replays} {
			for queue.Len() > 0 {
				r.setAside(queue.PopFront())
			}
		}
	}
	r.pump.expect(time.Now())
	r.wake.Raise()
}

// Pause stops delivery until Resume, across restarts. Calls in flight finish. The audit entry is written with it.
func (r *Route) Pause(ctx context.Context, audit []byte) error {
	return r.control(ctx, audit, func() {
		r.gate.saved.Paused = true
		r.log.Warn("paused by an operator")
	})
}

// Resume undoes Pause and Drain. With force, it also closes the breaker, and
// the messages now held can no longer open it, so that bad ones use up their attempts.
func (r *Route) Resume(ctx context.Context, force bool, audit []byte) error {
	return r.control(ctx, audit, func() {
		r.gate.saved.Paused, r.gate.draining = false, r.gate.stopping
		r.log.Info("resumed by an operator", "force", force)
		if force {
			r.gate.saved.Forced = time.Now()
			r.shift(r.breaker.Close())
		}
	})
}

func (r *Route) control(ctx context.Context, audit []byte, change func()) error {
	r.mu.Lock()
	change()
	r.gate.saved.Restored = false
	r.save(audit)
	r.reviewGate()
	r.mu.Unlock()
	err := r.committer.Commit(ctx, store.Change{})
	if err == nil && r.fleet != nil && r.fleet.Replicas() > 1 {
		// By then the other replicas have seen it.
		await.Sleep(ctx, 2*store.Poll)
	}
	return err
}

// save runs under the lock, so that the store sees changes in the order that they were made.
func (r *Route) save(audit []byte) {
	change := store.Change{Records: []store.Record{settings.Put(r.cfg.Name, &r.gate.saved)}}
	if audit != nil {
		change.Log = [][]byte{audit}
	}
	r.gate.saves++
	r.committer.Submit(change, &r.gate)
}

// rememberSource notes the first connection to a queue.
func (r *Route) rememberSource() {
	if feed, name := r.intake.feed, r.source.String(); feed != nil && r.gate.source != name && feed.Status().EverConnected {
		r.gate.source = name
		r.committer.Submit(store.Change{Records: []store.Record{sources.Put(r.cfg.Name, &name)}}, nil)
	}
}

// Drain stops intake and delivery, and waits until the calls in flight are recorded.
// What was fetched and not yet sent goes back to the broker, for another replica to take.
func (r *Route) Drain(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rememberSource()
	r.gate.draining = true
	r.reviewGate()
	err := r.await(ctx, func() bool { return !r.gate.draining || r.still() })
	switch {
	case err != nil:
		return fmt.Errorf("route %s still has %d calls in flight: %w", r.cfg.Name, r.work.calling, errors.Join(err, r.committer.Problem()))
	case !r.gate.draining:
		return fmt.Errorf("route %s was resumed before it had drained", r.cfg.Name)
	}
	return nil
}

// still says that nothing is fetched, and that all calls are recorded.
func (r *Route) still() bool {
	disconnected := r.intake.feed == nil || r.isInbox() && !r.gate.stopping
	return disconnected && r.work.unrecorded+r.pump.loaded+r.pump.replays+len(r.pump.refunds) == 0
}

// StandStill is Drain for a reload. It lasts until Proceed or Stop.
func (r *Route) StandStill(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.gate.reloading = true
	r.reviewGate()
	return r.await(ctx, r.still)
}

// Proceed undoes StandStill.
func (r *Route) Proceed() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.gate.reloading = false
	r.reviewGate()
}

// Accepting returns why the inbox must refuse a post, or nil.
func (r *Route) Accepting() error {
	if waiting := r.store.BooksOf(r.cfg.Name).Free; waiting >= r.cfg.MaxWaiting {
		return fmt.Errorf("%d messages are waiting, which is the route's max_waiting; try again when the consumer has caught up", waiting)
	}
	if r.ctx.Err() != nil {
		return store.ErrStopped
	}
	if r.store.Space().Low {
		return errors.New("the store's volume is nearly full; try again when it has room")
	}
	if err := r.committer.Problem(); err != nil {
		return fmt.Errorf("the store cannot write: %w", err)
	}
	return nil
}
