package sidecar

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/local"
	"github.com/outrigger-sidecar/outrigger/sidecar/turnstile"
)

type ports struct {
	app, admin, metrics port
	// providers are the effects' own.
	providers map[string]*port
	envoy     envoyPort
	// gate is in front of them all.
	gate     turnstile.Turnstile
	stopping atomic.Bool

	// card is the one that withdraw takes back.
	card     local.Card
	withdraw func()
}

func (p *ports) provider(name string) *port {
	if p.providers == nil {
		p.providers = map[string]*port{}
	}
	if p.providers[name] == nil {
		p.providers[name] = new(port)
	}
	return p.providers[name]
}

// AppURL returns where the app port is.
func (s *Sidecar) AppURL() string { return s.ports.app.url }

func (s *Sidecar) listen(ctx context.Context) error {
	s.metrics.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	s.metrics.HandleFunc("GET /readyz", s.ready)
	s.metrics.HandleFunc("GET /drained", s.drained)
	p, listen := &s.ports, s.cfg.Listen
	if err := s.open(ctx, &p.metrics, "metrics", listenKey("metrics"), listen.Metrics, s.metrics, nil); err != nil {
		return err
	}
	if err := s.open(ctx, &p.app, "app", listenKey("app"), listen.App, refuseBrowsers(s.app), nil); err != nil {
		return err
	}
	if err := s.openProviders(ctx); err != nil {
		return err
	}
	if err := s.open(ctx, &p.admin, "admin", listenKey("admin"), listen.Admin, s.admin, listen.AdminTLS); err != nil {
		return err
	}
	return s.announce()
}

func listenKey(name string) string { return fmt.Sprintf("listen.%s (--listen-%[1]s)", name) }

func (s *Sidecar) open(ctx context.Context, p *port, name, key, address string, handler http.Handler, cert *tls.Certificate) error {
	if p.listener == nil {
		if err := p.bind(ctx, address, cert != nil); err != nil {
			return fmt.Errorf("cannot open the %s port: %w; free it, or set %s to another address", name, err, key)
		}
	}
	s.services[p] = &service{handler, cert}
	return nil
}

func (s *Sidecar) announce() error {
	store, err := filepath.Abs(s.cfg.Store)
	if err != nil {
		return err
	}
	card := local.Card{URL: s.ports.admin.url, Store: store}
	card.WorkDir, _ = os.Getwd()
	if cert := s.cfg.Listen.AdminTLS; cert != nil {
		card.Certificate = cert.Certificate[0]
	}
	if s.ports.withdraw != nil && bytes.Equal(card.Certificate, s.ports.card.Certificate) {
		return nil
	}
	withdraw, err := card.Announce()
	if err != nil {
		return fmt.Errorf("cannot write to the store's directory: %w", err)
	}
	s.ports.card, s.ports.withdraw = card, withdraw
	return nil
}

// serve puts this sidecar behind the ports.
func (s *Sidecar) serve() {
	p := &s.ports
	for name, port := range p.providers {
		if s.services[port] == nil {
			port.retire()
			delete(p.providers, name)
		}
	}
	s.serveEnvoy()
	for port, service := range s.services {
		if port.service.Store(service); port.server == nil {
			port.serve(p.front(port), s.log)
		}
	}
	s.log.Info("ready", "version", Version(), "routes", len(s.routes), "store", storeName(s.cfg),
		"app", p.app.url, "admin", p.admin.url, "metrics", p.metrics.url)
}

// front decides what a reload means for a port's requests.
func (p *ports) front(port *port) http.Handler {
	switch port {
	case &p.admin:
		return briefly(&p.gate, port)
	case &p.metrics:
		// A probe that waited could get the pod restarted.
		mux := http.NewServeMux()
		mux.Handle("/healthz", port)
		mux.Handle("/readyz", port)
		mux.Handle("/", briefly(&p.gate, port))
		return mux
	}
	return through(&p.gate, port)
}

// shutDown gives requests a moment to finish. A long listing is cut off, and says so to its reader.
func (p *ports) shutDown(ctx context.Context) {
	p.envoy.shutDown()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	p.admin.shutDown(ctx)
	for _, port := range p.providers {
		port.shutDown(ctx)
	}
	p.app.shutDown(ctx)
	p.metrics.shutDown(ctx)
	if p.withdraw != nil {
		p.withdraw()
	}
}
