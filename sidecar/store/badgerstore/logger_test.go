package badgerstore

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

func TestACommitFailsIfBadgerOnlyLogsThatItsSyncDid(t *testing.T) {
	s := openIn(t, t.TempDir())
	defer s.Close()
	change := store.Change{Records: []store.Record{{Table: "t", Key: "k", Value: make([]byte, valueThreshold)}}}
	err := s.transact(func(t *txn) {
		t.batch.Apply(&change)
		// These are the words of Badger's valueLog.write.
		s.db.Opts().Logger.Errorf("Error while curlf sync: %v\n", syscall.EIO)
	})
	if err == nil || !strings.Contains(err.Error(), syscall.EIO.Error()) {
		t.Fatalf("the commit's error is %v", err)
	}
	if _, err := s.Record(t.Context(), "t", "k"); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("what was not synced can be read: %v", err)
	}
	if _, err := s.Commit(t.Context(), []store.Change{change}); err != nil {
		t.Errorf("the next try failed too: %v", err)
	}
}
