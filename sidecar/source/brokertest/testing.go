package brokertest

import (
	"context"
	"errors"
	"os"
	"sync"
)

// TB is the part of testing.TB that the helpers use, so that programs need not link package testing.
type TB interface {
	Helper()
	Context() context.Context
	Cleanup(func())
	Skip(args ...any)
	Fatal(args ...any)
}

var shared = map[Kind]func() (*Server, error){Redis: once(Redis), NATS: once(NATS), RabbitMQ: once(RabbitMQ), Kafka: once(Kafka), SQS: once(SQS), PubSub: once(PubSub)}

func once(kind Kind) func() (*Server, error) {
	return sync.OnceValues(func() (*Server, error) { return Start(context.Background(), kind, Options{}) })
}

// Shared returns the server that all tests of this binary share. Do not stop it.
func Shared(tb TB, kind Kind) *Server {
	tb.Helper()
	start := shared[kind]
	switch kind {
	case RabbitMQQuorum:
		start = shared[RabbitMQ]
	case SQSFIFO:
		start = shared[SQS]
	}
	s, err := start()
	Check(tb, err)
	return s.As(kind)
}

// As is the same RabbitMQ or SQS server, making the other type of queue.
func (s *Server) As(kind Kind) *Server { return &Server{Kind: kind, instance: s.instance} }

// Own starts a durable server that the test may stop, kill and restart.
func Own(tb TB, kind Kind, opts Options) *Server {
	tb.Helper()
	opts.Durable = true
	s, err := Start(tb.Context(), kind, opts)
	Check(tb, err)
	tb.Cleanup(s.Close)
	return s
}

// TestQueue makes a fresh queue on the shared server.
func TestQueue(tb TB, kind Kind) *Queue {
	tb.Helper()
	q, err := Shared(tb, kind).NewQueue(tb.Context())
	Check(tb, err)
	return q
}

// Check fails a test on an error, or outside CI skips it if that is a missing program.
func Check(tb TB, err error) {
	tb.Helper()
	if errors.Is(err, ErrNotInstalled) && os.Getenv("CI") != "true" {
		tb.Skip(err)
	}
	if err != nil {
		tb.Fatal(err)
	}
}
