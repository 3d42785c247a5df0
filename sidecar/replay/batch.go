package replay

import (
	"context"
	"errors"
	"iter"
	"sync"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/audit"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

const (
	records    store.Table[record]   = "replays"
	progresses store.Table[progress] = "replay_progress"
	// openIDs lists the batches that have not ended, so that following them costs the same however many have.
	openIDs store.Table[struct{}] = "replay_open"
)

// record is the part of a batch that changes seldom. Its counts are in its progress.
type record struct {
	Batch
	// Tenants are those of its letters, and say who may see it. It is nil if there are too many to list.
	Tenants []string `json:"tenants"`
	// StoppedAt is when it last stopped itself.
	StoppedAt time.Time `json:"stopped_at,omitzero"`
}

func (r *record) seenBy(c access.Caller) bool { return c.Covers(r.Routes, r.Tenants) }

// batch is a replay in memory. Every write of its record or progress is submitted under mu,
// so the store gets them in order. A route calls in with its own lock held: never call a route under mu.
type batch struct {
	s *Service

	mu sync.Mutex
	record
	progress progress
	pace     pace
	health   map[string]*health
	// mayProbe holds the routes whose open breaker the next call may test.
	mayProbe map[string]bool
	// runner is closed when the batch's goroutine has put everything down, and is nil while it has none.
	runner chan struct{}
	// halt ends the runner's pass.
	halt       context.CancelFunc
	waitingFor string
	inFlight   int
	// isCopy says that this process does not hold the batch, and so must not write it.
	isCopy bool
}

// openRecords yields the records of the batches that have not ended. It goes on after store.ErrDamaged, which comes with the ID.
func (s *Service) openRecords(ctx context.Context) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		for listed, err := range s.store.Records(ctx, string(openIDs), "") {
			var r record
			if err == nil {
				r, err = records.Get(ctx, s.store, listed.Key)
			}
			// A merge writes the list before the records, and may be repeated after a batch has ended.
			if r.ID = listed.Key; !errors.Is(err, store.ErrNotFound) && !r.State.Final() && !yield(r, err) {
				return
			}
		}
	}
}

func (s *Service) load(ctx context.Context, r record) (*batch, error) {
	p, err := progresses.Get(ctx, s.store, r.ID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	return s.newBatch(r, p)
}

func (s *Service) newBatch(r record, p progress) (*batch, error) {
	rate, err := parseRate(r.Rate)
	if now := time.Now(); p.LastCall.After(now) { // the clock was set back
		p.LastCall = now
	}
	return &batch{
		s: s, record: r, progress: p, pace: pace{rate: rate, offered: p.LastCall, called: p.LastCall},
		health: map[string]*health{}, mayProbe: map[string]bool{}, halt: func() {},
	}, err
}

// enter moves the batch to a state, and returns the change that stores and audits that.
func (b *batch) enter(state State, act audit.Act) store.Change {
	was := b.State
	b.State, b.ChangedAt, b.waitingFor = state, time.Now().UTC(), ""
	b.halt()
	b.s.note(&b.Batch, was)
	b.s.wake.Raise()
	b.s.log.Info("replay "+string(state), "batch", b.ID, "by", act.Who, "result", act.Result)
	change := b.save(act)
	if state.Final() {
		change.Records = append(change.Records, purgeAfter(b.ID, b.ChangedAt.Add(keepEnded)))
	}
	return change
}

func (b *batch) save(act audit.Act) store.Change {
	act.Scope.Routes, act.Scope.Selection, act.Scope.Batch, act.Scope.Count = b.Routes, b.Selection, b.ID, b.Count
	act.Scope.Tenants = selection.TenantScope(b.Tenants...)
	listing := openIDs.Put(b.ID, &struct{}{})
	if b.State.Final() {
		listing = openIDs.Delete(b.ID)
	}
	return store.Change{
		Records: []store.Record{records.Put(b.ID, &b.record), progresses.Put(b.ID, &b.progress), listing},
		Log:     [][]byte{act.Entry()},
	}
}

func (b *batch) submit(change store.Change) { b.s.committer.Submit(change, nil) }

// stop pauses an active batch of its own accord.
func (b *batch) stop(reason string) store.Change {
	b.StopReason, b.StoppedAt = reason, time.Now()
	b.s.log.Warn("a replay has stopped itself", "batch", b.ID, "stop_reason", reason)
	return b.enter(Paused, audit.Act{Who: audit.System, Action: "replay.stop", Reason: reason, Result: "paused with " + b.tally()})
}

// expireIfDue ends a batch that has not made its first call in time, approved or not.
func (b *batch) expireIfDue() {
	if !b.isCopy && !b.State.Final() && b.progress.LastCall.IsZero() && !time.Now().Before(b.ExpiresAt) {
		b.submit(b.enter(Expired, audit.Act{Who: audit.System, Action: "replay.expire", Result: "expired before any call"}))
	}
}

func (b *batch) remaining() int64 {
	return b.Count - b.progress.Recovered - b.progress.Failed - b.progress.Skipped
}
