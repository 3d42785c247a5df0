package deadletter

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/audit"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/stream"
)

// Discard gives up on letters for good. They stay readable until retention purges them.
func (s *Service) Discard(ctx context.Context, c access.Caller, t Target) iter.Seq2[Report, error] {
	return stream.Of(func(send func(Report) bool) error {
		if err := permit(c, Discard, t, true); err != nil {
			return err
		}
		f, err := s.freeze(ctx, c, Discard, t, nil)
		if err != nil {
			return err
		}
		// Newest first, or discarding a key's first letter would send the doomed ones behind it to the consumer.
		slices.Reverse(f.ids)
		b := bulk{Service: s, send: send, frozen: f}
		b.act = audit.Act{Who: c.Name, Action: "dlq.discard", Reason: t.Reason, Result: "discarded"}
		b.change = func(l *message.Letter) (store.Change, error) {
			now := time.Now()
			l.Enter(message.Discarded, now)
			l.Due, l.Shelf = time.Time{}, 0
			addNote(l, message.Note{At: now, Act: "discarded", By: c.Name, Reason: t.Reason})
			return store.Change{Op: store.Update, Remember: now.Add(s.settings(l).DedupeWindow)}, nil
		}
		return b.run(ctx)
	})
}

// addNote copies the list, which the store's own copy of the letter shares.
func addNote(l *message.Letter, note message.Note) {
	l.Story.Notes = append(slices.Clip(l.Story.Notes), note)
}
