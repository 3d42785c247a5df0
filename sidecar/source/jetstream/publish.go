package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/source"
)

// NewSink is New for a URL that is only written to, and so needs no consumer.
func NewSink(rawURL string) (source.Source, error) {
	return parse(rawURL, spec.Writing("consumer", "nats://host:4222?stream=ORDERS"))
}

type publisher struct {
	*session
	js js.JetStream
	// subjects are the patterns that a message's subject must match.
	subjects []string
}

// OpenPublisher implements source.Sink.
func (c *consumer) OpenPublisher(ctx context.Context) (source.Publisher, error) {
	p := &publisher{session: newSession(c, source.Options{Reader: "publisher", Warn: func(source.Warning) {}})}
	defer p.dialer.Watch(ctx)()
	if err := p.connect(ctx); err != nil {
		return nil, err
	}
	if err := p.findSubjects(ctx); err != nil {
		defer p.disconnect()
		return nil, cmp.Or(p.check(), err)
	}
	return p, nil
}

func (p *publisher) findSubjects(ctx context.Context) (err error) {
	if p.js, err = js.NewWithAPIPrefix(p.conn, p.api); err != nil {
		return err
	}
	stream, err := p.js.Stream(ctx, p.stream)
	if errors.Is(err, js.ErrStreamNotFound) {
		return fmt.Errorf("stream %q does not exist; check the URL's stream=", p.stream)
	}
	if err != nil {
		return err
	}
	p.subjects = stream.CachedInfo().Config.Subjects
	if subject := p.Param("subject"); subject != "" {
		if !matchesAny(p.subjects, subject) {
			return fmt.Errorf("stream %q does not take the subject %q; check the URL's subject=", p.stream, subject)
		}
		p.subjects = []string{subject}
	}
	return nil
}

// Publish sends one at a time, because the answer to one may call for sending it again before the next.
func (p *publisher) Publish(ctx context.Context, msgs []message.Message) error {
	defer p.dialer.Watch(ctx)()
	for i := range msgs {
		out, err := p.encode(&msgs[i])
		if err != nil {
			return err
		}
		ack, err := p.js.PublishMsg(ctx, out, js.WithExpectStream(p.stream))
		if err == nil && ack.Duplicate {
			// The stream has seen this ID lately, and has confirmed the message without storing it.
			out.Header.Del(nats.MsgIdHdr)
			out.Header.Set("Idempotency-Key", cmp.Or(msgs[i].Header("Idempotency-Key"), msgs[i].ID))
			_, err = p.js.PublishMsg(ctx, out, js.WithExpectStream(p.stream))
		}
		if err != nil {
			return cmp.Or(p.check(), fmt.Errorf("stream %q did not confirm a message: %w", p.stream, err))
		}
	}
	return nil
}

func (p *publisher) encode(m *message.Message) (*nats.Msg, error) {
	out := &nats.Msg{Subject: m.Subject, Data: m.Body, Header: nats.Header{}}
	switch {
	case literal(m.Subject) && matchesAny(p.subjects, m.Subject):
	case len(p.subjects) == 1 && literal(p.subjects[0]):
		out.Subject = p.subjects[0]
	default:
		return nil, fmt.Errorf("a message has no subject that stream %q takes; name one with subject= in the URL", p.stream)
	}
	for _, h := range m.Headers {
		// Those that begin so are orders to the server, such as to purge the subject.
		if !strings.HasPrefix(strings.ToLower(h.Name), "nats-") {
			out.Header.Add(h.Name, h.Value)
		}
	}
	if m.ContentType != "" {
		out.Header.Set("Content-Type", m.ContentType)
	}
	if m.ID != "" {
		out.Header.Set(nats.MsgIdHdr, m.ID)
	}
	return out, nil
}

func (p *publisher) Close(context.Context) error {
	p.disconnect()
	return nil
}

func literal(subject string) bool {
	return !strings.ContainsAny(subject, "*> \t\r\n") && !slices.Contains(strings.Split(subject, "."), "")
}

func matchesAny(patterns []string, subject string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		wanted, tokens := strings.Split(pattern, "."), strings.Split(subject, ".")
		if last := len(wanted) - 1; wanted[last] == ">" && len(tokens) > last {
			wanted, tokens = wanted[:last], tokens[:last]
		}
		return slices.EqualFunc(wanted, tokens, func(want, token string) bool { return want == "*" || want == token })
	})
}
