package deadletter

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/audit"
	"github.com/outrigger-sidecar/outrigger/sidecar/await"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// Retain purges finished letters once they are older than retention, until ctx ends.
func (s *Service) Retain(ctx context.Context, retention time.Duration, log *slog.Logger) {
	every := min(max(retention/10, time.Second), time.Hour)
	for {
		switch n, err := s.Purge(ctx, retention); {
		case ctx.Err() != nil:
		case err != nil:
			log.Error("cannot purge finished letters", "error", err)
		case n > 0:
			log.Info("purged finished letters", "count", n, "retention", retention)
		}
		if !await.Sleep(ctx, every) {
			return
		}
	}
}

// purgeSize bounds the IDs in memory, and how long a purge keeps a view of the store open.
const purgeSize = 8 * claimSize

// Purge deletes the letters that were resolved or discarded longer ago than retention. Their audit entries stay.
func (s *Service) Purge(ctx context.Context, retention time.Duration) (int, error) {
	n, err := s.purgeFinished(ctx, retention)
	return n, errors.Join(err, s.purgeStaged(ctx))
}

func (s *Service) purgeFinished(ctx context.Context, retention time.Duration) (int, error) {
	b := bulk{
		Service: s, send: func(Report) bool { return true },
		act:    audit.Act{Who: audit.System, Action: "dlq.purge", Reason: "finished longer ago than retention (" + retention.String() + ")", Result: "purged"},
		change: func(*message.Letter) (store.Change, error) { return store.Change{Op: store.Delete}, nil },

		filter: store.Selection{States: []message.State{message.Resolved, message.Discarded}, Until: time.Now().Add(-retention)}}
	for {
		b.ids = b.ids[:0]
		for l, err := range s.store.Letters(ctx, b.filter) {
			if err != nil {
				return b.Done, err
			}
			if b.ids = append(b.ids, l.ID); len(b.ids) == purgeSize {
				break
			}
		}
		if err := b.run(ctx); err != nil || len(b.ids) < purgeSize {
			return b.Done, err
		}
		b.filter.After = b.ids[purgeSize-1]
	}
}
