// Package sidecar builds the parts from the settings, runs them and stops them in order.
// Each capability is wired in a file of its own.
package sidecar

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/api"
	"github.com/outrigger-sidecar/outrigger/sidecar/consumer"
	"github.com/outrigger-sidecar/outrigger/sidecar/control"
	"github.com/outrigger-sidecar/outrigger/sidecar/route"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// process is what lasts when one Sidecar takes another's place, at a reload or after a lost lease.
type process struct {
	ports   ports
	reloads *control.Reloads
	hasRun  bool
	// chanceName is for a replica that has nothing better to be known by.
	chanceName string
}

// Sidecar is the running parts of one config.
type Sidecar struct {
	*process
	cfg *config.Config
	log *slog.Logger

	store     store.Store
	committer *store.Committer
	routes    route.Set
	control   *control.Service
	// ledgers is as the start found it.
	ledgers ledgers

	admin        *api.Server
	app, metrics *http.ServeMux
	// services are what it has for the ports, once it serves.
	services map[*port]*service

	telemetryWiring
	effectsWiring
	auditWiring
	lettersWiring
	replayWiring
	alertsWiring

	// wrappers go around each route's consumer, the first innermost.
	wrappers []func(*config.Route, consumer.Deliverer) consumer.Deliverer
	// tasks run from when the routes start until the routes have drained.
	tasks     []func(context.Context)
	stopTasks context.CancelFunc
	running   sync.WaitGroup
	// closers run last, in reverse.
	closers []func() error
}

// Start builds a sidecar and returns once it is serving.
func Start(ctx context.Context, cfg *config.Config, log *slog.Logger) (*Sidecar, error) {
	p := &process{reloads: control.NewReloads(), chanceName: randomName()}
	s, err := p.start(ctx, cfg, log)
	if err != nil {
		p.ports.shutDown(ctx)
	}
	return s, err
}

func (p *process) start(ctx context.Context, cfg *config.Config, log *slog.Logger) (*Sidecar, error) {
	s := &Sidecar{process: p, cfg: cfg, log: log, app: http.NewServeMux(), metrics: http.NewServeMux(), services: map[*port]*service{}}
	for _, step := range []func(context.Context) error{
		s.openStore, s.openAdmin,
		s.wireTelemetry, s.wireEffects, s.admitConfig, s.openEnvoy,
		s.wireRoutes,
		s.wireAudit, s.wireBackup, s.wireLetters, s.wireReplay, s.wireAlerts, s.wireConsole,
		s.listen,
	} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, s.close())
		}
	}
	// This comes last, so that a config which never ran leaves no trace.
	if records := s.ledgers.update(cfg, time.Now()); records != nil {
		s.committer.Submit(store.Change{Records: records}, nil)
	}
	s.eachRoute((*route.Route).Start)
	ctx, s.stopTasks = context.WithCancel(context.WithoutCancel(ctx))
	for _, task := range s.tasks {
		s.running.Go(func() { task(ctx) })
	}
	s.serve()
	p.hasRun = true
	return s, nil
}

func (s *Sidecar) openAdmin(ctx context.Context) error {
	token, err := s.ownerToken(ctx)
	s.admin = api.New(access.NewRoster(token, s.cfg.Operators), Version(), s.log)
	s.admin.Before = s.refresh
	return err
}

// Stop ends intake, lets the calls in flight finish, records them and closes the store.
// If ctx ends first, those calls are left to be repeated after the next start.
func (s *Sidecar) Stop(ctx context.Context) error {
	s.ports.stopping.Store(true)
	return s.dismantle(ctx, s.ports.shutDown)
}

// dismantle is Stop, but for the ports, which it leaves to closePorts.
func (s *Sidecar) dismantle(ctx context.Context, closePorts func(context.Context)) error {
	// The app port stays open meanwhile, since a handler may need it to finish.
	drained := control.Each(s.routes, func(r *route.Route) error { return r.Drain(ctx) })
	s.stopTasks()
	s.running.Wait()
	closePorts(ctx)
	stopped := control.Each(s.routes, func(r *route.Route) error { return r.Stop(ctx) })
	return errors.Join(cmp.Or(drained, stopped), s.close())
}

func (s *Sidecar) close() (err error) {
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer())
	}
	return err
}
