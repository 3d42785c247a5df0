// Package rabbitmq reads a RabbitMQ queue, classic or quorum, over AMQP 0-9-1.
package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/outrigger-sidecar/outrigger/sidecar/source"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/internal/endpoint"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/internal/wire"
)

var spec = endpoint.Spec{
	Plain: "amqp", Secure: "amqps", PlainPort: 5672, SecurePort: 5671,
	Required: []string{"queue"},
	Optional: []string{"auth_mechanism"},
	Example:  "amqp://user:password@host:5672/vhost?queue=orders",
}

const (
	heartbeat = 5 * time.Second
	// silence is how long either side takes to give up on the other.
	silence = 3 * heartbeat
)

type queue struct {
	*endpoint.Endpoint
	name, vhost string
	login       amqp.Authentication
	browsing    bool

	patience endpoint.Patience // with another consumer

	mu          sync.Mutex
	streamCheck streamCheck
}

// New checks an amqp:// or amqps:// URL.
func New(rawURL string) (source.Source, error) {
	e, err := endpoint.Parse(rawURL, spec)
	if err != nil {
		return nil, err
	}
	q := &queue{Endpoint: e, name: e.Param("queue"), vhost: cmp.Or(e.Path, "/")}
	if len(q.name) > math.MaxUint8 || len(q.vhost) > math.MaxUint8 {
		return nil, errors.New("the names of the queue and the virtual host can have at most 255 bytes")
	}
	switch mechanism := e.Param("auth_mechanism"); strings.ToLower(mechanism) {
	case "", "plain":
		q.login = &amqp.PlainAuth{Username: e.User, Password: e.Password}
		if e.User == "" && e.Password == "" {
			q.login = &amqp.PlainAuth{Username: "guest", Password: "guest"}
		}
	case "external":
		if e.Param("cert_file") == "" {
			return nil, errors.New("auth_mechanism=external logs in with a client certificate; use amqps:// with cert_file= and key_file=")
		}
		q.login = &amqp.ExternalAuth{}
	default:
		return nil, fmt.Errorf("auth_mechanism=%q must be plain or external", mechanism)
	}
	return q, nil
}

func (q *queue) Open(ctx context.Context, opts source.Options) (source.Session, error) {
	s := &session{queue: q, warn: opts.Warn, tag: "outrigger-" + opts.Reader}
	defer s.dialer.Watch(ctx)()
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	if err := s.consume(opts); err != nil {
		_ = s.conn.Close() // only good manners; err is what matters
		s.dialer.Cut()
		return nil, q.explain(err)
	}
	return s, nil
}

func (s *session) connect(ctx context.Context) error {
	if err := s.FirstHost(func(host string) error { return s.connectTo(ctx, host) }); err != nil {
		s.dialer.Cut()
		return fmt.Errorf("cannot connect to RabbitMQ: %w", err)
	}
	return nil
}

func (s *session) connectTo(ctx context.Context, host string) error {
	config, err := s.TLS()
	if err != nil {
		return err
	}
	if s.socket, err = s.dialer.Dial(ctx, host); err != nil {
		return wire.Explain(err)
	}
	conn, err := wire.Secure(ctx, s.socket, host, config)
	if err != nil {
		return wire.Explain(err)
	}
	s.frames = newFrameCounter(conn)
	properties := amqp.NewConnectionProperties()
	properties.SetClientConnectionName(s.tag)
	s.conn, err = amqp.Open(s.frames.buffered(), amqp.Config{
		SASL: []amqp.Authentication{copyLogin(s.login)}, Vhost: s.vhost, Heartbeat: heartbeat, Locale: "en_US", Properties: properties,
	})
	if err == nil {
		return nil
	}
	_ = conn.Close()
	refusal, _ := errors.AsType[*amqp.Error](err)
	switch {
	case errors.Is(err, amqp.ErrCredentials):
		return errors.New("the login was refused; check the user name and password in the URL (guest works only from the broker's own host)")
	case errors.Is(err, amqp.ErrVhost), refusal != nil && refusal.Code == amqp.NotAllowed:
		return fmt.Errorf("virtual host %q is missing, full or closed to this user; check the URL's path and the user's permissions: %w", s.vhost, err)
	case errors.Is(err, amqp.ErrSASL):
		return errors.New("the broker does not offer this way to log in; check auth_mechanism=")
	}
	return fmt.Errorf("%w; %s", err, wire.HungUp)
}

// copyLogin is needed because the client wipes the password that it is given.
func copyLogin(login amqp.Authentication) amqp.Authentication {
	if plain, ok := login.(*amqp.PlainAuth); ok {
		return new(*plain)
	}
	return login
}

func (s *session) consume(opts source.Options) (err error) {
	if err := s.refuseStream(); err != nil {
		return err
	}
	// From here on this only caps the room that the client makes for a body, past which it copies the body again and again as it grows.
	s.conn.Config.FrameSize = source.MaxBytes
	if s.channel, err = s.conn.Channel(); err != nil {
		return err
	}
	s.closed = s.channel.NotifyClose(make(chan *amqp.Error, 1))
	s.cancelled = s.channel.NotifyCancel(make(chan string, 1))
	if s.ordered, s.halted = opts.Ordered, make(chan struct{}); s.ordered {
		if err := s.awaitTurn(); err != nil {
			return err
		}
	}
	if err := s.channel.Qos(min(opts.Window, math.MaxUint16), 0, false); err != nil {
		return err
	}
	if s.browsing {
		if err := s.excludeQuorum(opts.Window); err != nil {
			return err
		}
	}
	s.taken = s.frames.messages.Load()
	s.deliveries, err = s.channel.Consume(s.name, s.tag, false, false, false, false, nil)
	return err
}

// awaitTurn fails while another consumer could be our last connection, which the
// broker has not yet missed: newer messages would overtake those that it holds.
func (s *session) awaitTurn() error {
	state, err := s.channel.QueueDeclarePassive(s.name, false, false, false, false, nil)
	if err != nil {
		return err
	}
	if state.Consumers > 0 {
		if !s.patience.Spent(silence + heartbeat) {
			return fmt.Errorf("queue %q has another consumer; to keep order, waiting up to %v for it to go", s.name, silence+heartbeat)
		}
		s.warn(source.Warning{Text: fmt.Sprintf(
			"queue %q has other consumers, and order holds only within each; give it one, or declare it with x-single-active-consumer", s.name)})
	}
	s.patience.Reset()
	return nil
}

// explain adds the cure to the broker's refusals.
func (q *queue) explain(err error) error {
	refusal, ok := errors.AsType[*amqp.Error](err)
	switch {
	case !ok:
		return err
	case refusal.Code == amqp.NotFound:
		return fmt.Errorf("queue %q does not exist in virtual host %q, or its node is down; waiting for it to be declared, or check the URL's queue=", q.name, q.vhost)
	case refusal.Code == amqp.NotImplemented && q.browsing:
		return fmt.Errorf("%q is a quorum queue or a stream; a quorum queue counts each look at a message, and drops it at its delivery limit, "+
			"so import without --dry-run, which sends nothing to the consumer, and add --keep to leave the queue as it is", q.name)
	case refusal.Code == amqp.AccessRefused:
		return fmt.Errorf("%s; the user needs read permission on the queue, and no consumer may hold it exclusively", refusal.Reason)
	}
	return errors.New(refusal.Reason)
}
