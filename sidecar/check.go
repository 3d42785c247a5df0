package sidecar

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/consumer"
	"github.com/outrigger-sidecar/outrigger/sidecar/source"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/pgstore"
)

const inspectTimeout = 30 * time.Second

// Finding is what came of trying both ends of a route.
type Finding struct {
	// Each is nil if that part is in order.
	Source, Consumer, Health error
	Warnings                 []string
}

// TryRoutes connects to every route's source and consumer at once. It asks any health check, and reads, sends and changes nothing.
func TryRoutes(ctx context.Context, routes []config.Route) []Finding {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	findings := make([]Finding, len(routes))
	var tries sync.WaitGroup
	for i := range routes {
		r, found := &routes[i], &findings[i]
		src, err := SourceOf(r)
		found.Source = err
		if inspector, ok := src.(source.Inspector); ok {
			tries.Go(func() { found.Warnings, found.Source = inspector.Inspect(ctx) })
		}
		tries.Go(func() { found.Consumer = consumer.New(r, r.To).Reach(ctx) })
		if health := healthOf(r); health != nil {
			tries.Go(func() {
				if _, err := health.Check(ctx); err != nil {
					found.Health = fmt.Errorf("%w; check the route's health, and that the consumer is ready", err)
				}
			})
		}
	}
	tries.Wait()
	return findings
}

// TryDatabase logs in to a PostgreSQL store, and writes nothing.
func TryDatabase(ctx context.Context, cfg *config.Config) error {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	return pgstore.Try(ctx, pgstore.Options{URL: cfg.Database.Reveal(), EncryptionKey: cfg.EncryptionKey, Log: slog.Default()})
}
