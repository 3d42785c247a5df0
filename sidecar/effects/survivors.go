package effects

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/outrigger-sidecar/outrigger/dedupe"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// handlers lists the events whose handlers may be running, where calls are tied by being the only delivery.
// A handler outlives our crash, and its SDK's next try would otherwise be sent as a new call of whichever event came next.
const handlers store.Table[[]dedupe.EventRef] = "effect.handlers"

// runningChange stores the events that timed out, along with any that is about to be delivered.
func (ds *deliveries) runningChange(starting ...dedupe.EventRef) store.Change {
	ds.mu.RLock()
	defer ds.mu.RUnlock()
	events := slices.AppendSeq(starting, maps.Keys(ds.timedOut))
	return store.Change{Records: []store.Record{handlers.Put("", &events)}, Lazy: len(starting) == 0}
}

// recallHandlers takes the handlers that the last process left running as timed out.
func (s *Service) recallHandlers(ctx context.Context, timeout time.Duration) error {
	events, err := handlers.Get(ctx, s.store, "")
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrDamaged) {
		return nil
	}
	ds := s.deliveries
	ds.mu.Lock()
	defer ds.mu.Unlock()
	for _, event := range events {
		ds.expectMore(event, max(timeout, minRest))
	}
	return err
}
