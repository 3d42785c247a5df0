package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/source"
)

// unconfirmed is how many messages may await their confirmation.
const unconfirmed = 256

// publisher sends straight to the queue, through the default exchange, so that no other queue gets a copy.
type publisher struct {
	*session
	returned <-chan amqp.Return
}

// OpenPublisher implements source.Sink.
func (q *queue) OpenPublisher(ctx context.Context) (source.Publisher, error) {
	p := &publisher{session: &session{queue: q, tag: "outrigger-publisher"}}
	defer p.dialer.Watch(ctx)()
	if err := p.connect(ctx); err != nil {
		return nil, err
	}
	if err := p.begin(); err != nil {
		_ = p.Close(ctx) // only good manners; err is what matters
		return nil, err
	}
	return p, nil
}

func (p *publisher) begin() (err error) {
	if p.channel, err = p.conn.Channel(); err != nil {
		return err
	}
	p.closed = p.channel.NotifyClose(make(chan *amqp.Error, 1))
	p.returned = p.channel.NotifyReturn(make(chan amqp.Return, unconfirmed))
	_, err = p.channel.QueueDeclarePassive(p.name, false, false, false, false, nil)
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Code == amqp.NotFound {
		return p.missing()
	}
	return cmp.Or(err, p.channel.Confirm(false))
}

func (p *publisher) missing() error {
	return fmt.Errorf("queue %q does not exist in virtual host %q, or its node is down; check the URL's queue=", p.name, p.vhost)
}

func (p *publisher) Publish(ctx context.Context, msgs []message.Message) error {
	defer p.dialer.Watch(ctx)()
	for batch := range slices.Chunk(msgs, unconfirmed) {
		confirms := make([]*amqp.DeferredConfirmation, len(batch))
		for i := range batch {
			out, err := encode(&batch[i])
			if err != nil {
				return err
			}
			if confirms[i], err = p.channel.PublishWithDeferredConfirm("", p.name, true, false, out); err != nil {
				return p.failure(err)
			}
		}
		for _, confirm := range confirms {
			if !confirm.Wait() {
				return cmp.Or(ctx.Err(), p.check(), fmt.Errorf("RabbitMQ refused a message; queue %q may be at its length limit", p.name))
			}
		}
		// RabbitMQ confirms a message that it could not route, after handing it back.
		if len(p.returned) > 0 {
			return p.missing()
		}
	}
	return nil
}

func (p *publisher) Close(ctx context.Context) error {
	defer p.dialer.Cut()
	defer p.dialer.Watch(ctx)()
	return p.conn.Close()
}

// encode reverses decode, except that every header is now text.
func encode(m *message.Message) (amqp.Publishing, error) {
	out := amqp.Publishing{Body: m.Body, ContentType: m.ContentType, MessageId: m.ID, DeliveryMode: amqp.Persistent, Headers: amqp.Table{}}
	properties := map[string]*string{
		"amqp-correlation-id": &out.CorrelationId, "amqp-reply-to": &out.ReplyTo, "amqp-type": &out.Type,
		"amqp-app-id": &out.AppId, "amqp-content-encoding": &out.ContentEncoding,
	}
	longest := max(len(m.ContentType), len(m.ID))
	for _, h := range slices.Backward(m.Headers) { // of a repeated name, the first stays
		switch property := properties[h.Name]; {
		case property != nil:
			*property, longest = h.Value, max(longest, len(h.Value))
		case h.Name == "amqp-priority":
			priority, _ := strconv.ParseUint(h.Value, 10, 8)
			out.Priority = uint8(priority)
		case h.Name == "amqp-timestamp":
			out.Timestamp, _ = time.Parse(time.RFC3339, h.Value)
		case !brokersOwn(h.Name):
			out.Headers[h.Name], longest = h.Value, max(longest, len(h.Name))
		}
	}
	if longest > math.MaxUint8 {
		return out, errors.New("a message has an ID, a content type, a property or a header's name longer than RabbitMQ's 255 bytes")
	}
	return out, nil
}

// brokersOwn knows what belonged to an earlier journey, and RabbitMQ would refuse or act on.
func brokersOwn(header string) bool {
	switch header {
	case "amqp-exchange", "amqp-message-id", "amqp-user-id", "amqp-expiration",
		"CC", "BCC", "x-death", "x-delivery-count", "x-acquired-count", "timestamp_in_ms":
		return true
	}
	return strings.HasPrefix(header, "x-first-death-") || strings.HasPrefix(header, "x-last-death-")
}
