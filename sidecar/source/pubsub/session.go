package pubsub

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outrigger-sidecar/outrigger/sidecar/await"
	"github.com/outrigger-sidecar/outrigger/sidecar/source"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/internal/holding"
)

const (
	// leaseSeconds is the shortest ack deadline that Pub/Sub gives, and so how soon a dead reader's messages return.
	leaseSeconds = 10
	// maxBatch is the most messages or ack IDs in one call.
	maxBatch = 1000
	// pullTimeout ends a pull that the service has neither filled nor ended.
	pullTimeout = 2 * time.Minute
	// emptyPause keeps a server that answers empty pulls at once from being asked in a tight loop.
	emptyPause = 50 * time.Millisecond
)

type session struct {
	*client
	warn  func(source.Warning)
	topic string
	lease int32 // in seconds
	// shorten says that a pulled message's first lease may be longer than ours.
	shorten    bool
	shortening sync.WaitGroup
	ackIDs     holding.Table[string]

	stopped context.Context
	stop    context.CancelFunc
}

func (r *resource) Open(ctx context.Context, opts source.Options) (source.Session, error) {
	c, err := r.connect(ctx)
	if err != nil {
		return nil, err
	}
	sub, err := c.describe(ctx)
	if err == nil {
		err = refuse(sub)
	}
	if err != nil {
		c.disconnect()
		return nil, err
	}
	s := &session{client: c, warn: opts.Warn, topic: sub.GetTopic(), lease: leaseSeconds, shorten: true}
	if own := sub.GetAckDeadlineSeconds(); own > 0 && own <= leaseSeconds {
		s.lease, s.shorten = own, false
	}
	if sub.GetTopic() == deletedTopic {
		s.warn(source.Warning{Text: orphaned})
	}
	s.stopped, s.stop = context.WithCancel(context.Background())
	return s, nil
}

func (s *session) Lease() time.Duration { return time.Duration(s.lease) * time.Second }

func (s *session) Receive(ctx context.Context, limit int) ([]source.Delivery, error) {
	for s.stopped.Err() == nil && ctx.Err() == nil {
		pulled, err := s.pull(ctx, limit)
		if err != nil {
			return nil, err
		}
		if len(pulled) > 0 {
			return s.hold(ctx, pulled), nil
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return nil, source.ErrStopped
}

// pull may return nothing even when there is a backlog.
func (s *session) pull(ctx context.Context, limit int) ([]*pb.ReceivedMessage, error) {
	ctx, cancel := context.WithTimeout(routed(ctx, "subscription", s.name), pullTimeout)
	defer cancel()
	defer context.AfterFunc(s.stopped, cancel)()
	reply, err := s.subscriber.Pull(ctx, &pb.PullRequest{Subscription: s.name, MaxMessages: int32(min(limit, maxBatch))}) //nolint:gosec // bounded
	if err != nil && ctx.Err() == nil && status.Code(err) != codes.DeadlineExceeded {
		return nil, explain(err, s.name)
	}
	if len(reply.GetReceivedMessages()) == 0 {
		await.Sleep(ctx, emptyPause)
	}
	return reply.GetReceivedMessages(), nil
}

func (s *session) hold(ctx context.Context, pulled []*pb.ReceivedMessage) []source.Delivery {
	batch, ids := make([]source.Delivery, len(pulled)), make([]string, len(pulled))
	for i, in := range pulled {
		ids[i] = in.GetAckId()
		batch[i] = source.Delivery{Message: decode(in.GetMessage(), s.topic), Receipt: s.ackIDs.Hold(ids[i])}
	}
	if s.shorten {
		// Without this, a crash could hide them for ten minutes. If it fails, the longer lease stands.
		s.shortening.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, s.Lease())
			defer cancel()
			_, _ = s.subscriber.ModifyAckDeadline(routed(ctx, "subscription", s.name),
				&pb.ModifyAckDeadlineRequest{Subscription: s.name, AckIds: ids, AckDeadlineSeconds: s.lease})
		})
	}
	return batch
}

func (s *session) Ack(ctx context.Context, tags []source.Tag) error {
	return s.settle(ctx, s.ackIDs.Take(tags), func(ctx context.Context, ids []string) error {
		_, err := s.subscriber.Acknowledge(ctx, &pb.AcknowledgeRequest{Subscription: s.name, AckIds: ids})
		return err
	})
}

// Renew needs no call when there are no tags, since a pull is then open and notices a loss.
func (s *session) Renew(ctx context.Context, tags []source.Tag) error {
	return s.setDeadline(ctx, s.ackIDs.Get(tags), s.lease)
}

func (s *session) Stop(context.Context) error {
	s.stop()
	return nil
}

func (s *session) Close(ctx context.Context, unacked []source.Tag) error {
	defer s.shortening.Wait()
	defer s.disconnect()
	s.stop()
	return s.setDeadline(ctx, s.ackIDs.Take(unacked), 0)
}

func (s *session) setDeadline(ctx context.Context, ids []string, seconds int32) error {
	return s.settle(ctx, ids, func(ctx context.Context, ids []string) error {
		_, err := s.subscriber.ModifyAckDeadline(ctx, &pb.ModifyAckDeadlineRequest{Subscription: s.name, AckIds: ids, AckDeadlineSeconds: seconds})
		return err
	})
}

// settle makes a call for each batch of IDs. With exactly-once delivery, a call can fail for only some of them.
func (s *session) settle(ctx context.Context, all []string, call func(context.Context, []string) error) error {
	ctx = routed(ctx, "subscription", s.name)
	for ids := range slices.Chunk(all, maxBatch) {
		for pause := 50 * time.Millisecond; len(ids) > 0; pause = min(2*pause, time.Second) {
			err := call(ctx, ids)
			failures := failuresAmong(ids, err)
			if err != nil && len(failures) == 0 {
				return explain(err, s.name)
			}
			ids = slices.DeleteFunc(ids, func(id string) bool { return !strings.HasPrefix(failures[id], "TRANSIENT_") })
			if len(failures) > len(ids) {
				s.warn(source.Warning{Text: "Pub/Sub took back some messages before they were acked, and will send them again; " +
					"dedupe drops the copies. If this goes on, look for a slow network or a starved CPU"})
			}
			if len(ids) > 0 && !await.Sleep(ctx, pause) {
				return explain(err, s.name)
			}
		}
	}
	return nil
}

// failuresAmong gives the reason for each ID that an error names. The call succeeded for the others.
func failuresAmong(ids []string, err error) map[string]string {
	failures := map[string]string{}
	for _, detail := range status.Convert(err).Details() {
		info, _ := detail.(*errdetails.ErrorInfo)
		for _, id := range ids {
			if reason, failed := info.GetMetadata()[id]; failed {
				failures[id] = reason
			}
		}
	}
	return failures
}
