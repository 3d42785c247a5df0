package dedupe

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/await"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// In a fleet, every decision on an effect is made from the store, under a lock that all replicas respect.
// This file keeps the list of unsettled effects in step with what the other replicas write.

const orphaned = "the sidecar stopped between sending it and recording the answer"

// isSending says that a sidecar, and not an app with a lease, has sent it and awaits the answer.
func (e *Effect) isSending() bool { return e.State == Started && e.LeaseEnd == 0 }

// inherit takes up an effect that was just read under its lock. A sender keeps the lock, so if it has one, that replica is gone.
func (m *Effects) inherit(ctx context.Context, e *Effect) error {
	switch {
	case m.fleet == nil:
		return nil
	case !e.isSending():
		m.track(e)
		return nil
	}
	before := *e
	e.State, e.Why = Unknown, orphaned
	return m.write(ctx, &before, e)
}

// Follow runs CatchUp until ctx ends, for a small share of the time however many effects are unsettled.
func (m *Effects) Follow(ctx context.Context) {
	for wait := time.Second; m.fleet != nil && await.Sleep(ctx, wait); {
		began := time.Now()
		_ = m.CatchUp(ctx) // the database's absence is reported elsewhere
		wait = min(max(time.Second, 20*time.Since(began)), time.Minute)
	}
}

// CatchUp makes Unknown and UnknownOf show what other replicas have written, or have left unanswered.
func (m *Effects) CatchUp(ctx context.Context) error {
	if m.fleet == nil {
		return nil
	}
	var ids []EffectID
	for record, err := range m.store.Records(ctx, openIndex, "") {
		if errors.Is(err, store.ErrDamaged) {
			continue // Its effect is still read when it is called.
		}
		if err != nil {
			return err
		}
		ids = append(ids, EffectID(record.Key))
	}
	m.mu.Lock()
	for id := range m.unsettled {
		ids = append(ids, id)
	}
	m.mu.Unlock()
	return m.reread(ctx, ids)
}

// Recheck is CatchUp for what one event is known to have unsettled, or if thorough for all its effects.
// If the store cannot be read, what is known stands.
func (m *Effects) Recheck(ctx context.Context, event EventRef, thorough bool) {
	if m.fleet == nil {
		return
	}
	m.mu.Lock()
	ids := slices.Clone(m.byEvent[event])
	m.mu.Unlock()
	if thorough {
		for record, err := range m.store.Records(ctx, eventIndex, event.prefix()) {
			if err == nil {
				ids = append(ids, EffectID(record.Key[len(event.prefix()):]))
			}
		}
	}
	_ = m.reread(ctx, ids)
}

func (m *Effects) reread(ctx context.Context, ids []EffectID) error {
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		m.mu.Lock()
		known := m.unsettled[id]
		_, ours := m.locks[id]
		m.mu.Unlock()
		e, err := m.read(ctx, id)
		switch {
		case errors.Is(err, store.ErrDamaged):
		case err != nil:
			return err
		case !e.isSending():
			m.mu.Lock()
			if m.unsettled[id] == known { // or else a write here is newer than this read
				m.trackLocked(&e)
			}
			m.mu.Unlock()
		case !ours:
			if err := m.adoptIfOrphaned(ctx, id); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *Effects) adoptIfOrphaned(ctx context.Context, id EffectID) error {
	if taken, err := m.tryLock(ctx, id); taken != nil || err != nil {
		return err
	}
	defer m.unlock(id)
	e, err := m.read(ctx, id)
	if err != nil {
		return err
	}
	return m.inherit(ctx, &e)
}
