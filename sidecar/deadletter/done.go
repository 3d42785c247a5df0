package deadletter

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/outrigger-sidecar/outrigger/dedupe"
	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/audit"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/route"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/stream"
)

// MaxDoneIDs is the most IDs in a DoneList.
const MaxDoneIDs = 100_000

// DoneList names events that were finished without us.
type DoneList struct {
	Route  string   `json:"route,omitempty" doc:"Needed if there are several."`
	IDs    []string `json:"ids" maxItems:"100000" doc:"Event IDs or idempotency keys, as dlq show gives them."`
	Reason string   `json:"reason,omitempty" doc:"Why, for the audit log."`
	DryRun bool     `json:"dry_run,omitempty"`
}

// doneIDs outlasts the dedupe window, since a backlog may be imported long after the list.
const doneIDs store.Table[struct{}] = "done_ids"

// ImportDone enters events in the ledger, and resolves their letters, which is what its report counts.
func (s *Service) ImportDone(ctx context.Context, c access.Caller, list *DoneList) iter.Seq2[Report, error] {
	return stream.Of(func(send func(Report) bool) error {
		r, err := s.wholeRoute(c, list.Route, list.Reason, "mark events as done")
		if err != nil {
			return err
		}
		unresolved := []message.State{message.Waiting, message.Dead, message.Replaying, message.ReplayFailed}
		b := bulk{
			Service: s, send: send, DryRun: list.DryRun, filter: store.Selection{Routes: []string{r.Config().Name}, States: unresolved},
			act: audit.Act{Who: c.Name, Action: "dlq.import", Reason: list.Reason, Result: "resolved as done"},
		}
		listed := map[string]bool{}
		for _, id := range list.IDs {
			listed[dedupe.Bounded(id)] = true
		}
		if !list.DryRun {
			if err := s.enterDone(ctx, r, b.act, distinct(list.IDs)); err != nil {
				return err
			}
		}
		for l, err := range s.store.Letters(ctx, b.filter) {
			if err != nil {
				return err
			}
			if listed[l.Event.ID] || listed[l.Event.IdempotencyKey] {
				b.ids = append(b.ids, l.ID)
			}
		}
		// Newest first, or resolving a key's first letter would send the listed ones behind it to the consumer.
		slices.Reverse(b.ids)
		b.change = func(l *message.Letter) (store.Change, error) {
			now := time.Now()
			l.Enter(message.Resolved, now)
			l.Due, l.Shelf = time.Time{}, 0
			addNote(l, message.Note{At: now, Act: "listed as done", By: c.Name, Reason: list.Reason})
			return store.Change{Op: store.Update, Done: &l.Event, Remember: now.Add(r.Config().DedupeWindow)}, nil
		}
		return b.run(ctx)
	})
}

// enterDone makes duplicates of the events' later copies, whether they come from an import or from the broker.
func (s *Service) enterDone(ctx context.Context, r *route.Route, act audit.Act, ids []string) error {
	cfg := r.Config()
	for ids := range slices.Chunk(ids, MaxBatch) {
		events := make([]*message.Event, len(ids))
		for i, id := range ids {
			events[i] = new(dedupe.Named(cfg.Fields, id))
		}
		err := s.adopt(ctx, r, events, func(known []store.Known) []store.Change {
			act.Result, act.Scope = fmt.Sprintf("listed %d events as done", len(ids)), audit.Scope{Routes: []string{cfg.Name}, Count: int64(len(ids))}
			all := store.Change{Log: [][]byte{act.Entry()}}
			for i, e := range events {
				all.Records = append(all.Records, doneIDs.Put(hashedKey(cfg.Name, e.ID), &struct{}{}))
				if !known[i].Seen {
					all.With = append(all.With, store.Change{Route: cfg.Name, Received: 1, Done: e, Remember: time.Now().Add(cfg.DedupeWindow)})
				}
			}
			return []store.Change{all}
		})
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) listedAsDone(ctx context.Context, route string, e *message.Event) (bool, error) {
	for _, name := range distinct([]string{e.ID, e.IdempotencyKey}) {
		if listed, err := has(ctx, s.store, doneIDs, hashedKey(route, name)); listed || err != nil {
			return listed, err
		}
	}
	return false, nil
}

// hashedKey is short, whatever the name is.
func hashedKey(route, name string) string {
	return fmt.Sprintf("%s/%.16x", route, sha256.Sum256([]byte(name)))
}
