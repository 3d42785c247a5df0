package dedupe

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

const (
	effectTable store.Table[Effect] = "effect"
	// The indexes hold only keys, which end with an effect's ID.
	openIndex    = "effect.open"
	differsIndex = "effect.differs"
	eventIndex   = "effect.event"
	expiryIndex  = "effect.expiry"
)

func indexed(index, key string) store.Record {
	return store.Record{Table: index, Key: key, Value: []byte{}}
}

func unindexed(index, key string) store.Record { return store.Record{Table: index, Key: key} }

func (r EventRef) prefix() string { return r.Route + "\x00" + string(r.Key[:]) }

// Effects is the state machine of every effect, whichever door it comes by. It is safe for concurrent use.
//
//	new, failed ─► started ─► done | failed | unknown
//	unknown ─► started (a resend) | done (a lookup, a person) | failed (a person)
type Effects struct {
	store     store.Store
	committer *store.Committer
	// fleet is nil unless replicas share the store.
	fleet store.Fleet

	mu sync.Mutex
	// locks has an entry for each effect that someone is deciding or sending. Its channel is made by the first to wait.
	locks map[EffectID]chan struct{}
	// shared holds, for each of those, what lets the other replicas have it again.
	shared map[EffectID]func()
	// unsettled holds the effects that are unknown or leased, without their requests.
	unsettled map[EffectID]*Effect
	byEvent   map[EventRef][]EffectID
}

// OpenEffects loads the unsettled effects. Those that were being sent when the last process ended become unknown.
func OpenEffects(ctx context.Context, s store.Store, c *store.Committer) (*Effects, error) {
	m := &Effects{
		store: s, committer: c, fleet: store.FleetOf(s), shared: map[EffectID]func(){},
		locks: map[EffectID]chan struct{}{}, unsettled: map[EffectID]*Effect{}, byEvent: map[EventRef][]EffectID{},
	}
	if m.fleet != nil {
		return m, m.CatchUp(ctx)
	}
	for e, err := range m.byIndex(ctx, openIndex, "") {
		if errors.Is(err, store.ErrDamaged) {
			continue // It goes on refusing its call, and must not keep the sidecar from starting.
		}
		if err != nil {
			return nil, err
		}
		if e.isSending() {
			e.State, e.Why = Unknown, orphaned
			c.Submit(store.Change{Records: []store.Record{effectTable.Put(string(e.ID), &e)}}, nil)
		}
		m.track(&e)
	}
	if len(m.unsettled) == 0 {
		return m, nil
	}
	// A store that cannot write must not keep the sidecar, and with it the operator, out. The changes stay queued.
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_ = c.Commit(ctx, store.Change{})
	return m, nil
}

// Get returns an effect, or store.ErrNotFound.
func (m *Effects) Get(ctx context.Context, id EffectID) (Effect, error) {
	e, err := effectTable.Get(ctx, m.store, string(id))
	e.age(time.Now())
	return e, err
}

// read is Get with a new effect for one that is not found.
func (m *Effects) read(ctx context.Context, id EffectID) (Effect, error) {
	e, err := m.Get(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return Effect{ID: id}, nil
	}
	return e, err
}

// Peek returns what Begin would serve, or nil. It changes nothing.
func (m *Effects) Peek(ctx context.Context, in *Intent) (*Turn, error) {
	e, err := m.read(ctx, in.ID)
	if next, fields := decide(&e, in, time.Now()); err == nil && next == serve {
		return &Turn{Effect: e, Differs: fields}, nil
	}
	return nil, err
}

// All yields every effect, in no useful order.
func (m *Effects) All(ctx context.Context) iter.Seq2[Effect, error] {
	return func(yield func(Effect, error) bool) {
		for e, err := range effectTable.All(ctx, m.store, "") {
			if e.age(time.Now()); !yield(e, err) {
				return
			}
		}
	}
}

// Differing yields the effects of which a repeat has differed.
func (m *Effects) Differing(ctx context.Context) iter.Seq2[Effect, error] {
	return m.byIndex(ctx, differsIndex, "")
}

// Of yields the effects that an event has called for.
func (m *Effects) Of(ctx context.Context, event EventRef) iter.Seq2[Effect, error] {
	return m.byIndex(ctx, eventIndex, event.prefix())
}

func (m *Effects) byIndex(ctx context.Context, index, prefix string) iter.Seq2[Effect, error] {
	return func(yield func(Effect, error) bool) {
		for record, err := range m.store.Records(ctx, index, prefix) {
			var e Effect
			if err == nil {
				e, err = m.Get(ctx, EffectID(record.Key[len(prefix):]))
			}
			if !errors.Is(err, store.ErrNotFound) && (!yield(e, err) || err != nil && !errors.Is(err, store.ErrDamaged)) {
				return
			}
		}
	}
}

// Unknown returns the effects whose outcome is unknown, without their requests.
func (m *Effects) Unknown() (unknown []Effect) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, e := range m.unsettled {
		unknown = appendUnknown(unknown, *e)
	}
	return unknown
}

// UnknownOf is Unknown for one event. It reads nothing from the store.
func (m *Effects) UnknownOf(event EventRef) (unknown []Effect) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, id := range m.byEvent[event] {
		unknown = appendUnknown(unknown, *m.unsettled[id])
	}
	return unknown
}

func appendUnknown(list []Effect, e Effect) []Effect {
	if e.age(time.Now()); e.State != Unknown {
		return list
	}
	return append(list, e)
}

// write syncs a locked effect with its indexes. It waits even if ctx ends, since the lock must not be given up before then.
func (m *Effects) write(ctx context.Context, before, e *Effect, audit ...[]byte) error {
	err := m.committer.Commit(context.WithoutCancel(ctx), store.Change{Records: recordsOf(before, e), Log: audit})
	if err == nil {
		m.track(e)
	}
	return err
}

// recordsOf returns an effect's record, with the changes to its indexes.
func recordsOf(before, e *Effect) []store.Record {
	id, records := string(e.ID), make([]store.Record, 0, 4)
	reindex := func(index string, was, is bool) {
		switch {
		case is && !was:
			records = append(records, indexed(index, id))
		case was && !is:
			records = append(records, unindexed(index, id))
		}
	}
	reindex(openIndex, before.isOpen(), e.isOpen())
	reindex(differsIndex, len(before.Differs) > 0, len(e.Differs) > 0)
	for _, o := range e.Events[len(before.Events):] {
		records = append(records, indexed(eventIndex, o.prefix()+id))
	}
	if !e.Queued && !e.awaitsOutcome() {
		e.Queued, records = true, append(records, indexed(expiryIndex, expiryKey(e.Expires, e.ID)))
	}
	return append(records, effectTable.Put(id, e))
}

func (m *Effects) track(e *Effect) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.trackLocked(e)
}

func (m *Effects) trackLocked(e *Effect) {
	if old := m.unsettled[e.ID]; old != nil {
		delete(m.unsettled, e.ID)
		for _, o := range old.Events {
			m.byEvent[o.EventRef] = slices.DeleteFunc(m.byEvent[o.EventRef], func(id EffectID) bool { return id == e.ID })
			if len(m.byEvent[o.EventRef]) == 0 {
				delete(m.byEvent, o.EventRef)
			}
		}
	}
	if e.State == Unknown || e.LeaseEnd != 0 {
		brief := *e
		brief.Request = Request{}
		m.unsettled[e.ID] = &brief
		for _, o := range e.Events {
			m.byEvent[o.EventRef] = append(m.byEvent[o.EventRef], e.ID)
		}
	}
}
