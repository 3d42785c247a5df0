package route

import (
	"cmp"
	"slices"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// This file holds the ways in which the store takes custody of a message, after which the broker is acked.
// A key's messages are always stored in their order, since their IDs are their order from then on.

// storeLetter submits a job's letter as it now stands. That is the job's last change.
func (r *Route) storeLetter(j *job) {
	change := store.Change{Op: store.Update, Letter: &j.letter}
	if !j.stored {
		r.name(j)
		change.Op, change.Payload = store.Insert, &j.message
	}
	j.stored, j.leaving = true, true
	r.submit(j, change)
}

// storeFailed stores a job that has failed. If it holds its key, those behind it cannot run.
func (r *Route) storeFailed(j *job) {
	r.storeLetter(j)
	if j.letter.HoldsKey {
		r.setAsideFollowers(j)
	}
}

// storeForLater stores a job that was not called. It is due at once, or in an outage is shelved until the breaker closes.
func (r *Route) storeForLater(j *job) {
	now := time.Now()
	switch {
	case r.breaker.Outage() != nil:
		j.letter.Shelve(now)
	case !j.stored:
		j.letter.Schedule(j.letter.Received, now)
	}
	if !j.stored && !j.sealed {
		r.pump.noteNewest(r.name(j))
	}
	r.storeLetter(j)
}

// storeInFlight stores a job that is being called, or soon will be. The job goes on, and keeps its claim.
func (r *Route) storeInFlight(j *job) {
	j.letter.Schedule(j.letter.Received, time.Now())
	r.name(j)
	j.stored = true
	r.submit(j, store.Change{Op: store.Insert, Letter: new(j.letter), Payload: &j.message, KeepClaim: true})
}

// storeAllInFlight frees the broker of every message that the route holds.
func (r *Route) storeAllInFlight() {
	var jobs []*job
	for _, j := range r.events {
		if j.inCustodyOfBroker() {
			jobs = append(jobs, j)
		}
	}
	slices.SortFunc(jobs, func(a, b *job) int { return cmp.Compare(a.arrival, b.arrival) })
	for _, j := range jobs {
		r.storeInFlight(j)
	}
}

// laneIsStored says whether a key has letters that the store's last snapshot may not show.
func (r *Route) laneIsStored(key string) bool {
	for _, j := range slices.Backward(r.lanes[key]) {
		if j.stored && j.letter.HoldsKey {
			return true
		}
	}
	return false
}

// storeLane stores the unfinished messages of a key, so that another can be stored behind them.
func (r *Route) storeLane(key string) {
	lane := r.lanes[key]
	if len(lane) == 0 || lane[len(lane)-1].sealed {
		return
	}
	for i, j := range lane {
		switch {
		case !j.inCustodyOfBroker():
		case i == 0:
			r.storeInFlight(j)
		default:
			j.sealed = true
			r.storeForLater(j)
		}
	}
}

// name gives a job's letter its ID, if it has none yet.
func (r *Route) name(j *job) message.ID {
	if j.letter.ID == (message.ID{}) {
		j.letter.ID = r.store.NewID()
	}
	return j.letter.ID
}
