// Package redact takes payload values out of what people, logs and alerts get to see.
package redact

import (
	"cmp"
	"slices"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/field"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// Mask stands for anything that is hidden. There is only one, so that failures read alike whatever was hidden.
const Mask = "***"

// Policy knows which of a route's fields are safe to show.
type Policy struct {
	safe      []config.Field
	safePaths [][]string
	fields    config.Fields
}

// New returns a route's policy.
func New(r *config.Route) *Policy {
	p := &Policy{safe: r.SafeFields, fields: r.Fields}
	for _, f := range r.SafeFields {
		if f.In == config.InBody {
			p.safePaths = append(p.safePaths, field.Keys(f.Path))
		}
	}
	return p
}

// Policies holds each route's, by name.
type Policies map[string]*Policy

// Of takes nothing as safe on a route that has left the config.
func (p Policies) Of(route string) *Policy { return cmp.Or(p[route], &Policy{}) }

// Event returns an event whose labels are safe to show.
func (p *Policy) Event(e message.Event) message.Event {
	f := &p.fields
	keyField := f.IdempotencyKey
	if e.IdempotencyKey == e.ID && keyField.In == 0 {
		keyField = f.EventID
	}
	e.ID, e.IdempotencyKey = p.Label(f.EventID, e.ID), p.Label(keyField, e.IdempotencyKey)
	e.OrderKey, e.Tenant, e.Type = p.Label(f.OrderKey, e.OrderKey), p.Label(f.Tenant, e.Tenant), p.Label(f.Type, e.Type)
	e.SchemaVersion, e.WorkflowID = p.Label(f.SchemaVersion, e.SchemaVersion), p.Label(f.WorkflowID, e.WorkflowID)
	return e
}

// Label is the function Label for a value read from a field, which the route may have listed as safe.
func (p *Policy) Label(from config.Field, value string) string {
	if slices.Contains(p.safe, from) {
		return value
	}
	return Label(value)
}
