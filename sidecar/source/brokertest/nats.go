package brokertest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

type natsDriver struct{}

func (natsDriver) configure(s *instance, opts Options) ([]command, error) {
	program, err := FindProgram("OUTRIGGER_TEST_NATS", "nats-server", "nats-server", "/usr/sbin/nats-server")
	if err != nil {
		return nil, err
	}
	lines := []string{fmt.Sprintf("listen: %q\nmax_payload: 32MB\njetstream {store_dir: %q}", s.Addr, s.dir)}
	if c := s.Certs; c != nil {
		lines = append(lines,
			fmt.Sprintf("tls {ca_file: %q, cert_file: %q, key_file: %q, verify: true, timeout: 10}", c.CAFile, c.CertFile, c.KeyFile),
			fmt.Sprintf("authorization {user: %q, password: %q, timeout: 10}", s.User, s.Password))
	}
	file, err := s.write("nats.conf", append(lines, opts.Config)...)
	return []command{{args: []string{program, "-c", file}}}, err
}

// JetStream connects to a NATS server. The caller closes its Conn.
func (s *instance) JetStream() (jetstream.JetStream, error) {
	opts := []nats.Option{nats.UserInfo(s.User, s.Password), nats.NoReconnect(), nats.Timeout(10 * time.Second)}
	if s.Certs != nil {
		opts = append(opts, nats.Secure(s.Certs.clientTLS()))
	}
	conn, err := nats.Connect(s.Addr, opts...)
	if err != nil {
		return nil, err
	}
	return jetstream.New(conn, jetstream.WithDefaultTimeout(30*time.Second))
}

func withJetStream(s *instance, do func(jetstream.JetStream) error) error {
	js, err := s.JetStream()
	if err != nil {
		return err
	}
	defer js.Conn().Close()
	return do(js)
}

func (natsDriver) ping(ctx context.Context, s *instance) error {
	return withJetStream(s, func(js jetstream.JetStream) error {
		_, err := js.AccountInfo(ctx)
		return err
	})
}

func (natsDriver) url(q *Queue) string {
	return q.Server.queueURL("nats", "tls", url.Values{"stream": {q.Name}, "consumer": {q.Group}, "start": {"oldest"}})
}

func (natsDriver) create(ctx context.Context, q *Queue) error {
	return withJetStream(q.Server.instance, func(js jetstream.JetStream) error {
		// The shortest window allowed, so that repeated IDs reach the reader.
		_, err := js.CreateStream(ctx, jetstream.StreamConfig{
			Name: q.Name, Subjects: []string{q.Name, q.Name + ".>"}, Duplicates: 100 * time.Millisecond,
		})
		return err
	})
}

func (natsDriver) remove(ctx context.Context, q *Queue) error {
	return withJetStream(q.Server.instance, func(js jetstream.JetStream) error { return js.DeleteStream(ctx, q.Name) })
}

func (natsDriver) publish(ctx context.Context, q *Queue, msgs []message.Message) error {
	return withJetStream(q.Server.instance, func(js jetstream.JetStream) error {
		for batch := range slices.Chunk(msgs, publishBatch) {
			confirms := make([]jetstream.PubAckFuture, len(batch))
			for i, m := range batch {
				var err error
				if confirms[i], err = js.PublishMsgAsync(natsMessage(q.Name, m)); err != nil {
					return err
				}
			}
			for _, confirm := range confirms {
				select {
				case <-confirm.Ok():
				case err := <-confirm.Err():
					return err
				case <-ctx.Done():
					return ctx.Err()
				}
			}
		}
		return nil
	})
}

func natsMessage(subject string, m message.Message) *nats.Msg {
	out := nats.NewMsg(subject)
	out.Data = m.Body
	if m.ID != "" {
		out.Header.Set(jetstream.MsgIDHeader, m.ID)
	}
	if m.ContentType != "" {
		out.Header.Set("Content-Type", m.ContentType)
	}
	for _, h := range m.Headers {
		out.Header.Add(h.Name, h.Value)
	}
	return out
}

func (natsDriver) unacked(ctx context.Context, q *Queue) (n int, err error) {
	err = withJetStream(q.Server.instance, func(js jetstream.JetStream) error {
		stream, err := js.Stream(ctx, q.Name)
		if err != nil {
			return err
		}
		consumer, err := stream.Consumer(ctx, q.Group)
		if errors.Is(err, jetstream.ErrConsumerNotFound) {
			n = int(stream.CachedInfo().State.Msgs)
			return nil
		}
		if err == nil {
			n = int(consumer.CachedInfo().NumPending) + consumer.CachedInfo().NumAckPending
		}
		return err
	})
	return n, err
}
