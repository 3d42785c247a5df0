// Package consumer delivers one message over HTTP, and says what came of it.
//
// A worker writes and reads its connection itself. net/http's transport would
// resend a POST that has an Idempotency-Key, and its goroutines cost as much CPU as all the rest of a delivery.
package consumer

import (
	"context"
	"net"
	"time"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// Call is one delivery of a message.
type Call struct {
	Message *message.Message
	Event   *message.Event
	// Attempt counts from 1.
	Attempt int
	// ReplayID is set on a replay's call.
	ReplayID string
	// EvenIfExpired is set when a replay was asked to include expired messages.
	EvenIfExpired bool
	// Received is when we first took the message.
	Received time.Time
	// Trace is this call's own.
	Trace message.Trace
	Began time.Time
	// Fresh asks for a new connection, so that a drop cannot be the end of a kept one.
	Fresh bool
	// Connected, if set, is called once the consumer has accepted the connection.
	Connected func()
}

// Deliverer makes a call and says what came of it. Telemetry and effects wrap the Client in their own.
type Deliverer interface {
	Deliver(ctx context.Context, call *Call) message.Outcome
}

// Client calls one consumer. It is safe for concurrent use.
type Client struct {
	route   *config.Route
	dialect dialect
	request requestWriter
	pool    pool
}

// New returns a client for a route's consumer, or for another that stands in for it.
func New(route *config.Route, to config.Target) *Client {
	d := dialectOf(route, to)
	return &Client{route: d.adapt(route), dialect: d, request: newRequestWriter(route, to, &d), pool: pool{to: to}}
}

// Close closes the idle connections.
func (c *Client) Close() { c.pool.expire(time.Now().Add(time.Hour)) }

// A body up to this size fits in a socket's buffer, so writing it cannot block.
const smallBody = 32 << 10

// Deliver makes one call. It never resends, and ends by the route's timeout.
func (c *Client) Deliver(ctx context.Context, call *Call) message.Outcome {
	if c.dialect.deliver != nil {
		return c.dialect.deliver(ctx, c, call)
	}
	m := call.Message
	return c.send(ctx, call, &form{contentType: c.contentType(m), body: m.Body, passed: m.Headers})
}

func (c *Client) send(ctx context.Context, call *Call, f *form) message.Outcome {
	conn, err := c.pool.get(ctx, call, c.route.Timeout)
	if err != nil {
		return refused(err)
	}
	if call.Connected != nil {
		call.Connected()
	}
	_ = conn.SetDeadline(time.Now().Add(c.route.Timeout))

	// A failed write is not the verdict: a server that refuses a request early still sends its answer.
	conn.out = c.request.append(conn.out[:0], call, f)
	var written chan error
	if body := f.body; len(body)+len(conn.out) <= smallBody {
		conn.out = append(conn.out, body...)
		_, _ = conn.Write(conn.out)
	} else {
		written = make(chan error, 1)
		request := net.Buffers{conn.out, body}
		conn.out = nil
		go func() {
			_, err := request.WriteTo(conn.Conn)
			written <- err
		}()
	}

	outcome, reusable := c.readAnswer(conn)
	if written != nil {
		// A consumer that says yes at once may still be reading. Only a failure makes the rest unwanted.
		if !outcome.Done() {
			_ = conn.SetWriteDeadline(time.Now())
		}
		reusable = <-written == nil && reusable
	}
	if outcome.Ending == message.Dropped && !conn.idle.IsZero() {
		outcome.Reused = true
		c.pool.beware()
	}
	if reusable && bodyWasRead(&outcome) {
		c.pool.put(conn)
	} else {
		_ = conn.Close()
	}
	if outcome.HandlerVersion == "" {
		outcome.HandlerVersion = c.route.HandlerVersion
	}
	return outcome
}
