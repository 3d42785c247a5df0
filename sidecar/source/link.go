package source

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/await"
)

const (
	// callTimeout bounds each call but Receive; a broker that is slower counts as lost.
	callTimeout = 15 * time.Second
	// lastWords bounds the goodbye to a session that has failed.
	lastWords = 2 * time.Second
	// stopGrace is how long after Stop a silent broker can keep Receive waiting.
	stopGrace = 2 * time.Second
	// defaultBeat is how often a session without leases is checked.
	defaultBeat = 2 * time.Second
	// linger is how long a nearly full window waits for more room, so that reads stay large.
	linger = 2 * time.Millisecond
)

// link is a Feed's account of one session.
type link struct {
	id      uint32
	session Session
	window  int
	acked   await.Signal // wakes tend
	freed   await.Signal // wakes pump
	spare   []Tag        // the last batch of acks, kept for its memory
	// asked is what pump's last Receive could still have brought. A broker may go on sending that.
	asked int

	// Feed.mu guards the rest.
	held map[Tag]holding // every unacked tag
	// bytes is the size of all that is held, and typical the size that the next message is expected to have.
	bytes, typical int64
	beats          uint64
	acks           []Tag
}

type holding struct {
	beat uint64 // in which it came
	size int64
}

func newLink(id uint32, session Session, window int) *link {
	// A broker is asked for a number of messages, not of bytes, so the first reads are small.
	return &link{id: id, session: session, window: window, acked: await.NewSignal(), freed: await.NewSignal(), held: map[Tag]holding{}, typical: MaxBytes / 4}
}

func (l *link) hold(batch []Delivery) {
	before := l.bytes
	for i := range batch {
		d := &batch[i]
		d.Receipt.Session = l.id
		size := d.Message.Size()
		// A broker may deliver again under a tag that is still held.
		l.bytes += size - l.held[d.Receipt.Tag].size
		l.held[d.Receipt.Tag] = holding{l.beats, size}
	}
	l.typical = max((l.bytes-before)/int64(max(len(batch), 1)), l.typical/4, 1)
}

// fits returns how many more messages are likely to fit in MaxBytes. The last may pass it, so that any size gets through.
func (l *link) fits() int {
	return int(max(MaxBytes-l.bytes+l.typical-1, 0) / l.typical)
}

func (l *link) queueAcks(receipts []Receipt) bool {
	before := len(l.acks)
	for _, r := range receipts {
		if h, ok := l.held[r.Tag]; ok && r.Session == l.id {
			l.bytes -= h.size
			delete(l.held, r.Tag)
			l.acks = append(l.acks, r.Tag)
		}
	}
	return len(l.acks) > before
}

// beat is the time between renewals. A message sits out its first beat, so it
// is renewed with half of its lease to spare, and a quick one never is.
func (l *link) beat() time.Duration {
	if leased, ok := l.session.(Leased); ok {
		return max(leased.Lease()/4, time.Millisecond)
	}
	return defaultBeat
}

// serve runs a session until it fails or the feed closes.
func (f *Feed) serve(l *link) {
	f.mu.Lock()
	f.link = l
	f.mu.Unlock()
	f.noteUp()

	ctx, fail := context.WithCancelCause(f.alive)
	defer fail(nil)
	reading, stopReading := context.WithCancel(ctx)
	pumped := make(chan struct{})
	go func() {
		defer close(pumped)
		if err := f.pump(reading, l); errors.Is(err, ErrStopped) {
			f.drain()
		} else if reading.Err() == nil {
			fail(err)
		}
	}()
	err := f.tend(ctx, l, pumped)
	stopReading()
	<-pumped
	if err == nil {
		err = f.sendAcks(ctx, l)
	}

	f.mu.Lock()
	f.link, f.buffer = nil, nil
	unacked := slices.Sorted(maps.Keys(l.held))
	f.mu.Unlock()

	timeout := callTimeout
	if err != nil {
		timeout = lastWords
		f.noteDown(err)
	} else {
		f.noteClosed()
	}
	if f.stopping.Err() != nil {
		f.drain()
	}
	goodbye, cancel := context.WithTimeout(f.alive, timeout)
	defer cancel()
	if closeErr := l.session.Close(goodbye, unacked); err == nil {
		f.closeErr = closeErr
	} else if f.closing.Err() != nil {
		f.closeErr = err
	}
}

// pump moves batches from the session to the buffer while the window has room.
func (f *Feed) pump(ctx context.Context, l *link) error {
	for {
		room, err := f.awaitRoom(ctx, l)
		if err != nil {
			return err
		}
		batch, err := l.session.Receive(ctx, room)
		if err != nil {
			return err
		}
		l.asked = room - len(batch)
		f.mu.Lock()
		l.hold(batch)
		switch {
		case f.drained: // too late for Receive; Close hands them back
		case f.buffer == nil:
			f.buffer = batch
		default:
			f.buffer = append(f.buffer, batch...)
		}
		f.mu.Unlock()
		f.arrived.Raise()
	}
}

// awaitRoom returns how many more messages the window holds.
func (f *Feed) awaitRoom(ctx context.Context, l *link) (int, error) {
	var lingered <-chan time.Time
	for enough := max(l.window/4, 1); ; {
		f.mu.Lock()
		room, stopping := l.window-len(l.held), f.stopping.Err() != nil
		if f.wide {
			room = min(room+l.window, l.window)
		}
		// A window that narrows still takes what was asked for, since nothing renews a message until it is held.
		room = max(room, l.asked)
		// After a stop, all that can come is already on its way.
		if !stopping {
			room = min(room, l.fits())
		}
		f.mu.Unlock()

		switch {
		case room >= enough, room > 0 && stopping:
			return room, nil
		case stopping:
			return 0, ErrStopped // with a full window, nothing is on its way
		case room > 0 && lingered == nil:
			lingered = time.After(linger)
		}
		select {
		case <-l.freed:
		case <-lingered:
			enough = 1
		case <-f.stopping.Done():
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

// tend makes every call on the session but Receive and Close. It returns nil
// once the feed is closing and has no more to read.
func (f *Feed) tend(ctx context.Context, l *link, pumped <-chan struct{}) error {
	beat := time.NewTicker(l.beat())
	defer beat.Stop()

	// Each of these turns nil once it has happened.
	stopping, closing := f.stopping.Done(), f.closing.Done()
	var late <-chan time.Time
	for stopping != nil || closing != nil || pumped != nil {
		var err error
		select {
		case <-l.acked:
			err = f.sendAcks(ctx, l)
		case <-beat.C:
			err = f.renew(ctx, l)
		case <-stopping:
			stopping, late = nil, time.After(stopGrace)
			err = call(ctx, l.session.Stop)
		case <-closing:
			closing = nil
		case <-pumped:
			pumped = nil
		case <-late:
			pumped = nil
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sendAcks sends as one batch whatever was queued during the last call.
func (f *Feed) sendAcks(ctx context.Context, l *link) error {
	f.mu.Lock()
	tags := l.acks
	l.acks, l.spare = l.spare[:0], tags
	f.mu.Unlock()
	if len(tags) == 0 {
		return nil
	}
	return call(ctx, func(ctx context.Context) error { return l.session.Ack(ctx, tags) })
}

func (f *Feed) renew(ctx context.Context, l *link) error {
	var tags []Tag
	f.mu.Lock()
	for tag, h := range l.held {
		if h.beat < l.beats {
			tags = append(tags, tag)
		}
	}
	l.beats++
	f.mu.Unlock()
	slices.Sort(tags)
	return call(ctx, func(ctx context.Context) error { return l.session.Renew(ctx, tags) })
}

func call(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return do(ctx)
}
