package store

import (
	"context"
	"iter"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// Contents is the part of a Reader that reads one letter at a time.
type Contents interface {
	// Letter returns a letter with its story, or ErrNotFound.
	Letter(ctx context.Context, id message.ID) (message.Letter, error)
	// Payload returns one revision of a letter's message, or ErrNotFound.
	Payload(ctx context.Context, id message.ID, revision int) (message.Message, error)
}

// Fetcher is a store where a read costs a round trip, which many letters can share.
type Fetcher interface {
	Fetch(ids []message.ID) Contents
}

// Fetch returns the quickest way for one goroutine to read these letters and no others. It may hold some megabytes of their payloads.
func Fetch(r Reader, ids []message.ID) Contents {
	if f, ok := r.(Fetcher); ok {
		return f.Fetch(ids)
	}
	return r
}

// Fetched is a listed letter, and where to read the rest of it.
type Fetched struct {
	Letter message.Letter
	From   Contents
}

// FetchEach is Fetch for a listing, a bounded part at a time.
func FetchEach(r Reader, letters iter.Seq2[message.Letter, error]) iter.Seq2[Fetched, error] {
	const mostLetters, mostBytes = 256, 4 << 20
	return func(yield func(Fetched, error) bool) {
		var part []message.Letter
		var size int64
		flush := func() bool {
			ids := make([]message.ID, len(part))
			for i := range part {
				ids[i] = part[i].ID
			}
			from := Fetch(r, ids)
			for i := range part {
				if !yield(Fetched{part[i], from}, nil) {
					return false
				}
			}
			part, size = part[:0], 0
			return true
		}
		for l, err := range letters {
			if err != nil {
				_ = flush() && yield(Fetched{}, err)
				return
			}
			part, size = append(part, l), size+l.Size*int64(1+l.Revision)
			if (len(part) == mostLetters || size >= mostBytes) && !flush() {
				return
			}
		}
		flush()
	}
}
