package deadletter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/dedupe"
	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/audit"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter/archive"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/redact"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/stream"
)

// ImportOptions say how to import.
type ImportOptions struct {
	Reason string
	DryRun bool
}

// Import stores letters from outside, and skips those whose letter or event is already known, so it is safe to repeat.
// It needs an admin, since a waiting letter goes to the consumer with nobody's approval.
func (s *Service) Import(ctx context.Context, c access.Caller, rows iter.Seq2[archive.Row, error], o ImportOptions) iter.Seq2[Report, error] {
	return stream.Of(func(send func(Report) bool) error {
		if err := cmp.Or(c.Need(config.RoleAdmin, "import letters"), selection.CheckReason(o.Reason)); err != nil {
			return err
		}
		im := importer{
			Service: s, send: send, DryRun: o.DryRun, caller: c, pending: map[string]*pending{},
			ids: map[message.ID]bool{}, events: map[routeEvent]uint64{},
			act: audit.Act{Who: c.Name, Action: "dlq.import", Reason: o.Reason, Result: "imported"},
		}
		if err := im.run(ctx, rows); err != nil {
			if im.Total > 0 {
				im.flush()
				return fmt.Errorf("stopped after %d rows, and it is safe to import them again: %w", im.Total, err)
			}
			return err
		}
		im.finish()
		return nil
	})
}

type importer struct {
	*Service
	reporter
	caller access.Caller
	act    audit.Act
	// pending holds each route's rows that are not yet written.
	pending map[string]*pending
	// ids and events hold what this import has taken and the store does not show: in a dry run, everything.
	ids    map[message.ID]bool
	events map[routeEvent]uint64
}

type pending struct {
	store.Group
	lines []int
}

type routeEvent struct {
	route string
	key   message.EventKey
}

func (im *importer) run(ctx context.Context, rows iter.Seq2[archive.Row, error]) error {
	const reportEvery = 500
	for row, err := range rows {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		im.Total++
		if err := im.take(ctx, &row); err != nil {
			return err
		}
		if im.Total%reportEvery == 0 && !im.flush() {
			return nil
		}
	}
	for _, name := range im.routes.Names() {
		if err := im.write(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (im *importer) take(ctx context.Context, row *archive.Row) error {
	l := &row.Letter
	if row.Err == nil {
		row.Err = im.check(l)
	}
	if row.Err != nil {
		im.fail(Problem{Line: row.Line, Error: row.Err.Error()})
		return nil
	}
	if row.Large != nil {
		return im.takeLarge(ctx, row)
	}
	p := im.pending[l.Route]
	if p == nil {
		p = &pending{}
		im.pending[l.Route] = p
	}
	p.Add(im.insertion(&row.Entry))
	if p.lines = append(p.lines, row.Line); p.Full() {
		return im.write(ctx, l.Route)
	}
	return nil
}

func (im *importer) check(l *message.Letter) error {
	const maxLabel = 1 << 10
	e := &l.Event
	labels := []string{e.ID, e.IdempotencyKey, e.OrderKey, e.Tenant, e.Type, e.SchemaVersion, e.WorkflowID, l.Failure.Error, l.Failure.HandlerVersion}
	switch {
	case !im.caller.Sees(l):
		return fmt.Errorf("%s has no access to its route or tenant; ask someone who has", im.caller.Name)
	case im.routes.Find(l.Route) == nil:
		return problem.Invalid.Unknown("route", l.Route, im.caller.Visible(im.routes.Names()))
	case !slices.Contains(message.States, l.State):
		return problem.Invalid.Unknown("state", string(l.State), selection.Strings(message.States))
	case (l.State.Failed() || l.Failure.Class != "") && !slices.Contains(message.Classes, l.Failure.Class):
		return problem.Invalid.Unknown("class", string(l.Failure.Class), selection.Strings(message.Classes))
	case l.Received.IsZero() || l.Changed.IsZero():
		return errors.New("received_at or changed_at is missing")
	case l.Attempts < 0 || l.Revision > store.MaxRevision:
		return fmt.Errorf("attempts is negative, or there are more than %d repairs", store.MaxRevision)
	case slices.ContainsFunc(labels, func(s string) bool { return len(s) > maxLabel }):
		return fmt.Errorf("its error, or a label such as event_id, is longer than %d bytes", maxLabel)
	}
	return nil
}

// insertion fits a letter to this store and its route's settings.
func (im *importer) insertion(entry *archive.Entry) store.Change {
	l, cfg := &entry.Letter, im.settings(&entry.Letter)
	// IDs are the order on a key, so one from a clock that is ahead would stay behind messages yet to come.
	if message.IDTime(l.ID).After(time.Now()) {
		l.ID = im.store.NewID()
	}
	if l.State == message.Replaying {
		l.State = message.Dead // its batch stayed behind
	}
	if l.Failure.Class != "" {
		l.Failure.Cause = redact.Cause(l.Route, &l.Failure)
	}
	l.Origin = cmp.Or(l.Origin, "an export")
	l.HoldsKey = l.State == message.Waiting || !cfg.ContinueOnDead && l.Failure.Class != message.Conflict
	c := store.Change{Route: l.Route, Received: 1, Op: store.Insert, Letter: l, Remember: l.Changed.Add(cfg.DedupeWindow)}
	if len(entry.Payloads) > 0 {
		c.Payload, c.Earlier = &entry.Payloads[l.Revision], entry.Payloads[:l.Revision]
	}
	if l.State == message.Resolved {
		c.Done = &l.Event
	}
	return c
}

// write stores those of a route's pending rows that are new.
func (im *importer) write(ctx context.Context, route string) error {
	p := im.pending[route]
	if delete(im.pending, route); p == nil {
		return nil
	}
	return im.withIDs(ctx, func() error { return im.insert(ctx, route, p.Changes, p.lines) })
}

// insert stores those of a route's letters that are new. It runs within withIDs.
func (im *importer) insert(ctx context.Context, route string, changes []store.Change, lines []int) (err error) {
	events, stored := make([]*message.Event, len(changes)), make([]bool, len(changes))
	ids := make([]message.ID, len(changes))
	for i, c := range changes {
		ids[i] = c.Letter.ID
	}
	twins := store.Fetch(im.store, ids)
	for i, c := range changes {
		// A minted ID is in the ledger too once it has had a letter, and here it can come back.
		events[i] = &message.Event{Key: c.Letter.Event.Key}
		if stored[i], err = im.isStored(ctx, twins, c.Letter); err != nil {
			return err
		}
	}
	var fresh []store.Change
	err = im.adopt(ctx, im.routes.Find(route), events, func(known []store.Known) []store.Change {
		for i, c := range changes {
			if im.isNew(&c, stored[i], known[i], lines[i]) {
				fresh = append(fresh, c)
			}
		}
		if im.DryRun || len(fresh) == 0 {
			return nil
		}
		clear(im.ids)
		clear(im.events)
		return []store.Change{audited(im.act, audit.Scope{}, fresh)}
	})
	if err == nil {
		im.Done += len(fresh)
	}
	return err
}

func (im *importer) isStored(ctx context.Context, in store.Contents, l *message.Letter) (bool, error) {
	twin, err := in.Letter(ctx, l.ID)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	if err == nil && (twin.Route != l.Route || twin.Event.Key != l.Event.Key) {
		im.warn("some rows have the id of a different letter, and were skipped")
	}
	return err == nil, err
}

func (im *importer) isNew(c *store.Change, stored bool, known store.Known, line int) bool {
	l := c.Letter
	name := routeEvent{l.Route, l.Event.Key}
	if hash, taken := im.events[name]; taken {
		known.Seen, known.BodyHash = true, hash
	}
	switch verdict := dedupe.Judge(&l.Event, known); {
	case stored, im.ids[l.ID], verdict == dedupe.Duplicate:
		im.Skipped++
		return false
	case verdict == dedupe.Conflict:
		im.fail(Problem{Line: line, Error: "an event with this ID and another body is already known here, so this one was not imported"})
		return false
	}
	if im.ids[l.ID] = true; l.State.Unresolved() || c.Remember.After(time.Now()) {
		im.events[name] = l.Event.BodyHash
	}
	if l.State == message.Waiting {
		im.warn("some letters are waiting, not dead, so an import sends them to the consumer")
	}
	return true
}
