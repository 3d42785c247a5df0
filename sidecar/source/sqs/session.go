package sqs

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/source"
)

// linger is how long a delete waits for others to share its call.
const linger = 250 * time.Millisecond

// session is a run of calls. SQS has no connection to lose, so it ends only when a call fails all its tries.
type session struct {
	*client
	opts source.Options
	// batch is the fewest messages that are worth a call.
	batch int

	alive   context.Context // ends with the cause of a failure, or at Close
	fail    context.CancelCauseFunc
	stopped chan struct{}
	polls

	deleting sync.Mutex // is held through each flush
	late     *time.Timer

	mu      sync.Mutex
	held    map[source.Tag]receipt
	lastTag source.Tag
	// inGroup counts the held messages of each FIFO group. A standard queue's are all in "".
	inGroup map[string]int
	// acked are the handles that await deletion.
	acked []string
}

type receipt struct {
	handle, group string
	// ahead says that Receive has not yet returned it, so the feed cannot ask for its renewal.
	ahead bool
}

func (q *queue) Open(ctx context.Context, opts source.Options) (source.Session, error) {
	c, err := q.connect(ctx)
	if err != nil {
		return nil, err
	}
	s := &session{
		client: c, opts: opts, batch: min(max(opts.Window/2, 1), maxBatch),
		stopped: make(chan struct{}), held: map[source.Tag]receipt{}, inGroup: map[string]int{},
	}
	s.alive, s.fail = context.WithCancelCause(context.Background())
	s.preparePolls(s.alive)
	if text := c.redriveWarning(); text != "" {
		opts.Warn(source.Warning{Text: text})
	}
	return s, nil
}

func (s *session) Lease() time.Duration { return s.lease }

// Ack deletes in whole batches. The rest lingers, unless nothing more can join it, or a FIFO group is locked until it goes.
func (s *session) Ack(ctx context.Context, tags []source.Tag) error {
	s.mu.Lock()
	urgent := false
	for _, tag := range tags {
		r := s.held[tag]
		delete(s.held, tag)
		s.acked = append(s.acked, r.handle)
		if s.inGroup[r.group]--; s.inGroup[r.group] == 0 {
			delete(s.inGroup, r.group)
			urgent = true
		}
	}
	s.mu.Unlock()
	s.moreRoom.Raise()
	if err := s.flush(ctx, urgent); err != nil {
		return err
	}
	return context.Cause(s.alive)
}

// flush deletes what is acked: all of it, or only as much as fills its calls.
func (s *session) flush(ctx context.Context, all bool) error {
	s.deleting.Lock()
	defer s.deleting.Unlock()
	s.mu.Lock()
	n := len(s.acked)
	if !all {
		n -= n % maxBatch
	}
	handles := s.acked[:n:n]
	s.acked = s.acked[n:]
	leftOver := len(s.acked) > 0
	s.mu.Unlock()

	if n > 0 && s.late != nil {
		s.late.Stop()
		s.late = nil
	}
	if leftOver && s.late == nil {
		s.late = time.AfterFunc(linger, s.flushLate)
	}
	return s.delete(ctx, handles)
}

func (s *session) flushLate() {
	if s.alive.Err() != nil {
		return // Close flushes
	}
	// Close must not cut this short, as nothing would send those deletes again.
	ctx, cancel := context.WithTimeout(context.Background(), min(s.lease, callLimit))
	defer cancel()
	if err := s.flush(ctx, true); err != nil {
		s.fail(err)
	}
}

func (s *session) Renew(ctx context.Context, tags []source.Tag) error {
	s.mu.Lock()
	handles := make([]string, 0, len(tags))
	for _, tag := range tags {
		handles = append(handles, s.held[tag].handle)
	}
	for _, r := range s.held {
		if r.ahead {
			handles = append(handles, r.handle)
		}
	}
	s.mu.Unlock()
	if err := s.hide(ctx, handles, s.lease); err != nil {
		return err
	}
	return context.Cause(s.alive)
}

func (s *session) Stop(context.Context) error {
	close(s.stopped)
	time.AfterFunc(pollGrace, s.cutPolls)
	return nil
}

// Close also hands back what a poll brought too late for Receive.
func (s *session) Close(ctx context.Context, _ []source.Tag) error {
	s.fail(context.Canceled)
	s.running.Wait()
	// The deletes go first, or a FIFO group could come back with messages that are done.
	err := s.flush(ctx, true)
	s.mu.Lock()
	var handles []string
	for _, r := range s.held {
		handles = append(handles, r.handle)
	}
	s.mu.Unlock()
	return errors.Join(err, s.hide(ctx, handles, 0))
}
