package effects

import (
	"context"
	"errors"

	"github.com/outrigger-sidecar/outrigger/dedupe"
	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/audit"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// Show returns one effect, masked.
func (s *Service) Show(ctx context.Context, c access.Caller, id string) (Effect, error) {
	e, err := s.get(ctx, c, id)
	if err != nil {
		return Effect{}, err
	}
	return s.view(ctx, &e)
}

// Reveal returns one effect with its key, path and recording, and audits that.
func (s *Service) Reveal(ctx context.Context, c access.Caller, id, reason string) (Effect, error) {
	e, err := s.get(ctx, c, id)
	if err == nil {
		err = s.disclose(ctx, c, "reveal a recording", act(c, "effect.reveal", reason, "revealed the key, the path and the recorded answer", &e))
	}
	if err != nil {
		return Effect{}, err
	}
	v, err := s.view(ctx, &e)
	v.EventID, v.Tenant, v.Differs = sender(&e).ID, sender(&e).Tenant, e.Differs
	v.Private = &Private{Path: e.Label.Path, Key: e.Label.Key}
	if e.Answer != nil {
		v.Private.Body = e.Answer.Body
		for _, h := range e.Answer.Headers {
			v.Private.Headers = append(v.Private.Headers, h.Name+": "+h.Value)
		}
	}
	return v, err
}

func (s *Service) disclose(ctx context.Context, c access.Caller, what string, act audit.Act) error {
	return (&selection.Selector{Committer: s.committer}).Disclose(ctx, c, what, act)
}

func (s *Service) get(ctx context.Context, c access.Caller, id string) (dedupe.Effect, error) {
	const longest = 64
	e, err := s.Machine.Get(ctx, dedupe.EffectID(id[:min(len(id), longest)]))
	if errors.Is(err, store.ErrNotFound) || err == nil && !sees(c, &e) {
		err = problem.NotFound.Errorf("there is no effect %.64q; take its ID from outrigger effects list", id)
	}
	return e, err
}
