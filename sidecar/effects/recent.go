package effects

import (
	"slices"
	"sync"
	"time"
)

// recent holds the latest calls' durations.
type recent struct {
	mu    sync.Mutex
	next  int
	calls [32]struct {
		at   time.Time
		took time.Duration
	}
}

func (r *recent) add(now time.Time, took time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls[r.next].at, r.calls[r.next].took = now, took
	r.next = (r.next + 1) % len(r.calls)
}

// median is that of the calls that ended after a time, or zero if they are too few to tell.
func (r *recent) median(since time.Time) time.Duration {
	const enough = 3
	r.mu.Lock()
	defer r.mu.Unlock()
	var took []time.Duration
	for _, call := range r.calls {
		if call.at.After(since) {
			took = append(took, call.took)
		}
	}
	if len(took) < enough {
		return 0
	}
	slices.Sort(took)
	return took[len(took)/2]
}
