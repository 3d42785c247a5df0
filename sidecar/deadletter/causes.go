package deadletter

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/stream"
)

// Cause sums up the letters that failed in the same way.
type Cause struct {
	ID        string        `json:"id" doc:"Select its letters with cause=ID. Empty for letters that have not failed."`
	Route     string        `json:"route"`
	Class     message.Class `json:"class"`
	Status    int           `json:"status"`
	Error     string        `json:"error"`
	Count     int64         `json:"count"`
	FirstSeen time.Time     `json:"first_seen"`
	LastSeen  time.Time     `json:"last_seen"`

	Tenants         Spread `json:"tenants"`
	Types           Spread `json:"types"`
	SchemaVersions  Spread `json:"schema_versions"`
	HandlerVersions Spread `json:"handler_versions"`

	Trend []int64 `json:"trend" doc:"How many of its letters failed in each 10 minutes of the last day, ending with the present ones."`
}

// Spread counts a cause's letters by some value, the commonest first.
type Spread struct {
	Values []ValueCount `json:"values"`
	Others int64        `json:"others" doc:"Letters with values beyond those listed."`
}

// ValueCount is how many letters have a value.
type ValueCount struct {
	Value string `json:"value"`
	Count int64  `json:"count"`
}

// Causes groups the selected letters, the largest group first. The query's limit is on groups, so each count is whole.
func (s *Service) Causes(ctx context.Context, c access.Caller, q selection.Query, reason string) iter.Seq2[Cause, error] {
	return stream.Of(func(send func(Cause) bool) error {
		limit := q.Limit
		q.Limit = min(limit, 0)
		set, err := s.selector.Select(ctx, c, q, selection.Purpose{Command: "dlq causes", Default: selection.Listed, Reason: reason})
		if err != nil {
			return err
		}
		causes, err := s.causesOf(ctx, set)
		slices.SortFunc(causes, func(a, b store.Cause) int {
			return cmp.Or(cmp.Compare(b.Count, a.Count), b.Last.Compare(a.Last), cmp.Compare(a.Failure.Cause, b.Failure.Cause))
		})
		for i := range causes {
			if !send(s.causeOf(&causes[i])) || i+1 == limit {
				break
			}
		}
		return err
	})
}

func (s *Service) causesOf(ctx context.Context, set *selection.Set) ([]store.Cause, error) {
	if f := &set.Filter; set.OnlyFilter() && takesWholeCauses(f) {
		causes, err := s.store.Causes(ctx)
		return slices.DeleteFunc(causes, func(c store.Cause) bool {
			return !f.Match(&message.Letter{ID: message.ID{1}, Route: c.Route, State: message.Dead, Failure: c.Failure})
		}), err
	}
	var causes []store.Cause
	places := map[[2]string]int{}
	for l, err := range set.All(ctx) {
		if err != nil {
			return nil, err
		}
		// Letters that have not failed have no cause, and group by route.
		name := [2]string{l.Route, l.Failure.Cause}
		if _, found := places[name]; !found {
			places[name], causes = len(causes), append(causes, store.Cause{})
		}
		causes[places[name]].Add(&l, 1)
	}
	return causes, nil
}

// takesWholeCauses says whether a filter takes all of a cause or none of it, so that the store's running totals will do.
func takesWholeCauses(f *store.Selection) bool {
	return !slices.ContainsFunc(message.States, func(s message.State) bool { return store.Listed(s) != slices.Contains(f.States, s) }) &&
		len(f.Tenants)+len(f.Types)+len(f.SchemaVersions)+len(f.EventIDs)+len(f.OrderKeys) == 0 &&
		f.Since.IsZero() && f.Until.IsZero() && f.After == message.ID{}
}

func (s *Service) causeOf(c *store.Cause) Cause {
	var fields config.Fields
	if r := s.routes.Find(c.Route); r != nil {
		fields = r.Config().Fields
	}
	spread := func(from config.Field, t store.Tally) Spread {
		counts := map[string]int64{}
		for value, n := range t.Counts {
			counts[s.policy(c.Route).Label(from, value)] += n
		}
		out := Spread{Others: t.Others}
		for _, value := range slices.Sorted(maps.Keys(counts)) {
			out.Values = append(out.Values, ValueCount{value, counts[value]})
		}
		slices.SortStableFunc(out.Values, func(a, b ValueCount) int { return cmp.Compare(b.Count, a.Count) })
		return out
	}
	return Cause{
		ID: c.Failure.Cause, Route: c.Route, Class: c.Failure.Class, Status: c.Failure.Status, Error: c.Failure.Error,
		Count: c.Count, FirstSeen: c.First, LastSeen: c.Last, Trend: c.Trend.Until(time.Now()),
		Tenants: spread(fields.Tenant, c.Tenants), Types: spread(fields.Type, c.Types),
		SchemaVersions: spread(fields.SchemaVersion, c.SchemaVersions), HandlerVersions: spread(config.Field{}, c.HandlerVersions),
	}
}
