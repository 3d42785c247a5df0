package route

import (
	"sync"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/source"
)

// syncedJobs passes jobs from the committer to the loop, so that no route can hold up another's commits.
type syncedJobs struct {
	mu   sync.Mutex
	jobs []*job
	// spare and receipts are the loop's, reused from turn to turn.
	spare    []*job
	receipts []source.Receipt
}

// Synced implements store.Waiter.
func (j *job) Synced() {
	s := &j.route.synced
	s.mu.Lock()
	s.jobs = append(s.jobs, j)
	first := len(s.jobs) == 1
	s.mu.Unlock()
	if first {
		j.route.wake.Raise()
	}
}

// finishSynced acks what is now safe, and lets each key's next message go. This is the only place that acks.
func (r *Route) finishSynced() {
	s := &r.synced
	s.mu.Lock()
	jobs := s.jobs
	s.jobs = s.spare[:0]
	s.mu.Unlock()
	s.spare, s.receipts = jobs, s.receipts[:0]
	if len(jobs) == 0 {
		return
	}
	defer clear(jobs)

	r.admitting.Lock()
	defer r.admitting.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, j := range jobs {
		if j.owed {
			j.owed = false
			s.receipts = append(s.receipts, j.receipt)
			if key := j.letter.Event.Key; r.events[key] == j {
				delete(r.events, key)
			}
		}
		if j.unsynced--; j.unsynced == 0 && j.leaving {
			r.expectDue(j)
			r.release(j)
		}
	}
	if len(s.receipts) > 0 && r.intake.feed != nil {
		r.intake.feed.Ack(s.receipts...)
	}
	r.intake.owed -= len(s.receipts)
	r.pace(len(s.receipts))
	r.reviewIntake()
	r.dispatch()
}

// expectDue tells the pump when a job's change gives it something to do.
func (r *Route) expectDue(j *job) {
	l := &j.letter
	switch {
	case !j.stored:
	case j.orderKey() != "":
		r.pump.expect(time.Now())
	case l.State == message.Waiting && !j.done:
		r.pump.expect(l.Due)
	}
}

// release drops a job from memory.
func (r *Route) release(j *job) {
	switch {
	case j.live:
		r.intake.resident--
		r.intake.bytes -= j.letter.Size
	case j.replay != nil:
		r.pump.replays--
		j.replay.Done()
	default:
		r.pump.loaded--
	}
	if j.taken && j.replay == nil {
		r.work.unrecorded--
	}
	if j.taken && !j.live {
		r.work.read -= j.letter.Size
	}
	if next, promoted := r.lanes.Leave(j.orderKey(), j); promoted && !next.leaving {
		r.offer(next)
	}
	r.changed.Broadcast()
}
