package servicebus

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	sb "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"golang.org/x/sync/errgroup"

	"github.com/outrigger-sidecar/outrigger/sidecar/source"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/internal/holding"
)

const (
	// shortestLock is the least that an entity's lock duration can be. Only its manager may read the real one.
	shortestLock = 5 * time.Second
	// maxCredit is the most messages that the SDK asks for at once.
	maxCredit = 5000
	// maxCalls bounds the settlements in flight. The service has no call for a batch of them.
	maxCalls = 64
)

// reader is what reading with and without sessions share.
type reader struct {
	*entity
	client client
	warn   func(source.Warning)
	locks  holding.Table[*lock]

	stopped context.Context
	stop    context.CancelFunc
}

// lock is our hold on one message.
type lock struct {
	msg     *sb.ReceivedMessage
	link    link
	renewAt time.Time
	// settled is closed after the ack.
	settled chan struct{}
}

func (e *entity) Open(ctx context.Context, opts source.Options) (source.Session, error) {
	c, err := e.connect()
	if err != nil {
		return nil, e.explain(err)
	}
	plain, err := e.attach(ctx, c)
	if err != nil {
		_ = c.Close(ctx) // err is what matters
		return nil, e.explain(err)
	}
	r := &reader{entity: e, client: c, warn: opts.Warn}
	r.stopped, r.stop = context.WithCancel(context.Background())
	if e.sessions {
		return startLanes(r, opts.Window), nil
	}
	return &plainReader{r, plain}, nil
}

// attach proves that the entity can be read, taking no message. The SDK would connect only on first use.
// With sessions there is no receiver to return.
func (e *entity) attach(ctx context.Context, c client) (receiver, error) {
	if e.queue == "" && e.subscription == "" {
		return nil, errors.New("a topic cannot be read; add subscription= to the URL")
	}
	if e.sessions {
		unused, err := c.accept(ctx, "outrigger-probe-"+rand.Text())
		if err != nil {
			return nil, err
		}
		return nil, unused.Close(ctx)
	}
	r, err := c.receiver()
	if err == nil {
		_, err = r.PeekMessages(ctx, 1, nil)
	}
	return r, err
}

func (r *reader) hold(l *lock) source.Delivery {
	return source.Delivery{Message: r.decode(l.msg), Receipt: r.locks.Hold(l)}
}

func (r *reader) Ack(ctx context.Context, tags []source.Tag) error {
	return r.each(r.locks.Take(tags), func(l *lock) error {
		err := l.link.CompleteMessage(ctx, l.msg, nil)
		if l.settled != nil {
			close(l.settled)
		}
		return err
	})
}

// each makes a call for every lock, side by side. A lost lock fails only its own message, which will come again.
func (r *reader) each(locks []*lock, call func(*lock) error) error {
	var calls errgroup.Group
	calls.SetLimit(maxCalls)
	for _, l := range locks {
		calls.Go(func() error { return r.forgiveLostLock(call(l)) })
	}
	return r.explain(calls.Wait())
}

func (r *reader) forgiveLostLock(err error) error {
	if !hasCode(err, sb.CodeLockLost) {
		return err
	}
	r.warn(source.Warning{Text: "Service Bus took back some messages before they were acked, and will send them again; " +
		"dedupe drops the copies. If this goes on, raise the entity's lock duration"})
	return nil
}

func (r *reader) Stop(context.Context) error {
	r.stop()
	return nil
}

// renewIn is how soon to renew a lock. The upper bound allows for a clock that is behind the service's.
func renewIn(lockedUntil time.Time) time.Duration {
	return min(max(time.Until(lockedUntil)/3, time.Second), 10*time.Second)
}
