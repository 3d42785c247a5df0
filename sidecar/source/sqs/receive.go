package sqs

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/outrigger-sidecar/outrigger/sidecar/await"
	"github.com/outrigger-sidecar/outrigger/sidecar/source"
)

const (
	// longPoll is the longest that SQS waits for a message.
	longPoll = 20 * time.Second
	// callLimit is how long SQS may take beyond that.
	callLimit = 15 * time.Second
	// pollGrace lets a poll that has found messages deliver them after Stop. Cut off, it would hide them for a lease.
	pollGrace = 500 * time.Millisecond
	// roomPatience is how long a nearly full window waits for room for a whole batch.
	roomPatience = time.Second
	// aheadBytes is about as much as the open polls may bring, on top of what the route holds.
	aheadBytes = source.MaxBytes / 4
)

// polls are the receive calls under way: one on an idle queue, and more while they come back full.
type polls struct {
	polling  context.Context
	cutPolls context.CancelFunc
	running  sync.WaitGroup
	answers  chan answer
	moreRoom await.Signal

	// Only Receive uses the rest.
	wanted, open int
	// asked counts the messages that the open polls may bring.
	asked int
	// size is that of the largest message in the last answer.
	size  int64
	ready []source.Delivery
}

type answer struct {
	asked int
	batch []source.Delivery
	err   error
}

func (p *polls) preparePolls(alive context.Context) {
	p.polling, p.cutPolls = context.WithCancel(alive)
	p.answers, p.moreRoom, p.wanted = make(chan answer, maxCalls), await.NewSignal(), 1
}

func (s *session) Receive(ctx context.Context, limit int) ([]source.Delivery, error) {
	patience, least, stopped := time.After(roomPatience), s.batch, s.stopped
	for len(s.ready) == 0 {
		if stopped != nil {
			s.startPolls(least)
		} else if s.open == 0 {
			return nil, source.ErrStopped
		}
		select {
		case a := <-s.answers:
			if s.open, s.asked = s.open-1, s.asked-a.asked; a.err != nil && s.polling.Err() == nil {
				return nil, a.err
			}
			if len(a.batch) > 0 {
				s.size = largest(a.batch)
			}
			if s.ready = a.batch; len(a.batch) == a.asked {
				s.wanted = min(s.wanted+1, maxCalls)
			} else {
				s.wanted = max(s.wanted-1, 1)
			}
		case <-s.moreRoom:
		case <-patience:
			least = 1
		case <-stopped:
			stopped = nil
		case <-s.alive.Done():
			return nil, context.Cause(s.alive)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	n := min(limit, len(s.ready))
	batch := s.ready[:n:n]
	s.ready = s.ready[n:]
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range batch {
		r := s.held[batch[i].Receipt.Tag]
		r.ahead = false
		s.held[batch[i].Receipt.Tag] = r
	}
	return batch, nil
}

// startPolls asks for no more than the window has room for.
func (s *session) startPolls(least int) {
	select {
	case <-s.stopped:
		return
	default:
	}
	s.mu.Lock()
	room := s.opts.Window - len(s.held) - s.asked
	s.mu.Unlock()
	room = min(room, int(max(aheadBytes/max(s.size, 1), maxBatch))-s.asked)
	for s.open < s.wanted && room >= least {
		n := min(room, maxBatch)
		s.open, s.asked, room = s.open+1, s.asked+n, room-n
		s.running.Go(func() {
			batch, err := s.poll(n)
			s.answers <- answer{n, batch, err}
		})
	}
}

func largest(batch []source.Delivery) (size int64) {
	for i := range batch {
		size = max(size, batch[i].Message.Size())
	}
	return size
}

func (s *session) poll(n int) ([]source.Delivery, error) {
	ctx, cancel := context.WithTimeout(s.polling, longPoll+callLimit)
	defer cancel()
	ask := &sqs.ReceiveMessageInput{
		QueueUrl: s.url, MaxNumberOfMessages: int32(n), WaitTimeSeconds: seconds(longPoll), VisibilityTimeout: seconds(s.lease),
		MessageAttributeNames:       []string{"All"},
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameAll},
	}
	if s.OrdersByKey() {
		// If the answer is lost, the SDK's next try gets the same messages, and their groups are not left locked.
		ask.ReceiveRequestAttemptId = new(rand.Text())
	}
	got, err := s.api.ReceiveMessage(ctx, ask)
	if err != nil {
		return nil, s.explain(err)
	}
	batch := make([]source.Delivery, len(got.Messages))
	for i := range batch {
		batch[i].Message = decode(&got.Messages[i], s.name)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range batch {
		r := receipt{handle: aws.ToString(got.Messages[i].ReceiptHandle), ahead: true}
		if s.OrdersByKey() {
			r.group = batch[i].Message.Key
		}
		s.lastTag++
		s.held[s.lastTag], batch[i].Receipt.Tag = r, s.lastTag
		s.inGroup[r.group]++
	}
	return batch, nil
}

func seconds(d time.Duration) int32 { return int32(d / time.Second) }
