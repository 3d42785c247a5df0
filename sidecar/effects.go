package sidecar

import (
	"context"

	"github.com/outrigger-sidecar/outrigger/sidecar/effects"
)

type effectsWiring struct {
	effects *effects.Service
}

func (s *Sidecar) wireEffects(ctx context.Context) (err error) {
	if s.effects, err = effects.New(ctx, s.cfg, s.store, s.committer, s.log); err != nil {
		return err
	}
	s.effects.Mount(s.app)
	s.effects.Register(s.registry)
	s.wrappers = append(s.wrappers, s.effects.Watch)
	s.tasks = append(s.tasks, s.effects.Run)
	s.admin.AddEffects(s.effects)
	s.effectsOf = s.effects.OfLetter
	s.replayHooks.Veto, s.replayHooks.Isolate = s.effects.Veto, s.effects.WatchSample
	s.replayHooks.Stops = append(s.replayHooks.Stops, s.effects.StopReplay)
	s.alertRules = append(s.alertRules, s.effects.AlertRules()...)
	return nil
}

func (s *Sidecar) openProviders(ctx context.Context) error {
	for i := range s.cfg.Effects {
		e := &s.cfg.Effects[i]
		if e.Listen == "" {
			continue
		}
		p := s.ports.provider(e.Name)
		if err := s.open(ctx, p, e.Name, "effects."+e.Name+".listen", e.Listen, refuseBrowsers(s.effects.Root(e.Name)), nil); err != nil {
			return err
		}
	}
	return nil
}
