package consumer

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// connection is a kept-alive connection with its buffers.
type connection struct {
	net.Conn
	// socket is the connection beneath any TLS.
	socket net.Conn
	limit  io.LimitedReader
	in     *bufio.Reader
	out    []byte
	// idle is when it was last put back, and zero for a new one.
	idle time.Time
	// success is the last answer, if it was one and came in one read.
	success struct {
		answer  []byte
		outcome message.Outcome
	}
}

// pool hands out the most recently used connection, so that spare ones can expire.
type pool struct {
	to config.Target

	mu     sync.Mutex
	idle   []*connection
	reaper *time.Timer
	// wary says that the consumer may close connections without saying so. None is
	// used twice until one, kept as a witness, is found to have stayed open.
	wary bool
}

const (
	// maxIdle is below the keep-alive time of common servers (gunicorn's is two seconds). A server
	// that closes an idle connection just as we use it looks like one that crashed on the message.
	maxIdle = time.Second
	// justUsed is too short a time for a check of the connection to tell us anything.
	justUsed    = time.Millisecond
	dialTimeout = 10 * time.Second
)

func (p *pool) get(ctx context.Context, call *Call, timeout time.Duration) (*connection, error) {
	for conn := p.pop(); conn != nil; conn = p.pop() {
		if idle := call.Began.Sub(conn.idle); !call.Fresh && (idle < justUsed || idle < maxIdle && quiet(conn.socket)) {
			return conn, nil
		}
		_ = conn.Close()
	}
	return p.dial(ctx, timeout)
}

func (p *pool) dial(ctx context.Context, timeout time.Duration) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, min(timeout, dialTimeout))
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, p.to.Network, p.to.Address)
	if err != nil {
		return nil, err
	}
	conn := &connection{Conn: socket, socket: socket}
	if p.to.TLS {
		host, _, _ := net.SplitHostPort(p.to.Address)
		secured := tls.Client(socket, &tls.Config{ServerName: host})
		if err := secured.HandshakeContext(ctx); err != nil {
			_ = socket.Close()
			return nil, err
		}
		conn.Conn = secured
	}
	conn.limit.R = conn.Conn
	conn.in = bufio.NewReader(&conn.limit)
	return conn, nil
}

func (p *pool) pop() *connection {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.idle) - 1
	if last < 0 || p.wary {
		return nil
	}
	conn := p.idle[last]
	p.idle = slices.Delete(p.idle, last, last+1)
	return conn
}

func (p *pool) put(conn *connection) {
	conn.idle = time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.wary && len(p.idle) > 0 {
		_ = conn.socket.Close()
		return
	}
	p.idle = append(p.idle, conn)
	p.reapLater()
}

// beware takes the news that a kept connection was dropped.
func (p *pool) beware() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wary = true
}

func (p *pool) reapLater() {
	if p.reaper == nil && len(p.idle) > 0 {
		p.reaper = time.AfterFunc(maxIdle/2, func() { p.expire(time.Now().Add(-maxIdle / 2)) })
	}
}

// expire closes the connections that have been idle since before a time.
func (p *pool) expire(before time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = slices.DeleteFunc(p.idle, func(conn *connection) bool {
		stale := conn.idle.Before(before)
		if stale {
			p.wary = p.wary && !quiet(conn.socket)
			_ = conn.socket.Close()
		}
		return stale
	})
	if p.reaper != nil {
		p.reaper.Stop()
	}
	p.reaper = nil
	p.reapLater()
}
