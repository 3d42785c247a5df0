package filters

import (
	"cmp"
	"math"
	"slices"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// evidence tells a run of bad messages from a sick consumer.
//
// It orders calls by when they began, not when they ended. Failures are often much
// faster or slower than successes, and would otherwise bunch into runs that mean nothing.
type evidence struct {
	// trials are the first tries that began after the latest call to succeed.
	trials []trial
	// cleared is when that call began.
	cleared uint64
	// suspects are the first tries that failed, until a call that began afterwards succeeds.
	suspects []suspect

	Usual
}

// Usual is how a route's traffic fares while its consumer is well.
type Usual struct {
	// Failures estimates how often a first try fails, and Denials how often it is
	// unauthorized. Those die at once, so other failures must not make a run of them look like chance.
	Failures estimate `cbor:"1,keyasint"`
	Denials  estimate `cbor:"2,keyasint"`
	// Tenant is the last to succeed, and Mixed says that the one before was another.
	Tenant string `cbor:"3,keyasint,omitempty"`
	Mixed  bool   `cbor:"4,keyasint,omitempty"`
}

type trial struct {
	began  uint64
	tenant string
	// class is empty until the trial has failed.
	class   message.Class
	dropped bool
}

func (t trial) failed() bool { return t.class != "" }
func (t trial) denied() bool { return t.class == message.Unauthorized }

type suspect struct {
	ended   uint64
	letter  message.ID
	dropped bool
}

const (
	minRun = 5
	// chance is how unlikely a run must be, at the recent failure rate, to count as an outage.
	chance = 1e-7
	// memory is roughly how many first tries the failure rate remembers.
	memory = 200
	// maxEvidence bounds the lists while one broken tenant is all the traffic there is.
	maxEvidence = 4096
)

func (e *evidence) begin(at uint64, tenant string) {
	if at > e.cleared {
		i, _ := e.find(at)
		e.trials = slices.Insert(e.trials, i, trial{began: at, tenant: tenant})
	}
}

func (e *evidence) find(began uint64) (int, bool) {
	return slices.BinarySearchFunc(e.trials, began, func(t trial, at uint64) int { return cmp.Compare(t.began, at) })
}

// forget drops a trial that says nothing either way.
func (e *evidence) forget(began uint64) {
	if i, found := e.find(began); found {
		e.trials = slices.Delete(e.trials, i, i+1)
	}
}

// succeed clears the consumer of everything before this call, and returns the letters that are no longer suspects.
func (e *evidence) succeed(began uint64, tenant string) (cleared []message.ID) {
	n := 0
	for ; n < len(e.trials) && e.trials[n].began <= began; n++ {
		if e.trials[n].failed() {
			e.sample(e.trials[n].class)
		}
	}
	e.trials, e.cleared = e.trials[n:], max(e.cleared, began)
	for len(e.suspects) > 0 && e.suspects[0].ended < began {
		cleared, e.suspects = append(cleared, e.suspects[0].letter), e.suspects[1:]
	}
	if tenant != e.Tenant {
		e.Mixed, e.Tenant = e.Tenant != "", tenant
	}
	return cleared
}

// interrupt takes a consumer's going away. A run goes on when it is back, but for the dropped calls, which may have killed it.
func (e *evidence) interrupt() {
	e.trials = slices.DeleteFunc(e.trials, func(t trial) bool { return t.dropped || !t.failed() })
	e.suspects = slices.DeleteFunc(e.suspects, func(s suspect) bool { return s.dropped })
}

// fail takes a failed trial, and says whether it completes a run that only an outage explains.
func (e *evidence) fail(began uint64, o *message.Outcome) bool {
	i, found := e.find(began)
	if !found {
		e.sample(o.Class)
		return false
	}
	e.trials[i].class, e.trials[i].dropped = o.Class, o.Ending == message.Dropped
	outage := e.tooLong(e.run(i, trial.failed), &e.Failures) || e.trials[i].denied() && e.tooLong(e.run(i, trial.denied), &e.Denials)
	if len(e.trials) > 2*maxEvidence {
		e.trials = e.trials[maxEvidence/2:]
	}
	return outage
}

// run returns the trials around one that are all like it.
func (e *evidence) run(i int, like func(trial) bool) []trial {
	first, last := i, i
	for first > 0 && like(e.trials[first-1]) && i-first < maxRun {
		first--
	}
	for last+1 < len(e.trials) && like(e.trials[last+1]) && last-i < maxRun {
		last++
	}
	return e.trials[first : last+1]
}

func (e *evidence) tooLong(run []trial, usual *estimate) bool {
	return len(run) >= usual.threshold() && !e.oneTenant(run)
}

// suspect adds one, and returns any that had to make room.
func (e *evidence) suspect(s suspect) (cleared []message.ID) {
	if len(e.suspects) == maxEvidence {
		cleared, e.suspects = append(cleared, e.suspects[0].letter), e.suspects[1:]
	}
	e.suspects = append(e.suspects, s)
	return cleared
}

// oneTenant says whether a run is one tenant's, on a route where others are known to succeed.
func (e *evidence) oneTenant(run []trial) bool {
	tenant := run[0].tenant
	if tenant == "" || e.Tenant == "" || e.Tenant == tenant && !e.Mixed {
		return false
	}
	return !slices.ContainsFunc(run, func(t trial) bool { return t.tenant != tenant })
}

// sample takes the class of a first try on a well consumer, which is empty for a success.
func (e *evidence) sample(class message.Class) {
	e.Failures.add(class != "")
	e.Denials.add(class == message.Unauthorized)
}

// estimate is how often something has happened lately.
type estimate struct {
	Rate    float64 `cbor:"1,keyasint,omitempty"`
	Samples int     `cbor:"2,keyasint,omitempty"`
}

func (e *estimate) add(happened bool) {
	var value float64
	if happened {
		value = 1
	}
	e.Samples = min(e.Samples+1, memory)
	e.Rate += (value - e.Rate) / float64(e.Samples)
}

// maxRun is the threshold when nearly everything fails.
const maxRun = 150

// threshold is the shortest run that is not chance. It takes the rate at the
// top of its margin of error, since a young estimate is often too low.
func (e *estimate) threshold() int {
	if e.Rate == 0 {
		return minRun
	}
	rate := min(0.99, e.Rate+math.Sqrt(e.Rate*(1-e.Rate)/float64(e.Samples)))
	return min(maxRun, max(minRun, int(math.Ceil(math.Log(chance)/math.Log(rate)))))
}
