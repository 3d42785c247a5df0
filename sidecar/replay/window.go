package replay

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gammazero/deque"

	"github.com/outrigger-sidecar/outrigger/filters"
	"github.com/outrigger-sidecar/outrigger/sidecar/await"
	"github.com/outrigger-sidecar/outrigger/sidecar/consumer"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// pass is one stretch of a batch's work. It slides a window over the set: the letters
// in it are claimed and show as replaying, and those that it does not get to are put back.
type pass struct {
	s   *Service
	b   *batch
	ctx context.Context
	// terms is the batch as the pass began.
	terms              Batch
	sampling, isolated bool
	maxFailureRate     float64
	versionSince       time.Time
	// standIns are each route's clients for the isolated consumer.
	standIns map[string]*consumer.Client
	senders  senders

	set setReader
	// next is the position to look from.
	next    int
	window  map[*item]struct{}
	lanes   filters.Lanes[*item]
	ready   deque.Deque[*item]
	resting []*item
	wake    await.Signal

	// The rest is guarded by the batch's lock.
	returned []*item
	// calling counts the items with a route, and unsynced those whose result is on its way to the store.
	calling, unsynced, maxUnsynced int
	// answered holds the routes that have answered a call of this pass.
	answered map[string]bool
}

// item is one letter in the window.
type item struct {
	p        *pass
	position int
	entry    entry
	// letter is as it was before the batch took it, and is empty if it could not be read.
	letter message.Letter
	// claimed says that the pass has to end the claim, and away that the item is with a route or the committer.
	claimed, away bool
	skip          reason
	notBefore     time.Time
	finished      bool
}

func newPass(b *batch) *pass {
	p := &pass{
		s: b.s, b: b, terms: b.Batch, sampling: b.State == Sampling, maxFailureRate: 1, versionSince: later(b.PlannedAt, b.StoppedAt),
		set: setReader{store: b.s.store, batch: b.ID}, window: map[*item]struct{}{}, lanes: filters.Lanes[*item]{},
		wake: await.NewSignal(), answered: map[string]bool{},
	}
	p.isolated = p.sampling && b.Sample.To != ""
	for _, name := range b.Routes {
		if r := b.s.routes.Find(name); r != nil {
			p.maxFailureRate = min(p.maxFailureRate, r.Config().Replay.MaxFailureRate)
		}
	}
	return p
}

func (it *item) route() string { return it.p.terms.Routes[it.entry.Route] }

// lane names the item's order key, and is empty if it has none.
func (it *item) lane() string {
	if it.letter.Event.OrderKey == "" {
		return ""
	}
	return it.letter.Route + "/" + it.letter.Event.OrderKey
}

// step is how many letters to take at once: about 2 ms' worth, since live traffic feels the burst of reading them.
func (p *pass) step() int {
	p.b.mu.Lock()
	defer p.b.mu.Unlock()
	var perSecond float64
	for _, route := range p.terms.Routes {
		perSecond = max(perSecond, p.b.perSecond(route))
	}
	return min(1+int(min(perSecond/500, 15)), (p.terms.BatchSize+1)/2)
}

// refill takes a few more letters.
func (p *pass) refill() error {
	step := p.step()
	if len(p.window)+step > p.terms.BatchSize {
		return nil
	}
	positions := p.nextPositions(step)
	if len(positions) == step {
		p.wake.Raise()
	}
	var items []*item
	for _, position := range positions {
		e, err := p.set.at(p.ctx, position)
		if err != nil {
			return err
		}
		it := &item{p: p, position: position, entry: e}
		items, p.window[it] = append(items, it), struct{}{}
	}
	if err := p.take(items); err != nil {
		return err
	}
	for _, it := range items {
		if p.lanes.Join(it.lane(), it) {
			p.ready.PushBack(it)
		}
	}
	return nil
}

func (p *pass) nextPositions(limit int) (positions []int) {
	p.b.mu.Lock()
	defer p.b.mu.Unlock()
	progress := &p.b.progress
	for len(positions) < limit {
		position := progress.firstUnfinished(p.next)
		if p.sampling {
			i, _ := slices.BinarySearch(progress.Sample.Left, p.next)
			if i == len(progress.Sample.Left) {
				break
			}
			position = progress.Sample.Left[i]
		}
		if position >= int(p.terms.Count) {
			break
		}
		positions, p.next = append(positions, position), position+1
	}
	return positions
}

// take claims the items' letters and shows them as replaying, or finds why they must be skipped.
// A letter that someone else has claimed for a moment is left to be taken later.
func (p *pass) take(items []*item) error {
	if len(items) == 0 {
		return nil
	}
	ids := make([]message.ID, len(items))
	for i, it := range items {
		ids[i] = it.entry.ID
	}
	letters, _, err := p.s.store.Claim(p.ctx, ids)
	if err != nil {
		return err
	}
	claimed := make(map[message.ID]int, len(letters))
	for i := range letters {
		claimed[letters[i].ID] = i
	}
	duplicates, err := p.s.doneElsewhere(p.ctx, letters)
	for _, it := range items {
		switch i, ours := claimed[it.entry.ID]; {
		case ours && err != nil:
			p.s.store.Release(it.entry.ID)
		case ours:
			it.hold(&letters[i], duplicates[i])
		case err == nil:
			err = it.peek()
		}
	}
	return err
}

func (it *item) hold(l *message.Letter, duplicate bool) {
	if it.read(l); it.skip == "" && duplicate {
		it.skip = done
	}
	if it.skip != "" {
		it.p.s.store.Release(l.ID)
		return
	}
	it.claimed = true
	// The letter keeps its time, so that putting it back restores it exactly. Its result is written after this, so there is no need to wait.
	if !it.p.isolated {
		// With no story in the change, the stored one is not written again.
		l.State, l.Story = message.Replaying, message.Story{}
		it.p.s.committer.Submit(store.Change{Route: l.Route, Op: store.Update, Letter: l, KeepClaim: true, Lazy: true}, nil)
	}
}

// peek reads a letter that could not be claimed.
func (it *item) peek() error {
	l, err := it.p.s.store.Letter(it.p.ctx, it.entry.ID)
	switch {
	case errors.Is(err, store.ErrNotFound): // only a letter that is done or discarded is ever deleted
		it.skip = done
	case errors.Is(err, store.ErrDamaged):
		it.skip = damaged
	case err != nil:
		return err
	default:
		it.read(&l)
	}
	return nil
}

func (it *item) read(l *message.Letter) {
	it.letter, it.skip = *l, byState(l.State)
	if l.State.Failed() && l.Revision != it.entry.Revision {
		it.skip = repaired
	}
}

// release ends the claim on a letter that is not going to its route, and returns the change that does so, if it takes one.
func (it *item) release() store.Change {
	claimed := it.claimed
	it.claimed = false
	switch {
	case claimed && it.p.isolated:
		it.p.s.store.Release(it.entry.ID)
	case claimed:
		return putBack(it.letter)
	}
	return store.Change{}
}

func (p *pass) rest(it *item, until time.Time) {
	it.notBefore = until
	p.resting = append(p.resting, it)
}

// wakeResting gives another turn to the items whose wait is over.
func (p *pass) wakeResting() error {
	var unclaimed []*item
	now := time.Now()
	p.resting = slices.DeleteFunc(p.resting, func(it *item) bool {
		if now.Before(it.notBefore) {
			return false
		}
		if p.ready.PushFront(it); !it.claimed {
			unclaimed = append(unclaimed, it)
		}
		return true
	})
	return p.take(unclaimed)
}

// collect takes back the items whose changes are synced, and says whether a route sent any back uncalled.
func (p *pass) collect() (bounced bool) {
	p.b.mu.Lock()
	returned := p.returned
	p.returned = nil
	p.b.mu.Unlock()
	for _, it := range returned {
		if it.away = false; !it.finished {
			bounced = true
			p.rest(it, time.Now().Add(lookEvery))
			continue
		}
		delete(p.window, it)
		if next, promoted := p.lanes.Leave(it.lane(), it); promoted {
			p.ready.PushFront(next)
		}
	}
	return bounced
}

// putDown puts back the letters that the pass has not called, and waits for those that it has, unless the process is stopping.
func (p *pass) putDown(ctx context.Context) {
	p.collect()
	for it := range p.window {
		if it.away {
			continue
		}
		if change := it.release(); change.Letter != nil {
			p.s.committer.Submit(change, nil)
		}
	}
	for p.busy() && ctx.Err() == nil {
		select {
		case <-p.wake:
		case <-ctx.Done():
		}
	}
	p.senders.close()
	for _, client := range p.standIns {
		client.Close()
	}
}

func (p *pass) busy() bool {
	p.b.mu.Lock()
	defer p.b.mu.Unlock()
	return p.calling+p.unsynced > 0
}
