// Package deadletter is what operators do with letters: inspect, repair, retry, discard, export and import.
// Every operation checks its caller, masks what it returns and audits itself, so no interface can differ.
package deadletter

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/redact"
	"github.com/outrigger-sidecar/outrigger/sidecar/route"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// Service holds the operations.
type Service struct {
	// Effects, if set before the service is used, lists what a letter's handler has already done to the outside world.
	Effects func(context.Context, *message.Letter) ([]Effect, error)

	routes    route.Set
	store     store.Store
	committer *store.Committer
	selector  *selection.Selector
	policies  redact.Policies

	tickets tickets
	// importing keeps two imports from storing one letter ID on different routes.
	importing chan struct{}
}

// New returns the service for a process's routes.
func New(routes route.Set, s store.Store, committer *store.Committer) *Service {
	policies := redact.Policies{}
	for _, r := range routes {
		policies[r.Config().Name] = redact.New(r.Config())
	}
	return &Service{
		routes: routes, store: s, committer: committer, policies: policies, importing: make(chan struct{}, 1),
		selector: &selection.Selector{Routes: routes, Store: s, Committer: committer},
	}
}

func (s *Service) policy(route string) *redact.Policy { return s.policies.Of(route) }

// settings is for a letter that is unresolved or new, whose route the config is sure to have.
func (s *Service) settings(l *message.Letter) *config.Route { return s.routes.Find(l.Route).Config() }

// wholeRoute finds the route for an act that takes an admin who sees all of it. With one route, it needs no name.
func (s *Service) wholeRoute(c access.Caller, name, reason, what string) (*route.Route, error) {
	if err := cmp.Or(c.Need(config.RoleAdmin, what), selection.CheckReason(reason), c.NeedAllTenants(what)); err != nil {
		return nil, err
	}
	names := c.Visible(s.routes.Names())
	switch {
	case name == "" && len(names) == 1:
		name = names[0]
	case name == "":
		return nil, problem.Invalid.Errorf("there are several routes; choose one of %s with --route", strings.Join(names, ", "))
	case !slices.Contains(names, name):
		return nil, problem.NotFound.Unknown("route", name, names)
	}
	return s.routes.Find(name), nil
}
