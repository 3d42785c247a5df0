package effects

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/dedupe"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// CheckNames refuses a config that lacks an effect whose recordings a letter may need.
// The name is part of an effect's identity, so under another one the letter's call would be sent again.
func (s *Service) CheckNames(ctx context.Context, cfg *config.Config) error {
	unused, err := s.namesNotIn(ctx, cfg)
	letters := slices.ContainsFunc(slices.Collect(maps.Values(s.store.Books())), func(b store.Books) bool { return b.Waiting()+b.Dead() > 0 })
	if err != nil || len(unused) == 0 || !letters {
		return err
	}
	damaged := false
	for e, err := range s.Machine.All(ctx) {
		if errors.Is(err, store.ErrDamaged) {
			damaged = true // which must not keep the operator out
			continue
		}
		if err != nil {
			return err
		}
		name := e.Label.Name
		if _, dropped := unused[name]; !dropped || e.Label.Inbound || e.State == dedupe.Failed {
			continue
		}
		unused[name] = false
		switch needed, err := s.Machine.HasLetter(ctx, &e); {
		case err != nil:
			return err
		case needed, e.Loose: // any letter may have made a call that did not name its event
			return fmt.Errorf("the config has no effect %q, but a waiting or dead letter may repeat its call %s, which another name would send again; "+
				"put the effect back, let the letters finish or replay or discard them, and then remove or rename it", name, e.ID)
		}
	}
	// A name with no recordings left need not be searched for again.
	for name, empty := range unused {
		if empty && !damaged && s.find(name) == nil {
			s.committer.Submit(store.Change{Records: []store.Record{keySettings.Delete(name)}}, nil)
		}
	}
	return nil
}

// namesNotIn returns the effects that the store has known and a config lacks.
func (s *Service) namesNotIn(ctx context.Context, cfg *config.Config) (map[string]bool, error) {
	names := map[string]bool{}
	for record, err := range s.store.Records(ctx, string(keySettings), "") {
		if err != nil && !errors.Is(err, store.ErrDamaged) {
			return nil, err
		}
		if !slices.ContainsFunc(cfg.Effects, func(e config.Effect) bool { return e.Name == record.Key }) {
			names[record.Key] = true
		}
	}
	return names, nil
}
