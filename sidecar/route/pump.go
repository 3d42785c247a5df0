package route

import (
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// pump is the state of drawing letters back from the store.
type pump struct {
	// next is when the store may have a letter due, or zero if it has none waiting.
	next time.Time
	// loaded counts the jobs drawn from the store, and replays those handed in by a replay.
	loaded, replays int
	// newest holds the last letters to be stored untried, which make the best probes. probed is the last letter sent as one.
	newest []message.ID
	probed message.ID
	// refunds holds the letters that an opening of the breaker has yet to refund.
	refunds []message.ID
}

func (p *pump) expect(due time.Time) { p.next = earliest(p.next, due) }

// earliest takes the zero time as never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Wake tells the route that someone else has changed its letters.
func (r *Route) Wake() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pump.expect(time.Now())
	r.wake.Raise()
}

// draw claims what is due, and returns when to look again if nothing else wakes the loop.
func (r *Route) draw() time.Time {
	return earliest(r.refund(), earliest(r.probe(), r.load()))
}

// load turns due letters into jobs. While the breaker is open, that shelves them,
// or in a fleet they are left to the other replicas.
func (r *Route) load() time.Time {
	r.mu.Lock()
	p := &r.pump
	unwell := r.fleet != nil && r.breaker.Outage() != nil
	q := store.DueQuery{Route: r.cfg.Name, Limit: r.window - p.loaded, SkipShelved: r.breaker.Outage() != nil}
	if p.next.IsZero() || r.gate.closed() || unwell || q.Limit < r.window/4 {
		r.mu.Unlock()
		return time.Time{}
	}
	if q.Now = time.Now(); p.next.After(q.Now) {
		defer r.mu.Unlock()
		return p.next
	}
	p.next = time.Time{}
	r.mu.Unlock()

	letters, next, err := r.store.Due(r.ctx, q)
	switch {
	case err != nil:
		r.complain("cannot read the waiting messages", err)
		next = q.Now.Add(5 * time.Second)
	case len(letters) == q.Limit:
		next = q.Now
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	p.expect(next)
	for i := range letters {
		p.loaded++
		r.join(&job{route: r, letter: letters[i], stored: true})
	}
	r.dispatch()
	return p.next
}

// join puts a claimed letter in its key's lane.
func (r *Route) join(j *job) {
	if r.lanes.Join(j.orderKey(), j) {
		r.offer(j)
	}
}
