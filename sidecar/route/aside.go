package route

import (
	"slices"

	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// setAside takes a job that may not run now out of memory, with those behind it. It must be first in its lane.
func (r *Route) setAside(j *job) {
	if r.goesBack(j) {
		// It leaves its lane at once, which would give the turn to the next if that were still there.
		j.leaving = true
		r.setAsideFollowers(j)
		r.handBack(j)
		return
	}
	r.setAsideOne(j)
	r.setAsideFollowers(j)
}

func (r *Route) setAsideFollowers(first *job) {
	for _, j := range slices.Clone(r.lanes[first.orderKey()]) {
		if !j.leaving {
			r.setAsideOne(j)
		}
	}
}

// setAsideOne returns a job to its replay or its broker, or else leaves it to the store.
func (r *Route) setAsideOne(j *job) {
	switch {
	case j.replay != nil:
		r.settleReplay(j, &result{})
	case r.goesBack(j):
		r.handBack(j)
	default:
		r.storeForLater(j)
	}
}

// goesBack says whether a job that cannot run is left to the broker.
func (r *Route) goesBack(j *job) bool { return r.intake.handBack && !j.stored }

// handBack forgets a message without acking it.
func (r *Route) handBack(j *job) {
	for _, twin := range append(j.copies, j) {
		twin.owed, twin.leaving = false, true
		r.intake.owed--
		r.intake.received--
		r.release(twin)
	}
	delete(r.events, j.letter.Event.Key)
	r.forgo(&j.letter.Event, store.Known{Claimed: r.fleet != nil})
}
