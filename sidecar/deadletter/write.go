package deadletter

import (
	"context"
	"sync"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/route"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// commit writes an audited change. Once that is queued its claims are the store's to end, so it strikes them from unwritten.
// It wakes the routes after the sync, even if the caller has stopped waiting for that.
func (s *Service) commit(ctx context.Context, change store.Change, unwritten map[message.ID]bool) error {
	if err := s.committer.Writable(ctx); err != nil {
		return err
	}
	for _, c := range change.With {
		unwritten[c.Letter.ID] = false
	}
	return s.committer.Await(ctx, func(ctx context.Context) error {
		defer s.wake()
		return s.committer.Commit(context.WithoutCancel(ctx), change)
	})
}

// adopt is Route.Adopt for a person, who is told if the store cannot write. decide never runs after it has returned.
func (s *Service) adopt(ctx context.Context, r *route.Route, events []*message.Event, decide func([]store.Known) []store.Change) error {
	var once sync.Once
	defer once.Do(func() {})
	return s.committer.Attempt(ctx, func(context.Context) error {
		return r.Adopt(events, func(known []store.Known) (changes []store.Change) {
			once.Do(func() { changes = decide(known) })
			return changes
		})
	})
}
