package replay

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/await"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// Of replicas that share a store, one at a time holds the batches. What a person asks of
// any replica is left in the store as an order, which that one carries out, at most once.
const (
	orders  store.Table[order] = "replay_orders"
	replies store.Table[reply] = "replay_replies"

	orderPoll = 100 * time.Millisecond
	// orderLife is how long an order waits to be taken, and how long a reply outlasts its last sign of life.
	orderLife = 30 * time.Second
)

type reply struct {
	// Working says that the order was taken, and is not finished.
	Working bool
	Batch   Batch
	Problem *problem.Error
}

func expiring(r store.Record) store.Record {
	r.Expires = time.Now().Add(orderLife)
	return r
}

// place leaves an order for the replica that holds the batches, and waits for its reply.
func (s *Service) place(ctx context.Context, o order) (Batch, error) {
	o.Name = rand.Text()
	// An order that nobody waits for any more must not be carried out later.
	defer s.committer.Submit(store.Change{Records: []store.Record{orders.Delete(o.Name), replies.Delete(o.Name)}}, nil)
	if err := s.committer.Commit(ctx, store.Change{Records: []store.Record{expiring(orders.Put(o.Name, &o))}}); err != nil {
		return Batch{}, err
	}
	for await.Sleep(ctx, orderPoll/4) {
		// One commit replaces the order with its reply, so in this order one of them is found.
		if _, err := orders.Get(ctx, s.store, o.Name); !errors.Is(err, store.ErrNotFound) {
			continue
		}
		switch r, err := replies.Get(ctx, s.store, o.Name); {
		case errors.Is(err, store.ErrNotFound):
			return Batch{}, problem.Unavailable.Errorf("the replica that runs replays did not answer; see whether this was done with: outrigger replay list")
		case errors.Is(err, store.ErrAway), r.Working:
		case r.Problem != nil:
			return Batch{}, r.Problem
		default:
			return r.Batch, err
		}
	}
	return Batch{}, context.Cause(ctx)
}

// serveOrders takes orders until ctx ends. Those under way then go on until they are done, or until stopping ends.
func (s *Service) serveOrders(ctx, stopping context.Context) {
	var working sync.WaitGroup
	defer working.Wait()
	for await.Sleep(ctx, orderPoll) {
		for o, err := range orders.All(ctx, s.store, "") {
			if err != nil {
				continue
			}
			taken := []store.Record{orders.Delete(o.Name), expiring(replies.Put(o.Name, &reply{Working: true}))}
			if s.committer.Commit(stopping, store.Change{Records: taken}) == nil {
				working.Go(func() { s.answer(stopping, &o) })
			}
		}
	}
}

func (s *Service) answer(ctx context.Context, o *order) {
	done := make(chan reply)
	go func() {
		var r reply
		var err error
		if r.Batch, err = s.carryOut(ctx, o); err != nil {
			r.Problem = &problem.Error{Kind: problem.Unavailable, Text: err.Error()}
		}
		if p, ok := errors.AsType[*problem.Error](err); ok {
			r.Problem.Kind = p.Kind
		}
		done <- r
	}()
	for r := (reply{Working: true}); r.Working; {
		select {
		case r = <-done:
		case <-time.After(orderLife / 4):
		}
		s.committer.Submit(store.Change{Records: []store.Record{expiring(replies.Put(o.Name, &r))}}, nil)
	}
}
