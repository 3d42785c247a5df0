package spool

import (
	"context"
	"runtime/debug"
	"time"
)

// Large is the size from which a request waits its turn to have something in memory.
const Large = 8 << 20

// Way is in or out. Each has its own turn, so that an export can be piped into an import.
type Way int

// A request that needs both would have to take In first.
const (
	In Way = iota
	Out
	ways
)

// Turns lets one request at a time bring something large in, and one take something out, which bounds the memory of any number.
type Turns [ways]chan struct{}

// NewTurns returns turns that nobody has.
func NewTurns() Turns { return Turns{make(chan struct{}, 1), make(chan struct{}, 1)} }

// request belongs to the goroutine that serves it.
type request struct {
	turns Turns
	has   [ways]bool
	// waited is how long its client has taken over the latest large thing.
	waited time.Duration
}

type requestKey struct{}

// Join returns the context of a request that may take turns. leave gives up those that it still has.
func (t Turns) Join(ctx context.Context) (_ context.Context, leave func()) {
	ctx = context.WithValue(ctx, requestKey{}, &request{turns: t})
	return ctx, func() {
		for way := range ways {
			way.Give(ctx)
		}
	}
}

// Take goes before each large thing. It waits for the turn, unless the request has that already or has joined none.
func (w Way) Take(ctx context.Context) error {
	r, joined := ctx.Value(requestKey{}).(*request)
	if !joined {
		return nil
	}
	if !r.has[w] {
		select {
		case r.turns[w] <- struct{}{}:
			r.has[w] = true
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	r.waited = 0
	// The last large thing is garbage by now, which the collector would find only after the next had been added to it.
	debug.FreeOSMemory()
	return nil
}

// Give passes the turn on, if the request has it.
func (w Way) Give(ctx context.Context) {
	if r, joined := ctx.Value(requestKey{}).(*request); joined && r.has[w] {
		r.has[w] = false
		<-r.turns[w]
	}
}

// WaitOnClient runs a read or a write, and tells it how much of limit it may take. While a request has a turn, all
// its waits over one large thing share the limit, so that a trickle cannot keep the others waiting for ever.
func WaitOnClient(ctx context.Context, limit time.Duration, wait func(left time.Duration)) {
	r, joined := ctx.Value(requestKey{}).(*request)
	if !joined || r.has == [ways]bool{} {
		wait(limit)
		return
	}
	began := time.Now()
	wait(limit - r.waited)
	r.waited += time.Since(began)
}
