package sidecar

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// port is a listener and its connections, which last while the sidecar behind them is replaced.
type port struct {
	listener net.Listener
	url      string
	// server is nil until the port first serves.
	server  *http.Server
	service atomic.Pointer[service]
}

// service is what one sidecar has behind a port.
type service struct {
	handler http.Handler
	cert    *tls.Certificate
}

func (p *port) bind(ctx context.Context, address string, secure bool) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	reach := *listener.Addr().(*net.TCPAddr)
	if reach.IP.IsUnspecified() {
		reach.IP = net.IPv4(127, 0, 0, 1)
	}
	p.listener, p.url = listener, "http://"+reach.String()
	if secure {
		current := func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return p.service.Load().cert, nil }
		p.listener, p.url = tls.NewListener(listener, &tls.Config{GetCertificate: current}), "https://"+reach.String()
	}
	return nil
}

func (p *port) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.service.Load().handler.ServeHTTP(w, r)
}

// bodyTimeout is how long a client has to send a body.
const bodyTimeout = time.Minute

// serve has the port's requests go to front, which passes them on to the port.
func (p *port) serve(front http.Handler, log *slog.Logger) {
	p.server = &http.Server{
		// A handler may set its own deadline for a body. There is none for an answer, which can take as long as a drain.
		Handler: front, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: bodyTimeout, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	go func() {
		if err := p.server.Serve(p.listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("a port has stopped serving", "address", p.url, "error", err)
		}
	}()
}

// shutDown lets requests finish until ctx ends.
func (p *port) shutDown(ctx context.Context) {
	if p.server != nil && p.server.Shutdown(ctx) != nil {
		_ = p.server.Close()
	}
	if p.listener != nil {
		_ = p.listener.Close()
	}
}

// retire closes a port that the config no longer has, and turns away the requests that wait for it.
func (p *port) retire() {
	p.service.Store(&service{handler: http.NotFoundHandler()})
	now, cancel := context.WithCancel(context.Background())
	cancel()
	p.shutDown(now)
}
