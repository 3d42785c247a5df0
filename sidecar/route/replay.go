package route

import (
	"context"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/await"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// Replay asks for one call for one failed letter.
type Replay struct {
	// Letter must be claimed, and the route ends the claim. If there is no call, it is written back as it is.
	Letter message.Letter
	// Batch is the replay that this call belongs to, and ID names the call.
	Batch, ID     string
	EvenIfExpired bool
	// Probe lets the call through an open breaker, which only a call can close.
	Probe bool
	// Ready has the last word on whether to call, once the letter has a worker and
	// the turn on its key. It may wait, until ctx says that delivery has stopped.
	Ready func(ctx context.Context) bool
	// Settle is told the result, and must call submit once, with the records and audit entries to write
	// beside it. It can hold a lock of its own across that, to keep its writes in order.
	Settle func(result ReplayResult, submit func(with store.Change))
	// Done is called once the result is synced. Neither it nor Settle may block or call the route.
	Done func()
}

// ReplayResult is what came of a replay's call.
type ReplayResult struct {
	// Skipped says that the consumer did not get the letter, which is unchanged: Ready said no, the route
	// is paused or its breaker is open, or a live message of the same key has just failed.
	Skipped bool
	Outcome message.Outcome
	// Failure is the part of a failed outcome that is safe to show.
	Failure message.Failure
	Took    time.Duration
}

// Replay queues a call on the replay workers. It passes the same filters as live
// traffic, and takes its turn on its order key. It does not block.
func (r *Route) Replay(replay *Replay) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pump.replays++
	r.join(&job{route: r, letter: replay.Letter, stored: true, replay: replay, probe: replay.Probe})
	r.dispatch()
}

// awaitReplay says whether a job's replay, if it has one, still wants the call.
func (r *Route) awaitReplay(j *job, res *result) bool {
	if j.replay == nil {
		return true
	}
	passable, admitted := r.passage(j)
	ready := admitted && j.replay.Ready(passable)
	res.at = time.Now()
	return ready
}

// restReplay keeps the key of a replay that timed out, whose handler may still be
// running, where the failed letter will not hold it. It lets go if delivery stops.
func (r *Route) restReplay(j *job, res *result) {
	if j.replay == nil || res.outcome.Ending != message.TimedOut || j.letter.HoldsKey || j.orderKey() == "" {
		return
	}
	passable, admitted := r.passage(j)
	if admitted {
		await.Sleep(passable, r.cfg.Timeout)
	}
}

// settleReplay never retries: a letter that fails again goes to replay_failed.
func (r *Route) settleReplay(j *job, res *result) {
	l, o := &j.letter, &res.outcome
	skipped := o.Ending == "" || o.Ending == message.Refused
	j.replay.Settle(ReplayResult{Skipped: skipped, Outcome: *o, Failure: res.failure, Took: res.took}, func(change store.Change) {
		if !skipped {
			l.Batch, res.spent = j.replay.Batch, o.Ending != message.NotCalled
			if o.Done() {
				r.finish(j, res, change)
				return
			}
			now := res.at.Add(res.took)
			r.record(j, res)
			l.State, l.Changed = message.ReplayFailed, now
			if o.Ending == message.TimedOut {
				l.Rest = now.Add(r.cfg.Timeout)
			}
		}
		change.Op, change.Letter = store.Update, l
		j.leaving = true
		r.submit(j, change)
	})
	if l.HoldsKey && !j.done {
		r.setAsideFollowers(j)
	}
}
