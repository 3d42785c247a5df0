package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/outrigger-sidecar/outrigger/sidecar/await"
	"github.com/outrigger-sidecar/outrigger/sidecar/source"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/internal/wire"
)

// What can be said to a message's ack subject. An empty payload is an ack.
var (
	sayAck     = []byte(nil)
	sayWorking = []byte("+WPI")
	sayNak     = []byte("-NAK")
)

// apiTimeout is how long JetStream may take to answer.
const apiTimeout = 10 * time.Second

// A session's tags are stream sequences.
type session struct {
	*consumer
	opts   source.Options
	dialer wire.Dialer
	socket *wire.Conn
	conn   *nats.Conn
	sub    *nats.Subscription

	lease    time.Duration
	maxBatch int
	expiry   time.Duration

	inbox   chan *nats.Msg // never waited on; arrived says when to look
	arrived await.Signal
	stopped chan struct{} // closed once nothing more can reach inbox
	alive   context.Context
	fail    context.CancelCauseFunc

	// These belong to Receive.
	asked   int         // messages still due from the one open pull
	overdue *time.Timer // fires if the pull is neither filled nor ended
	decoder decoder

	lastAcked string

	mu      sync.Mutex
	held    map[source.Tag]string // ack subjects
	backlog []source.Delivery     // reclaimed and held, but not yet returned by Receive
}

func newSession(c *consumer, opts source.Options) *session {
	s := &session{
		consumer: c, opts: opts, maxBatch: math.MaxInt, expiry: pullExpiry,
		// The client drops what does not fit, so there is room for a whole pull and its status.
		inbox:   make(chan *nats.Msg, 2*opts.Window+8),
		arrived: await.NewSignal(),
		stopped: make(chan struct{}),
		overdue: time.NewTimer(time.Hour),
		decoder: decoder{stream: c.stream},
		held:    map[source.Tag]string{},
	}
	s.alive, s.fail = context.WithCancelCause(context.Background())
	return s
}

// begin readies a connected session for Receive.
func (s *session) begin(ctx context.Context) (err error) {
	ctx, cancel := s.whileAlive(ctx)
	defer cancel()
	defer func() { err = cmp.Or(s.check(), err) }()

	found, err := s.ensureConsumer(ctx)
	if err != nil {
		return err
	}
	if s.sub, err = s.conn.ChanSubscribe(s.conn.NewInbox(), s.inbox); err != nil {
		return err
	}
	return s.reclaim(ctx, found)
}

// whileAlive lets a refusal on the connection end any request that is waiting for an answer.
func (s *session) whileAlive(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(s.alive, cancel)
	return ctx, cancel
}

func (s *session) wake() {
	if len(s.inbox) > 0 {
		s.arrived.Raise()
	}
}

// refused hears the errors that the client has no caller for.
func (s *session) refused(err error) {
	switch {
	case errors.Is(err, nats.ErrBadHeaderMsg):
		s.opts.Warn(source.Warning{Text: "some messages have malformed headers, and are delivered without them; mend their producer"})
	case errors.Is(err, nats.ErrPermissionViolation) && strings.Contains(err.Error(), s.rollCallSubject()):
		// The roll call is optional.
	case errors.Is(err, nats.ErrPermissionViolation):
		// The refused subject is left out: it differs each time, and each would be logged.
		s.fail(fmt.Errorf("permission was refused; let this user publish to %s.> and $JS.ACK.>, and subscribe to _INBOX.>", s.api))
	default:
		s.fail(err)
	}
}

func (s *session) check() error { return s.failure(context.Cause(s.alive)) }

func (s *session) failure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("lost the NATS connection: %w", cmp.Or(context.Cause(s.alive), err))
}

func (s *session) Lease() time.Duration { return s.lease }

func (s *session) Ack(ctx context.Context, tags []source.Tag) error {
	subjects := make([]string, len(tags))
	s.mu.Lock()
	for i, tag := range tags {
		subjects[i] = s.held[tag]
		delete(s.held, tag)
	}
	s.mu.Unlock()
	s.lastAcked = subjects[len(subjects)-1]
	return s.say(ctx, sayAck, subjects)
}

func (s *session) Renew(ctx context.Context, tags []source.Tag) error {
	return cmp.Or(s.check(), s.say(ctx, sayWorking, s.subjects(tags)))
}

// subjects returns the ack subjects of tags, and of the backlog, which only we know of.
func (s *session) subjects(tags []source.Tag) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	subjects := make([]string, 0, len(tags)+len(s.backlog))
	for _, tag := range tags {
		subjects = append(subjects, s.held[tag])
	}
	for i := range s.backlog {
		subjects = append(subjects, s.held[s.backlog[i].Receipt.Tag])
	}
	return subjects
}

func (s *session) say(ctx context.Context, what []byte, subjects []string) error {
	defer s.dialer.Watch(ctx)()
	return s.failure(s.socket.Gather(func() error {
		for _, subject := range subjects {
			if err := s.conn.Publish(subject, what); err != nil {
				return err
			}
		}
		return nil
	}))
}

// confirm says one thing more, and returns once the server has handled all that was said before, which it does in order.
func (s *session) confirm(ctx context.Context, subject string, what []byte) error {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	_, err := s.conn.RequestWithContext(ctx, subject, what)
	return s.failure(err)
}

func (s *session) Stop(ctx context.Context) error {
	defer s.dialer.Watch(ctx)()
	defer close(s.stopped)
	// Drain, unlike Unsubscribe, keeps the messages that are on their way.
	return s.failure(cmp.Or(s.sub.Drain(), s.conn.FlushTimeout(apiTimeout)))
}

func (s *session) Close(ctx context.Context, unacked []source.Tag) error {
	defer s.disconnect()
	defer s.dialer.Watch(ctx)()
	_ = s.sub.Unsubscribe() // so that they do not come straight back; Stop may have done it

	subjects := s.subjects(unacked)
	for len(s.inbox) > 0 {
		if m := <-s.inbox; m.Reply != "" {
			subjects = append(subjects, m.Reply)
		}
	}
	if err := s.say(ctx, sayNak, subjects); err != nil {
		return err
	}
	if s.lastAcked == "" {
		return s.failure(s.conn.FlushTimeout(apiTimeout))
	}
	return s.confirm(ctx, s.lastAcked, sayWorking) // which means nothing for an acked message
}

func (s *session) disconnect() {
	s.dialer.Cut()
	s.conn.Close()
	s.overdue.Stop()
}
