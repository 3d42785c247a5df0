package effects

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/dedupe"
	"github.com/outrigger-sidecar/outrigger/sidecar/consumer"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// watcher is a consumer whose deliveries the effects know of.
type watcher struct {
	service *Service
	route   *config.Route
	next    consumer.Deliverer
	sample  bool
}

// Watch wraps a route's consumer, so that calls can be tied to its deliveries and an event with an unknown effect is held.
func (s *Service) Watch(route *config.Route, next consumer.Deliverer) consumer.Deliverer {
	if len(s.providers) == 0 {
		return next
	}
	return &watcher{s, route, next, false}
}

// WatchSample wraps an isolated consumer, whose calls may read recordings but never reach a provider.
func (s *Service) WatchSample(route *config.Route, next consumer.Deliverer) consumer.Deliverer {
	if len(s.providers) == 0 {
		return next
	}
	return &watcher{s, route, next, true}
}

func (w *watcher) Deliver(ctx context.Context, call *consumer.Call) message.Outcome {
	ds := w.service.deliveries
	if ds.turn != nil {
		ds.turn <- struct{}{}
		defer func() { <-ds.turn }()
		// If ctx ends first, so does the call.
		_ = w.service.committer.Commit(ctx, ds.runningChange(dedupe.EventRef{Route: w.route.Name, Key: call.Event.Key}))
		defer func() { w.service.committer.Submit(ds.runningChange(), nil) }()
		// The wait is no part of the handler's timeout.
		call.Began = time.Now()
	}
	d := ds.enter(w.route, call, w.sample)
	o := w.next.Deliver(ctx, call)
	ds.leave(w.route, call.Trace.ID, o.Ending)
	if !w.sample && o.Ending != message.Refused {
		w.service.Machine.Recheck(ctx, d.origin.EventRef, call.Attempt > 1)
		w.service.review(d, &o)
	}
	return o
}

// review corrects an outcome by what became of the delivery's effects.
func (s *Service) review(d *delivery, o *message.Outcome) {
	unknown := s.Machine.UnknownOf(d.origin.EventRef)
	if o.Done() {
		// A guess at the event is not enough to overrule its handler.
		unknown = slices.DeleteFunc(unknown, func(e dedupe.Effect) bool { return !d.minted && originIn(&e, d.origin.EventRef).Likely })
	}
	if i := slices.IndexFunc(unknown, func(e dedupe.Effect) bool { return s.needsPerson(&e) }); i >= 0 {
		o.Class, o.RetryAfter = message.Rejected, 0
		o.Answer = "held for a person: an effect of " + unknown[i].Label.Name + " has an unknown outcome; see outrigger effects list"
		return
	}
	if len(unknown) > 0 && !o.Class.Unwell() {
		// Only another run of the handler can settle it, since we keep neither the request nor its credentials.
		o.Class = message.Transient
		o.Answer = fmt.Sprintf("an effect of %s has an unknown outcome, which a retry can settle", unknown[0].Label.Name)
	}
	if e := d.excused.Load(); e != nil && o.Class == message.Transient && o.Ending == message.Answered {
		o.RetryAfter, o.WaitsFor = max(o.RetryAfter, e.wait), e.effect
	}
}

func originIn(e *dedupe.Effect, event dedupe.EventRef) dedupe.Origin {
	return e.Events[slices.IndexFunc(e.Events, func(o dedupe.Origin) bool { return o.EventRef == event })]
}
