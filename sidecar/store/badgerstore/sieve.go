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
// from the ledger once such searches have become common: after a crash, and as the ledger outgrows it.
type sieve struct {
	// built has every event that any view can see. It is nil until the first build, and for a ledger past maxSieved.
	built atomic.Pointer[bloom]
	// gathered holds the events written during a build. Store.writing guards both.
	building bool
	gathered []message.EventKey
	// patience is how many more searches may find nothing before spent is raised.
	patience atomic.Int64
	spent    await.Signal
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
type bloom []uint64

// place needs no hash, since an event's key is one.
func (b bloom) place(key message.EventKey) (word *uint64, bits uint64) {
	for _, n := range key[:4] {
		bits |= 1 << (n % 64)
	}
	return &b[binary.BigEndian.Uint64(key[8:])%uint64(len(b))], bits
}

func (b bloom) add(key message.EventKey) {
	atomic.OrUint64(b.place(key))
}

// add must hear of an event before the commit that writes it.
func (s *sieve) add(key message.EventKey) {
	if built := s.built.Load(); built != nil {
		built.add(key)
	}
	if s.building {
		s.gathered = append(s.gathered, key)
	}
}

// rulesOut says that an event is certainly not in the ledger.
func (s *sieve) rulesOut(key message.EventKey) bool {
	built := s.built.Load()
	if built == nil {
		return false
	}
	word, bits := built.place(key)
	return atomic.LoadUint64(word)&bits != bits
}

// missed notes a search that found nothing.
func (s *sieve) missed() {
	if s.patience.Add(-1) == 0 {
		s.spent.Raise()
	}
}

// awaitMisses waits for n more of those, and returns false if ctx ends first.
func (s *sieve) awaitMisses(ctx context.Context, n int64) bool {
	s.patience.Store(n)
	select {
	case <-ctx.Done():
		return false
	case <-s.spent:
		return true
	}
}

// keepSieve builds only once searches have cost about as much as that will. One is worth some 32 entries read in order.
func (s *Store) keepSieve(ctx context.Context) {
	for s.sieve.awaitMisses(ctx, minPatience) {
		_, size := s.db.EstimateSize([]byte{eventKind})
		entries := int64(size / entrySize) //nolint:gosec // It is a size on disk.
		switch {
		case entries > 0 && !s.sieve.awaitMisses(ctx, 1+entries/32):
		case entries > maxSieved:
			s.sieve.built.Store(nil)
		default:
			s.buildSieve(ctx, entries)
		}
	}
}

func (s *Store) buildSieve(ctx context.Context, entries int64) {
	// Between commits, so that each event is either in the view or gathered.
	s.writing.Lock()
	s.sieve.building = true
	v := s.view()
	s.writing.Unlock()
	defer v.close()

	next := make(bloom, min(max(entries, minBloom), maxBloom)/8)
	// With all versions come the expired entries, which a clock that is set back would revive.
	it := v.txn.NewIterator(badger.IteratorOptions{Prefix: []byte{eventKind}, AllVersions: true})
	defer it.Close()
	for it.Rewind(); it.Valid() && ctx.Err() == nil; it.Next() {
		// Nothing else has the filter yet, and an atomic write would make the build twice as long.
		word, bits := next.place(eventOf(it.Item().Key()))
		*word |= bits
	}

	s.writing.Lock()
	defer s.writing.Unlock()
	for _, key := range s.sieve.gathered {
		next.add(key)
	}
	s.sieve.building, s.sieve.gathered = false, nil
	if ctx.Err() == nil {
		s.sieve.built.Store(&next)
	}
}
