// Package access says who is calling, and what they may see and do.
package access

import (
	"slices"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// Caller is an authenticated operator. Every operation takes one and checks it, so that no interface can differ.
type Caller struct {
	Name string
	Role config.Role
	// Routes and Tenants limit the caller. Empty means all.
	Routes, Tenants []string
	// Sole says that this is the owner and there are no operators, so nobody else could approve anything.
	Sole bool
}

// Need refuses a caller below a role. act completes "only an approver may".
func (c Caller) Need(role config.Role, act string) error {
	if c.Role < role {
		return problem.Forbidden.Errorf("%s has the %s role, and needs at least %s to %s; ask someone who has it", c.Name, c.Role, role, act)
	}
	return nil
}

// NeedRoute refuses a route that is outside the caller's limits.
func (c Caller) NeedRoute(route string) error { return c.narrow("route", &[]string{route}, c.Routes) }

// NeedAllTenants refuses a caller who is limited to some. act is as for Need.
func (c Caller) NeedAllTenants(act string) error {
	if len(c.Tenants) > 0 {
		return problem.Forbidden.Errorf("%s is limited to some tenants, and to %s affects all of them; ask someone without that limit", c.Name, act)
	}
	return nil
}

// Limited says whether the caller is kept to some routes or tenants.
func (c Caller) Limited() bool { return len(c.Routes)+len(c.Tenants) > 0 }

// SeesRoute says whether a route is within the caller's limits.
func (c Caller) SeesRoute(route string) bool {
	return len(c.Routes) == 0 || slices.Contains(c.Routes, route)
}

// Visible returns those of some routes that are within the caller's limits.
func (c Caller) Visible(routes []string) []string {
	return slices.DeleteFunc(slices.Clone(routes), func(route string) bool { return !c.SeesRoute(route) })
}

// Covers says whether work on some routes and tenants lies wholly within the caller's limits. To name none is to touch them all.
func (c Caller) Covers(routes, tenants []string) bool {
	within := func(touched, allowed []string) bool {
		outside := func(name string) bool { return !slices.Contains(allowed, name) }
		return len(allowed) == 0 || len(touched) > 0 && !slices.ContainsFunc(touched, outside)
	}
	return within(routes, c.Routes) && within(tenants, c.Tenants)
}

// Sees says whether a letter is within the caller's limits.
func (c Caller) Sees(l *message.Letter) bool {
	return c.SeesRoute(l.Route) && (len(c.Tenants) == 0 || slices.Contains(c.Tenants, l.Event.Tenant))
}

// Narrow keeps a selection within the caller's limits, and refuses one that names something outside them.
func (c Caller) Narrow(sel *store.Selection) error {
	if err := c.narrow("route", &sel.Routes, c.Routes); err != nil {
		return err
	}
	return c.narrow("tenant", &sel.Tenants, c.Tenants)
}

func (c Caller) narrow(thing string, asked *[]string, allowed []string) error {
	if len(allowed) == 0 {
		return nil
	}
	for _, name := range *asked {
		if !slices.Contains(allowed, name) {
			return problem.Forbidden.Errorf("%s has no access to %s %q; ask someone who has", c.Name, thing, name)
		}
	}
	if len(*asked) == 0 {
		*asked = allowed
	}
	return nil
}
