package selection

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/audit"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/route"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// Listed are the states that most commands take by default.
var Listed = []message.State{message.Dead, message.ReplayFailed}

// Selector turns queries into letters.
type Selector struct {
	Routes    route.Set
	Store     store.Reader
	Committer *store.Committer
}

// Purpose is what a selection is for.
type Purpose struct {
	// Command names it in errors and in the audit, as in "replay plan".
	Command string
	// Default is the states to take if the query names neither states nor letters.
	Default []message.State
	// Allowed is the states that the command can act on. Empty means all.
	Allowed []message.State
	Reason  string
}

// Select checks a query for a caller, and returns the letters that it stands for.
// If the query tests payload values, that needs an approver and a reason, and is audited before any is read.
func (s *Selector) Select(ctx context.Context, c access.Caller, q Query, p Purpose) (*Set, error) {
	if err := c.Need(config.RoleViewer, "see letters"); err != nil {
		return nil, err
	}
	set, err := parse(q, s.routeNames(c), time.Now())
	if err != nil {
		return nil, err
	}
	set.store = s.Store
	f := &set.Filter
	if err := c.Narrow(f); err != nil {
		return nil, err
	}
	for _, state := range f.States {
		if !p.allows(state) {
			return nil, problem.Invalid.Errorf("%s does not take %s letters; set --state to %s", p.Command, state, p.choices())
		}
	}
	for _, id := range set.ids {
		l, err := s.Letter(ctx, c, id)
		if err != nil {
			return nil, err
		}
		if !p.allows(l.State) {
			return nil, problem.Conflict.Errorf("letter %s is %s, and %s takes only letters that are %s", id, l.State, p.Command, p.choices())
		}
	}
	switch {
	case len(f.States) > 0:
	case len(set.ids) > 0:
		f.States = p.Allowed
	default:
		f.States = p.Default
	}
	set.Scope = audit.Scope{Routes: f.Routes, Tenants: TenantScope(f.Tenants...), Selection: q.Flags()}
	if len(set.tests) > 0 || s.namesPrivateLabel(c, f) {
		err = s.Disclose(ctx, c, "select by payload values", audit.Act{
			Action: "dlq.search", Reason: p.Reason, Scope: set.Scope, Result: "searched payloads for " + p.Command,
		})
	}
	return set, err
}

// Letter returns one letter with its story. One outside the caller's limits does not exist for them.
func (s *Selector) Letter(ctx context.Context, c access.Caller, id message.ID) (message.Letter, error) {
	l, err := s.Store.Letter(ctx, id)
	if errors.Is(err, store.ErrNotFound) || err == nil && !c.Sees(&l) {
		return message.Letter{}, problem.NotFound.Errorf("there is no letter %s; it may have been delivered or purged, so see: outrigger dlq list", id)
	}
	if _, able := s.Store.(store.Salvager); able && errors.Is(err, store.ErrDamaged) {
		return l, problem.Conflict.Errorf("letter %s is damaged; check the disk, and restore a backup or give it up with: outrigger dlq discard %[1]s", id)
	}
	return l, err
}

// routeNames includes the routes that have left the config, whose finished letters may remain.
func (s *Selector) routeNames(c access.Caller) []string {
	names := s.Routes.Names()
	for name := range s.Store.Books() {
		names = append(names, name)
	}
	slices.Sort(names)
	return c.Visible(slices.Compact(names))
}

func (p *Purpose) allows(state message.State) bool {
	return len(p.Allowed) == 0 || slices.Contains(p.Allowed, state)
}

func (p *Purpose) choices() string { return strings.Join(Strings(p.Allowed), " or ") }
