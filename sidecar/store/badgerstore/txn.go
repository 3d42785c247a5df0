package badgerstore

import (
	"errors"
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

func (s *Store) begin() *txn {
	v := s.view()
	return &txn{view: v, out: s.db.NewTransactionAt(v.txn.ReadTs(), true)}
}

func (t *txn) end() {
	t.out.Discard()
	t.close()
}

// full leaves half of a transaction for the last change and for finish.
func (t *txn) full() bool {
	// A commit is copied twice on its way to the disk, and past this size a larger one saves no time.
	const maxBytes = chunkSize
	db := t.s.db
	return t.entries > db.MaxBatchCount()/2 || t.weight > db.MaxBatchSize()/2 || t.bytes > maxBytes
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

// count measures writes against the limits, whether made now or promised for finish.
func (t *txn) count(entries, size int) {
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
	t.count(1, len(e.Key)+min(len(e.Value), valueThreshold))
	t.bytes += int64(len(e.Key) + len(e.Value))
	t.fail(t.out.SetEntry(e))
}

func (t *txn) delete(key []byte) {
	t.count(1, len(key))
	t.fail(t.out.Delete(key))
}
