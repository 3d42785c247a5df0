package trail

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"uuid"

	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/audit"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// Query picks entries. An entry must match all that is given.
type Query struct {
	Who    string `query:"who"`
	Action string `query:"action" doc:"An action such as replay.approve, or either half of one."`
	Route  string `query:"route"`
	Batch  string `query:"batch" doc:"A replay's ID."`
	Letter string `query:"letter" doc:"A letter's ID: the acts that name it, and those of the replays that sent it."`
	Since  string `query:"since" doc:"RFC 3339, a date in UTC, or an age such as 2h."`
	Until  string `query:"until"`
	Limit  int    `query:"limit" minimum:"0" doc:"Keep only the latest so many."`
	Before uint64 `query:"before" doc:"Keep only the entries numbered below this, for paging back."`
}

// Values returns the query as URL parameters.
func (q Query) Values() url.Values {
	values := url.Values{"limit": {strconv.Itoa(q.Limit)}}
	if q.Before > 0 {
		values.Set("before", strconv.FormatUint(q.Before, 10))
	}
	for name, value := range map[string]string{
		"who": q.Who, "action": q.Action, "route": q.Route, "batch": q.Batch, "letter": q.Letter, "since": q.Since, "until": q.Until,
	} {
		if value != "" {
			values.Set(name, value)
		}
	}
	return values
}

type filter struct {
	Query
	caller       access.Caller
	since, until time.Time
	// batches are the replays that sent Letter. Their entries do not list their letters.
	batches []string
}

func (s *Service) newFilter(ctx context.Context, c access.Caller, q Query) (*filter, error) {
	f, now := &filter{Query: q, caller: c}, time.Now()
	var err error
	if f.since, err = selection.Time("since", q.Since, now); err != nil {
		return nil, err
	}
	if f.until, err = selection.Time("until", q.Until, now); err != nil {
		return nil, err
	}
	if !f.until.IsZero() && !f.since.Before(f.until) {
		return nil, problem.Invalid.Errorf("--since is not before --until, so nothing could match; an age counts back from now, as in --since 2h --until 1h")
	}
	if q.Route != "" {
		if err := c.NeedRoute(q.Route); err != nil {
			return nil, err
		}
	}
	if q.Letter != "" {
		err = f.followLetter(ctx, s.Store)
	}
	return f, err
}

func (f *filter) followLetter(ctx context.Context, r store.Reader) error {
	id, err := uuid.Parse(f.Letter)
	if err != nil {
		return problem.Invalid.Errorf("--letter: %q is not a letter's ID; take it whole from outrigger dlq list", f.Letter)
	}
	f.Letter = id.String()
	letter, err := r.Letter(ctx, id)
	// The trail outlives a purged letter.
	if errors.Is(err, store.ErrNotFound) || err == nil && !f.caller.Sees(&letter) {
		return nil
	}
	for _, call := range letter.Story.Calls {
		if call.Batch != "" {
			f.batches = append(f.batches, call.Batch)
		}
	}
	return err
}

func (f *filter) match(a *audit.Act) bool {
	noun, verb, _ := strings.Cut(a.Action, ".")
	return f.sees(a) &&
		(f.Who == "" || strings.EqualFold(f.Who, a.Who)) &&
		slices.Contains([]string{"", a.Action, noun, verb}, strings.ToLower(f.Action)) &&
		(f.Route == "" || slices.Contains(a.Scope.Routes, f.Route)) &&
		(f.Batch == "" || strings.EqualFold(f.Batch, a.Scope.Batch)) &&
		(f.Letter == "" || slices.Contains(a.Scope.Letters, f.Letter) || slices.Contains(f.batches, a.Scope.Batch)) &&
		!a.At.Before(f.since) && (f.until.IsZero() || a.At.Before(f.until))
}

// sees lets callers see their own acts, and those that lie wholly within their limits.
func (f *filter) sees(a *audit.Act) bool {
	return a.Who == f.caller.Name || f.caller.Covers(a.Scope.Routes, a.Scope.Tenants)
}
