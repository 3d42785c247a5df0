package dedupe

import (
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

const (
	momentSize = 8
	sweepBatch = 256
)

func expiryKey(at Moment, id EffectID) string {
	return string(binary.BigEndian.AppendUint64(nil, uint64(at))) + string(id)
}

// Sweep removes the effects whose time is up and that no unresolved letter could repeat. It holds one batch at a time.
func (m *Effects) Sweep(ctx context.Context) (removed int, err error) {
	s := sweep{Effects: m, now: time.Now()}
	if s.oldestLetter, err = m.oldestLetter(ctx, s.now); err != nil {
		return 0, err
	}
	end := expiryKey(momentOf(s.now), "")
	for entry, err := range m.store.Records(ctx, expiryIndex, "") {
		if errors.Is(err, store.ErrDamaged) {
			continue // Its effect stays.
		}
		if err == nil && entry.Key >= end {
			break
		}
		if err == nil {
			err = s.visit(ctx, entry.Key)
		}
		if err == nil && len(s.changes) == sweepBatch {
			err = errors.Join(s.flush(ctx), ctx.Err())
		}
		if err != nil {
			return s.removed, errors.Join(err, s.flush(ctx))
		}
	}
	return s.removed, s.flush(ctx)
}

type sweep struct {
	*Effects
	now          time.Time
	oldestLetter Moment
	locked       []EffectID
	changes      []store.Change
	removed      int
	// abandoned are the locked effects that go with their outcome unknown.
	abandoned []EffectID
}

func (s *sweep) visit(ctx context.Context, key string) error {
	id := EffectID(key[momentSize:])
	if taken, err := s.tryLock(ctx, id); taken != nil || err != nil {
		return err
	}
	s.locked = append(s.locked, id)
	e, err := s.read(ctx, id)
	if errors.Is(err, store.ErrDamaged) {
		return nil // It stays, and goes on refusing its call.
	}
	if err != nil {
		return err
	}
	needed, err := s.needed(ctx, &e)
	if err != nil {
		return err
	}
	records := []store.Record{unindexed(expiryIndex, key)}
	switch {
	case e.Expires > momentOf(s.now):
		records = append(records, indexed(expiryIndex, expiryKey(e.Expires, id)))
	case needed:
		records = append(records, indexed(expiryIndex, expiryKey(momentOf(s.now.Add(e.Keep)), id)))
	default:
		s.removed++
		records = append(records, effectTable.Delete(string(id)))
		if e.isOpen() {
			records, s.abandoned = append(records, unindexed(openIndex, string(id))), append(s.abandoned, id)
		}
		if len(e.Differs) > 0 {
			records = append(records, unindexed(differsIndex, string(id)))
		}
		for _, o := range e.Events {
			records = append(records, unindexed(eventIndex, o.prefix()+string(id)))
		}
	}
	s.changes = append(s.changes, store.Change{Records: records})
	return nil
}

func (s *sweep) needed(ctx context.Context, e *Effect) (bool, error) {
	// With no event to go by, any letter that was stored during the effect's life may be the one that made it.
	if e.awaitsOutcome() || e.Loose && s.oldestLetter <= e.Expires {
		return true, nil
	}
	return s.HasLetter(ctx, e)
}

// HasLetter says whether one of the events that are known to have made a call has an unresolved letter.
func (m *Effects) HasLetter(ctx context.Context, e *Effect) (bool, error) {
	for _, o := range e.Events {
		known, err := m.store.Lookup(ctx, o.Route, []*message.Event{{Key: o.Key}})
		if err != nil || known[0].Letter != (message.ID{}) {
			return true, err
		}
	}
	return false, nil
}

// whenSynced lets the locks outlast a sweep that is stopped before its changes are written.
type whenSynced func()

func (f whenSynced) Synced() { f() }

func (s *sweep) flush(ctx context.Context) error {
	locked, abandoned, changes := s.locked, s.abandoned, s.changes
	s.locked, s.abandoned, s.changes = nil, nil, nil
	for _, change := range changes {
		s.committer.Submit(change, nil)
	}
	if len(locked) == 0 {
		return nil
	}
	s.committer.Submit(store.Change{}, whenSynced(func() {
		for _, id := range abandoned {
			s.track(&Effect{ID: id})
		}
		for _, id := range locked {
			s.unlock(id)
		}
	}))
	return s.committer.Commit(ctx, store.Change{})
}

// oldestLetter returns when the oldest unresolved letter of any route was stored, or now.
func (m *Effects) oldestLetter(ctx context.Context, now time.Time) (Moment, error) {
	oldest := momentOf(now)
	for route := range m.store.Books() {
		for _, class := range append([]message.Class{""}, message.Classes...) {
			id, err := m.store.Oldest(ctx, route, class)
			if err != nil {
				return 0, err
			}
			if id != (message.ID{}) {
				oldest = min(oldest, momentOf(message.IDTime(id)))
			}
		}
	}
	return oldest, nil
}
