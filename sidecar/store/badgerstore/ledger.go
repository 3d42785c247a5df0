package badgerstore

import (
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/derive"
)

// A ledger entry is the body's hash, and then the ID of the event's unresolved letter if it has one.
const hashSize = 8

// Lookup implements store.Queue.
func (s *Store) Lookup(_ context.Context, route string, events []*message.Event) ([]store.Known, error) {
	v := s.view()
	defer v.close()
	// Only an unresolved letter can hold a key.
	books := s.BooksOf(route)
	anyHeld := books.Waiting()+books.Dead() > 0
	known := make([]store.Known, len(events))
	for i, e := range events {
		err := v.seen(route, e, &known[i])
		if err == nil && anyHeld && e.OrderKey != "" {
			var l derive.Lane
			l, err = v.lane(derive.LaneName{Route: route, OrderKey: e.OrderKey})
			known[i].KeyHeld = l.Members > 0
		}
		if err != nil {
			return nil, err
		}
	}
	return known, nil
}

func (v view) seen(route string, e *message.Event, k *store.Known) error {
	if e.Minted || v.s.sieve.rulesOut(e.Key) {
		return nil
	}
	entry, err := v.raw(eventKey(route, e.Key))
	switch {
	case errors.Is(err, store.ErrNotFound):
		v.s.sieve.missed()
		return nil
	case err != nil:
		return err
	case len(entry) == hashSize+idSize:
		k.Letter = idOf(entry)
	case len(entry) != hashSize:
		return store.ErrDamaged
	}
	k.Seen, k.BodyHash = true, binary.BigEndian.Uint64(entry)
	return nil
}

func (t *txn) WriteEvent(route string, e *message.Event, letter message.ID, until time.Time) {
	entry := binary.BigEndian.AppendUint64(nil, e.BodyHash)
	if letter != (message.ID{}) {
		entry = append(entry, letter[:]...)
	}
	t.s.sieve.add(e.Key)
	t.setUntil(eventKey(route, e.Key), entry, until)
}
