package badgerstore

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

func openIn(t *testing.T, dir string) *Store {
	s, err := Open(Options{Dir: dir, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func numberedEvents(first, end int) (events []*message.Event) {
	for n := first; n < end; n++ {
		sum := sha256.Sum256(fmt.Append(nil, n))
		events = append(events, &message.Event{Key: message.EventKey(sum[:])})
	}
	return events
}

func finishEvents(t *testing.T, s *Store, events []*message.Event) {
	var changes []store.Change
	for _, e := range events {
		changes = append(changes, store.Change{Route: "r", Received: 1, Done: e, Remember: time.Now().Add(time.Hour)})
	}
	if n, err := s.Commit(t.Context(), changes); n != len(changes) {
		t.Errorf("%d of %d were written: %v", n, len(changes), err)
	}
}

func countSeen(t *testing.T, s *Store, events []*message.Event) (seen int) {
	known, err := s.Lookup(t.Context(), "r", events)
	if err != nil {
		t.Error(err)
	}
	for _, k := range known {
		if k.Seen {
			seen++
		}
	}
	return seen
}

func TestTheSieveIsBuiltFromTheLedgerOnceSearchesAreCommon(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, done, unseen := t.TempDir(), numberedEvents(0, 500), numberedEvents(500, 500+minPatience)
		s := openIn(t, dir)
		finishEvents(t, s, done)
		_ = s.Close()
		s = openIn(t, dir)
		defer s.Close()

		synctest.Wait()
		countSeen(t, s, unseen[1:])
		if synctest.Wait(); s.sieve.built.Load() != nil {
			t.Error("a quiet store holds a sieve")
		}
		countSeen(t, s, unseen[:1])
		synctest.Wait()
		before := s.sieve.patience.Load()
		if seen := countSeen(t, s, unseen); seen != 0 || before-s.sieve.patience.Load() > 10 {
			t.Errorf("%d new events were seen, and %d searched for", seen, before-s.sieve.patience.Load())
		}
		if seen := countSeen(t, s, done); seen != len(done) {
			t.Errorf("%d of %d finished events were seen", seen, len(done))
		}
	})
}

func TestNoEventIsForgottenWhileTheSieveIsRebuilt(t *testing.T) {
	s := openIn(t, t.TempDir())
	defer s.Close()
	finishEvents(t, s, numberedEvents(0, 3000))
	finished := make(chan struct{})
	var builds sync.WaitGroup
	defer builds.Wait()
	defer close(finished)
	builds.Go(func() {
		for {
			select {
			case <-finished:
				return
			default:
				s.buildSieve(t.Context(), 0)
			}
		}
	})
	for end := 3001; end < 3200; end++ {
		finishEvents(t, s, numberedEvents(end-1, end))
		if seen := countSeen(t, s, numberedEvents(3000, end)); seen != end-3000 {
			t.Fatalf("%d of %d finished events were seen", seen, end-3000)
		}
	}
}

func TestASavedSieveServesOnlyTheDataThatItWasMadeFrom(t *testing.T) {
	events := numberedEvents(0, 2)
	for name, c := range map[string]struct {
		// meddle gets the closed store's directory and its file, and returns the file to open it with.
		meddle func(t *testing.T, dir string, file []byte) []byte
		loaded bool
		seen   int
	}{
		"as it was left": {func(_ *testing.T, _ string, file []byte) []byte { return file }, true, 1},
		"cut short":      {func(_ *testing.T, _ string, file []byte) []byte { return file[:len(file)/2] }, false, 1},
		"from before a commit": {func(t *testing.T, dir string, file []byte) []byte {
			s := openIn(t, dir)
			defer s.Close()
			finishEvents(t, s, events[1:])
			return file
		}, false, 2},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s := openIn(t, dir)
			finishEvents(t, s, events[:1])
			s.buildSieve(t.Context(), minBloom+8)
			_ = s.Close()
			file, err := os.ReadFile(s.sievePath())
			if err == nil {
				err = os.WriteFile(s.sievePath(), c.meddle(t, dir, file), 0o600)
			}
			if err != nil {
				t.Fatal(err)
			}
			s = openIn(t, dir)
			defer s.Close()
			if loaded, seen := s.sieve.built.Load() != nil, countSeen(t, s, events); loaded != c.loaded || seen != c.seen {
				t.Errorf("loaded: %t, and %d events were seen", loaded, seen)
			}
			if _, err := os.Stat(s.sievePath()); err == nil {
				t.Error("the file outlasts the start")
			}
		})
	}
}

func TestAnEncryptedStoreSavesNoSieve(t *testing.T) {
	s, err := Open(Options{Dir: t.TempDir(), EncryptionKey: make([]byte, 32), Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	s.buildSieve(t.Context(), minBloom+8)
	_ = s.Close()
	if _, err := os.Stat(s.sievePath()); err == nil {
		t.Error("the filter is on the disk in the clear")
	}
}
