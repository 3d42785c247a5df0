package trail

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/await"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/webhook"
)

const (
	shipEvery = time.Second
	// maxBatch keeps a post under the body limits that web servers have by default.
	maxBatch = 64 << 10
	// lastShipment is how long a stop waits for a write under way, and again for the last one.
	lastShipment = 3 * time.Second
)

// cursors holds the last entry that each sink is known to have.
const cursors store.Table[store.LogHead] = "audit-cursors"

// Shipper copies the log to one sink, in order and at least once.
type Shipper struct {
	sink      Sink
	store     store.Reader
	committer *store.Committer
	log       *slog.Logger
	key       string

	cursor  store.LogHead
	shipped atomic.Uint64
	// standby says that another replica may be shipping.
	standby atomic.Bool
}

// NewShipper returns a shipper that goes on from where the last one for this sink stopped.
func NewShipper(ctx context.Context, sink Sink, r store.Reader, committer *store.Committer, log *slog.Logger) (*Shipper, error) {
	s := &Shipper{
		sink: sink, store: r, committer: committer, log: log.With("sink", sink.Name),
		key: fmt.Sprintf("%s/%x", sink.Name, sha256.Sum256([]byte(sink.place))),
	}
	s.standby.Store(store.FleetOf(r) != nil)
	return s, s.load(ctx)
}

func (s *Shipper) load(ctx context.Context) (err error) {
	switch s.cursor, err = cursors.Get(ctx, s.store, s.key); {
	case errors.Is(err, store.ErrNotFound), errors.Is(err, store.ErrDamaged): // starting afresh only repeats lines
		s.cursor = store.LogHead{}
	case err != nil:
		return err
	}
	s.shipped.Store(s.cursor.Seq)
	return nil
}

// Name returns the sink's.
func (s *Shipper) Name() string { return s.sink.Name }

// Lag counts the entries that the sink does not have yet.
func (s *Shipper) Lag() uint64 {
	if s.standby.Load() {
		return 0
	}
	shipped := s.shipped.Load()
	return max(s.store.LogHead().Seq, shipped) - shipped
}

// Run ships until ctx ends. Of replicas that share a store, one at a time does.
func (s *Shipper) Run(ctx context.Context) {
	store.Lead(ctx, s.store, "audit "+s.key, func(ctx context.Context) {
		for s.standby.Load() && s.load(ctx) != nil {
			if !await.Sleep(ctx, shipEvery) {
				return
			}
		}
		s.standby.Store(false)
		s.ship(ctx)
	})
}

func (s *Shipper) ship(ctx context.Context) {
	writing, cancel := webhook.Grace(ctx, lastShipment)
	defer cancel()
	for failures := 0; ; {
		wait := shipEvery
		switch err := s.catchUp(writing); {
		case ctx.Err() != nil:
			return
		case err != nil:
			if failures++; failures == 1 {
				s.log.Warn("cannot ship the audit log; the store keeps it, and shipping is tried again", "error", err)
			}
			wait = webhook.Backoff(failures)
		case failures > 0:
			failures = 0
			s.log.Info("the audit log is shipped again")
		}
		if !await.Sleep(ctx, wait) {
			return
		}
	}
}

// Flush is the last try before the store closes. Call it once Run has returned.
func (s *Shipper) Flush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lastShipment)
	defer cancel()
	if s.committer.Problem() == nil {
		// An empty change waits for the entries that are still on their way to the store.
		_ = s.committer.Commit(ctx, store.Change{})
	}
	if err := s.catchUp(ctx); err != nil {
		s.log.Error("part of the audit log is not shipped; keep the store, and it goes after the next start", "entries", s.Lag(), "error", err)
	}
}

func (s *Shipper) catchUp(ctx context.Context) error {
	for s.Lag() > 0 {
		lines, last, err := s.batch(ctx)
		if len(lines) == 0 {
			return errors.Join(errors.New("the next entry cannot be read; run outrigger audit verify"), err)
		}
		if err := s.write(ctx, lines); err != nil {
			return err
		}
		s.cursor = last
		s.shipped.Store(last.Seq)
		// Nothing waits for this: a crash that loses it only repeats some lines.
		s.committer.Submit(store.Change{Records: []store.Record{cursors.Put(s.key, &last)}}, nil)
	}
	return nil
}

func (s *Shipper) batch(ctx context.Context) (lines []byte, last store.LogHead, err error) {
	for r, err := range records(ctx, s.store, s.cursor) {
		if err != nil || len(lines) >= maxBatch {
			return lines, last, err
		}
		lines = append(append(lines, encode(r)...), '\n')
		last.Seq = r.Seq
		last.Hash, _ = parseHash(r.Hash)
	}
	return lines, last, nil
}

// write leaves a sink behind when ctx ends, since a full pipe or a hung volume would hold up the stop for ever.
func (s *Shipper) write(ctx context.Context, lines []byte) error {
	written := make(chan error, 1)
	go func() { written <- s.sink.write(ctx, lines) }()
	select {
	case err := <-written:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
