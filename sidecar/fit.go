package sidecar

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// checkFit refuses a config that would strand or repeat what the store holds.
func (s *Sidecar) checkFit(ctx context.Context, cfg *config.Config, stored ledgers) error {
	return errors.Join(checkOrphans(s.store, cfg), stored.check(s.store, cfg), s.effects.CheckNames(ctx, cfg))
}

// admitConfig checks only a process's first config. A reload has checked its own, and the one that was running may always go on.
func (s *Sidecar) admitConfig(ctx context.Context) (err error) {
	if s.ledgers, err = readLedgers(ctx, s.store); err != nil || s.hasRun {
		return err
	}
	return s.checkFit(ctx, s.cfg, s.ledgers)
}

// checkOrphans refuses a config that would strand unresolved messages under a route that it no longer has.
func checkOrphans(db store.Reader, cfg *config.Config) (err error) {
	books := db.Books()
	for _, name := range slices.Sorted(maps.Keys(books)) {
		b := books[name]
		if b.Waiting()+b.Dead() > 0 && !hasRoute(cfg, name) {
			err = errors.Join(err, fmt.Errorf(
				"the config has no route %q, but the store holds %d waiting and %d dead messages of it; put the route back, "+
					"let them finish or replay or discard them, and then remove or rename it", name, b.Waiting(), b.Dead()))
		}
	}
	return err
}

func hasRoute(cfg *config.Config, name string) bool {
	return slices.ContainsFunc(cfg.Routes, func(r config.Route) bool { return r.Name == name })
}
