// Package republish hands letters to a broker, for a replay whose worker is not HTTP and for a team that is leaving.
package republish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/source"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/brokers"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// timeout bounds connecting, and then the wait for each group's confirmation.
const timeout = 30 * time.Second

// Check says what is wrong with the targets in a config, without connecting.
func Check(cfg *config.Config) (errs error) {
	for i := range cfg.Routes {
		route := &cfg.Routes[i]
		for _, url := range route.Replay.RepublishTo {
			target, err := brokers.NewTarget(url.Reveal())
			if err == nil && Feeds(target, route) {
				err = errors.New("lists the route's own queue, which leads to the consumer that a plain replay calls; remove it")
			}
			if err != nil {
				errs = errors.Join(errs, fmt.Errorf("routes.%s.replay.republish_to: %w", route.Name, err))
			}
		}
	}
	return errs
}

// Listed finds one of a route's replay.republish_to by its name, which has no secrets.
func Listed(route *config.Route, name string) (brokers.Target, error) {
	var listed []string
	for _, url := range route.Replay.RepublishTo {
		if target, err := brokers.NewTarget(url.Reveal()); err == nil {
			if listed = append(listed, target.String()); target.String() == name {
				return target, nil
			}
		}
	}
	cure := "add it there"
	if len(listed) > 0 {
		cure = "use " + strings.Join(listed, " or ")
	}
	return nil, problem.Forbidden.Errorf("%s is not in replay.republish_to of route %s, so payloads may not go to it; %s", name, route.Name, cure)
}

// IsSource says whether a target is the queue that a route reads.
func IsSource(route *config.Route, target brokers.Target) bool {
	own, err := brokers.NewTarget(route.From.Reveal())
	return err == nil && own.String() == target.String()
}

// Feeds says whether what is sent to a target comes back to a route: it is the route's queue, or the topic of its subscription.
func Feeds(target brokers.Target, route *config.Route) bool {
	own, err := brokers.NewTarget(route.From.Reveal())
	if err != nil {
		return false
	}
	// What follows the subscription names a dead-letter subqueue, which the topic does not feed.
	subscription, ofTopic := strings.CutPrefix(own.String(), target.String()+"&subscription=")
	return own.String() == target.String() || ofTopic && !strings.Contains(subscription, "&")
}

// Sender writes to one target. One goroutine uses it at a time.
type Sender struct {
	Target    brokers.Target
	publisher source.Publisher
}

// Connect does nothing if the sender is connected.
func (s *Sender) Connect(ctx context.Context) error {
	if s.publisher != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	publisher, err := s.Target.OpenPublisher(ctx)
	if err == nil {
		s.publisher = publisher
	}
	return err
}

// Send needs a connection, and returns nil once the broker has confirmed every message. An error ends the connection.
func (s *Sender) Send(ctx context.Context, msgs ...message.Message) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := s.publisher.Publish(ctx, msgs)
	if err != nil {
		s.Close()
	}
	return err
}

// Close disconnects.
func (s *Sender) Close() {
	if s.publisher != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = s.publisher.Close(ctx) // all that counts has been confirmed
		s.publisher = nil
	}
}

// Message returns what to send for a letter. One that was known only by its old position takes that name along
// as its ID, and one without a key gets its order key, since a partitioned broker keeps no other order.
func Message(ctx context.Context, db store.Reader, l *message.Letter) (message.Message, error) {
	m, err := db.Payload(ctx, l.ID, l.Revision)
	m.ID, m.Key = cmp.Or(m.ID, l.Event.ID), cmp.Or(m.Key, l.Event.OrderKey)
	return m, err
}

// Handed resolves a letter that a broker has confirmed. The ledger forgets its event, which is not
// done but only somewhere else: if it comes back, by a route or an import, it must not pass for a duplicate.
//
// Send and commit inside Route.Adopt, so that it cannot come back in between.
func Handed(l *message.Letter, to string, note message.Note) store.Change {
	note.Act = "handed to " + to
	l.Enter(message.Resolved, note.At)
	l.Due, l.Shelf = time.Time{}, 0
	l.Story.Notes = append(slices.Clip(l.Story.Notes), note)
	return store.Change{Route: l.Route, Op: store.Update, Letter: l, Done: &l.Event, Remember: time.Unix(1, 0)}
}
