package badgerstore

import (
	"context"
	"encoding/binary"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"

	"github.com/outrigger-sidecar/outrigger/sidecar/await"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// sieve spares a new event the search of every level of the store. It lives in memory, and is built
// from the ledger once such searches have become common: after a start, and as the ledger outgrows it.
type sieve struct {
	// built has every event that any view can see. It is nil until the first build, and for a ledger past maxSieved.
	built atomic.Pointer[bloom]
	// building is guarded by Store.writing.
	building bloom
	// patience is how many more searches may find nothing before the next build.
	patience atomic.Int64
	wanted   await.Signal
}

const (
	minPatience = 1000
	// maxSieved is the most entries that a filter of maxBloom bytes still helps with.
	maxSieved          = 32 << 20
	minBloom, maxBloom = 1 << 20, 16 << 20
	// entrySize is about what a ledger entry takes in a table.
	entrySize = 48
)

// bloom is a Bloom filter with all of a key's bits in one word, so that a test costs one read of memory.
type bloom []atomic.Uint64

// place needs no hash, since an event's key is one.
func (b bloom) place(key message.EventKey) (word *atomic.Uint64, bits uint64) {
	for _, n := range key[:4] {
		bits |= 1 << (n % 64)
	}
	return &b[binary.BigEndian.Uint64(key[8:])%uint64(len(b))], bits
}

func (b bloom) add(key message.EventKey) {
	word, bits := b.place(key)
	word.Or(bits)
}

// add must hear of an event before the commit that writes it.
func (s *sieve) add(key message.EventKey) {
	if built := s.built.Load(); built != nil {
		built.add(key)
	}
	if s.building != nil {
		s.building.add(key)
	}
}

// rulesOut says that an event is certainly not in the ledger.
func (s *sieve) rulesOut(key message.EventKey) bool {
	built := s.built.Load()
	if built == nil {
		return false
	}
	word, bits := built.place(key)
	return word.Load()&bits != bits
}

// missed notes a search that found nothing.
func (s *sieve) missed() {
	if s.patience.Add(-1) == 0 {
		s.wanted.Raise()
	}
}

func (s *Store) keepSieve(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.sieve.wanted:
			// A search costs as much as reading some dozens of entries, so building never costs much more than it saves.
			s.sieve.patience.Store(minPatience + s.buildSieve(ctx)/16)
		}
	}
}

// buildSieve returns about how many entries the ledger has.
func (s *Store) buildSieve(ctx context.Context) (entries int64) {
	_, size := s.db.EstimateSize([]byte{eventKind})
	if entries = int64(size / entrySize); entries > maxSieved { //nolint:gosec // It is a size on disk.
		s.sieve.built.Store(nil)
		return entries
	}
	next := make(bloom, min(max(2*entries, minBloom), maxBloom)/8)

	// Between commits, so that each is either in the view or adds to the new filter itself.
	s.writing.Lock()
	s.sieve.building = next
	v := s.view()
	s.writing.Unlock()
	defer v.close()

	// With all versions come the expired entries, which a clock that is set back would revive.
	it := v.txn.NewIterator(badger.IteratorOptions{Prefix: []byte{eventKind}, AllVersions: true})
	defer it.Close()
	entries = 0
	for it.Rewind(); it.Valid(); it.Next() {
		if entries++; ctx.Err() != nil {
			return entries
		}
		next.add(eventOf(it.Item().Key()))
	}

	s.writing.Lock()
	defer s.writing.Unlock()
	s.sieve.built.Store(&next)
	s.sieve.building = nil
	return entries
}
