package route

import (
	"time"

	"github.com/outrigger-sidecar/outrigger/dedupe"
	"github.com/outrigger-sidecar/outrigger/filters"
	"github.com/outrigger-sidecar/outrigger/sidecar/await"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/source"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// admit turns a batch of deliveries into jobs.
func (r *Route) admit(deliveries []source.Delivery) {
	now := time.Now()
	jobs := make([]*job, len(deliveries))
	for i := range deliveries {
		j := &job{route: r, message: deliveries[i].Message, receipt: deliveries[i].Receipt, live: true, owed: true}
		j.message.Enqueued = message.Plausible(j.message.Enqueued)
		l := &j.letter
		l.Route, l.Event, l.Received = r.cfg.Name, r.identifier.Identify(&j.message), now
		l.Position, l.Enqueued, l.Size = j.message.Position, j.message.Enqueued, j.message.Size()
		jobs[i] = j
	}
	r.deferred.judging.Lock()
	defer r.deferred.judging.Unlock()
	r.judgeAll(jobs)
}

func (r *Route) judgeAll(jobs []*job) {
	// A conflict is an event of its own, so it goes round again under its own name.
	for reported := false; len(jobs) > 0 && r.ctx.Err() == nil; {
		conflicts, err := r.judge(jobs)
		if err == nil {
			jobs = conflicts
			continue
		}
		if !reported && r.ctx.Err() == nil {
			reported = true
			r.log.Error("cannot read the store, so intake has stopped", "error", err)
		}
		await.Sleep(r.ctx, time.Second)
	}
}

// judge asks the ledger about new jobs, and sends each on its way. It returns the conflicts.
func (r *Route) judge(jobs []*job) (conflicts []*job, err error) {
	events := make([]*message.Event, len(jobs))
	for i, j := range jobs {
		events[i] = &j.letter.Event
	}
	if r.needsSnapshotLock(events) {
		r.admitting.Lock()
		defer r.admitting.Unlock()
	}
	known, err := r.ask(events)

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.intake.handBack {
		for i := range known {
			r.forgo(events[i], known[i])
		}
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for i, j := range jobs {
		event := &j.letter.Event
		twin := r.events[event.Key]
		if twin != nil {
			r.forgo(event, known[i])
			known[i].Seen, known[i].BodyHash = true, twin.letter.Event.BodyHash
		}
		if r.postpone(j, known[i]) {
			continue
		}
		verdict := dedupe.Judge(event, known[i])
		if verdict == dedupe.Conflict {
			*event, j.letter.Failure.Class = dedupe.AsConflict(*event), message.Conflict
			conflicts = append(conflicts, j)
			continue
		}

		r.arrive(j)
		switch {
		case verdict == dedupe.New:
			r.events[event.Key] = j
			r.enter(j, known[i].KeyHeld)
		case twin != nil && !twin.counted:
			twin.copies = append(twin.copies, j)
		default:
			r.dropDuplicate(j)
		}
	}
	r.dispatch()
	return conflicts, nil
}

// ask says what the store knows of events, and in a fleet claims the new ones.
func (r *Route) ask(events []*message.Event) ([]store.Known, error) {
	if r.fleet != nil {
		return r.fleet.Admit(r.ctx, r.cfg.Name, events)
	}
	return r.store.Lookup(r.ctx, r.cfg.Name, events)
}

func (r *Route) arrive(j *job) {
	in := &r.intake
	in.arrivals++
	j.arrival = in.arrivals
	in.resident++
	in.owed++
	in.received++
	in.bytes += j.letter.Size
}

// enter starts a new event on its way.
func (r *Route) enter(j *job, keyHeld bool) {
	if j.letter.Failure.Class == message.Conflict {
		outcome := filters.NotCalled(message.Conflict, "an event with this ID and another body was seen before")
		r.record(j, &result{at: j.letter.Received, outcome: *outcome, failure: r.privacy.Failure(r.cfg.Name, outcome, &j.message)})
		r.bury(j, j.letter.Received)
		r.storeLetter(j)
		return
	}
	if r.fleet != nil && j.orderKey() != "" {
		// Should it fail, it stays ahead of what other replicas store for its key meanwhile.
		r.name(j)
	}
	behind := keyHeld || r.laneIsStored(j.orderKey())
	if behind {
		r.storeLane(j.orderKey())
	}
	switch first := r.lanes.Join(j.orderKey(), j); {
	case behind:
		j.sealed = true
		r.storeForLater(j)
	case r.isInbox():
		// The poster is waiting to hear that its message is safe, not that it is done.
		r.storeForLater(j)
	case first:
		r.offer(j)
	}
}

// dropDuplicate counts a copy. Its ack follows its original's sync, since changes are written in order.
func (r *Route) dropDuplicate(j *job) {
	j.leaving = true
	r.submit(j, store.Change{Duplicates: 1})
}
