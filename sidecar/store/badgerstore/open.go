// Package badgerstore keeps the store in a directory, with Badger.
//
// Badger runs in managed mode, where we number the commits, so that a read
// never waits for a sync and never sees what is not yet synced.
package badgerstore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"github.com/outrigger-sidecar/outrigger/sidecar/await"
	"github.com/outrigger-sidecar/outrigger/sidecar/durable"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// Options says where and how to keep a store.
type Options struct {
	Dir string
	// MinFree is the free space, in bytes, below which intake stops.
	MinFree       int64
	EncryptionKey []byte
	// Moving opens a store even if it is marked as moved.
	Moving bool
	Log    *slog.Logger
}

// Store implements store.Store.
type Store struct {
	opts   Options
	db     *badger.DB
	disk   *disk
	damage damage
	sieve  sieve
	// badgerLog hears what Badger reports.
	badgerLog *logger

	// writing is held through a commit, and through upkeep that Badger cannot do beside one.
	writing     sync.Mutex
	lastVersion uint64
	garbage     garbage

	// claiming makes a commit's effects on claims and cursors appear together with the commit.
	claiming sync.Mutex
	// claims holds each claimed letter as it is stored.
	claims  map[message.ID]*message.Letter
	cursors cursors
	// aging lets one Oldest at a time move the cursors of the age index.
	aging sync.Mutex

	mu      sync.Mutex
	version uint64
	readers map[uint64]int
	meta    meta
	books   map[string]store.Books

	stop   context.CancelFunc
	upkeep sync.WaitGroup
}

// meta is rewritten by every commit, which also keeps Badger's highest version alive.
type meta struct {
	LastID message.ID    `cbor:"1,keyasint"`
	Log    store.LogHead `cbor:"2,keyasint"`
}

const (
	// Values above this go to the value log, and count for little against a transaction's size.
	valueThreshold = 4 << 10
	chunkSize      = 8 << 20
)

// Open opens the store, making it if need be.
func Open(opts Options) (*Store, error) {
	dir := filepath.Join(opts.Dir, "badger")
	if err := checkWhole(opts.Dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the store: %w; set store to a directory that this user can write", err)
	}
	// Below the headroom nothing can be written, not even a discard, so intake always stops before that.
	d := &disk{dir: dir, floor: max(opts.MinFree, reserveSize), reserve: reserve(filepath.Join(opts.Dir, "RESERVE")), log: opts.Log}
	// Badger writes as it opens. It may have half of the headroom, so that a store which has come to a stop can still be read.
	if err := d.admit(-headroom / 2); err != nil {
		return nil, explain(opts.Dir, err)
	}
	if err := checkFormat(opts.Dir); err != nil {
		return nil, err
	}
	if err := checkNotMoved(opts.Dir); err != nil && !opts.Moving {
		return nil, err
	}
	log := &logger{log: opts.Log}
	tuning := tuned(dir, opts.EncryptionKey).WithLogger(log)
	db, err := badger.OpenManaged(tuning)
	// A kill can leave an empty log file. The failed attempt gives it its size, so another gets further.
	for tries := 0; err != nil && tries < 3 && strings.Contains(err.Error(), "Create a new file"); tries++ {
		db, err = badger.OpenManaged(tuning)
	}
	if err != nil {
		return nil, explain(opts.Dir, err)
	}
	s := &Store{
		opts: opts, db: db, badgerLog: log, version: db.MaxVersion(), lastVersion: db.MaxVersion(), disk: d, damage: damage{found: map[string]bool{}},
		claims: map[message.ID]*message.Letter{}, cursors: cursors{}, readers: map[uint64]int{}, books: map[string]store.Books{},
	}
	if err := errors.Join(vital(s.load(), "the store's totals"), durable.SyncDir(opts.Dir)); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot read the store in %s: %w", opts.Dir, err), db.Close())
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.sieve.spent = await.NewSignal()
	s.loadSieve()
	s.upkeep.Go(func() { s.keepSieve(ctx) })
	s.upkeep.Go(func() { s.disk.watch(ctx) })
	s.upkeep.Go(func() { s.reclaim(ctx) })
	return s, nil
}

// tuned trades Badger's server-sized defaults for a sidecar's memory.
func tuned(dir string, encryptionKey []byte) badger.Options {
	o := badger.DefaultOptions(dir).
		WithSyncWrites(true).
		WithDetectConflicts(false).
		WithMetricsEnabled(false).
		// Badger keeps eight table builders, each of which starts at two tables' size and triples until a memtable fits.
		// With these sizes that comes to 6 MiB each. The memtable also bounds a transaction, and so a store.Group.
		WithMemTableSize(5 << 20).
		WithBaseTableSize(1 << 20).
		WithNumMemtables(1).
		// This spares a large store one level, which every search would ask and every ledger entry be rewritten in.
		WithBaseLevelSize(64 << 20).
		WithNumCompactors(2).
		// Each compaction of level 0 rewrites the whole base level, so it had better bring a good deal.
		WithNumLevelZeroTables(8).
		WithNumLevelZeroTablesStall(16).
		WithValueThreshold(valueThreshold).
		WithValueLogFileSize(4 * chunkSize).
		WithCompression(options.None).
		WithChecksumVerificationMode(options.NoVerification).
		WithBlockCacheSize(0)
	// A compaction builds several tables in memory at once, so tables that doubled with each level would make memory grow with the store.
	o.TableSizeMultiplier = 1
	if len(encryptionKey) > 0 {
		// Badger panics on an encrypted store that lacks either cache.
		o = o.WithEncryptionKey(encryptionKey).WithBlockCacheSize(8 << 20).WithIndexCacheSize(32 << 20)
	}
	return o
}

// ErrWrongKey is wrapped by the error for a store that has another key, or none.
var ErrWrongKey = errors.New("encryption_key does not match")

func explain(dir string, err error) error {
	switch {
	case strings.Contains(err.Error(), "Another process is using"):
		return fmt.Errorf("the store in %s is in use by another outrigger process; stop that one, or give this one its own store", dir)
	case errors.Is(err, badger.ErrEncryptionKeyMismatch):
		return fmt.Errorf("%w the store in %s; use the key that it was made with, or none if it was made without", ErrWrongKey, dir)
	}
	return fmt.Errorf("cannot open the store in %s: %w", dir, err)
}

func (s *Store) load() error {
	v := s.view()
	defer v.close()
	if err := v.get([]byte{metaKind}, &s.meta); err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	for item := range v.scan([]byte{booksKind}, nil) {
		var b store.Books
		if err := v.decode(item, &b); err != nil {
			return err
		}
		key := item.Key()
		s.books[string(key[1:len(key)-1])] = b
	}
	return nil
}

// Close stops the upkeep and closes Badger.
func (s *Store) Close() error {
	s.stop()
	s.upkeep.Wait()
	if err := s.db.Close(); err != nil {
		return err
	}
	s.saveSieve()
	return nil
}
