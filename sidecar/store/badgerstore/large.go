package badgerstore

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/dgraph-io/badger/v4"

	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// Collecting Badger's value log can bring a deleted value back: it rewrites versions that a tombstone already covers, and
// a compaction may then drop the tombstone first. So a value that is large enough for the log is kept under a second key,
// and counts only while its own key has an anchor, which is never in the log.

// anchor is the user meta of an empty entry that stands for a large value.
const anchor = 1

func largeKey(key []byte) []byte { return slices.Concat([]byte{largeKind}, key) }

// put writes an entry of any size.
func (t *txn) put(e *badger.Entry) {
	if len(e.Value) >= valueThreshold {
		t.add(&badger.Entry{Key: largeKey(e.Key), Value: e.Value, ExpiresAt: e.ExpiresAt})
		e.Value, e.UserMeta = nil, anchor
	}
	t.add(e)
}

// deleteAny is delete for a key whose value is often large. It frees that now, and not at the next sweep.
func (t *txn) deleteAny(key []byte) (existed bool) {
	// Read through the transaction, which may be the one that wrote it.
	item, err := t.out.Get(key)
	if t.fail(notFound(err)); err != nil {
		return false
	}
	if item.UserMeta() == anchor {
		t.delete(largeKey(key))
	}
	t.delete(key)
	return true
}

// value lends an item's value to use.
func (v view) value(item *badger.Item, use func([]byte) error) error {
	if item.UserMeta() != anchor {
		return item.Value(use)
	}
	key := largeKey(item.Key())
	// Only an open iterator keeps Badger from deleting the value's file between the lookup and the read.
	defer v.txn.NewKeyIterator(key, badger.IteratorOptions{}).Close()
	item, err := v.item(key)
	switch {
	case errors.Is(err, store.ErrNotFound):
		// The two expire together, which may be between the lookups.
		if _, err := v.item(key[1:]); err != nil {
			return err
		}
		return store.ErrDamaged
	case err != nil:
		return err
	}
	return item.Value(use)
}

// sweep deletes the large values that have no anchor: those that came back, and those that a small one replaced.
func (s *Store) sweep(ctx context.Context) error {
	for from := []byte{largeKind}; from != nil && ctx.Err() == nil; {
		var orphans [][]byte
		orphans, from = s.findOrphans(from)
		if err := s.deleteOrphans(orphans); err != nil {
			return err
		}
	}
	return nil
}

// findOrphans looks at some of the large values, and says where to go on, if anywhere.
func (s *Store) findOrphans(from []byte) (orphans [][]byte, next []byte) {
	const step = 1000
	v := s.view()
	defer v.close()
	n := 0
	for item := range v.scan([]byte{largeKind}, from) {
		if n++; n > step {
			return orphans, item.KeyCopy(nil)
		}
		if v.isOrphan(item.Key()) {
			orphans = append(orphans, bytes.Clone(item.Key()))
		}
	}
	return orphans, nil
}

func (v view) isOrphan(large []byte) bool {
	item, err := v.item(large[1:])
	return errors.Is(err, store.ErrNotFound) || err == nil && item.UserMeta() != anchor
}

func (s *Store) deleteOrphans(orphans [][]byte) error {
	if len(orphans) == 0 {
		return nil
	}
	return s.transact(func(t *txn) {
		// This commit would show whatever a failed one has left, and the next try of that would count it twice.
		if t.txn.ReadTs() != s.lastVersion {
			t.fail(errors.New("the last commit failed"))
		}
		for _, key := range orphans {
			// A commit may have used the key since.
			if t.isOrphan(key) {
				t.delete(key)
			}
		}
	})
}
