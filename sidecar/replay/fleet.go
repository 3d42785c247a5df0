package replay

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/await"
	"github.com/outrigger-sidecar/outrigger/sidecar/route"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

const (
	// unfitDelay is the head start that replicas with a healthy consumer have for holding the batches.
	unfitDelay = 2 * time.Second
	// leastTerm keeps the batches from going round and round while no replica is fit.
	leastTerm = 5 * unfitDelay
)

// runInTurn holds the batches whenever this replica can have them, and otherwise follows them in the store.
func (s *Service) runInTurn(ctx context.Context) {
	for unfitFor, followed := time.Duration(0), (time.Time{}); ; {
		fit, draining := s.fitness()
		if unfitFor += store.Poll; fit {
			unfitFor = 0
		}
		if fit || s.fleet.Replicas() == 1 || unfitFor > unfitDelay && (!draining || unfitFor > leastTerm) {
			// An error is the database's absence, which is reported elsewhere.
			if unlock, _ := s.fleet.TryLock(ctx, "replays"); unlock != nil && s.hold(ctx) {
				unlock()
				unfitFor = 0
			}
		}
		if time.Since(followed) >= time.Second {
			followed = time.Now()
			s.measureTraffic()
			_ = s.readBatches(ctx, false)
		}
		if !await.Sleep(ctx, store.Poll) {
			return
		}
	}
}

// fitness says whether a replay could make its calls here.
func (s *Service) fitness() (fit, draining bool) {
	fit = len(s.routes.Missing(s.store)) == 0
	for _, r := range s.routes {
		status := r.Status()
		fit, draining = fit && status.Outage == nil && !status.Unhealthy, draining || status.Condition == route.Draining || status.Condition == route.Reloading
	}
	return fit && !draining, draining
}

// hold runs the batches for as long as no other replica is better placed to. It returns true once all that it began
// is stored, and false if ctx ends first: then nobody else may have the batches until the store is closed.
func (s *Service) hold(ctx context.Context) bool {
	if s.readBatches(ctx, true) != nil {
		return true
	}
	fitAtFirst, _ := s.fitness()
	taking, stopTaking := context.WithCancel(ctx)
	running, stopRunning := context.WithCancel(ctx)
	var taker, runner sync.WaitGroup
	taker.Go(func() { s.serveOrders(taking, ctx) })
	runner.Go(func() { s.run(running) })
	var shown map[string]activity
	for began, turn := time.Now(), 0; await.Sleep(ctx, store.Poll); turn++ {
		if shown = s.showActivity(shown); turn%8 == 0 && s.hasStrangers(ctx) {
			break
		}
		if fit, _ := s.fitness(); !fit && s.fleet.Replicas() > 1 && (fitAtFirst || time.Since(began) > leastTerm) {
			break
		}
	}
	stopTaking()
	stopRunning()
	taker.Wait()
	runner.Wait()

	for _, b := range s.openBatches() {
		for !b.letGo() {
			if !await.Sleep(ctx, orderPoll) {
				return false
			}
		}
	}
	s.mu.Lock()
	clear(s.open)
	s.mu.Unlock()
	return ctx.Err() == nil && s.sync(ctx) == nil
}

// hasStrangers says whether a merged store has brought batches, which the next term will load.
func (s *Service) hasStrangers(ctx context.Context) bool {
	for r, err := range s.openRecords(ctx) {
		s.mu.Lock()
		held := s.open[r.ID] != nil
		s.mu.Unlock()
		if err == nil && !held {
			return true
		}
	}
	return false
}

// letGo makes the batch a mere copy, once its last call is recorded.
func (b *batch) letGo() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.isCopy = b.inFlight == 0
	return b.isCopy
}

// activity is what only the replica that holds a batch knows of it.
type activity struct {
	WaitingFor string
	InFlight   int
}

const activities store.Table[activity] = "replay_activity"

// showActivity stores what has changed since it returned before.
func (s *Service) showActivity(before map[string]activity) map[string]activity {
	shown := map[string]activity{}
	for _, b := range s.openBatches() {
		b.mu.Lock()
		now := activity{b.waitingFor, b.inFlight}
		b.mu.Unlock()
		shown[b.ID] = now
		if was, known := before[b.ID]; !known || was != now {
			b.submit(store.Change{Records: []store.Record{activities.Put(b.ID, &now)}})
		}
	}
	return shown
}

// copyOf loads a batch that this process does not hold, to be looked at.
func (s *Service) copyOf(ctx context.Context, r record) (*batch, error) {
	b, err := s.load(ctx, r)
	if err != nil {
		return nil, err
	}
	if b.isCopy = true; b.State.Active() {
		now, err := activities.Get(ctx, s.store, r.ID)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
		b.waitingFor, b.inFlight = now.WaitingFor, now.InFlight
	}
	return b, nil
}
