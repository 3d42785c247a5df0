package route

import (
	"math/rand/v2"
	"time"

	"github.com/outrigger-sidecar/outrigger/filters"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// settle decides what a job's result means, and submits its last change.
func (r *Route) settle(j *job, res *result) {
	o, now := &res.outcome, res.at.Add(res.took)
	alone := res.quiet && res.number == r.work.calls
	switch {
	case res.number != 0:
		r.work.calling--
		r.judgeConsumer(j, res, alone)
	case j.probe:
		r.breaker.ReturnProbe(now)
	}

	switch {
	case res.exhausted:
		r.bury(j, now)
		r.storeFailed(j)
	case o.Ending == "":
		r.setAside(j)
	case j.replay != nil:
		r.settleReplay(j, res)
	case o.Done():
		r.finish(j, res, store.Change{})
	default:
		r.fail(j, res, filters.Circumstances{
			Now: now, Alone: alone, Jitter: rand.Float64(),
			Excused: r.breaker.Excuses(res.ticket), Probe: res.ticket.Probe(),
		})
	}
}

// judgeConsumer lets the breaker and the throttle learn from a call.
func (r *Route) judgeConsumer(j *job, res *result, alone bool) {
	o, now := &res.outcome, res.at.Add(res.took)
	r.handler.note(o, now)
	var refundable message.ID
	switch {
	case o.Done():
		r.work.throttle.Ease()
	case o.RetryAfter > 0:
		r.work.throttle.Slow(res.at, now)
	}
	// One of the messages that were dropped together may have killed the consumer.
	if o.Class.Unwell() && (alone || o.Ending != message.Dropped) {
		refundable = r.name(j)
	}
	r.shift(r.breaker.End(res.ticket, o, refundable, now))
}

// finish enters a success in the ledger. A letter that no person has looked at is forgotten.
func (r *Route) finish(j *job, res *result, change store.Change) {
	l := &j.letter
	change.Done, change.Remember = &l.Event, res.at.Add(res.took+r.cfg.DedupeWindow)
	change.Overtakes = r.cfg.ContinueOnDead && j.orderKey() != ""
	switch {
	case j.replay != nil || len(l.Story.Notes) > 0:
		r.record(j, res)
		l.Enter(message.Resolved, res.at.Add(res.took))
		change.Op, change.Letter = store.Update, l
	case j.stored:
		change.Op, change.Letter = store.Delete, l
	}
	j.done, j.leaving = true, true
	r.submit(j, change)
}

// fail applies the retry policy.
func (r *Route) fail(j *job, res *result, c filters.Circumstances) {
	l, o := &j.letter, &res.outcome
	d := filters.Decide(r.cfg, l, o, c)
	if o.Ending != message.Refused {
		res.spent = d.Spend
		r.record(j, res)
		l.Failing = l.Failing || !c.Excused
	}
	l.Alone = d.Alone
	if d.Rest > 0 {
		l.Rest = c.Now.Add(d.Rest)
	}
	// A timed-out handler keeps its key a while, even after its last attempt. The letter dies when that wait ends.
	resting := d.Spend && d.Rest > 0 && r.cfg.ContinueOnDead && j.orderKey() != ""
	switch {
	case d.Dead && resting:
		l.Schedule(l.Rest, c.Now)
	case d.Dead:
		r.bury(j, c.Now)
	case d.Wait == 0:
		l.Shelve(c.Now)
	default:
		l.Schedule(c.Now.Add(d.Wait), c.Now)
	}
	r.storeFailed(j)
}

// record adds a call to the letter's story.
func (r *Route) record(j *job, res *result) {
	l := &j.letter
	attempt := message.Attempt{
		At: res.at, Duration: res.took, Outcome: res.outcome, Spent: res.spent, Revision: l.Revision, Trace: res.call.Trace,
	}
	if j.replay != nil {
		attempt.Batch, attempt.ReplayID = j.replay.Batch, j.replay.ID
	}
	l.Story.Record(attempt)
	if res.spent {
		l.Attempts++
	}
	if l.FirstCall.IsZero() && res.number != 0 {
		l.FirstCall = res.at
	}
	if !res.outcome.Done() {
		l.Failure = res.failure
	}
}

// bury makes a job's letter dead.
func (r *Route) bury(j *job, now time.Time) {
	l := &j.letter
	l.Enter(message.Dead, now)
	l.Due, l.Shelf, l.Alone = time.Time{}, 0, false
	l.HoldsKey = !r.cfg.ContinueOnDead && l.Failure.Class != message.Conflict
}
