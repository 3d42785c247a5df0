package effects

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/dedupe"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// keySettings holds, by effect, every key setting that it has had, the latest first.
// A key is part of an effect's identity, so a new setting alone would make each retry look new.
const keySettings store.Table[[][]string] = "effect.keys"

func keyedID(p *config.Effect, c *dedupe.Call, key []string) dedupe.EffectID {
	return dedupe.EffectIDOf(append([]string{"keyed", p.Name, c.Method, c.Path}, key...)...)
}

// recallKeys loads a provider's former key settings, and stores today's.
func (s *Service) recallKeys(ctx context.Context, p *provider) error {
	settings, err := keySettings.Get(ctx, s.store, p.Name)
	switch damaged := errors.Is(err, store.ErrDamaged); {
	case damaged && p.FormerKeys == nil:
		return fmt.Errorf("%w: the list of what effects.%[2]s.key has been, without which a retry could send its call again; "+
			"check the disk, and list the earlier settings in effects.%[2]s.former_keys, or write former_keys: [] if the key has never changed", err, p.Name)
	case damaged:
		settings = slices.Clone(p.FormerKeys)
	case err != nil && !errors.Is(err, store.ErrNotFound):
		return err
	}
	p.formerKeys = slices.DeleteFunc(settings, func(key []string) bool { return slices.Equal(key, p.Key) })
	settings = append([][]string{p.Key}, p.formerKeys...)
	// Changes are written in order, so this is synced before any intent.
	s.committer.Submit(store.Change{Records: []store.Record{keySettings.Put(p.Name, &settings)}}, nil)
	return nil
}

// inherit points an intent at what its call became under a former key setting, unless today's knows it.
// It leaves the ID empty for a call that is to be numbered.
func (p *Passage) inherit(c *dedupe.Call, in *dedupe.Intent) error {
	if len(p.provider.formerKeys) == 0 {
		return nil
	}
	if in.ID != "" {
		if known, err := p.mayHaveHappened(in.ID); known != nil || err != nil {
			return err
		}
	}
	for _, fields := range p.provider.formerKeys {
		former := *in.Policy
		former.Key = fields
		_, key := c.Read(&former)
		if key == nil {
			continue
		}
		e, err := p.mayHaveHappened(keyedID(&former, c, key))
		if err != nil {
			return err
		}
		if e != nil && p.isAncestor(e, in) {
			in.ID = e.ID
			return nil
		}
	}
	if in.ID == "" || p.tie.delivery == nil {
		return nil
	}
	for e, err := range p.service.Machine.Of(p.caller, in.Origin.EventRef) {
		if err != nil {
			return err
		}
		if e.Label.Number > 0 && e.State != dedupe.Failed && callOf(&e) == c.Method+" "+endpoint(c.Path) && e.Label.Name == in.Label.Name && p.isAncestor(&e, in) {
			in.ID = ""
		}
	}
	return nil
}

func (p *Passage) mayHaveHappened(id dedupe.EffectID) (*dedupe.Effect, error) {
	e, err := p.service.Machine.Get(p.caller, id)
	if errors.Is(err, store.ErrNotFound) || err == nil && e.State == dedupe.Failed {
		return nil, nil
	}
	return &e, err
}

// isAncestor says whether today's setting would have given a recorded call the identity of this one.
func (p *Passage) isAncestor(e *dedupe.Effect, in *dedupe.Intent) bool {
	if in.ID != "" {
		return !e.Request.DiffersUnder(&in.Request, in.Policy.Key)
	}
	// With no key, only the calls of one event are the same.
	return p.tie.delivery == nil || e.Loose || slices.ContainsFunc(e.Events, func(o dedupe.Origin) bool { return o.EventRef == in.Origin.EventRef })
}
