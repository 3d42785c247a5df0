package sidecar

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/badgerstore"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/pgstore"
)

func (s *Sidecar) openStore(ctx context.Context) (err error) {
	if s.store, err = openStore(ctx, s.cfg, s.log); err != nil {
		return err
	}
	s.committer = store.NewCommitter(s.store, s.log)
	s.closers = append(s.closers, func() error {
		s.committer.Close()
		return s.store.Close()
	})
	return nil
}

func openStore(ctx context.Context, cfg *config.Config, log *slog.Logger) (store.Store, error) {
	if cfg.Database == "" {
		return badgerstore.Open(badgerstore.Options{Dir: cfg.Store, MinFree: cfg.MinFree, EncryptionKey: cfg.EncryptionKey, Log: log})
	}
	// Its letters would be stranded, and its finished events run again.
	if move, _ := badgerstore.MoveOf(cfg.Store); badgerstore.Exists(cfg.Store) && !move.Finished {
		return nil, fmt.Errorf("%s holds a store that has not been moved to PostgreSQL; move it with: outrigger store migrate --from %[1]s --to URL, "+
			"or set run_dir to another directory", cfg.Store)
	}
	if err := os.MkdirAll(cfg.Store, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the directory for the owner's token: %w; set run_dir to one that this user can write", err)
	}
	host, _ := os.Hostname()
	return pgstore.Open(ctx, pgstore.Options{
		URL: cfg.Database.Reveal(), EncryptionKey: cfg.EncryptionKey, Name: fmt.Sprintf("%s, process %d", host, os.Getpid()), Lease: cfg.Lease, Log: log,
	})
}

// CheckStore says what is wrong with a database's URL, without connecting.
func CheckStore(cfg *config.Config) error {
	if cfg.Database == "" {
		return nil
	}
	return pgstore.Check(cfg.Database.Reveal())
}

// storeName names the store for people, without secrets.
func storeName(cfg *config.Config) string {
	if cfg.Database != "" {
		return pgstore.Describe(cfg.Database.Reveal())
	}
	return cfg.Store
}

// refresh makes this replica's answers to an operator as new as any other's. If it cannot, status says why.
func (s *Sidecar) refresh(ctx context.Context) {
	if fleet := store.FleetOf(s.store); fleet != nil && fleet.Problem() == nil {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		_ = fleet.Refresh(ctx)
	}
}

// Lost is closed when the other replicas have taken over this one's work, after which it can only Rejoin or Stop.
func (s *Sidecar) Lost() <-chan struct{} {
	if fleet := store.FleetOf(s.store); fleet != nil {
		return fleet.Lost()
	}
	return nil
}
