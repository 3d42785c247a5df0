package effects

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/dedupe"
	"github.com/outrigger-sidecar/outrigger/sidecar/consumer"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// delivery is one run of the handler.
type delivery struct {
	run    uint64
	origin dedupe.Origin
	minted bool
	// sample says that it runs on an isolated consumer.
	sample bool
	// overlaps says that an earlier run of its event may still be going.
	overlaps       bool
	attempt        int
	idempotencyKey string
	payload        []byte

	excused atomic.Pointer[excuse]
	numbering
}

// excuse is how long a call for an effect was told to wait, through no fault of the message.
type excuse struct {
	effect string
	wait   time.Duration
}

// deliveries knows which handlers are running, or may be.
type deliveries struct {
	// sole says that the process has one route of concurrency 1. turn then keeps replays from overlapping live calls.
	sole bool
	turn chan struct{}
	// crashed is when we started, if the last process may have left handlers running.
	crashed time.Time
	// fleet is nil unless replicas share the store.
	fleet store.Fleet

	mu       sync.RWMutex
	inFlight map[[16]byte]*delivery
	samples  int
	// abandoned holds the deliveries that ended with no answer, by trace. The two counts index it.
	abandoned       map[[16]byte]*delivery
	abandonedEvents map[dedupe.EventRef]int
	abandonedIDs    map[string]int
	// timedOut holds, for a while, the events whose handlers are most likely still running.
	timedOut map[dedupe.EventRef]time.Time
}

const (
	// haunt is the least time for which an abandoned handler is remembered.
	haunt = 10 * time.Minute
	// minRest is the least time for which a timed-out handler is expected to make more calls.
	minRest = 10 * time.Second
)

func newDeliveries(cfg *config.Config, crashed bool) *deliveries {
	ds := &deliveries{
		sole:     len(cfg.Routes) == 1 && cfg.Routes[0].Concurrency == 1,
		inFlight: map[[16]byte]*delivery{}, abandoned: map[[16]byte]*delivery{},
		abandonedEvents: map[dedupe.EventRef]int{}, abandonedIDs: map[string]int{}, timedOut: map[dedupe.EventRef]time.Time{},
	}
	if ds.sole && slices.ContainsFunc(cfg.Effects, func(e config.Effect) bool { return e.Proxied() }) {
		ds.turn = make(chan struct{}, 1)
	}
	if crashed {
		ds.crashed = time.Now()
	}
	return ds
}

func (ds *deliveries) enter(route *config.Route, call *consumer.Call, sample bool) *delivery {
	e := call.Event
	d := &delivery{
		run: rand.Uint64(), minted: e.Minted, sample: sample, attempt: call.Attempt, idempotencyKey: e.IdempotencyKey, payload: call.Message.Body,
		origin: dedupe.Origin{EventRef: dedupe.EventRef{Route: route.Name, Key: e.Key}, ID: strings.Clone(e.ID), Tenant: e.Tenant, Likely: e.Minted},
	}
	crashed := ds.crashed
	if ds.fleet != nil {
		crashed = ds.fleet.LastCrash()
	}
	ds.mu.Lock()
	defer ds.mu.Unlock()
	d.overlaps = ds.abandonedEvents[d.origin.EventRef] > 0 || call.Began.Sub(crashed) < 2*route.Timeout
	ds.inFlight[call.Trace.ID] = d
	if sample {
		ds.samples++
	}
	return d
}

func (ds *deliveries) leave(route *config.Route, trace [16]byte, ending message.Ending) {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	d := ds.inFlight[trace]
	delete(ds.inFlight, trace)
	rest := max(route.Timeout, minRest)
	switch {
	case d.sample && ending == message.TimedOut:
		ds.after(rest, func() { ds.samples-- })
	case d.sample:
		ds.samples--
	case ds.sole && ending == message.TimedOut:
		ds.expectMore(d.origin.EventRef, rest)
	}
	if ending != message.TimedOut && ending != message.Dropped {
		return
	}
	origin := d.origin
	ds.abandoned[trace] = &delivery{run: d.run, origin: origin, sample: d.sample}
	ds.abandonedEvents[origin.EventRef]++
	ds.abandonedIDs[origin.ID]++
	ds.after(max(haunt, 2*route.Timeout), func() {
		delete(ds.abandoned, trace)
		decrement(ds.abandonedIDs, origin.ID)
		decrement(ds.abandonedEvents, origin.EventRef)
	})
}

// expectMore notes that an event's handler may go on making calls. The caller holds mu.
func (ds *deliveries) expectMore(event dedupe.EventRef, rest time.Duration) {
	until := time.Now().Add(rest)
	ds.timedOut[event] = until
	ds.after(rest, func() {
		if ds.timedOut[event].Equal(until) {
			delete(ds.timedOut, event)
		}
	})
}

func (ds *deliveries) after(wait time.Duration, change func()) {
	time.AfterFunc(wait, func() {
		ds.mu.Lock()
		defer ds.mu.Unlock()
		change()
	})
}

func decrement[K comparable](counts map[K]int, key K) {
	if counts[key]--; counts[key] == 0 {
		delete(counts, key)
	}
}

// idle says that no handler can still be running.
func (ds *deliveries) idle() bool {
	ds.mu.RLock()
	defer ds.mu.RUnlock()
	return len(ds.inFlight)+len(ds.abandoned) == 0
}
