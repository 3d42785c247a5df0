package trail

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/gammazero/deque"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/stream"
)

// Service holds the operations.
type Service struct {
	Store store.Reader
}

// List yields the matching entries that the caller may see, oldest first. Any role may ask.
func (s *Service) List(ctx context.Context, c access.Caller, q Query) iter.Seq2[Record, error] {
	return stream.Of(func(send func(Record) bool) error {
		f, err := s.newFilter(ctx, c, q)
		if err != nil {
			return err
		}
		end := s.Store.LogHead().Seq
		if q.Before > 0 {
			end = min(end, q.Before-1)
		}
		if q.Limit == 0 {
			return s.between(ctx, f, 0, end, send)
		}
		// The latest are sought in stretches from the end, so that a long log is not read whole.
		var latest []Record
		for stretch := uint64(q.Limit); end > 0 && len(latest) < q.Limit; stretch *= 2 {
			var found deque.Deque[Record]
			start := end - min(end, stretch)
			err := s.between(ctx, f, start, end, func(r Record) bool {
				if found.PushBack(r); found.Len()+len(latest) > q.Limit {
					found.PopFront()
				}
				return true
			})
			if err != nil {
				return err
			}
			latest, end = append(slices.Collect(found.Iter()), latest...), start
		}
		slices.Values(latest)(send)
		return nil
	})
}

// between sends the matching entries after start, up to and including end.
func (s *Service) between(ctx context.Context, f *filter, start, end uint64, send func(Record) bool) error {
	// The entry at start is read only for its hash, which the next one carries.
	for r, err := range records(ctx, s.Store, store.LogHead{Seq: max(start, 1) - 1}) {
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		if r.Seq > end || r.Seq > start && f.match(&r.Act) && !send(r) {
			break
		}
	}
	return nil
}

// Head returns the end of the log. It gives nothing away, so any role may ask.
func (s *Service) Head() Head { return headOf(s.Store.LogHead()) }

// Verify checks the stored log, and that it still leads to a head exported earlier, if one is given.
func (s *Service) Verify(ctx context.Context, c access.Caller, head string) (Verdict, error) {
	if err := c.Need(config.RoleApprover, "verify the audit log"); err != nil {
		return Verdict{}, err
	}
	anchor, err := parseHead("head", head)
	if err != nil {
		return Verdict{}, err
	}
	// Entries may be added meanwhile, so the walk ends at the head of this moment.
	log, end := chain{anchor: anchor}, s.Store.LogHead()
	for entry, err := range s.Store.Log(ctx, 0) {
		if errors.Is(err, store.ErrDamaged) {
			log.fail(Unreadable, "entry %d fails its checksum, so it was changed or damaged on disk", log.last.Seq+1)
			break
		}
		if err = errors.Join(err, ctx.Err()); err != nil {
			return Verdict{}, err
		}
		if log.last.Seq == end.Seq || !log.add(entry) {
			break
		}
	}
	switch {
	case log.found.Fault != "":
	case log.last.Seq < end.Seq:
		log.fail(Truncated, "the log ends before the store's own head: %s missing", entries(log.last.Seq+1, end.Seq))
	case log.last != end:
		log.fail(Rewritten, "the last entry does not have the hash of the store's own head, so the log was rewritten")
	}
	return log.verdict(), nil
}
