package source

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/await"
)

const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 3 * time.Second
	// steadyAfter is how long a session must last for the next retry to be quick again.
	steadyAfter = 5 * time.Second
	openTimeout = 30 * time.Second
)

// Feed reads a Source across any number of connections. It holds at most
// Options.Window messages or about MaxBytes unacked, and renews their leases until they are acked.
type Feed struct {
	src Source
	log *slog.Logger

	stopping context.Context // ends at Stop
	stop     context.CancelFunc
	closing  context.Context // ends at Close
	close    context.CancelFunc
	alive    context.Context // ends when Close will wait no longer
	abort    context.CancelFunc

	arrived  await.Signal // wakes Receive
	done     chan struct{}
	closeErr error // written before done closes

	mu      sync.Mutex
	link    *link      // nil while disconnected
	buffer  []Delivery // all from link
	drained bool       // nothing more will join buffer
	wide    bool
	status  Status
	warned  map[string]time.Time
}

// NewFeed starts connecting in the background. The caller must Close the feed.
func NewFeed(src Source, opts Options, log *slog.Logger) *Feed {
	f := &Feed{
		src:     src,
		log:     log.With("source", src.String()),
		arrived: await.NewSignal(),
		done:    make(chan struct{}),
		status:  Status{Since: time.Now()},
		warned:  map[string]time.Time{},
	}
	f.alive, f.abort = context.WithCancel(context.Background())
	f.closing, f.close = context.WithCancel(f.alive)
	f.stopping, f.stop = context.WithCancel(f.closing)
	opts.Window = max(opts.Window, 1)
	opts.Warn = f.warn
	go f.run(opts)
	context.AfterFunc(f.stopping, func() {
		// Apart from run, which a silent broker can hold up.
		select {
		case <-time.After(stopGrace):
			f.drain()
		case <-f.done:
		}
	})
	return f
}

// Receive waits, through any reconnects, for at least one message, and returns
// at most limit in a slice that the caller owns. Its only errors are ctx's and
// ErrStopped. One goroutine calls it at a time.
func (f *Feed) Receive(ctx context.Context, limit int) ([]Delivery, error) {
	for {
		f.mu.Lock()
		n := min(len(f.buffer), max(limit, 1))
		batch, drained := f.buffer[:n:n], f.drained
		if f.buffer = f.buffer[n:]; len(f.buffer) == 0 {
			f.buffer = nil // lets go of the bodies
		}
		f.mu.Unlock()

		if n > 0 {
			return batch, nil
		}
		if drained {
			return nil, ErrStopped
		}
		select {
		case <-f.arrived:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Ack queues acks and never blocks. It drops a repeated receipt, and one from a
// connection that has ended, whose message the broker will deliver again.
func (f *Feed) Ack(receipts ...Receipt) {
	f.mu.Lock()
	l := f.link
	queued := l != nil && l.queueAcks(receipts)
	f.mu.Unlock()
	if queued {
		l.acked.Raise()
		l.freed.Raise()
	}
}

// Widen lets the feed hold twice its window, or only the one again. A broker that pushes keeps to the one.
func (f *Feed) Widen(wide bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.wide = wide
}

// Stop asks the broker for no more, without waiting. Receive returns what was
// already on its way, then ErrStopped. Acks and renewals go on until Close.
func (f *Feed) Stop() { f.stop() }

// Close sends the queued acks and waits for the broker to have them, hands back
// all that is unacked, and disconnects. If ctx ends first, it cuts the connection.
func (f *Feed) Close(ctx context.Context) error {
	defer f.abort()
	f.close()
	select {
	case <-f.done:
		return f.closeErr
	case <-ctx.Done():
		return ctx.Err()
	}
}

// run keeps one session open until the feed stops.
func (f *Feed) run(opts Options) {
	defer close(f.done)
	defer f.drain()

	delay := firstRetry
	for id := uint32(1); f.stopping.Err() == nil; id++ {
		session, err := f.open(opts)
		if err == nil {
			opts.Known = true
			opened := time.Now()
			f.serve(newLink(id, session, opts.Window))
			if time.Since(opened) >= steadyAfter {
				delay = firstRetry
			}
		} else if f.stopping.Err() == nil {
			f.noteDown(err)
		}
		await.Sleep(f.stopping, delay/2+rand.N(delay/2))
		delay = min(2*delay, lastRetry)
	}
}

func (f *Feed) open(opts Options) (Session, error) {
	ctx, cancel := context.WithTimeout(f.stopping, openTimeout)
	defer cancel()
	return f.src.Open(ctx, opts)
}

// drain lets Receive end once the buffer is empty.
func (f *Feed) drain() {
	f.mu.Lock()
	f.drained = true
	f.mu.Unlock()
	f.arrived.Raise()
}
