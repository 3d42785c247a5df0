package route

import (
	"cmp"
	"context"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/source"
)

// intake is the state of the route's connection to its broker.
type intake struct {
	// feed is nil while the route wants no messages.
	feed *source.Feed
	// closing says that the feed was told to stop.
	closing bool
	// handBack says that what the feed still yields goes back to the broker. It
	// lasts as long as the feed, or a later message could pass one that was handed back.
	handBack bool

	arrivals uint64
	// resident counts the live jobs, with bytes as their size, and owed those not yet acked.
	resident, owed int
	bytes          int64
	// received is what the books will say once all that has arrived is synced.
	received int64
	// brisk says that the window is doubled, since the lap before this one was quick.
	brisk bool
	lap   lap
	// past sums up the earlier feeds.
	past source.Status
}

// status is the feed's, with the counts and the last warning of those before it.
func (in *intake) status() (s source.Status) {
	if in.feed != nil {
		s = in.feed.Status()
	}
	s.Reconnects += in.past.Reconnects
	s.Lost += in.past.Lost
	s.Warning = cmp.Or(s.Warning, in.past.Warning)
	return s
}

// read runs one feed after another. A pause ends a feed, so that the broker's ack limit never runs out on it.
func (r *Route) read() {
	for {
		feed := r.openFeed()
		if feed == nil {
			return
		}
		for {
			deliveries, err := feed.Receive(r.ctx, r.awaitRoom())
			if err != nil {
				break
			}
			r.admit(deliveries)
		}
		r.closeFeed(feed)
	}
}

func (r *Route) openFeed() *source.Feed {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.await(r.ctx, func() bool { return r.wantsIntake() && r.intake.resident <= r.window/2 }) != nil {
		return nil
	}
	r.intake.closing, r.intake.handBack, r.intake.brisk = false, false, false
	r.intake.feed = source.NewFeed(r.source, source.Options{
		Window:  r.window,
		Reader:  r.reader,
		Ordered: r.cfg.Fields.OrderKey.In != 0,
		Known:   r.gate.source == r.source.String(),
	}, r.log)
	return r.intake.feed
}

func (r *Route) closeFeed(feed *source.Feed) {
	r.dropDeferred()
	r.mu.Lock()
	if !r.intake.handBack {
		r.storeAllInFlight()
	}
	_ = r.await(r.ctx, func() bool { return r.intake.owed == 0 })
	r.mu.Unlock()

	ctx, cancel := context.WithTimeout(r.ctx, 10*time.Second)
	defer cancel()
	if err := feed.Close(ctx); err != nil {
		r.log.Warn("the source did not close cleanly, so the broker may send some messages again", "error", err)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.intake.past, r.intake.feed = r.intake.status(), nil
	r.changed.Broadcast()
}

// wantsIntake says whether the route should be reading. The inbox has no broker
// behind it to keep messages, so it reads for as long as it can, and refuses posts instead.
func (r *Route) wantsIntake() bool {
	if r.isInbox() {
		return !r.gate.stopping
	}
	return !r.gate.closed() && !r.store.Space().Low && !r.brimming()
}

// brimming says whether an outage has filled the store with as many messages as it may.
func (r *Route) brimming() bool {
	return r.breaker.Outage() != nil && r.store.BooksOf(r.cfg.Name).Free >= r.cfg.MaxWaiting
}

// reviewIntake stops the feed if the route no longer wants it, and lets read start another if it does.
func (r *Route) reviewIntake() {
	if !r.wantsIntake() {
		r.stopFeed()
	}
	if !r.isInbox() && (r.gate.draining || r.gate.reloading || r.store.Space().Low) {
		r.intake.handBack = true
	}
	r.changed.Broadcast()
}

func (r *Route) stopFeed() {
	if in := &r.intake; in.feed != nil && !in.closing {
		in.closing = true
		in.feed.Stop()
		r.changed.Broadcast()
	}
}
