package migrate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/outrigger-sidecar/outrigger/dedupe"
	"github.com/outrigger-sidecar/outrigger/sidecar/audit"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/redact"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

const (
	batchSize  = 500
	batchBytes = 8 << 20
)

// letters moves every letter, with its story and all its revisions, in the order of their IDs.
func (m *move) letters(ctx context.Context) error {
	var batch []store.Change
	var size int64
	for l, err := range m.from.Letters(ctx, store.Selection{After: m.Letter}) {
		var c store.Change
		var bytes int64
		if err == nil {
			c, bytes, err = m.read(ctx, l.ID)
		}
		if err != nil {
			return fmt.Errorf("cannot read the letter after %s: %w", message.ID(m.Letter), err)
		}
		batch, size, m.Letter = append(batch, c), size+bytes, l.ID
		if len(batch) == batchSize || size >= batchBytes {
			if err := m.insert(ctx, batch); err != nil {
				return err
			}
			batch, size = nil, 0
		}
	}
	if err := m.insert(ctx, batch); err != nil {
		return err
	}
	return m.endStage(ctx, store.Change{})
}

// read leaves out the payloads of a letter that has too many to hold, for stage to bring.
func (m *move) read(ctx context.Context, id message.ID) (c store.Change, size int64, err error) {
	l, err := m.from.Letter(ctx, id)
	c = store.Change{Route: l.Route, Op: store.Insert, Letter: &l, Carried: &store.Carried{}}
	if l.State.Unresolved() {
		c.Received = 1
	}
	payloads := make([]message.Message, l.Revision+1)
	for revision := 0; revision < len(payloads) && err == nil; revision++ {
		if size >= batchBytes {
			return c, size, nil
		}
		payloads[revision], err = m.from.Payload(ctx, id, revision)
		size += payloads[revision].Size()
	}
	c.Payload, c.Earlier = &payloads[l.Revision], payloads[:l.Revision]
	return c, size, err
}

// insert writes letters, keeping the running replicas off their events until that is done.
func (m *move) insert(ctx context.Context, batch []store.Change) (err error) {
	unlock, err := store.Lock(ctx, m.to, store.ImportLock)
	if err != nil {
		return err
	}
	defer func() {
		// After an error the batch may still be queued, so the lock lasts until the store is closed.
		if err == nil {
			unlock()
		}
	}()
	if store.AnyStaged(ctx, m.to) {
		if err := m.committer.Unstage(ctx); err != nil {
			return err
		}
	}
	ids, byRoute := make([]message.ID, len(batch)), map[string][]*store.Change{}
	for i := range batch {
		c := &batch[i]
		ids[i], byRoute[c.Route] = c.Letter.ID, append(byRoute[c.Route], c)
	}
	present, err := m.present(ctx, ids)
	if err != nil {
		return err
	}
	for _, route := range slices.Sorted(maps.Keys(byRoute)) {
		// Each letter is asked about under its own name and, right after, under the one that it would have as a conflict.
		var events []*message.Event
		for _, c := range byRoute[route] {
			events = append(events, &c.Letter.Event, new(dedupe.AsConflict(c.Letter.Event)))
		}
		known, release, err := m.reserve(ctx, route, events)
		if err != nil {
			return err
		}
		defer release()
		for i, c := range byRoute[route] {
			if present[c.Letter.ID] {
				// An export of it was imported earlier.
				*c = store.Change{Route: route, Received: c.Received, Duplicates: c.Received}
				m.Duplicates += c.Received
			} else {
				m.reconcile(c, known[2*i], known[2*i+1])
			}
		}
	}
	for i := range batch {
		if c := &batch[i]; c.Op == store.Insert && c.Payload == nil {
			if err := m.stage(ctx, c); err != nil {
				return err
			}
		}
	}
	return m.commit(ctx, store.Change{With: batch})
}

func (m *move) stage(ctx context.Context, c *store.Change) error {
	return store.Stage(c,
		func(revision int) (message.Message, error) { return m.from.Payload(ctx, c.Letter.ID, revision) },
		func(ahead store.Change) error { return m.committer.Commit(ctx, ahead) })
}

func (m *move) present(ctx context.Context, ids []message.ID) (map[message.ID]bool, error) {
	letters, busy, err := m.to.Claim(ctx, ids)
	present := map[message.ID]bool{}
	for _, l := range letters {
		present[l.ID] = true
		m.to.Release(l.ID)
	}
	for _, id := range busy {
		present[id] = true
	}
	return present, err
}

func (m *move) reserve(ctx context.Context, route string, events []*message.Event) (known []store.Known, release func(), err error) {
	if release, err = m.to.Reserve(ctx, route, events); err != nil {
		return nil, nil, err
	}
	if known, err = m.to.Lookup(ctx, route, events); err != nil {
		release()
	}
	return known, release, err
}

// reconcile keeps one event to one unresolved letter, as if this one had arrived at the database.
func (m *move) reconcile(c *store.Change, known, asConflict store.Known) {
	m.Letters++
	l, now := c.Letter, time.Now()
	switch verdict := dedupe.Judge(&l.Event, known); {
	case !l.State.Unresolved() || verdict == dedupe.New:
	case verdict == dedupe.Duplicate || asConflict.Seen:
		m.discard(l, now)
		c.Carried.Totals.Discarded = 1
	default:
		m.Conflicts++
		l.Event, l.HoldsKey, l.Overtaken, l.Due, l.Shelf = dedupe.AsConflict(l.Event), false, false, time.Time{}, 0
		l.Failure = message.Failure{Class: message.Conflict, Error: "another store had an event with this ID and another body"}
		l.Failure.Cause = redact.Cause(l.Route, &l.Failure)
		l.Enter(message.Dead, now)
	}
}

// discard keeps a second letter of an event for people to see, until retention ends.
func (m *move) discard(l *message.Letter, now time.Time) {
	m.Duplicates++
	l.Enter(message.Discarded, now)
	l.Due, l.Shelf = time.Time{}, 0
	l.Story.Notes = append(slices.Clip(l.Story.Notes), message.Note{
		At: now, Act: "discarded", By: audit.System, Reason: "a store that was merged with this one had finished the same event, or has its letter",
	})
}
