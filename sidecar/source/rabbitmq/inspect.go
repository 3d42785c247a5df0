package rabbitmq

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

// Inspect can say little, since AMQP shows neither a queue's type nor its arguments and policy.
func (q *queue) Inspect(ctx context.Context) ([]string, error) {
	s := &session{queue: q, tag: "outrigger-check"}
	defer s.dialer.Cut()
	defer s.dialer.Watch(ctx)()
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	defer s.conn.Close()
	channel, err := s.conn.Channel()
	if err == nil {
		_, err = channel.QueueDeclarePassive(q.name, false, false, false, false, nil)
	}
	if err != nil {
		return nil, q.explain(err)
	}
	version, _ := s.conn.Properties["version"].(string)
	first, _, _ := strings.Cut(version, ".")
	if major, _ := strconv.Atoi(first); major < 4 {
		return nil, nil
	}
	return []string{fmt.Sprintf("if %q is a quorum queue, RabbitMQ %s by default drops a message that was in flight through 20 disconnects; "+
		"set its delivery-limit to -1, or give it a dead-letter exchange (AMQP does not show whether you have)", q.name, version)}, nil
}
