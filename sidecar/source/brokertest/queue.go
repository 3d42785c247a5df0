package brokertest

import (
	"context"
	"crypto/rand"
	"net/url"
	"strings"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// Field is the Redis field that holds a message's body.
const Field = "data"

// Queue is what one route reads: a queue, a stream, a topic or a subscription.
type Queue struct {
	Server *Server
	// Name names the queue or stream. It is also the routing key or subject.
	Name string
	// Group is the Redis group or JetStream consumer that URL names and Unacked counts. Its reader makes it.
	Group string
	// Partitions is how many Create gives a Kafka topic, if not as many as the server's options say.
	Partitions int
}

type queues interface {
	url(q *Queue) string
	create(ctx context.Context, q *Queue) error
	remove(ctx context.Context, q *Queue) error
	publish(ctx context.Context, q *Queue, msgs []message.Message) error
	unacked(ctx context.Context, q *Queue) (int, error)
}

// NewQueue makes an empty queue with a fresh name.
func (s *Server) NewQueue(ctx context.Context) (*Queue, error) {
	q := s.MissingQueue()
	return q, q.Create(ctx)
}

// MissingQueue names a queue that does not exist until Create.
func (s *Server) MissingQueue() *Queue {
	q := &Queue{Server: s, Name: "q" + strings.ToLower(rand.Text()[:10]), Group: "workers"}
	if s.Kind == Kafka {
		q.Group += "-" + q.Name // a group spans topics
	}
	return q
}

// URL is a route's `from`, with start=oldest where the broker has a start.
func (q *Queue) URL() string { return q.Server.driver.url(q) }

// ServerURL is the server's address and credentials as any client takes them. SQS and Pub/Sub have none.
func (q *Queue) ServerURL() string {
	server, _, _ := strings.Cut(q.URL(), "/?")
	return server
}

// queueURL picks the scheme, and adds to params what a secure server needs.
func (s *instance) queueURL(plain, secure string, params url.Values) string {
	if s.Certs == nil {
		return s.url(plain) + "/?" + params.Encode()
	}
	params.Set("ca_file", s.Certs.CAFile)
	params.Set("cert_file", s.Certs.CertFile)
	params.Set("key_file", s.Certs.KeyFile)
	return s.url(secure) + "/?" + params.Encode()
}

func (s *instance) url(scheme string) string {
	u := url.URL{Scheme: scheme, Host: s.Addr}
	if s.User != "" {
		u.User = url.UserPassword(s.User, s.Password)
	}
	return u.String()
}

// Create makes the queue, empty and durable.
func (q *Queue) Create(ctx context.Context) error { return q.Server.driver.create(ctx, q) }

// Delete removes the queue with its messages and groups.
func (q *Queue) Delete(ctx context.Context) error { return q.Server.driver.remove(ctx, q) }

// Publish adds messages in order, and returns once the broker has confirmed them all.
// It sends Body, ContentType, Headers and ID. Redis has no place for an ID.
// JetStream drops a repeated ID only within 100 ms.
func (q *Queue) Publish(ctx context.Context, msgs []message.Message) error {
	return q.Server.driver.publish(ctx, q, msgs)
}

// Unacked counts the messages not yet acked, whether delivered or not.
func (q *Queue) Unacked(ctx context.Context) (int, error) { return q.Server.driver.unacked(ctx, q) }

// publishBatch is how many messages may await the broker's confirmation.
const publishBatch = 1000
