package effects

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/outrigger-sidecar/outrigger/dedupe"
)

// numbering matches the calls of one delivery with those of its event's earlier ones.
type numbering struct {
	mu     sync.Mutex
	loaded bool
	slots  []*slot
	// claimed is closed when a slot is claimed, if anyone is waiting for that.
	claimed chan struct{}
}

// slot is one numbered effect of an event.
type slot struct {
	effect   dedupe.Effect
	endpoint string

	// The rest is about this delivery. caller is the latest call's context, while it awaits its answer.
	caller context.Context
	// touched says that a call has claimed it, and served that a call got its success.
	touched, served bool
	appKey          string
	// distance counts the fields in which the claiming call differed.
	distance int
}

// taken says that another call like it is another effect. After a failure or a hang-up it is the same one again.
func (s *slot) taken() bool { return s.served || s.caller != nil && s.caller.Err() == nil }

// awaited says that it may have happened in an earlier delivery, and that no call of this one has claimed it.
func (s *slot) awaited() bool {
	return !s.touched && s.effect.State != dedupe.Failed && s.effect.Like == ""
}

// overtaking is how long a call waits for those that a handler started along with it.
const overtaking = time.Second

// number gives an intent its ID and number. appKey is the app's own idempotency key, if it sent one.
func (s *Service) number(ctx context.Context, t *tie, in *dedupe.Intent, appKey string) (*slot, error) {
	in.Request = in.Request.WithWording(func(name string) bool { return stamped(&in.Request, name) })
	in.Volatile = func(name string) bool { return volatile(&in.Request, name, t.payload) }
	m := matching{tie: t, in: in, appKey: appKey, endpoint: in.Label.Method + " " + endpoint(in.Label.Path)}
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := s.load(ctx, t.delivery); err != nil {
		return nil, err
	}
	var patience <-chan time.Time
	for patient := true; ; {
		if found, distance := m.match(patient); found != nil {
			found.caller, found.touched, found.appKey, found.distance = ctx, true, appKey, distance
			in.ID, in.Label.Number = found.effect.ID, found.effect.Label.Number
			if t.claimed != nil {
				close(t.claimed)
				t.claimed = nil
			}
			return found, nil
		}
		if patience == nil {
			patience = time.After(overtaking)
		}
		if t.claimed == nil {
			t.claimed = make(chan struct{})
		}
		claimed := t.claimed
		t.mu.Unlock()
		select {
		case <-claimed:
		case <-patience:
			patient = false
		}
		t.mu.Lock()
	}
}

func (s *Service) load(ctx context.Context, d *delivery) error {
	if d.loaded {
		return nil
	}
	var slots []*slot
	for e, err := range s.Machine.Of(ctx, d.origin.EventRef) {
		if err != nil {
			return err
		}
		if e.Answer = nil; e.Label.Number > 0 {
			slots = append(slots, &slot{effect: e, endpoint: callOf(&e)})
		}
	}
	slices.SortFunc(slots, func(a, b *slot) int { return cmp.Compare(a.effect.Label.Number, b.effect.Label.Number) })
	d.slots, d.loaded = slots, true
	return nil
}

// release notes how the call with this context ended. e is nil if the effect is unchanged.
func (n *numbering) release(ctx context.Context, s *slot, e *dedupe.Effect) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if e != nil {
		s.effect.State, s.effect.Request = e.State, e.Request
		s.served = s.served || e.State == dedupe.Done && ctx.Err() == nil
	}
	if s.caller == ctx {
		s.caller = nil
	}
}

// matching is one call's search for its slot.
type matching struct {
	*tie
	in               *dedupe.Intent
	appKey, endpoint string
}

// candidate is a slot that the call may belong to, and how the call compares with it.
type candidate struct {
	*slot
	fields []string
	fits   bool
}

// match returns the call's slot and its distance from it, or nil if the call is patient and should wait for others.
func (m *matching) match(patient bool) (*slot, int) {
	var near []candidate
	for _, s := range m.slots {
		// A deploy may move a call to another endpoint, such as a new version of the provider's API.
		if s.effect.Label.Name == m.in.Label.Name && (s.endpoint == m.endpoint || s.awaited() && alike(&s.effect.Request, &m.in.Request)) {
			fields, fits := s.effect.Compare(m.in)
			if s.effect.Label.Method != m.in.Label.Method {
				fields, fits = append(fields, "method"), false
			}
			near = append(near, candidate{s, fields, fits})
		}
	}
	// The closest comes first. Among equals, one that may have happened goes before one that did not, and then by number.
	slices.SortStableFunc(near, func(a, b candidate) int { return cmp.Compare(a.rank(), b.rank()) })
	first := func(wanted func(candidate) bool) *candidate {
		if i := slices.IndexFunc(near, wanted); i >= 0 {
			return &near[i]
		}
		return nil
	}

	if c := first(m.isResend); c != nil {
		return c.slot, c.distance
	}
	if c := first(func(c candidate) bool { return c.fits && !c.taken() }); c != nil {
		if other := m.fallback(c, near); other != nil {
			return m.doubt(other, "it failed before, and the handler then made the same call with another "+named(other.fields)), 0
		}
		return c.slot, len(c.fields)
	}
	if c := first(candidate.awaited); c != nil {
		if patient {
			return nil, 0
		}
		return m.doubt(c, "it came in the place of a recorded call, but differs in "+named(c.fields)), 0
	}
	if c := first(func(c candidate) bool { return c.fits && len(c.fields) < c.distance }); c != nil {
		return m.doubt(c, "its recording had already gone to a call that was less like it, which may never have been sent"), 0
	}
	if c := first(func(c candidate) bool { return c.fits }); c != nil && m.overlaps && !m.byTrace {
		return m.doubt(c, "it equals another call of its event, and without a traceparent it may be from a handler that was given up on"), 0
	}
	if c := first(func(c candidate) bool { return !c.touched && c.effect.State == dedupe.Failed }); c != nil {
		return c.slot, 0
	}
	return m.add(), 0
}

// fallback returns the call that may have paid in a failed one's place, unless a person has found that it did not.
func (m *matching) fallback(failed *candidate, near []candidate) *candidate {
	if failed.touched || failed.effect.State != dedupe.Failed {
		return nil
	}
	for i, c := range near {
		differs := slices.DeleteFunc(slices.Clone(c.fields), m.in.Volatile)
		same := len(differs) > 0 && !slices.ContainsFunc(differs, func(name string) bool { return !instrumentName.MatchString(name) })
		cleared := slices.ContainsFunc(m.slots, func(s *slot) bool { return s.effect.Like == c.effect.ID && s.effect.State == dedupe.Failed })
		if same && !cleared && c.awaited() && c.effect.Label.Number > failed.effect.Label.Number {
			return &near[i]
		}
	}
	return nil
}

func (c candidate) rank() int {
	if c.effect.State == dedupe.Failed {
		return 2*len(c.fields) + 1
	}
	return 2 * len(c.fields)
}

// isResend says whether an SDK is sending a call again under its own key.
// A handler that passes on the delivery's key puts the same one on calls that differ.
func (m *matching) isResend(c candidate) bool {
	return m.appKey != "" && c.appKey == m.appKey &&
		(len(c.fields) == 0 || m.appKey != m.idempotencyKey && !slices.Contains(c.fields, "path"))
}

// doubt makes a slot that is held for a person, who alone can say whether the call repeats another.
func (m *matching) doubt(like *candidate, why string) *slot {
	m.in.Like, m.in.Doubt = like.effect.ID, "it was not sent: "+why
	s := m.add()
	s.effect.Like = like.effect.ID
	return s
}

func (m *matching) add() *slot {
	label, event := m.in.Label, m.delivery.origin.EventRef
	for _, s := range m.slots {
		if s.effect.Label.Name == label.Name {
			label.Number = s.effect.Label.Number
		}
	}
	label.Number++
	id := dedupe.EffectIDOf("numbered", label.Name, event.Route, string(event.Key[:]), strconv.Itoa(label.Number))
	s := &slot{effect: dedupe.Effect{ID: id, Label: label, Request: m.in.Request}, endpoint: m.endpoint}
	m.slots = append(m.slots, s)
	return s
}
