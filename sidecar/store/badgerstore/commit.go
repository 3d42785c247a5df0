package badgerstore

import (
	"context"
	"errors"
	"maps"

	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/derive"
)

// Commit implements store.Store.
func (s *Store) Commit(_ context.Context, changes []store.Change) (int, error) {
	n := 0
	err := s.transact(func(t *txn) {
		for ; n < len(changes) && !t.full(); n++ {
			t.batch.Apply(&changes[n])
		}
	})
	if err != nil {
		return 0, err
	}
	return n, nil
}

// transact syncs what fill writes, and then makes it visible.
func (s *Store) transact(fill func(*txn)) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	t := s.begin()
	defer t.end()
	t.batch = derive.NewBatch(t, s.LogHead())
	fill(t)
	t.finish()
	if err := t.commit(); err != nil {
		return err
	}
	s.publish(t)
	s.garbage.add(t.freed)
	s.db.SetDiscardTs(s.oldestView())
	return nil
}

// commit syncs the transaction, if nothing has gone wrong with it and the volume has room.
func (t *txn) commit() error {
	if t.err == nil {
		t.err = t.s.disk.admit(t.bytes)
	}
	if t.err != nil {
		return t.err
	}
	// A failed commit may have left entries under its version, so no version is used twice.
	t.s.lastVersion++
	err, unsynced := t.out.CommitAt(t.s.lastVersion, nil), t.s.badgerLog.syncError()
	if err == nil && unsynced != nil {
		err = t.s.undo()
	}
	return errors.Join(unsynced, err)
}

func (t *txn) finish() {
	t.batch.Finish()
	for route, b := range t.batch.Books {
		t.set(named(booksKind, route), store.Encode(b))
	}
	t.s.mu.Lock()
	m := meta{LastID: t.s.meta.LastID, Log: t.batch.Log}
	t.s.mu.Unlock()
	t.set([]byte{metaKind}, store.Encode(&m))
}

// publish makes a synced commit visible.
func (s *Store) publish(t *txn) {
	s.claiming.Lock()
	defer s.claiming.Unlock()
	maps.Copy(s.claims, t.batch.Letters)
	for id := range t.batch.Released {
		delete(s.claims, id)
	}
	for _, key := range t.indexed {
		s.cursors.rewind(key)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version, s.meta.Log = s.lastVersion, t.batch.Log
	for route, b := range t.batch.Books {
		s.books[route] = *b
	}
}
