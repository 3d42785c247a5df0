package inbox

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/source"
	"github.com/outrigger-sidecar/outrigger/sidecar/spool"
)

// smallBody is what a post may send without waiting for room.
const smallBody = 64 << 10

// bodyReader reads one post's body. A large one first waits for room in memory, which release gives back.
type bodyReader struct {
	Door
	w    http.ResponseWriter
	r    *http.Request
	room int64
}

func (b *bodyReader) read() ([]byte, error) {
	switch size := b.r.ContentLength; {
	case size > b.MaxSize:
		return nil, b.tooLarge()
	case size < 0:
		return b.readUndeclared()
	default:
		if err := b.awaitRoom(size); err != nil {
			return nil, err
		}
		body := make([]byte, size)
		_, err := io.ReadFull(b.r.Body, body)
		return body, b.explain(err)
	}
}

// readUndeclared takes a body for small until it proves otherwise, and then for as large as it may be.
func (b *bodyReader) readUndeclared() ([]byte, error) {
	in := http.MaxBytesReader(b.w, b.r.Body, b.MaxSize)
	b.startClock()
	head, err := io.ReadAll(io.LimitReader(in, smallBody+1))
	if err != nil || len(head) <= smallBody {
		return head, b.explain(err)
	}
	if err := b.awaitRoom(b.MaxSize); err != nil {
		return nil, err
	}
	var whole spool.Spool
	if _, err := io.Copy(&whole, io.MultiReader(bytes.NewReader(head), in)); err != nil {
		return nil, b.explain(err)
	}
	return whole.Bytes(), nil
}

// awaitRoom does not count its wait against the sender.
func (b *bodyReader) awaitRoom(size int64) error {
	defer b.startClock()
	if size <= smallBody {
		return nil
	}
	ctx, cancel := context.WithTimeout(b.r.Context(), patience)
	defer cancel()
	room := min(size, source.MaxBytes)
	if b.Inbox.room.Acquire(ctx, room) != nil {
		return problem.Unavailable.Errorf("too many large messages are being posted at once; post it again")
	}
	b.room = room
	return nil
}

func (b *bodyReader) release() { b.Inbox.room.Release(b.room) }

func (b *bodyReader) startClock() {
	_ = http.NewResponseController(b.w).SetReadDeadline(time.Now().Add(patience))
}

func (b *bodyReader) explain(err error) error {
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return b.tooLarge()
	}
	if err != nil {
		return problem.Invalid.Errorf("the body did not arrive whole (%s); post it again", err)
	}
	return nil
}

func (b *bodyReader) tooLarge() error {
	return problem.TooLarge.Errorf("the message is larger than the route's max_size (%s); send less, or raise it", humanize.IBytes(uint64(b.MaxSize)))
}
