package replay

import (
	"math"
	"strings"
	"time"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
)

const (
	// Unlimited is the rate that sets no limit.
	Unlimited = "unlimited"
	// floorRate is the least that a share of live traffic comes to, in calls a second.
	floorRate = 5
)

// rate is a number of calls a second, which may be infinite, or else a share of live traffic.
type rate struct{ fixed, share float64 }

func parseRate(text string) (r rate, err error) {
	switch {
	case text == Unlimited:
		r.fixed = math.Inf(1)
	case strings.HasSuffix(text, "%"):
		r.share, err = config.ParseShare(text)
	default:
		r.fixed, err = config.ParseRate(text)
	}
	if err != nil || r.share == 0 && r.fixed < 1/time.Hour.Seconds() {
		return r, problem.Invalid.Errorf("%q is not a replay's rate; write calls as in 50/s or 600/m (at least 1/h), "+
			"a share of live traffic up to 100%% as in 10%%, or %s", text, Unlimited)
	}
	return r, nil
}

func (r rate) perSecond(live float64) float64 {
	if r.share > 0 {
		return max(floorRate, r.share*live)
	}
	return r.fixed
}

// within says whether r can never be faster than limit, whatever the live traffic.
func (r rate) within(limit rate) bool {
	return math.IsInf(limit.fixed, 1) || r.share <= limit.share && r.fixed <= limit.perSecond(0)
}

// pace spaces a batch's calls. Turns are taken twice: when a letter is offered to its route, so that it
// holds no worker or key while it waits, and when it is called, so that letters held up there do not leave together.
type pace struct {
	rate            rate
	offered, called time.Time
}

// slack is how late a turn may be taken without delaying the next. It makes up for timers, and is all the burst there is.
const slack = 10 * time.Millisecond

func interval(perSecond float64) time.Duration {
	return time.Duration(float64(time.Second) / perSecond)
}

// nextOffer returns when the next letter may go to its route.
func (p *pace) nextOffer(perSecond float64, now time.Time) time.Time {
	return turnAfter(later(p.offered, p.called), perSecond, now)
}

// call takes a turn, and returns its time.
func (p *pace) call(perSecond float64, now time.Time) time.Time {
	p.called = turnAfter(p.called, perSecond, now)
	return p.called
}

// turnAfter gives nothing for time spent idle.
func turnAfter(last time.Time, perSecond float64, now time.Time) time.Time {
	if last.IsZero() {
		return now
	}
	return later(last.Add(interval(perSecond)), now.Add(-slack))
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// perSecond is what the batch's rate comes to on a route just now.
func (b *batch) perSecond(route string) float64 {
	if b.pace.rate.share == 0 {
		return b.pace.rate.fixed
	}
	return b.pace.rate.perSecond(b.s.traffic.live(route))
}
