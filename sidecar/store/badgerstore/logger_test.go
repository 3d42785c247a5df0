package badgerstore

import (
	"bytes"
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// failSync commits a change while the value log does not sync.
func failSync(t *testing.T, s *Store, change store.Change) {
	err := s.transact(func(t *txn) {
		t.batch.Apply(&change)
		// These are the words of Badger's valueLog.write.
		s.db.Opts().Logger.Errorf("Error while curlf sync: %v\n", syscall.EIO)
	})
	if err == nil || !strings.Contains(err.Error(), syscall.EIO.Error()) {
		t.Fatalf("the commit's error is %v", err)
	}
}

func TestACommitFailsIfBadgerOnlyLogsThatItsSyncDid(t *testing.T) {
	s := openIn(t, t.TempDir())
	defer s.Close()
	change := store.Change{Records: []store.Record{{Table: "t", Key: "k", Value: make([]byte, valueThreshold)}}}
	failSync(t, s, change)
	if s.deleteOrphans([][]byte{largeKey(recordKey("t", "other"))}) == nil {
		t.Error("a sweep came between a failed commit and its next try")
	}
	if _, err := s.Record(t.Context(), "t", "k"); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("what was not synced can be read: %v", err)
	}
	if _, err := s.Commit(t.Context(), []store.Change{change}); err != nil {
		t.Errorf("the next try failed too: %v", err)
	}
	if value, err := s.Record(t.Context(), "t", "k"); len(value) != valueThreshold {
		t.Errorf("the next try left %d bytes: %v", len(value), err)
	}
}

// Otherwise the broker's copy would be acked as a duplicate of a letter whose payload is not on the disk.
func TestARestartFindsNothingOfACommitThatDidNotSync(t *testing.T) {
	dir, events, large := t.TempDir(), numberedEvents(0, 1), bytes.Repeat([]byte("x"), valueThreshold)
	s := openIn(t, dir)
	collectable{s, t}.commit(store.Record{Table: "t", Key: "replaced", Value: []byte("x")}, store.Record{Table: "t", Key: "deleted", Value: large})
	failSync(t, s, store.Change{Route: "r", Received: 1, Done: events[0], Records: []store.Record{
		{Table: "t", Key: "new", Value: large}, {Table: "t", Key: "replaced", Value: large}, {Table: "t", Key: "deleted"},
	}})
	_ = s.Close()

	s = openIn(t, dir)
	defer s.Close()
	if seen, received := countSeen(t, s, events), s.BooksOf("r").Received; seen != 0 || received != 0 {
		t.Errorf("%d events are seen, and %d received", seen, received)
	}
	for key, want := range map[string][]byte{"new": nil, "replaced": []byte("x"), "deleted": large} {
		if got, err := s.Record(t.Context(), "t", key); !bytes.Equal(got, want) {
			t.Errorf("%q has %d bytes, want %d: %v", key, len(got), len(want), err)
		}
	}
}
