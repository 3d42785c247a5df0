package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/audit"
	"github.com/outrigger-sidecar/outrigger/sidecar/replay"
	"github.com/outrigger-sidecar/outrigger/sidecar/route"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/badgerstore"
	"github.com/outrigger-sidecar/outrigger/sidecar/stream"
)

// RestoreOptions says where a backup goes.
type RestoreOptions struct {
	Dir string
	// EncryptionKey opens an encrypted backup, and is the new store's in any case.
	EncryptionKey []byte
	// DryRun reads and checks every record, and writes nothing.
	DryRun bool
}

// Restored says what a restore did.
type Restored struct {
	Summary
	Store  string   `json:"store,omitempty"`
	Paused []string `json:"paused_routes,omitempty"`
}

// Restore makes a store from a backup. Its routes and replays start paused, since it knows nothing of what was delivered afterwards.
func Restore(ctx context.Context, in io.Reader, o RestoreOptions) (done Restored, err error) {
	r, err := newReader(in, o.EncryptionKey)
	if err != nil {
		return done, err
	}
	entries := stream.Of(func(send func(badgerstore.Entry) bool) error { return r.each(ctx, send) })
	if o.DryRun {
		err = r.each(ctx, func(badgerstore.Entry) bool { return true })
	} else {
		err = badgerstore.Restore(badgerstore.Options{Dir: o.Dir, EncryptionKey: o.EncryptionKey}, entries, func(s *badgerstore.Store) error {
			done.Store, done.Paused = o.Dir, slices.Sorted(maps.Keys(s.Books()))
			if _, err := s.Commit(ctx, []store.Change{pause(done.Paused, r.header.Taken)}); err != nil {
				return err
			}
			return pauseReplays(ctx, s)
		})
	}
	done.Summary = r.header.summary(&r.census)
	return done, err
}

func pause(routes []string, taken time.Time) (change store.Change) {
	for _, name := range routes {
		change.Records = append(change.Records, route.PausedRecord(name))
	}
	result := fmt.Sprintf("restored the backup taken at %s, and paused its routes", taken.Format(time.RFC3339))
	change.Log = [][]byte{audit.Act{Who: audit.System, Action: "store.restore", Result: result, Scope: audit.Scope{Routes: routes}}.Entry()}
	return change
}

// pauseReplays keeps the resuming of a route from also sending letters that a replay may have sent since the backup.
func pauseReplays(ctx context.Context, s store.Store) error {
	log := slog.New(slog.DiscardHandler)
	committer := store.NewCommitter(s, log)
	defer committer.Close()
	replays, err := replay.New(ctx, replay.Parts{Store: s, Committer: committer, Log: log})
	if errors.Is(err, store.ErrDamaged) {
		return nil // The sidecar reports that as it starts, and runs none.
	}
	if err != nil {
		return err
	}
	system := access.Caller{Name: audit.System, Role: config.RoleAdmin}
	for b, err := range replays.List(ctx, system, []string{string(replay.Sampling), string(replay.Running)}) {
		if err == nil {
			_, err = replays.Pause(ctx, system, b.ID, "the store was restored, and its letters may have been sent since the backup")
		}
		if err != nil {
			return err
		}
	}
	return nil
}
