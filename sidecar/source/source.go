// Package source is how messages get in. A broker's adapter implements Source
// and Session; Feed does the reconnecting, ack batching and lease renewal for all of them.
package source

import (
	"context"
	"errors"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// Source is a queue that can be read. Building one checks its URL and connects to nothing.
type Source interface {
	// Open connects. Its error says what is wrong, and never holds a secret.
	Open(ctx context.Context, opts Options) (Session, error)
	// String names the queue for people, without secrets.
	String() string
}

// MaxBytes bounds the messages that a route holds unacked, as Options.Window does their number.
const MaxBytes = 64 << 20

// Options is what a route asks of its source.
type Options struct {
	// Window is the most messages that Receive is asked for, and that the route holds unacked unless it widens its Feed.
	Window int
	// Reader names this store's reader. It survives restarts, and no two replicas share it.
	Reader string
	// Ordered asks that, after a crash or a reconnect, unacked messages come
	// back in their first order and before any newer one.
	Ordered bool
	// Known says that this store has read from this queue before, so a group or
	// consumer that has vanished with its stream is made again at the oldest message.
	Known bool
	// Whole asks that a session open only once it has been given all of the queue, so that silence means the end.
	// It matters where a broker deals out partitions, which takes seconds.
	Whole bool
	// Warn hears of trouble that does not end the session. Feed sets it, and adapters may rely on it.
	Warn func(Warning)
}

// Warning is something that an operator should know, although messages still flow.
type Warning struct {
	// Text gives cause and cure. It is the same each time, so that it is logged once.
	Text string
	// Lost counts messages that the broker deleted before they were acked.
	Lost int
}

// Session is one connection. After any error it is closed, and its tags mean nothing to the next.
// One goroutine calls Receive, while another calls the other methods.
type Session interface {
	// Receive waits for at least one message and returns at most limit, in the broker's order.
	// It returns at once when ctx ends, which happens only as the session ends.
	Receive(ctx context.Context, limit int) ([]Delivery, error)
	// Ack tells the broker that these messages are ours now. Each tag comes once, in any order.
	// It may reorder tags, and must not keep the slice.
	Ack(ctx context.Context, tags []Tag) error
	// Renew keeps the broker from giving these unacked messages to someone else.
	// It is called on a beat, even with no tags, and fails if the connection is lost.
	Renew(ctx context.Context, tags []Tag) error
	// Stop asks the broker for no more. Receive returns what was already on its way, then ErrStopped.
	Stop(ctx context.Context) error
	// Close waits for the broker to have the acks, hands the unacked messages back and disconnects.
	Close(ctx context.Context, unacked []Tag) error
}

// Leased is a Session whose broker takes back a message that is not renewed in time.
type Leased interface {
	// Lease is how long a delivery or a renewal lasts.
	Lease() time.Duration
}

// ErrStopped ends the messages of a session or feed that was asked to stop.
var ErrStopped = errors.New("the source has stopped")

// Tag names a delivery within its session.
type Tag uint64

// Delivery is a message and the means to ack it.
type Delivery struct {
	Message message.Message
	Receipt Receipt
}

// Receipt acks one delivery. Adapters set Tag; Feed sets Session, so that it
// can drop an ack that outlived its connection.
type Receipt struct {
	Session uint32
	Tag     Tag
}
