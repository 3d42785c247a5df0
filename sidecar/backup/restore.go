package backup

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/fxamacker/cbor/v2"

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

var (
	errNewer = errors.New("a newer outrigger wrote this backup; restore it with that one")
	errNoKey = errors.New("the backup is encrypted; give --config, naming a file with the encryption_key of the store that it came from")
	errKey   = errors.New("encryption_key does not open this backup; use the key of the store that it came from")
)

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

type reader struct {
	*frameReader
	header header
	sealer *sealer
	census badgerstore.Census
}

func newReader(in io.Reader, key []byte) (r *reader, err error) {
	r = &reader{}
	if r.frameReader, err = newFrameReader(in); err != nil {
		return nil, err
	}
	k, head, err := r.frame()
	switch {
	case err != nil:
		return nil, err
	case k != headerFrame || json.Unmarshal(head, &r.header) != nil:
		return nil, errBroken
	case r.header.Format > badgerstore.FormatVersion:
		return nil, r.ifWhole(errNewer)
	case !r.header.Encrypted:
		key = nil
	case len(key) == 0:
		return nil, errNoKey
	}
	r.sealer, err = newSealer(key, bytes.Clone(head))
	return r, err
}

// ifWhole returns err, unless damage to the file explains it.
func (r *reader) ifWhole(err error) error {
	if _, broken := r.close(); broken != nil {
		return broken
	}
	return err
}

// each passes on the entries until take says no. Only its nil at the end says that they were sound.
func (r *reader) each(ctx context.Context, take func(badgerstore.Entry) bool) error {
	for ctx.Err() == nil {
		k, batch, err := r.frame()
		if err != nil {
			return err
		}
		if k != entriesFrame {
			return errBroken
		}
		if batch, err = r.sealer.open(batch); err != nil {
			return r.ifWhole(errKey)
		}
		if len(batch) == 0 {
			return r.ifWhole(nil)
		}
		for len(batch) > 0 {
			var e badgerstore.Entry
			if batch, err = cbor.UnmarshalFirst(batch, &e); err != nil || len(e.Key) == 0 {
				return errBroken
			}
			if r.census.Add(e); !take(e) {
				return nil
			}
		}
	}
	return context.Cause(ctx)
}
