package store

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/await"
)

// Committer is the store's one writer. Whatever is submitted while a sync is
// under way shares the next one, and changes are written in the order submitted.
type Committer struct {
	store  Store
	fleet  Fleet
	log    *slog.Logger
	wake   await.Signal
	linger *time.Timer
	stop   context.CancelFunc
	done   chan struct{}
	// writing is when the write that is under way began.
	writing atomic.Pointer[time.Time]

	mu    sync.Mutex
	queue batch
	// taken counts the batches that have left the queue.
	taken   uint64
	problem error
}

// Waiter hears that its change is synced. Synced must not block.
type Waiter interface{ Synced() }

type batch struct {
	changes []Change
	waiters []Waiter
	urgent  bool
}

// ErrStopped is returned for a change that the process stopped before writing.
var ErrStopped = errors.New("the sidecar is stopping")

// NewCommitter starts a committer.
func NewCommitter(s Store, log *slog.Logger) *Committer {
	ctx, stop := context.WithCancel(context.Background())
	c := &Committer{store: s, fleet: FleetOf(s), log: log, wake: await.NewSignal(), stop: stop, done: make(chan struct{})}
	c.linger = time.AfterFunc(linger, c.wake.Raise)
	go c.run(ctx)
	if c.fleet != nil {
		// Nothing can be written without a lease, so nobody should wait for that.
		go func() {
			select {
			case <-c.fleet.Lost():
				stop()
			case <-c.done:
			}
		}()
	}
	return c
}

// Submit queues a change and never blocks: callers bound how much they have unsynced. w may be nil.
// It returns the number of the batch that the change has joined.
func (c *Committer) Submit(change Change, w Waiter) (batch uint64) {
	c.mu.Lock()
	batch = c.taken
	c.queue.changes = append(c.queue.changes, change)
	c.queue.waiters = append(c.queue.waiters, w)
	first, hurry := len(c.queue.changes) == 1, !change.Lazy && !c.queue.urgent
	c.queue.urgent = c.queue.urgent || hurry
	c.mu.Unlock()
	switch {
	case hurry:
		c.wake.Raise()
	case first:
		c.linger.Reset(linger)
	}
	return batch
}

// Hurry ends a batch's wait for company, unless it is already on its way.
func (c *Committer) Hurry(batch uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if batch == c.taken && !c.queue.urgent {
		c.queue.urgent = true
		c.wake.Raise()
	}
}

// linger is the longest that a lazy change waits. Most of a sync's cost is the same for one change as for hundreds.
const linger = 4 * time.Millisecond

type signal chan struct{}

func (s signal) Synced() { close(s) }

// Commit submits changes, each atomic by itself, and waits for their sync.
// They stay queued if ctx ends first. It waits for as long as the store cannot write, so for a person use Try.
func (c *Committer) Commit(ctx context.Context, changes ...Change) error {
	if len(changes) == 0 {
		return nil
	}
	last, synced := len(changes)-1, make(signal)
	for i := range last {
		c.Submit(changes[i], nil)
	}
	c.Submit(changes[last], synced)
	select {
	case <-synced:
		return nil
	case <-ctx.Done():
		return errors.Join(context.Cause(ctx), c.Problem())
	case <-c.done:
		return ErrStopped
	}
}

// Problem returns why the store cannot write, or nil.
func (c *Committer) Problem() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.problem == nil && c.fleet != nil {
		return c.fleet.Problem()
	}
	return c.problem
}

// Close writes what is queued, if the store will take it, and stops.
func (c *Committer) Close() {
	c.stop()
	<-c.done
}

func (c *Committer) run(ctx context.Context) {
	defer close(c.done)
	var b batch
	for ctx.Err() == nil {
		select {
		case <-c.wake:
		case <-ctx.Done():
		}
		c.mu.Lock()
		b, c.queue = c.queue, b
		c.taken++
		c.linger.Stop()
		c.mu.Unlock()

		c.write(ctx, b)
		clear(b.changes)
		clear(b.waiters)
		b = batch{changes: b.changes[:0], waiters: b.waiters[:0]}
	}
	c.mu.Lock()
	b, c.queue = c.queue, batch{}
	failing := c.problem != nil
	c.mu.Unlock()
	if !failing {
		c.write(ctx, b)
	}
}

// write never skips a change, since the ones behind it may depend on it.
func (c *Committer) write(ctx context.Context, b batch) {
	for len(b.changes) > 0 {
		c.writing.Store(new(time.Now()))
		n, err := c.store.Commit(context.WithoutCancel(ctx), b.changes)
		c.report(err)
		c.writing.Store(nil)
		if err != nil {
			select {
			case <-time.After(time.Second):
				continue
			case <-ctx.Done():
				return
			}
		}
		for _, w := range b.waiters[:n] {
			if w != nil {
				w.Synced()
			}
		}
		b.changes, b.waiters = b.changes[n:], b.waiters[n:]
	}
}

func (c *Committer) report(err error) {
	c.mu.Lock()
	was := c.problem
	c.problem = err
	c.mu.Unlock()
	switch {
	case err != nil && was == nil:
		c.log.Error("the store cannot write, so intake has stopped", "error", err)
	case err == nil && was != nil:
		c.log.Info("the store can write again")
	}
}
