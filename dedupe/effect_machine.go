package dedupe

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
)

// Intent is the wish to cause an effect.
type Intent struct {
	ID      EffectID
	Label   Label
	Request Request
	Policy  *config.Effect
	// Origin is the event that is calling, if that is known, and Run its delivery.
	Origin Origin
	Run    uint64

	// Volatile, if set, says which fields may differ from the recorded call's.
	Volatile func(field string) bool
	// Like, if set, keeps a new effect from being sent, and holds it as a possible repeat of that one. Doubt says why.
	Like  EffectID
	Doubt string
	// Lease, if set, is how long the caller has to come back with the token. Without one, it must call Finish.
	Lease time.Duration
	// NoWait refuses a concurrent twin, which otherwise waits for the first.
	NoWait bool

	// Admit, if set, is the last word before the intent is written. Its error is Begin's.
	Admit func(context.Context) error
	// LookUp asks the provider about an unknown outcome, and returns nil if it did not happen.
	// It must be set if the policy has a lookup. Its error is Begin's.
	LookUp func(context.Context, *Effect) (*Answer, error)
}

// Turn is the answer to an intent: a recording if the effect is Done, and otherwise leave to send it.
type Turn struct {
	Effect Effect
	// Differs names the volatile fields in which the call differs from the one recorded.
	Differs []string

	effects       *Effects
	before        Effect
	earlier, same bool
}

// Refusal says why a call was neither sent nor given a recording.
type Refusal struct {
	Kind   RefusalKind
	Effect Effect
	// Differs names the fields that differ.
	Differs []string
}

// RefusalKind is a reason for a refusal.
type RefusalKind string

const (
	// Busy means that a twin is under way.
	Busy RefusalKind = "it is under way"
	// Differs means that the identity is known with another request.
	Differs RefusalKind = "it is known with another request"
	// Held means that the outcome is unknown until a person settles it.
	Held RefusalKind = "its outcome is unknown"
)

func (r *Refusal) Error() string { return "effect " + string(r.Effect.ID) + ": " + string(r.Kind) }

// Begin decides a call. If it is to be sent, its intent is synced first. A call that is turned down gets a *Refusal.
func (m *Effects) Begin(ctx context.Context, in *Intent) (*Turn, error) {
	for {
		taken, err := m.tryLock(ctx, in.ID)
		if err != nil {
			return nil, err
		}
		if taken == nil {
			break
		}
		// Repeats of one effect need not queue for its recording.
		e, err := m.read(ctx, in.ID)
		if err != nil {
			return nil, err
		}
		next, fields := decide(&e, in, time.Now())
		switch {
		case next == serve && !e.note(in, fields, false, time.Now()):
			return &Turn{Effect: e, Differs: fields}, nil
		case in.NoWait && next == differs:
			return nil, &Refusal{Differs, e, fields}
		case in.NoWait && next != serve && next != differs:
			return nil, &Refusal{Kind: Busy, Effect: e}
		}
		select {
		case <-taken:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	t, err := m.begin(ctx, in)
	if err != nil || t.Effect.State == Done || in.Lease > 0 {
		m.unlock(in.ID)
	}
	return t, err
}

func (m *Effects) begin(ctx context.Context, in *Intent) (*Turn, error) {
	before, err := m.read(ctx, in.ID)
	if err == nil {
		err = m.inherit(ctx, &before)
	}
	if err != nil {
		return nil, err
	}
	t := &Turn{effects: m, Effect: before, before: before}
	e, now := &t.Effect, time.Now()
	if e.State == "" && in.Like != "" {
		e.State, e.Label, e.Request, e.Like, e.Why = Unknown, in.Label, in.Request.stored(), in.Like, in.Doubt
	}
	var next step
	next, t.Differs = decide(e, in, now)
	outrun := next == resend && e.outrun(in)
	if outrun {
		e.Stuck, e.Why = true, e.Why+"; its repeat has another idempotency key in its body or query, so the provider would take it as new"
		next = e.recourse(in.Policy, now)
	}
	changed := e.note(in, t.Differs, next == differs, now) || outrun

	if next == lookUp {
		switch answer, err := in.LookUp(ctx, e); {
		case err != nil:
			return nil, err
		case answer != nil:
			e.State, e.Answer, e.Why, next, changed = Done, answer, "the lookup found it", serve, true
		default:
			next = send
		}
	}
	if next == send || next == resend {
		return t, t.intend(ctx, in, next == resend)
	}
	if changed {
		if err := m.write(ctx, &before, e); err != nil {
			return nil, err
		}
	}
	if next == serve {
		return t, nil
	}
	return nil, &Refusal{map[step]RefusalKind{busy: Busy, differs: Differs, hold: Held}[next], *e, t.Differs}
}

// note keeps what a call shows of its effect, and says whether that is worth a write.
func (e *Effect) note(in *Intent, fields []string, refused bool, now time.Time) (changed bool) {
	const maxNamed = 8
	fields = fields[:min(len(fields), maxNamed)]
	if len(fields) > 0 && (refused != e.Refused || !slices.Equal(fields, e.Differs)) {
		e.Differs, e.Refused, changed = fields, refused, true
	}
	return e.use(in, now) || changed
}

func (t *Turn) intend(ctx context.Context, in *Intent, earlier bool) error {
	if err := t.effects.committer.Problem(); err != nil {
		return problem.Unavailable.Errorf("nothing was sent, since the store cannot record it: %v; try again later", err)
	}
	if in.Admit != nil {
		if err := in.Admit(ctx); err != nil {
			return err
		}
	}
	e, now := &t.Effect, time.Now()
	t.earlier, t.same = earlier, e.Request.Exact == in.Request.Exact
	if e.Stuck {
		// The old key can only bring the same error.
		e.Stuck, e.KeyBorn = false, momentOf(now)
		e.Generation++
	}
	e.start(in, now)
	if in.Lease > 0 {
		e.Token, e.LeaseEnd = rand.Text(), momentOf(now.Add(in.Lease))
	}
	err := t.effects.write(ctx, &t.before, e)
	t.before = *e
	return err
}

// Finish records how a call ended, and returns once that is synced. Every turn to send that has
// no lease must be finished exactly once, whatever became of its caller.
func (t *Turn) Finish(ctx context.Context, r Result) error {
	defer t.effects.unlock(t.Effect.ID)
	t.Effect.end(r, t.earlier, t.same)
	return t.effects.write(ctx, &t.before, &t.Effect)
}
