package filters

import (
	"errors"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// Breaker stops delivery to a sick consumer, and probes until it is well.
// The circuit holds the state; the evidence decides when to trip it. It is not safe for concurrent use.
type Breaker struct {
	circuit  *gobreaker.CircuitBreaker[struct{}]
	evidence evidence
	// clock orders the beginnings and ends of calls.
	clock uint64
	// era counts openings and closings, to tell which state a call began in.
	era    uint64
	outage *Outage

	maxRetryAfter time.Duration
	probes        int
	nextProbe     time.Time
}

// Outage is why the breaker is open. The CBOR keys are the stored format.
type Outage struct {
	Since time.Time `cbor:"1,keyasint"`
	// Ending and Status are those of the latest failure.
	Ending message.Ending `cbor:"2,keyasint"`
	Status int            `cbor:"3,keyasint,omitempty"`
	// Refusal says why no connection was made, if none was. The words are ours, so they are not private.
	Refusal string `cbor:"-"`
}

// Ticket follows one call through the breaker.
type Ticket struct {
	began, era uint64
	tenant     string
	standing   Standing
	probe      bool
}

// Standing is what a message's failure would say about the consumer.
type Standing uint8

const (
	// Untried is a message not known to fail, so its failure is evidence.
	Untried Standing = iota
	// Failing is one that has failed before. Only being turned away as unauthorized would be news.
	Failing
	// Exempt is a replay, or a message that an operator has forced through.
	Exempt
)

// Probe says whether the call was sent to test an open breaker.
func (t *Ticket) Probe() bool { return t.probe }

// Shift is what a call did to the breaker.
type Shift struct {
	Opened, Closed bool
	// Refund lists the letters whose failures turned out to be the consumer's.
	Refund []message.ID
	// Suspect, if set, is for the next process to Recall, until its letter is in Refund or in Cleared.
	Suspect *Suspect
	Cleared []message.ID
}

// Suspect is a failure that is refunded if it turns out to be the start of an outage. The CBOR keys are the stored format.
type Suspect struct {
	Letter message.ID    `cbor:"1,keyasint"`
	Class  message.Class `cbor:"2,keyasint"`
	Tenant string        `cbor:"3,keyasint,omitempty"`
	Usual  Usual         `cbor:"4,keyasint"`
}

const (
	firstProbeGap = time.Second
	maxProbeGap   = 10 * time.Second
	quickProbes   = 5
)

var errSick = errors.New("the consumer is unwell")

// NewBreaker returns a closed breaker.
func NewBreaker(maxRetryAfter time.Duration) *Breaker {
	return &Breaker{circuit: newCircuit(), maxRetryAfter: maxRetryAfter}
}

func newCircuit() *gobreaker.CircuitBreaker[struct{}] {
	return gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:     firstProbeGap - time.Millisecond,
		ReadyToTrip: func(gobreaker.Counts) bool { return true },
	})
}

// Recall gives a new breaker a failure that no success has followed. The oldest comes first.
func (b *Breaker) Recall(s *Suspect) Shift {
	b.clock++
	e := &b.evidence
	e.Usual, e.trials = s.Usual, append(e.trials, trial{began: b.clock, tenant: s.Tenant, class: s.Class})
	return Shift{Cleared: e.suspect(suspect{ended: b.clock, letter: s.Letter})}
}

// Reopen opens a new breaker for an outage that the last one did not see the end of.
func (b *Breaker) Reopen(was *Outage, now time.Time) Shift {
	shift := b.open(&message.Outcome{Ending: was.Ending, Status: was.Status}, now)
	b.outage.Since = was.Since
	return shift
}

// Outage returns nil while the breaker is closed.
func (b *Breaker) Outage() *Outage { return b.outage }

// State is "closed", "open", or "half-open" when a probe may go.
func (b *Breaker) State() string { return b.circuit.State().String() }

// NextProbe returns when an open breaker wants its next probe.
func (b *Breaker) NextProbe() time.Time { return b.nextProbe }

// TakeProbe says whether a probe should go now. If that one hangs, another follows after the longest gap.
func (b *Breaker) TakeProbe(now time.Time) bool {
	if now.Before(b.nextProbe) || b.circuit.State() != gobreaker.StateHalfOpen {
		return false
	}
	b.nextProbe = now.Add(maxProbeGap)
	return true
}

// ReturnProbe gives back a turn that found nothing to send.
func (b *Breaker) ReturnProbe(at time.Time) { b.nextProbe = at }

// Probes counts the probes that have failed in this outage.
func (b *Breaker) Probes() int { return b.probes }

// Begin notes a call. While the breaker is open, every call is a probe.
func (b *Breaker) Begin(standing Standing, tenant string) Ticket {
	b.clock++
	t := Ticket{began: b.clock, era: b.era, tenant: tenant, standing: standing, probe: b.outage != nil}
	if standing == Untried && !t.probe {
		b.evidence.begin(t.began, tenant)
	}
	return t
}

// Connected notes that a probe's connection was accepted. If refusals are all that is
// wrong, that closes the breaker, and the call goes on as an ordinary one.
func (b *Breaker) Connected(t *Ticket) Shift {
	if !t.probe || t.era != b.era || b.outage.Ending != message.Refused {
		return Shift{}
	}
	shift := b.Close()
	*t = b.Begin(t.standing, t.tenant)
	return shift
}

// Excuses says whether a failure of this call is put down to the consumer.
func (b *Breaker) Excuses(t Ticket) bool { return t.probe || t.era != b.era }

// End takes a call's outcome. A letter is refundable unless the failure may be its own doing whatever follows.
func (b *Breaker) End(t Ticket, o *message.Outcome, refundable message.ID, now time.Time) (shift Shift) {
	b.clock++
	untried := t.standing == Untried
	switch {
	case t.era != b.era:
		if untried && !t.probe && o.Done() {
			b.evidence.sample("")
		}
	case t.probe && !o.Class.Unwell():
		if shift = b.Close(); o.Done() {
			shift.Cleared = b.evidence.succeed(t.began, t.tenant)
		}
	case t.probe:
		b.probes++
		b.trip(o, now)
	case o.Done():
		shift.Cleared = b.evidence.succeed(t.began, t.tenant)
		if untried {
			b.evidence.sample("")
		}
	case o.Ending == message.Refused:
		return b.open(o, now)
	case untried && !o.Class.Unwell():
		b.evidence.forget(t.began)
	case untried || t.standing == Failing && o.Class == message.Unauthorized:
		if !untried {
			b.evidence.begin(t.began, t.tenant)
		}
		return b.blame(t, o, refundable, now)
	}
	return shift
}

// blame takes a failure that counts against the consumer.
func (b *Breaker) blame(t Ticket, o *message.Outcome, refundable message.ID, now time.Time) (shift Shift) {
	e, dropped := &b.evidence, o.Ending == message.Dropped
	var cleared []message.ID
	var kept *Suspect
	if refundable != (message.ID{}) {
		cleared = e.suspect(suspect{b.clock, refundable, dropped})
		if !dropped {
			kept = &Suspect{refundable, o.Class, t.tenant, e.Usual}
		}
	}
	if e.fail(t.began, o) {
		shift = b.open(o, now)
	}
	shift.Suspect, shift.Cleared = kept, cleared
	return shift
}

func (b *Breaker) open(o *message.Outcome, now time.Time) Shift {
	shift := Shift{Opened: true}
	if e := &b.evidence; o.Ending == message.Refused {
		e.interrupt()
	} else {
		for _, s := range e.suspects {
			shift.Refund = append(shift.Refund, s.letter)
		}
		e.trials, e.suspects = nil, nil
	}
	b.era++
	b.outage, b.probes = &Outage{Since: now}, 0
	b.trip(o, now)
	return shift
}

// trip opens the circuit, or opens it again, and sets the time of the next probe.
func (b *Breaker) trip(o *message.Outcome, now time.Time) {
	_, _ = b.circuit.Execute(func() (struct{}, error) { return struct{}{}, errSick })
	b.outage = &Outage{Since: b.outage.Since, Ending: o.Ending, Status: o.Status}
	if o.Ending == message.Refused {
		b.outage.Refusal = o.Answer
	}
	// The first probes are a second apart, and each later gap is a second longer.
	gap := firstProbeGap * time.Duration(max(1, b.probes-quickProbes+2))
	b.nextProbe = now.Add(max(min(gap, maxProbeGap), min(o.RetryAfter, b.maxRetryAfter)))
}

// Close closes an open breaker.
func (b *Breaker) Close() Shift {
	if b.outage == nil {
		return Shift{}
	}
	// gobreaker has no reset, and a slow probe may succeed while a later one has it open.
	b.circuit, b.outage = newCircuit(), nil
	b.era++
	return Shift{Closed: true}
}
