package badgerstore

import (
	"errors"

	"github.com/dgraph-io/badger/v4"

	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// undo puts back what the last commit changed. When only the value log fails to sync, Badger keeps the commit, so
// a restart would find letters whose payloads are not on the disk, and take the broker's copies for duplicates.
func (s *Store) undo() error {
	failed := s.db.NewTransactionAt(s.lastVersion, false)
	defer failed.Discard()
	written := failed.NewIterator(badger.IteratorOptions{SinceTs: s.lastVersion - 1, AllVersions: true})
	defer written.Close()

	t := s.begin()
	defer t.end()
	for written.Rewind(); written.Valid() && t.err == nil; written.Next() {
		t.revert(written.Item().KeyCopy(nil))
	}
	if t.err != nil {
		return t.err
	}
	s.lastVersion++
	return errors.Join(t.out.CommitAt(s.lastVersion, nil), s.badgerLog.syncError())
}

// revert writes a key as the transaction's view has it.
func (t *txn) revert(key []byte) {
	item, err := t.item(key)
	if errors.Is(err, store.ErrNotFound) {
		t.delete(key)
		return
	}
	var value []byte
	if err == nil {
		value, err = item.ValueCopy(nil)
	}
	if t.fail(err); err == nil {
		t.add(&badger.Entry{Key: key, Value: value, UserMeta: item.UserMeta(), ExpiresAt: item.ExpiresAt()})
	}
}
