package dedupe

import (
	"context"
	"crypto/subtle"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
)

// Report ends a lease. It is taken late too, since the holder knows better than we do, and may be repeated.
func (m *Effects) Report(ctx context.Context, id EffectID, token string, r Result) (Effect, error) {
	return m.leased(ctx, id, token, func(e *Effect) error {
		switch {
		case e.isOpen():
			e.end(r, false, false)
		case e.State != r.State:
			return problem.Conflict.Errorf("the effect is already recorded as %s; begin it again to see where it stands", e.State)
		}
		return nil
	})
}

// Renew makes a lease last from now.
func (m *Effects) Renew(ctx context.Context, id EffectID, token string, lease time.Duration) (Effect, error) {
	return m.leased(ctx, id, token, func(e *Effect) error {
		if !e.isOpen() {
			return problem.Conflict.Errorf("the effect is already recorded as %s, so it has no lease", e.State)
		}
		e.State, e.Why, e.LeaseEnd = Started, "", momentOf(time.Now().Add(lease))
		return nil
	})
}

func (m *Effects) leased(ctx context.Context, id EffectID, token string, change func(*Effect) error) (Effect, error) {
	return m.update(ctx, id, func(e *Effect) ([][]byte, error) {
		if e.Token == "" || subtle.ConstantTimeCompare([]byte(e.Token), []byte(token)) != 1 {
			return nil, problem.Conflict.Errorf("the token is not that of the effect's latest begin; stop, and begin it again to see where it stands")
		}
		return nil, change(e)
	})
}

// Resolution is a person's word on an effect.
type Resolution struct {
	// Answer is what repeats will get, or nil if it did not happen.
	Answer *Answer
	Note   message.Note
	// Audit is written with it.
	Audit []byte
}

// Resolve settles an effect as judge says, which sees it as it stands and may refuse.
func (m *Effects) Resolve(ctx context.Context, id EffectID, judge func(*Effect) (Resolution, error)) (Effect, error) {
	return m.update(ctx, id, func(e *Effect) ([][]byte, error) {
		r, err := judge(e)
		if err != nil {
			return nil, err
		}
		result := Result{State: Failed, Why: "a person found that it did not happen"}
		if r.Answer != nil {
			result = Result{State: Done, Answer: r.Answer, Why: "a person found that it happened"}
		}
		e.Answer, e.Token, e.Verdict, e.Expires = nil, "", &r.Note, momentOf(time.Now().Add(e.Keep))
		e.Differs, e.Refused = nil, false
		e.end(result, false, false)
		return [][]byte{r.Audit}, nil
	})
}

// update changes an effect that exists. change may return entries for the audit log.
func (m *Effects) update(ctx context.Context, id EffectID, change func(*Effect) ([][]byte, error)) (Effect, error) {
	if err := m.lock(ctx, id); err != nil {
		return Effect{}, err
	}
	defer m.unlock(id)
	before, err := m.Get(ctx, id)
	if err == nil {
		err = m.inherit(ctx, &before)
	}
	if err != nil {
		return Effect{}, err
	}
	e := before
	audit, err := change(&e)
	if err == nil {
		err = m.write(ctx, &before, &e, audit...)
	}
	return e, err
}
