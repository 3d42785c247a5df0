package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outrigger-sidecar/outrigger/sidecar/await"
	"github.com/outrigger-sidecar/outrigger/sidecar/source"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/internal/wire"
)

// session is one membership of the group. It outlives dropped connections, which the client mends.
type session struct {
	admin    *admin
	reader   *client
	instance string
	warn     func(source.Warning)
	opened   chan struct{} // closes once the group has a place to start from

	alive    context.Context // ends with the cause of a failure, or at Close
	fail     context.CancelCauseFunc
	reading  context.Context // ends sooner, at Stop
	stop     context.CancelCauseFunc
	progress await.Signal // wakes keepCommitting
	workers  sync.WaitGroup

	committing sync.Mutex // keeps commits in order, and guards noteLimit
	noteLimit  int

	mu         sync.Mutex
	acked      sync.Cond
	partitions map[int32]*partition
	held       map[source.Tag]origin
	lastTag    source.Tag
}

// origin is where a delivery came from.
type origin struct {
	partition *partition
	offset    int64
}

func (t *topic) Open(ctx context.Context, opts source.Options) (source.Session, error) {
	a, err := t.connect(ctx)
	if errors.Is(err, errNoTopic) {
		t.start.StreamMissing()
	}
	if err != nil {
		return nil, err
	}
	s := &session{
		admin: a, instance: instanceID(opts.Reader, t.name), warn: opts.Warn, noteLimit: maxNote,
		opened: make(chan struct{}), progress: await.NewSignal(), partitions: map[int32]*partition{}, held: map[source.Tag]origin{},
	}
	s.acked.L = &s.mu
	s.alive, s.fail = context.WithCancelCause(context.Background())
	s.reading, s.stop = context.WithCancelCause(s.alive)
	if err := s.join(ctx, opts.Known); err != nil {
		if s.fail(err); s.reader != nil {
			s.reader.close()
		}
		a.close()
		return nil, err
	}
	close(s.opened)
	s.workers.Go(s.keepCommitting)
	if opts.Whole {
		if err := s.awaitWhole(ctx); err != nil {
			goodbye, cancel := context.WithTimeout(context.WithoutCancel(ctx), wire.DialTimeout)
			defer cancel()
			_ = s.Close(goodbye, nil) // err is what matters
			return nil, err
		}
	}
	return s, nil
}

func (s *session) Receive(ctx context.Context, limit int) ([]source.Delivery, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.reading, cancel)()
	for s.reading.Err() == nil && ctx.Err() == nil {
		batch, err := s.take(s.reader.PollRecords(ctx, limit))
		switch {
		case err != nil && ctx.Err() == nil:
			s.fail(s.admin.explain(err))
		case len(batch) > 0:
			return batch, nil
		}
	}
	if s.reading.Err() != nil {
		return nil, context.Cause(s.reading)
	}
	return nil, ctx.Err()
}

func (s *session) take(fetches kgo.Fetches) (batch []source.Delivery, err error) {
	batch = make([]source.Delivery, 0, fetches.NumRecords())
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, fetch := range fetches {
		for _, t := range fetch.Topics {
			for _, f := range t.Partitions {
				if trouble := s.judge(t.TopicID, f.Err); trouble != nil {
					return nil, trouble
				}
				batch = s.takeRecords(batch, &f)
			}
		}
	}
	return batch, nil
}

// judge returns the error, if any, with which a fetch ends the session.
func (s *session) judge(from topicID, err error) error {
	if from != s.admin.id && from != (topicID{}) || errors.Is(err, kerr.UnknownTopicID) {
		return s.admin.wasDeleted()
	}
	if _, truncated := errors.AsType[*kgo.ErrDataLoss](err); truncated {
		s.warn(source.Warning{Text: fmt.Sprintf("a partition of topic %q was cut back, so records that its producers sent may be gone; "+
			"check unclean.leader.election.enable and min.insync.replicas", s.admin.name)})
		return nil
	}
	return err
}

func (s *session) takeRecords(batch []source.Delivery, f *kgo.FetchPartition) []source.Delivery {
	p := s.partitions[f.Partition]
	if p == nil || p.leaving || len(f.Records) == 0 {
		return batch
	}
	switch first := f.Records[0].Offset; {
	case first < p.next:
		// The log was cut back, and its offsets now name other records.
		p = newPartition(mark{offset: first, epoch: noEpoch})
		s.partitions[f.Partition] = p
	case p.next >= 0 && min(first, f.LogStartOffset) > p.next:
		s.warn(source.Warning{Lost: int(min(first, f.LogStartOffset) - p.next), Text: fmt.Sprintf(
			"topic %q deleted records before group %q had finished them; raise its retention", s.admin.name, s.admin.group)})
	}
	for _, r := range f.Records {
		// The end of a transaction takes an offset, which is committed so that the group shows no lag.
		if p.read(r.Offset, r.LeaderEpoch) || r.Attrs.IsControl() {
			s.noteProgress(p)
			continue
		}
		s.lastTag++
		s.held[s.lastTag], p.held[r.Offset] = origin{p, r.Offset}, r.LeaderEpoch
		batch = append(batch, source.Delivery{Message: decode(r, s.admin.id), Receipt: source.Receipt{Tag: s.lastTag}})
	}
	return batch
}

// Ack only takes note. The commit follows within commitEvery.
func (s *session) Ack(_ context.Context, tags []source.Tag) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, tag := range tags {
		if at, ok := s.held[tag]; ok {
			delete(s.held, tag)
			delete(at.partition.held, at.offset)
			s.noteProgress(at.partition)
		}
	}
	s.acked.Broadcast()
	return context.Cause(s.alive)
}

// Renew has no lease to renew, as the client sends heartbeats. It checks that the cluster and the topic are still there,
// and copies the group's place to the store.
func (s *session) Renew(ctx context.Context, _ []source.Tag) error {
	s.admin.copies.save()
	id, _, err := s.admin.lookUp(ctx)
	if errors.Is(err, errNoTopic) || err == nil && id != s.admin.id {
		err = s.admin.wasDeleted()
	}
	if err != nil {
		s.fail(err)
	}
	return context.Cause(s.alive)
}

func (a *admin) wasDeleted() error {
	a.deleted.Store(&a.id)
	return fmt.Errorf("topic %q was deleted", a.name)
}

func (s *session) Stop(context.Context) error {
	s.stop(source.ErrStopped)
	return nil
}

// Close hands the unacked records back by not committing them.
func (s *session) Close(ctx context.Context, _ []source.Tag) error {
	failure := context.Cause(s.alive)
	s.fail(context.Canceled)
	s.workers.Wait()
	defer s.admin.close()
	defer s.admin.copies.save()
	if failure != nil {
		// Our place in the group is kept for the next session.
		_ = s.commit(ctx) // a last try, to spare repeats
		s.reader.close()
		return failure
	}
	err := s.commitSurely(ctx)
	s.reader.close()
	if err = errors.Join(err, s.admin.leave(ctx, s.instance)); err == nil {
		s.admin.copyOthers(ctx)
	}
	return err
}
