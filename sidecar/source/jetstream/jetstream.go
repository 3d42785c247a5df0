// Package jetstream reads a NATS JetStream stream through a durable pull consumer.
package jetstream

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/outrigger-sidecar/outrigger/sidecar/source"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/internal/endpoint"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/internal/wire"
)

var spec = endpoint.Spec{
	Plain: "nats", Secure: "tls", PlainPort: 4222, SecurePort: 4222,
	Required: []string{"stream", "consumer"},
	Optional: []string{"subject", "start", "domain", "creds_file", "nkey_file"},
	Example:  "nats://host:4222?stream=ORDERS&consumer=billing",
}

type consumer struct {
	*endpoint.Endpoint
	stream, name string
	api          string // the prefix of JetStream's subjects
	start        *endpoint.Start
	patience     endpoint.Patience // with unacked messages that are out of reach
}

// New checks a nats:// or tls:// URL.
func New(rawURL string) (source.Source, error) { return parse(rawURL, spec) }

func parse(rawURL string, spec endpoint.Spec) (source.Source, error) {
	e, err := endpoint.Parse(rawURL, spec)
	if err != nil {
		return nil, err
	}
	if e.Path != "" {
		return nil, fmt.Errorf("the URL takes no path; write it like %s", spec.Example)
	}
	for _, param := range []string{"stream", "consumer", "domain"} {
		if name := e.Param(param); strings.ContainsAny(name, ".*>/\\ \t\r\n") {
			return nil, fmt.Errorf("%s=%q is not a name, which has no space and none of . * > / \\; a subject goes in subject=", param, name)
		}
	}
	c := &consumer{Endpoint: e, stream: e.Param("stream"), name: e.Param("consumer"), api: "$JS.API"}
	if domain := e.Param("domain"); domain != "" {
		c.api = "$JS." + domain + ".API"
	}
	if c.start, err = e.Start(); err != nil {
		return nil, err
	}
	if _, err := c.login(); err != nil {
		return nil, err
	}
	return c, nil
}

// login reads any file afresh, so each connection uses the latest credentials.
func (c *consumer) login() (nats.Option, error) {
	creds, nkey := c.Param("creds_file"), c.Param("nkey_file")
	switch {
	case creds != "" && nkey != "", creds+nkey != "" && c.User+c.Password != "":
		return nil, errors.New("the URL gives more than one login; keep one of user:password@, token@, creds_file= and nkey_file=")
	case creds != "":
		option := nats.UserCredentials(creds)
		if err := option(&nats.Options{}); err != nil {
			return nil, fmt.Errorf("cannot read creds_file: %w", err)
		}
		return option, nil
	case nkey != "":
		option, err := nats.NkeyOptionFromSeed(nkey)
		if err != nil {
			return nil, fmt.Errorf("cannot read a user's seed from nkey_file: %w", err)
		}
		return option, nil
	case c.Password == "":
		return nats.Token(c.User), nil
	}
	return nats.UserInfo(c.User, c.Password), nil
}

func (c *consumer) Open(ctx context.Context, opts source.Options) (source.Session, error) {
	s := newSession(c, opts)
	defer s.dialer.Watch(ctx)()
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	if err := s.begin(ctx); err != nil {
		s.disconnect()
		return nil, err
	}
	c.patience.Reset()
	return s, nil
}

func (s *session) connect(ctx context.Context) error {
	if err := s.FirstHost(func(host string) error { return s.connectTo(ctx, host) }); err != nil {
		s.dialer.Cut()
		return fmt.Errorf("cannot connect to NATS: %w", err)
	}
	return nil
}

func (s *session) connectTo(ctx context.Context, host string) error {
	config, err := s.TLS()
	if err != nil {
		return err
	}
	login, err := s.login()
	if err != nil {
		return err
	}
	if s.socket, err = s.dialer.Dial(ctx, host); err != nil {
		return wire.Explain(err)
	}
	options := []nats.Option{
		login,
		nats.Name("outrigger-" + s.opts.Reader),
		nats.SetCustomDialer(newSocket(s.socket, s.wake)),
		nats.SkipHostLookup(),
		nats.NoReconnect(),
		nats.NoEcho(), // so that we do not answer our own roll call
		nats.Timeout(wire.DialTimeout),
		nats.PingInterval(5 * time.Second),
		nats.FlusherTimeout(wire.DialTimeout),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { s.refused(err) }),
	}
	if config != nil {
		options = append(options, nats.Secure(wire.ForHost(config, host)))
	}
	s.conn, err = nats.Connect("nats://"+host, options...)
	switch {
	case errors.Is(err, nats.ErrAuthorization):
		return errors.New("the login was refused; check the user name and password, token, creds_file= or nkey_file= in the URL")
	case errors.Is(err, nats.ErrSecureConnWanted):
		return errors.New("the server does not offer TLS; check the URL's port and scheme")
	case err != nil && config == nil && errors.Is(err, nats.ErrTLS):
		return fmt.Errorf("%w; the server demands TLS, so begin the URL with tls://", err)
	case err != nil:
		return wire.Explain(err)
	}
	s.conn.SetClosedHandler(func(conn *nats.Conn) { s.fail(cmp.Or(conn.LastError(), nats.ErrConnectionClosed)) })
	return nil
}

// socket tells us when the client has parsed all that has come, so that
// Receive wakes once for a burst of messages and not once for each.
type socket struct {
	net.Conn
	buffer *bufio.Reader
	parsed func()
}

func newSocket(conn net.Conn, parsed func()) *socket {
	return &socket{Conn: conn, buffer: bufio.NewReaderSize(conn, 128<<10), parsed: parsed}
}

// Dial makes socket the client's dialer.
func (s *socket) Dial(string, string) (net.Conn, error) { return s, nil }

func (s *socket) Read(p []byte) (int, error) {
	if s.buffer.Buffered() == 0 {
		s.parsed()
	}
	return s.buffer.Read(p)
}
