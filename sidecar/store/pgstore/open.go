// Package pgstore keeps the store in PostgreSQL, where replicas share it.
//
//	lease.go   keeps this replica's lease, and ends those of silent ones
//	claims.go  claims events, letters, order keys and locks under that lease
//	commit.go  writes a batch of changes, once, and ends their claims
//	upkeep.go  expires the ledger
//
// Nothing outlives a transaction on the server's side of a connection, so it works through a pooler.
package pgstore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/outrigger-sidecar/outrigger/sidecar/await"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// Options says where and how to keep a store.
type Options struct {
	URL           string
	EncryptionKey []byte
	// Name tells people which replica this is.
	Name string
	// Lease is how long the replica may be silent before the others take over its work.
	Lease time.Duration
	Log   *slog.Logger
}

// Store implements store.Store and store.Fleet.
type Store struct {
	opts   Options
	db     *database
	sealer sealer
	// me is this replica's number, which is new at each Open.
	me     int32
	lease  lease
	claims claims
	totals totals
	damage damage
	used   atomic.Int64

	// writing is held through a commit. commits counts those made, and unsure is one whose answer was lost.
	writing sync.Mutex
	commits int64
	unsure  *txn

	naming sync.Mutex
	lastID message.ID

	stop  context.CancelFunc
	tasks sync.WaitGroup
}

var (
	_ store.Store = (*Store)(nil)
	_ store.Fleet = (*Store)(nil)
)

// Open joins the store as a new replica, making or upgrading its tables if need be.
func Open(ctx context.Context, opts Options) (*Store, error) {
	t, err := parse(opts.URL)
	if err != nil {
		return nil, fmt.Errorf("store: %w", err)
	}
	s := &Store{opts: opts}
	s.lease.lost, s.lease.silent = make(chan struct{}), make(chan []replica)
	s.claims.held, s.claims.wake = map[message.ID]claim{}, await.NewSignal()
	if s.sealer, err = newSealer(opts.EncryptionKey); err != nil {
		return nil, err
	}
	// Leases have connections to themselves, so that no amount of work can delay them. The second is for ending another's.
	leases := t.config.Copy()
	leases.MaxConns, leases.MinConns, leases.MinIdleConns, leases.MaxConnIdleTime = 2, 0, 0, time.Minute
	if s.db, err = s.connect(ctx, t.config, t.schema); err != nil {
		return nil, err
	}
	if s.lease.db, err = s.connect(ctx, leases, t.schema); err != nil {
		s.db.pool.Close()
		return nil, err
	}
	for _, step := range []func(context.Context) error{s.checkServer, s.db.upgrade, s.checkKey, s.join, s.Refresh} {
		if err := step(ctx); err != nil {
			s.disconnect()
			return nil, t.cannotOpen(err)
		}
	}
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	for _, task := range []func(context.Context){s.keepLease, s.keepEvicting, s.watch, s.keepReleasing, s.upkeep} {
		s.tasks.Go(func() { task(ctx) })
	}
	return s, nil
}

func (s *Store) connect(ctx context.Context, config *pgxpool.Config, schema string) (*database, error) {
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	return &database{pool: pool, schema: schema, lose: s.lease.lose, lease: &s.lease}, err
}

// checkServer refuses settings under which a promise would quietly not hold.
func (s *Store) checkServer(ctx context.Context) error {
	const oldest = 14_00_00
	var version int
	var isolation string
	var fsync, standby bool
	err := s.db.get(ctx, []any{&version, &isolation, &fsync, &standby}, `SELECT current_setting('server_version_num')::int,
		current_setting('default_transaction_isolation'), current_setting('fsync')::bool, pg_is_in_recovery()`)
	switch {
	case err != nil:
		return err
	case version < oldest:
		return errors.New("the server is older than PostgreSQL 14; upgrade it")
	case standby:
		return errors.New("the server is a standby; name the primary, or list both and add target_session_attrs=read-write")
	case isolation != "read committed":
		return fmt.Errorf("its transactions are %s by default; run: ALTER ROLE %s SET default_transaction_isolation = 'read committed'",
			isolation, s.db.pool.Config().ConnConfig.User)
	case !fsync:
		s.opts.Log.Warn("the PostgreSQL server runs with fsync off, so a power cut can lose messages that were acked; turn it on")
	}
	return nil
}

// Close gives up the lease and every claim, so that the others need not wait for them.
func (s *Store) Close() error {
	s.stop()
	s.tasks.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if err := s.lease.db.exec(ctx, "SELECT outrigger.evict($1, true)", s.me); err != nil {
		s.opts.Log.Warn("cannot give up the lease, so the other replicas take over when it runs out", "error", err)
	}
	s.disconnect()
	return nil
}

func (s *Store) disconnect() {
	s.db.pool.Close()
	s.lease.db.pool.Close()
}
