package badgerstore

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"

	"github.com/outrigger-sidecar/outrigger/sidecar/durable"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// Entry is one key of a store, as it is kept. Expires is in Unix seconds, or zero for never.
type Entry struct {
	_          struct{} `cbor:",toarray"`
	Key, Value []byte
	Expires    uint64
}

// Snapshot yields all that was synced at one moment, in key order, while commits go on.
func (s *Store) Snapshot() iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		v := s.view()
		defer v.close()
		v.entries(nil)(yield)
	}
}

// entries yields copies of the keys under prefix with their values. It goes on after store.ErrDamaged.
func (v view) entries(prefix []byte) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for item := range v.scan(prefix, nil) {
			if item.Key()[0] == largeKind {
				continue
			}
			value, err := v.copyOf(item)
			if errors.Is(err, store.ErrNotFound) {
				continue // it has just expired
			}
			if !yield(Entry{Key: item.KeyCopy(nil), Value: value, Expires: item.ExpiresAt()}, err) || err != nil && !errors.Is(err, store.ErrDamaged) {
				return
			}
		}
	}
}

// partialDir holds a store until it is whole, so that half of one can never run.
const partialDir = "restoring"

// Restore makes a store from a snapshot's entries. It gives the store to finish before it can be run,
// and leaves none behind if anything fails.
func Restore(opts Options, entries iter.Seq2[Entry, error], finish func(*Store) error) (err error) {
	if Exists(opts.Dir) {
		return fmt.Errorf("%s holds a store already; restore into an empty directory, or move that one away", opts.Dir)
	}
	dir, partial := opts.Dir, filepath.Join(opts.Dir, partialDir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("cannot make the store: %w; name a directory that this user can write", err)
	}
	if err := os.Mkdir(partial, 0o700); err != nil {
		return errors.Join(checkWhole(dir), err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(partial)) }()

	opts.Dir, opts.Log = partial, slog.New(slog.DiscardHandler)
	with := func(use func(*Store) error) error {
		s, err := Open(opts)
		if err != nil {
			return err
		}
		return errors.Join(use(s), s.Close())
	}
	if err := with(func(s *Store) error { return s.write(entries) }); err != nil {
		return err
	}
	// It is opened afresh, to read the books that it now has.
	if err := errors.Join(with(finish), checkFormat(dir)); err != nil {
		return err
	}
	if err := os.Rename(filepath.Join(partial, "badger"), filepath.Join(dir, "badger")); err != nil {
		return err
	}
	return durable.SyncDir(dir)
}

func checkWhole(dir string) error {
	partial := filepath.Join(dir, partialDir)
	if _, err := os.Stat(partial); errors.Is(err, fs.ErrNotExist) || Exists(dir) {
		return nil
	}
	return fmt.Errorf("a restore into %s is under way, or was cut short; if none is running, delete %s and restore again", dir, partial)
}

// write puts entries into a store that nothing else is using.
func (s *Store) write(entries iter.Seq2[Entry, error]) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	t := s.begin()
	defer func() { t.end() }()
	for e, err := range entries {
		if err != nil {
			return err
		}
		if t.put(&badger.Entry{Key: e.Key, Value: e.Value, ExpiresAt: e.Expires}); t.full() {
			if err := t.commit(); err != nil {
				return err
			}
			t.end()
			t = s.begin()
		}
	}
	return t.commit()
}
