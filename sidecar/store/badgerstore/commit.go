package badgerstore

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/dgraph-io/badger/v4"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/derive"
)

// txn gathers one commit, and implements derive.Txn.
type txn struct {
	view
	out *badger.Txn
	err error
	// entries and weight are measured against Badger's limits on a transaction, and bytes against the disk.
	entries, weight, bytes int64

	batch   *derive.Batch
	indexed [][]byte
	freed   int64
}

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

func (s *Store) begin() *txn {
	v := s.view()
	return &txn{view: v, out: s.db.NewTransactionAt(v.txn.ReadTs(), true)}
}

func (t *txn) end() {
	t.out.Discard()
	t.close()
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
	err, unsynced := t.out.CommitAt(t.s.lastVersion, nil), t.s.log.syncError()
	if err == nil && unsynced != nil {
		err = t.s.undo()
	}
	return errors.Join(unsynced, err)
}

// full leaves half of a transaction for the last change and for finish.
func (t *txn) full() bool {
	// A commit is copied twice on its way to the disk, and past this size a larger one saves no time.
	const maxBytes = chunkSize
	db := t.s.db
	return t.entries > db.MaxBatchCount()/2 || t.weight > db.MaxBatchSize()/2 || t.bytes > maxBytes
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

func (t *txn) NewID() message.ID { return t.s.NewID() }

func (t *txn) ReadBooks(route string) store.Books { return t.s.BooksOf(route).Clone() }

func (t *txn) WriteRecord(r store.Record) {
	if r.Value == nil {
		t.deleteAny(recordKey(r.Table, r.Key))
	} else {
		t.setUntil(recordKey(r.Table, r.Key), r.Value, r.Expires)
	}
}

func (t *txn) WriteLog(entry store.LogEntry) { t.set(logKey(entry.Head.Seq), store.Encode(&entry)) }

func (t *txn) fail(err error) {
	if t.err == nil && !errors.Is(err, store.ErrNotFound) {
		t.err = err
	}
}

// reserve counts writes, whether made now or promised for finish.
func (t *txn) reserve(entries, size int) {
	const overhead = 16
	t.entries += int64(entries)
	t.weight += int64(size + entries*overhead)
}

func (t *txn) set(key, value []byte) { t.setUntil(key, value, time.Time{}) }

func (t *txn) setUntil(key, value []byte, expires time.Time) {
	e := &badger.Entry{Key: key, Value: value}
	if !expires.IsZero() {
		// Badger counts whole seconds, and would otherwise forget up to one early.
		e.ExpiresAt = uint64(expires.Unix()) + 1
	}
	t.put(e)
}

func (t *txn) add(e *badger.Entry) {
	t.reserve(1, len(e.Key)+min(len(e.Value), valueThreshold))
	t.bytes += int64(len(e.Key) + len(e.Value))
	t.fail(t.out.SetEntry(e))
}

func (t *txn) delete(key []byte) {
	t.reserve(1, len(key))
	t.fail(t.out.Delete(key))
}
