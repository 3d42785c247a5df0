package badgerstore

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dgraph-io/badger/v4"

	"github.com/outrigger-sidecar/outrigger/sidecar/durable"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// A store that is being moved, or has been, must not run again: each of its letters would be delivered from both places.
const moveFile = "MOVED"

// Move says where a store went.
type Move struct {
	// ID names the move, so that one which was cut short can go on.
	ID, To   string
	Finished bool
}

const moveLayout = "id %q\nto %q\nfinished %t\n"

// MoveOf returns the zero Move for a store that has stayed.
func MoveOf(dir string) (m Move, err error) {
	text, err := os.ReadFile(filepath.Join(dir, moveFile))
	if errors.Is(err, fs.ErrNotExist) {
		return m, nil
	}
	if err == nil {
		_, err = fmt.Sscanf(string(text), moveLayout, &m.ID, &m.To, &m.Finished)
	}
	if err != nil {
		return m, fmt.Errorf("cannot read %s: %w", filepath.Join(dir, moveFile), err)
	}
	return m, nil
}

// Mark records a move.
func (s *Store) Mark(m Move) error {
	path := filepath.Join(s.opts.Dir, moveFile)
	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(f, moveLayout, m.ID, m.To, m.Finished)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return errors.Join(os.Rename(f.Name(), path), durable.SyncDir(s.opts.Dir))
}

// Exists says whether a directory holds a store.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "badger", badger.ManifestFilename))
	return err == nil
}

func checkNotMoved(dir string) error {
	switch m, err := MoveOf(dir); {
	case m.Finished:
		return fmt.Errorf("the store in %s was moved to %s; set store to that database's URL", dir, m.To)
	case m.ID != "":
		return fmt.Errorf("the store in %s is partly moved to %s; run outrigger store migrate again to finish that", dir, m.To)
	default:
		return err
	}
}

func expiryOf(seconds uint64) time.Time {
	if seconds == 0 {
		return time.Time{}
	}
	// This undoes the rounding up, which the next store does again.
	return time.Unix(int64(seconds)-1, 0)
}

// Finished yields the ledger's entries for a route's events that have no unresolved letter.
func (s *Store) Finished(route string) iter.Seq2[store.Finished, error] {
	return func(yield func(store.Finished, error) bool) {
		v := s.view()
		defer v.close()
		for item := range v.scan(named(eventKind, route), nil) {
			entry, err := item.ValueCopy(nil)
			if err == nil && len(entry) < hashSize {
				err = store.ErrDamaged
			}
			if err != nil {
				yield(store.Finished{}, err)
				return
			}
			event := message.Event{Key: eventOf(item.Key()), BodyHash: binary.BigEndian.Uint64(entry)}
			if len(entry) == hashSize && !yield(store.Finished{Event: event, Until: expiryOf(item.ExpiresAt())}, nil) {
				return
			}
		}
	}
}

// AllRecords yields the records of every table.
func (s *Store) AllRecords() iter.Seq2[store.Record, error] {
	return func(yield func(store.Record, error) bool) {
		v := s.view()
		defer v.close()
		for e, err := range v.entries([]byte{recordKind}) {
			table, key, _ := strings.Cut(string(e.Key[1:]), "\x00")
			if !yield(store.Record{Table: table, Key: key, Value: e.Value, Expires: expiryOf(e.Expires)}, err) {
				return
			}
		}
	}
}
