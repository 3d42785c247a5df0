package route

import (
	"github.com/gammazero/deque"

	"github.com/outrigger-sidecar/outrigger/filters"
)

// workers holds the jobs that are ready, and counts the goroutines that do them.
type workers struct {
	live, retries, replays, solos deque.Deque[*job]
	turn                          int
	// idle holds the hands of the workers that wait. Starting one afresh would grow its stack again.
	idle []chan *job

	// running counts the workers other than those of replays, and retrying those of them with a job from the store.
	running, retrying, replaying int
	// solo says that the running job must stay alone.
	solo bool
	// unrecorded counts the jobs that a crash now could repeat: taken, and not yet synced.
	unrecorded int
	// gathered counts the route's changes in the committer's latest batch, whose number is batch.
	gathered int
	batch    uint64
	// read is the size of the taken jobs whose payloads come from the store.
	read     int64
	throttle filters.Throttle

	// calling counts the calls in flight, and calls all that have begun.
	calling int
	calls   uint64
}

// offer takes a job whose turn on its key has come.
func (r *Route) offer(j *job) {
	switch w := &r.work; {
	case !r.maySend(j):
		r.setAside(j)
	case j.replay != nil:
		w.replays.PushBack(j)
	case j.letter.Alone:
		w.solos.PushBack(j)
	case j.live:
		w.live.PushBack(j)
	default:
		w.retries.PushBack(j)
	}
}

// dispatch finds a worker for each job that may run now.
func (r *Route) dispatch() {
	w := &r.work
	for j := r.next(); j != nil; j = r.next() {
		if last := len(w.idle) - 1; last >= 0 {
			w.idle[last] <- j
			w.idle = w.idle[:last]
		} else {
			go r.run(j)
		}
	}
}

// dismissWorkers ends the idle workers.
func (r *Route) dismissWorkers() {
	for _, hand := range r.work.idle {
		close(hand)
	}
	r.work.idle = nil
}

// run is a worker. It takes its next job without waiting for the last one's sync.
func (r *Route) run(j *job) {
	hand, res := make(chan *job, 1), new(result)
	for j != nil {
		r.call(j, res)
		r.mu.Lock()
		r.work.count(j, -1)
		r.settle(j, res)
		*res = result{}
		j = r.next()
		r.dispatch()
		waits := j == nil && r.ctx.Err() == nil
		if waits {
			r.work.idle = append(r.work.idle, hand)
		}
		r.mu.Unlock()
		if waits {
			j = <-hand
		}
	}
}

// next takes the job that should run now, if there is one.
func (r *Route) next() *job {
	queue := r.nextQueue()
	if queue == nil {
		return nil
	}
	j := queue.PopFront()
	j.taken = true
	r.work.count(j, 1)
	if !j.live {
		r.work.read += j.letter.Size
	}
	if j.replay == nil {
		r.work.unrecorded++
	}
	r.work.solo = queue == &r.work.solos
	return j
}

func (r *Route) nextQueue() *deque.Deque[*job] {
	w := &r.work
	idle := w.running+w.replaying == 0
	free := w.running < w.throttle.Limit() && w.unrecorded < perWorker*r.cfg.Concurrency
	// Under a rate limit, a replay would take the turn of live traffic.
	contended := r.limiter != nil && w.live.Len()+w.retries.Len() > 0
	mayRead := w.read < maxBytes
	retries := mayRead && w.retries.Len() > 0
	switch {
	case r.ctx.Err() != nil || !idle && (w.solo || w.solos.Len() > 0):
		return nil
	case w.solos.Len() > 0:
		return &w.solos
	case w.replays.Len() > 0 && w.replaying < r.cfg.Replay.Concurrency && !contended && mayRead:
		return &w.replays
	case !free || w.live.Len() == 0 && !retries:
		return nil
	case !retries:
		return &w.live
	case w.live.Len() == 0:
		return &w.retries
	}
	// With both waiting, retries get one turn in eight, since each costs the store more, and at most half the workers, since they may all be timeouts.
	if w.turn++; w.turn%8 == 0 && 2*w.retrying < r.cfg.Concurrency {
		return &w.retries
	}
	return &w.live
}

func (w *workers) count(j *job, n int) {
	switch {
	case j.replay != nil:
		w.replaying += n
	case j.live:
		w.running += n
	default:
		w.running += n
		w.retrying += n
	}
}
