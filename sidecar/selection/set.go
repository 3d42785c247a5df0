package selection

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/outrigger-sidecar/outrigger/sidecar/audit"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// Set is a query that has been checked, with its times fixed and the caller's limits applied.
type Set struct {
	// Filter is all of the query but its IDs, payload tests and limit.
	Filter store.Selection
	// Scope describes the query for the audit.
	Scope audit.Scope

	store store.Reader
	ids   []message.ID
	tests []test
	limit int
}

// OnlyFilter says whether Filter alone decides what is in the set.
func (s *Set) OnlyFilter() bool { return len(s.ids)+len(s.tests)+s.limit == 0 }

// All yields the letters that match now, oldest first, without stories.
func (s *Set) All(ctx context.Context) iter.Seq2[message.Letter, error] {
	return func(yield func(message.Letter, error) bool) {
		taken := 0
		for l, err := range s.tested(ctx, s.candidates(ctx)) {
			if taken++; !yield(l, err) || err != nil || taken == s.limit {
				return
			}
		}
	}
}

// tested leaves out the letters whose payloads fail a test.
func (s *Set) tested(ctx context.Context, letters iter.Seq2[message.Letter, error]) iter.Seq2[message.Letter, error] {
	if len(s.tests) == 0 {
		return letters
	}
	return func(yield func(message.Letter, error) bool) {
		for f, err := range store.FetchEach(s.store, letters) {
			passes := false
			if err == nil {
				passes, err = s.test(ctx, f.From, &f.Letter)
			}
			if (passes || err != nil) && !yield(f.Letter, err) {
				return
			}
		}
	}
}

func (s *Set) candidates(ctx context.Context) iter.Seq2[message.Letter, error] {
	if len(s.ids) == 0 {
		return s.store.Letters(ctx, s.Filter)
	}
	return func(yield func(message.Letter, error) bool) {
		for _, id := range s.ids {
			l, err := s.store.Letter(ctx, id)
			if errors.Is(err, store.ErrNotFound) || err == nil && !s.Filter.Match(&l) {
				continue
			}
			if l.Story = (message.Story{}); !yield(l, err) {
				return
			}
		}
	}
}

func (s *Set) test(ctx context.Context, from store.Contents, l *message.Letter) (bool, error) {
	m, err := from.Payload(ctx, l.ID, l.Revision)
	switch {
	case errors.Is(err, store.ErrNotFound): // it was delivered or purged meanwhile
		return false, nil
	case err != nil:
		return false, fmt.Errorf("cannot read the payload of letter %s: %w", l.ID, err)
	}
	return !slices.ContainsFunc(s.tests, func(t test) bool { return !t.passes(&m) }), ctx.Err()
}
