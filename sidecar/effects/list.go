package effects

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/dedupe"
	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/audit"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/stream"
)

// Query picks effects.
type Query struct {
	State   string `query:"state" doc:"started, done, failed, unknown or all. The default is the unknown ones and those of which a repeat has differed, or with event_id all."`
	Name    string `query:"name"`
	Route   string `query:"route"`
	EventID string `query:"event_id"`
	Limit   int    `query:"limit" minimum:"0"`
	Reason  string `query:"reason" doc:"Why, for the audit log. An event_id that would be masked needs one, and an approver."`
}

// AllStates is the state that takes every effect.
const AllStates = "all"

// States lists what a query's state can be.
var States = []string{string(dedupe.Unknown), string(dedupe.Started), string(dedupe.Done), string(dedupe.Failed), AllStates}

// List yields the matching effects: the unknown ones, oldest first, and then the others in no order.
func (s *Service) List(ctx context.Context, c access.Caller, q Query) iter.Seq2[Effect, error] {
	return stream.Of(func(send func(Effect) bool) error {
		err := s.check(c, &q)
		if err == nil {
			err = s.allowSearch(ctx, c, &q)
		}
		if err != nil {
			return err
		}
		n := 0
		for e, err := range s.candidates(ctx, q.State) {
			if err = cmp.Or(err, ctx.Err()); err == nil && (!q.takes(&e) || !sees(c, &e)) {
				continue
			}
			var v Effect
			if err == nil {
				v, err = s.view(ctx, &e)
			}
			if n++; err != nil || !send(v) || n == q.Limit {
				return err
			}
		}
		return nil
	})
}

func (s *Service) check(c access.Caller, q *Query) error {
	if q.State == "" && q.EventID != "" {
		q.State = AllStates
	}
	if q.State != "" && !slices.Contains(States, q.State) {
		return problem.Invalid.Unknown("state", q.State, States)
	}
	// A mistyped name must not read as "nothing is wrong". One that the config has dropped may still have unknown effects.
	if q.Name != "" && s.find(q.Name) == nil && !slices.ContainsFunc(s.Machine.Unknown(), func(e dedupe.Effect) bool { return e.Label.Name == q.Name }) {
		_, err := s.provider(q.Name, true)
		return err
	}
	if q.Route == "" {
		return c.Need(config.RoleViewer, "list effects")
	}
	if err := c.NeedRoute(q.Route); err != nil {
		return err
	}
	if _, seen := s.store.Books()[q.Route]; !seen && s.routes[q.Route] == nil {
		return problem.NotFound.Unknown("route", q.Route, c.Visible(slices.Sorted(maps.Keys(s.routes))))
	}
	return nil
}

// allowSearch takes a search for a masked event ID as a disclosure, since a match would confirm a guess at it.
func (s *Service) allowSearch(ctx context.Context, c access.Caller, q *Query) error {
	for route, policy := range s.routes {
		if (q.Route == "" || q.Route == route) && policy.Event(message.Event{ID: q.EventID}).ID != q.EventID {
			return s.disclose(ctx, c, "select by payload values", audit.Act{
				Action: "effect.search", Reason: q.Reason, Result: "searched the effects for an event ID that is masked",
			})
		}
	}
	return nil
}

func (s *Service) candidates(ctx context.Context, state string) iter.Seq2[dedupe.Effect, error] {
	return stream.Of(func(send func(dedupe.Effect) bool) error {
		if err := s.Machine.CatchUp(ctx); err != nil {
			return err
		}
		unknown := s.Machine.Unknown()
		slices.SortFunc(unknown, func(a, b dedupe.Effect) int { return cmp.Or(cmp.Compare(a.Sent, b.Sent), cmp.Compare(a.ID, b.ID)) })
		listed := make(map[dedupe.EffectID]bool, len(unknown))
		for _, e := range unknown {
			if listed[e.ID] = true; !send(e) {
				return nil
			}
		}
		if state == string(dedupe.Unknown) {
			return nil
		}
		others := s.Machine.All(ctx)
		if state == "" {
			others = s.Machine.Differing(ctx)
		}
		damaged := 0
		for e, err := range others {
			if errors.Is(err, store.ErrDamaged) {
				damaged++
			} else if err != nil || !listed[e.ID] && !send(e) {
				return err
			}
		}
		if damaged > 0 {
			return fmt.Errorf("the list lacks %d of the effects, whose calls are refused: %w; check the disk", damaged, store.ErrDamaged)
		}
		return nil
	})
}

func (q *Query) takes(e *dedupe.Effect) bool {
	return (q.State == "" || q.State == AllStates || q.State == string(e.State)) && (q.Name == "" || q.Name == e.Label.Name) &&
		(q.Route+q.EventID == "" || slices.ContainsFunc(e.Events, func(o dedupe.Origin) bool {
			return (q.Route == "" || q.Route == o.Route) && (q.EventID == "" || q.EventID == o.ID)
		}))
}
