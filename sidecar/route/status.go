package route

import (
	"fmt"
	"time"

	"github.com/outrigger-sidecar/outrigger/dedupe"
	"github.com/outrigger-sidecar/outrigger/filters"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/source"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// Condition is the one word for how a route is doing.
type Condition string

// The conditions, each hiding those after it.
const (
	Draining     Condition = "draining"
	Paused       Condition = "paused"
	Reloading    Condition = "reloading"
	StoreFull    Condition = "store_full"
	Unhealthy    Condition = "unhealthy"
	BreakerOpen  Condition = "breaker_open"
	Disconnected Condition = "disconnected"
	Running      Condition = "running"
)

// Conditions lists every condition.
var Conditions = []Condition{Draining, Paused, Reloading, StoreFull, Unhealthy, BreakerOpen, Disconnected, Running}

// Status is a snapshot of a route.
type Status struct {
	Condition Condition
	// Health says the same in a sentence, with the cause.
	Health string
	Books  store.Books
	// InFlight counts the messages taken from the broker that are not yet in the books.
	InFlight int64
	// Calls counts the calls in flight, and Concurrency how many there may be just now.
	Calls, Concurrency int
	// Backlog counts the messages in memory that are ready and wait for a worker.
	Backlog int

	// Unhealthy says that the health check holds delivery, whatever the condition.
	Unhealthy bool
	// Breaker is "closed", "open" or "half-open". Outage is nil while it is closed.
	Breaker  string
	Outage   *filters.Outage
	Openings int64

	// From names the queue, without secrets.
	From   string
	Source source.Status
	Gaps   dedupe.Gaps
}

// Status returns a snapshot.
func (r *Route) Status() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	books := r.store.BooksOf(r.cfg.Name)
	s := Status{
		Books: books, InFlight: max(0, r.intake.received-books.Received),
		Calls: r.work.calling, Concurrency: r.work.throttle.Limit(), Backlog: r.work.live.Len() + r.work.retries.Len(),
		Unhealthy: r.gate.unhealthy != "", Breaker: r.breaker.State(), Outage: r.breaker.Outage(), Openings: r.openings,
		From: r.source.String(), Source: r.intake.status(), Gaps: r.identifier.Gaps(),
	}
	if r.fleet != nil {
		// The books count what the other replicas receive too.
		s.InFlight = int64(r.intake.owed)
	}
	s.Condition, s.Health = r.condition(&s)
	return s
}

func (r *Route) condition(s *Status) (Condition, string) {
	switch problem := r.committer.Problem(); {
	case r.gate.draining:
		return Draining, "draining: nothing new is fetched or sent until a resume or a restart"
	case r.gate.saved.Restored:
		return Paused, "paused by a restore from a backup; to go on: outrigger resume " + r.cfg.Name
	case r.gate.saved.Paused:
		return Paused, "paused by an operator; to go on: outrigger resume " + r.cfg.Name
	case r.gate.reloading:
		return Reloading, "reloading the config, once the calls in flight have finished"
	case problem != nil:
		return StoreFull, "stopped: the store cannot write: " + problem.Error()
	case r.store.Space().Low:
		return StoreFull, "intake stopped: the store's volume is nearly full; enlarge it, or discard letters and lower retention"
	case s.Unhealthy:
		return Unhealthy, fmt.Sprintf("waiting for the health check %s: %s", r.cfg.Health, r.gate.unhealthy)
	case s.Outage != nil:
		health := fmt.Sprintf("waiting: the consumer has %s for %s", describe(s.Outage), time.Since(s.Outage.Since).Round(time.Second))
		if s.Outage.Refusal != "" {
			health += " (" + s.Outage.Refusal + ")"
		}
		if r.brimming() {
			health += "; max_waiting is reached, so new messages stay with the broker"
		}
		return BreakerOpen, health
	case r.intake.feed != nil && !s.Source.Connected && s.Source.Problem != "":
		return Disconnected, "waiting for the source: " + s.Source.Problem
	case r.intake.feed != nil && !s.Source.Connected && !r.intake.closing:
		return Disconnected, "connecting to the source"
	case s.Concurrency < r.cfg.Concurrency:
		return Running, fmt.Sprintf("running, slowed to %d calls at a time because the consumer asked for pauses", s.Concurrency)
	}
	return Running, "running"
}

// describe completes "the consumer has".
func describe(o *filters.Outage) string {
	switch {
	case o.Ending == message.Refused:
		return "refused connections"
	case o.Ending == message.TimedOut:
		return "timed out"
	case o.Ending == message.Dropped:
		return "dropped connections"
	case o.Status == 0:
		return "given answers that are not HTTP"
	}
	return fmt.Sprintf("answered %d", o.Status)
}
