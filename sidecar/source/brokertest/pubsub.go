package brokertest

import (
	"context"
	"net/url"
	"slices"
	"sync"
	"time"

	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"cloud.google.com/go/pubsub/v2/pstest"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/internal/attributes"
)

// PubSubLease is the ack deadline of a Pub/Sub queue. The real service allows none so short.
const PubSubLease = 3 * time.Second

// pubsubDriver runs Google's fake in this process. A queue is a topic and one subscription of the same name.
type pubsubDriver struct {
	fake *pstest.Server
	// counting guards the copies that Messages returns, which each call rewrites.
	counting sync.Mutex
}

var allowShortLeases = sync.OnceFunc(func() { pstest.SetMinAckDeadline(time.Second) })

func (d *pubsubDriver) configure(s *instance, _ Options) ([]command, error) {
	allowShortLeases()
	d.fake = pstest.NewServerWithAddress("127.0.0.1:0")
	s.Addr = d.fake.Addr
	return nil, nil
}

func (d *pubsubDriver) Close() error { return d.fake.Close() }

func (*pubsubDriver) ping(context.Context, *instance) error { return nil }

// PubSub returns a Pub/Sub server's fake.
func (s *instance) PubSub() *pstest.Server { return s.driver.(*pubsubDriver).fake }

// Topic is a Pub/Sub queue's topic.
func (q *Queue) Topic() string { return "projects/test/topics/" + q.Name }

// Subscription is a Pub/Sub queue's subscription.
func (q *Queue) Subscription() string { return "projects/test/subscriptions/" + q.Name }

func (*pubsubDriver) url(q *Queue) string {
	params := url.Values{"endpoint": {"http://" + q.Server.Addr}}
	return "pubsub://" + q.Subscription() + "?" + params.Encode()
}

func (d *pubsubDriver) create(ctx context.Context, q *Queue) error {
	if _, err := d.fake.GServer.CreateTopic(ctx, &pb.Topic{Name: q.Topic()}); err != nil {
		return err
	}
	_, err := d.fake.GServer.CreateSubscription(ctx, &pb.Subscription{
		Name: q.Subscription(), Topic: q.Topic(), AckDeadlineSeconds: int32(PubSubLease / time.Second),
	})
	return err
}

func (d *pubsubDriver) remove(ctx context.Context, q *Queue) error {
	if _, err := d.fake.GServer.DeleteSubscription(ctx, &pb.DeleteSubscriptionRequest{Subscription: q.Subscription()}); err != nil {
		return err
	}
	_, err := d.fake.GServer.DeleteTopic(ctx, &pb.DeleteTopicRequest{Topic: q.Topic()})
	return err
}

// publish sends each message alone, since the fake orders a key's messages by their time.
func (d *pubsubDriver) publish(ctx context.Context, q *Queue, msgs []message.Message) error {
	for i := range msgs {
		attrs, err := attributes.Write(&msgs[i])
		if err != nil {
			return err
		}
		out := &pb.PubsubMessage{Data: msgs[i].Body, Attributes: attrs, OrderingKey: msgs[i].Key}
		if _, err := d.fake.GServer.Publish(ctx, &pb.PublishRequest{Topic: q.Topic(), Messages: []*pb.PubsubMessage{out}}); err != nil {
			return err
		}
	}
	return nil
}

func (d *pubsubDriver) unacked(_ context.Context, q *Queue) (int, error) {
	d.counting.Lock()
	defer d.counting.Unlock()
	topic := q.Topic()
	return len(slices.DeleteFunc(d.fake.Messages(), func(m *pstest.Message) bool { return m.Topic != topic || m.Acks > 0 })), nil
}
