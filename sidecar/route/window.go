package route

import (
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/source"
)

// perWorker is how many jobs a route has for each call that it may make at once.
// It sizes the window, and bounds the calls that a crash can repeat.
const perWorker = 4

// maxBytes bounds the bodies that a route has from its broker, and again those that it has read from the store.
const maxBytes = source.MaxBytes

// awaitRoom returns how many messages to ask for. It waits for room for several, since batches are what make intake cheap.
func (r *Route) awaitRoom() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	in := &r.intake
	_ = r.await(r.ctx, func() bool {
		starved := r.starved() && r.work.unrecorded == r.work.running
		room := r.room()
		return in.closing || in.bytes < maxBytes && (room >= r.window/4 || room > 0 && starved)
	})
	if in.closing {
		return r.window
	}
	return max(1, r.room())
}

// starved says that a worker is free, and that no message from the broker is ready for it.
func (r *Route) starved() bool { return r.work.live.Len() == 0 && r.work.running < r.cfg.Concurrency }

func (r *Route) room() int {
	if r.intake.brisk {
		return 2*r.window - r.intake.resident
	}
	return r.window - r.intake.resident
}

// lap times the passing of a window's worth of messages.
type lap struct {
	began time.Time
	acked int
}

// briskLap is the longest lap that doubles the window. No message minds such a wait, and other replicas could not shorten it by much.
const briskLap = 100 * time.Millisecond

// pace doubles the window while messages pass so quickly that one cannot cover both a sync and the broker's answer.
func (r *Route) pace(acked int) {
	in := &r.intake
	if in.lap.acked += acked; in.lap.acked < r.window || in.feed == nil {
		return
	}
	now := time.Now()
	in.brisk, in.lap = now.Sub(in.lap.began) < briskLap, lap{began: now}
	in.feed.Widen(in.brisk)
}

// reviewPace narrows the window when a lap is overdue, as it is once messages stop coming or calls hang.
func (r *Route) reviewPace(now time.Time) {
	if in := &r.intake; in.brisk && in.feed != nil && now.Sub(in.lap.began) >= briskLap {
		in.brisk = false
		in.feed.Widen(false)
	}
}
