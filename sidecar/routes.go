package sidecar

import (
	"context"
	"fmt"
	"slices"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/consumer"
	"github.com/outrigger-sidecar/outrigger/sidecar/control"
	"github.com/outrigger-sidecar/outrigger/sidecar/route"
	"github.com/outrigger-sidecar/outrigger/sidecar/source"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/brokers"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/inbox"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/kafka"
)

// CheckSource says what is wrong with a broker's URL, without connecting.
func CheckSource(url string) error {
	_, err := brokers.New(url)
	return err
}

// SourceOf returns a route's source, not yet connected, and gives the route the order that its broker promises.
func SourceOf(r *config.Route) (source.Source, error) {
	if r.From == config.Inbox {
		return inbox.New(), nil
	}
	src, err := brokers.New(r.From.Reveal())
	if keyed, ok := src.(source.Keyed); ok && keyed.OrdersByKey() {
		r.Fields.OrderByBroker()
	}
	return src, err
}

func (s *Sidecar) wireRoutes(ctx context.Context) error {
	reader, err := s.readerName(ctx)
	if err != nil {
		return err
	}
	inboxes := inbox.Handler{}
	for i := range s.cfg.Routes {
		cfg := &s.cfg.Routes[i]
		src, err := SourceOf(cfg)
		if err != nil {
			return fmt.Errorf("route %s: %w", cfg.Name, err)
		}
		kafka.KeepPlaces(src, places{s.store, s.committer})
		r, err := route.New(ctx, route.Parts{
			Config: cfg, Source: src, Consumer: s.consumerOf(cfg), Health: healthOf(cfg),
			Store: s.store, Committer: s.committer, Reader: reader, Log: s.log,
		})
		if err != nil {
			return fmt.Errorf("route %s: %w", cfg.Name, err)
		}
		if in, ok := src.(*inbox.Inbox); ok {
			inboxes[cfg.Name] = inbox.Door{Inbox: in, MaxSize: cfg.MaxSize, Accepting: r.Accepting}
		}
		s.routes = append(s.routes, r)
	}
	s.app.Handle(inbox.Pattern, inboxes)
	if slices.ContainsFunc(s.cfg.Routes, func(r config.Route) bool { return r.Dialect == config.Dapr }) {
		consumer.ServeDapr(s.app)
	}
	s.control = &control.Service{Routes: s.routes, Store: s.store, Committer: s.committer, Reloads: s.reloads, Version: Version()}
	s.admin.AddControl(s.control)
	return nil
}

func (s *Sidecar) consumerOf(cfg *config.Route) consumer.Deliverer {
	client := consumer.New(cfg, cfg.To)
	s.closers = append(s.closers, func() error {
		client.Close()
		return nil
	})
	var d consumer.Deliverer = client
	for _, wrap := range s.wrappers {
		d = wrap(cfg, d)
	}
	return d
}

func healthOf(cfg *config.Route) route.HealthCheck {
	if !cfg.HasHealth() {
		return nil
	}
	return consumer.NewHealth(cfg)
}
