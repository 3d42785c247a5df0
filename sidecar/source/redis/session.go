package redis

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/outrigger-sidecar/outrigger/sidecar/source"
)

const (
	// sweepEvery is how often we look for abandoned entries, and so the longest that a read blocks.
	sweepEvery = 2 * time.Second
	// replyTimeout is how long a reply may take, which for a window of large entries is a while.
	replyTimeout = time.Minute
	// longestLease keeps renewals frequent enough to notice a lost connection.
	longestLease = 8 * time.Second

	consumerPrefix = "outrigger-"
)

type session struct {
	*stream
	opts     source.Options
	consumer string
	reader   *client // for Receive, which blocks it
	control  *client // for the rest
	stopped  atomic.Bool

	// These belong to Receive.
	history   string          // the ID after which our pending entries are unread, or "" if none is
	skip      map[string]bool // the IDs that were held when history began
	sweepFrom string
	sweepAt   time.Time
	forgetAt  time.Time
	waryUntil time.Time // zero once no read of an earlier session can still be open
	last      string    // the ID last delivered
	decoder   decoder

	mu      sync.Mutex
	held    map[source.Tag]string // entry IDs
	lastTag source.Tag
}

func newSession(s *stream, opts source.Options) *session {
	var waryUntil time.Time
	if opts.Ordered && opts.Known {
		waryUntil = time.Now().Add(sweepEvery + time.Second)
	}
	return &session{
		stream: s, opts: opts, consumer: consumerPrefix + opts.Reader,
		reader: &client{}, control: &client{},
		history: "0", sweepFrom: "0-0", last: "0", waryUntil: waryUntil,
		held: map[source.Tag]string{},
	}
}

func (s *session) Lease() time.Duration { return min(s.claimAfter, longestLease) }

func (s *session) Receive(ctx context.Context, limit int) ([]source.Delivery, error) {
	defer s.reader.Watch(ctx)()
	for {
		batch, err := s.read(ctx, limit)
		switch {
		case len(batch) > 0:
			return batch, nil
		case s.stopped.Load():
			return nil, source.ErrStopped
		case err != nil:
			return nil, s.failure(err)
		}
	}
}

// read makes one step: it claims abandoned entries, reads our pending ones, or else waits for new ones.
func (s *session) read(ctx context.Context, limit int) ([]source.Delivery, error) {
	// With a deadline, the client does the I/O on this goroutine.
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()

	// A session's first sweep comes before its history, so that both are read in one order.
	if !time.Now().Before(s.sweepAt) && (s.history == "" || s.sweepAt.IsZero()) {
		return nil, s.sweep(ctx)
	}
	count := s.reader.B().Xreadgroup().Group(s.group, s.consumer).Count(int64(limit))
	var cmd rueidis.Completed
	if s.history != "" {
		cmd = count.Streams().Key(s.key).Id(s.history).Build()
	} else {
		cmd = count.Block(sweepEvery.Milliseconds()).Streams().Key(s.key).Id(">").Build()
	}
	entries, err := readEntries(s.reader.Do(ctx, cmd))
	switch {
	case err != nil:
	case s.history != "":
		entries, err = s.sift(ctx, entries)
	case !s.waryUntil.IsZero():
		// A blocked read on a connection that was silently lost takes new entries in our name. History has both its and ours.
		entries, s.history, s.skip = nil, s.last, s.heldIDs()
		if time.Now().After(s.waryUntil) {
			s.waryUntil = time.Time{}
		}
	}
	if err != nil {
		return nil, err
	}
	return s.deliver(ctx, entries)
}

func (s *session) deliver(ctx context.Context, entries []entry) ([]source.Delivery, error) {
	if slices.ContainsFunc(entries, entry.counted) {
		if err := s.checkEpoch(ctx); err != nil {
			return nil, err
		}
	}
	batch := make([]source.Delivery, len(entries))
	lacking := false
	for i, e := range entries {
		lacking = !s.decoder.decode(&batch[i].Message, e, s.key, s.field) || lacking
	}
	if lacking {
		s.opts.Warn(source.Warning{Text: fmt.Sprintf(
			"some entries have no field %q, so all their fields are delivered as one JSON object; check the URL's field=", s.field)})
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for i, e := range entries {
		s.lastTag++
		s.held[s.lastTag], s.last = e.id, e.id
		batch[i].Receipt.Tag = s.lastTag
	}
	return batch, nil
}

func (s *session) Ack(ctx context.Context, tags []source.Tag) error {
	err := s.control.Do(ctx, s.control.B().Xack().Key(s.key).Group(s.group).Id(s.ids(tags)...).Build()).Error()
	// Only now, so that a history read in between skips them.
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, tag := range tags {
		delete(s.held, tag)
	}
	return s.failure(err)
}

func (s *session) ids(tags []source.Tag) []string {
	ids := make([]string, len(tags))
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, tag := range tags {
		ids[i] = s.held[tag]
	}
	return ids
}

func (s *session) heldIDs() map[string]bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return setOf(maps.Values(s.held))
}

func (s *session) Renew(ctx context.Context, tags []source.Tag) error {
	defer s.control.Watch(ctx)()
	if len(tags) == 0 {
		return s.failure(s.control.Do(ctx, s.control.B().Ping().Build()).Error())
	}
	wanted := setOf(slices.Values(s.ids(tags)))
	gone, err := s.setIdle(ctx, 0, func(id string) bool { return wanted[id] })
	if gone > 0 {
		s.opts.Warn(source.Warning{Text: s.trimmed()})
	}
	return s.failure(err)
}

// Stop cuts the blocked read. Any entries on their way stay pending under our name, and Close hands them back.
func (s *session) Stop(context.Context) error {
	s.stopped.Store(true)
	s.reader.Cut()
	return nil
}

// Close makes our pending entries look abandoned, so that another replica need not wait for them.
func (s *session) Close(ctx context.Context, _ []source.Tag) error {
	defer s.disconnect()
	defer s.control.Watch(ctx)()
	s.reader.Cut()
	gone, err := s.setIdle(ctx, s.claimAfter, func(string) bool { return true })
	s.reportLost(gone)
	return s.failure(err)
}

func (s *session) disconnect() {
	s.reader.close()
	s.control.close()
}

func (s *session) failure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("lost the Redis stream: %w", s.explain(err))
}
