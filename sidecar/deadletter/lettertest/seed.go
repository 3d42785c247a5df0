// Package lettertest fills a store with dead letters, for tests and benchmarks that need more than a consumer could quickly fail.
package lettertest

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/dedupe"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/redact"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/badgerstore"
)

// Card is in every payload, and in the answers of the first cause.
const Card = "4111111111111111"

// Tenants is how many there are. Letter i has the event ID "evt-i" and the tenant "tenant-(i mod Tenants)".
const Tenants = 20

// Fields are the fields that the letters were read with, as a route's line of YAML.
const Fields = "fields: {event_id: body.id, tenant: body.tenant, type: body.type}"

var fields = config.Fields{
	EventID: config.Field{In: config.InBody, Path: "id"},
	Tenant:  config.Field{In: config.InBody, Path: "tenant"},
	Type:    config.Field{In: config.InBody, Path: "type"},
}

// SeedDir adds n dead letters of a route to the store in dir, which no sidecar may have open.
func SeedDir(ctx context.Context, dir, route string, n int) error {
	return InDir(dir, func(s store.Store) error { return Seed(ctx, s, route, n) })
}

// InDir opens the store in dir for as long as use runs.
func InDir(dir string, use func(store.Store) error) error {
	s, err := badgerstore.Open(badgerstore.Options{Dir: dir, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	return errors.Join(use(s), s.Close())
}

// Seed adds n dead letters of about 1 KiB to a store that nothing else is writing.
// They have four causes, with 70%, 20%, 9% and 1% of each hundred.
func Seed(ctx context.Context, s store.Store, route string, n int) error {
	return fill(ctx, s, route, n, letters(s, route))
}

// SeedWaiting is Seed for letters that wait until due, each on an order key of its own.
func SeedWaiting(ctx context.Context, s store.Store, route string, n int, due time.Time) error {
	dead := letters(s, route)
	return fill(ctx, s, route, n, func(i int) store.Change {
		c := dead(i)
		c.Letter.Event.OrderKey = fmt.Sprint("order-", i)
		c.Letter.Schedule(due, c.Letter.Changed)
		return c
	})
}

// SeedLedger adds n events that are done, and remembered until a time. It looks each up first, as a route would.
func SeedLedger(ctx context.Context, s store.Store, route string, n int, until time.Time) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	return fill(ctx, s, route, n, func(i int) store.Change {
		sum := sha256.Sum256(fmt.Append(nil, i))
		event := &message.Event{Key: message.EventKey(sum[:])}
		if _, err := s.Lookup(ctx, route, []*message.Event{event}); err != nil {
			fail(err)
		}
		return store.Change{Route: route, Received: 1, Done: event, Remember: until}
	})
}

// fill commits n changes, numbered on from what the route has received.
func fill(ctx context.Context, s store.Store, route string, n int, change func(i int) store.Change) error {
	const batch = 4000
	first := int(s.BooksOf(route).Received)
	var changes []store.Change
	for i := first; i < first+n; i++ {
		changes = append(changes, change(i))
		for len(changes) >= batch || len(changes) > 0 && i == first+n-1 {
			written, err := s.Commit(ctx, changes)
			if err = errors.Join(err, context.Cause(ctx)); err != nil {
				return err
			}
			changes = changes[written:]
		}
	}
	return nil
}

// letters returns what makes dead letter i.
func letters(s store.Store, route string) func(i int) store.Change {
	identifier, policy := dedupe.NewIdentifier(fields), redact.New(&config.Route{})
	// Masking leaves the same of every hundredth answer, and costs more than storing it.
	var failures [100]message.Failure
	return func(i int) store.Change {
		m, outcome, now, failure := messageOf(i), outcomeOf(i), time.Now(), &failures[i%len(failures)]
		if failure.Cause == "" {
			*failure = policy.Failure(route, &outcome, m)
		}
		l := &message.Letter{
			ID: s.NewID(), Route: route, State: message.Dead, Event: identifier.Identify(m), Received: now, Changed: now, FirstCall: now,
			Size: m.Size(), Attempts: 1, HoldsKey: true, Failure: *failure,
		}
		l.Story.Record(message.Attempt{At: now, Duration: 12 * time.Millisecond, Outcome: outcome, Spent: true})
		return store.Change{Route: route, Received: 1, Op: store.Insert, Letter: l, Payload: m}
	}
}

var lines = strings.Repeat(`{"sku":"SKU-20417","title":"Walnut desk organiser","quantity":2,"price":1999},`, 10)

func messageOf(i int) *message.Message {
	return &message.Message{ContentType: "application/json", Body: fmt.Appendf(nil,
		`{"id":"evt-%d","tenant":"tenant-%d","type":"order.paid","amount":%[1]d,"currency":"EUR","card":%[3]q,"email":"buyer%[1]d@example.com","lines":[%[4]s{}]}`,
		i, i%Tenants, Card, lines)}
}

func outcomeOf(i int) message.Outcome {
	o := message.Outcome{Ending: message.Answered, Class: message.Transient, HandlerVersion: "v41"}
	switch share := i % 100; {
	case share < 70:
		o.Status, o.Answer = 500, fmt.Sprintf(`{"error":"charge %d on card %s failed: provider timed out"}`, i, Card)
	case share < 90:
		o.Class, o.Status, o.Answer = message.Poison, 422, fmt.Sprintf(`{"error":"no customer buyer%d@example.com"}`, i)
	case share < 99:
		o.Status, o.Answer = 500, "KeyError: 'shipping'"
	default:
		o.Ending, o.Answer = message.TimedOut, "no answer within the timeout (1m0s)"
	}
	return o
}
