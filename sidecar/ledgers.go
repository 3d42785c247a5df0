package sidecar

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// ledgerTable says, for each route, how the events in its ledger were named. Under another name they would be delivered again.
const ledgerTable store.Table[ledger] = "route_ledgers"

type ledger struct {
	Route  string        `cbor:"1,keyasint"`
	Source string        `cbor:"2,keyasint"`
	Naming string        `cbor:"3,keyasint"`
	Window time.Duration `cbor:"4,keyasint"`
	// Former has the namings that were replaced, each with the Unix time until which a replica may still start with it.
	// That lets an old pod restart during a rolling update, and the update be rolled back.
	Former map[string]int64 `cbor:"5,keyasint,omitempty"`
	// Dropped says that the config lacks the route, so the record expires with its last event.
	Dropped bool `cbor:"6,keyasint,omitempty"`
}

// ledgerOf returns a route's record, but for what went before.
func ledgerOf(r config.Route) ledger {
	l := ledger{Route: r.Name, Naming: r.Name, Window: r.DedupeWindow}
	if src, err := SourceOf(&r); err == nil { // wireRoutes reports it
		l.Source = src.String()
	}
	if f := r.Fields.IdempotencyKey; f.In != 0 {
		l.Naming += " idempotency_key=" + f.String()
	}
	if f := r.Fields.EventID; f.In != 0 {
		l.Naming += " event_id=" + f.String()
	}
	return l
}

// ledgers holds the stored records, by route.
type ledgers map[string]ledger

func readLedgers(ctx context.Context, db store.Reader) (ledgers, error) {
	all := ledgers{}
	for l, err := range ledgerTable.All(ctx, db, "") {
		switch {
		case errors.Is(err, store.ErrDamaged): // damage must not keep the operator out
		case err != nil:
			return nil, err
		default:
			all[l.Route] = l
		}
	}
	return all, nil
}

// check refuses a config under which a route would not know the events that it has had, unless it says to forget them.
func (stored ledgers) check(db store.Reader, cfg *config.Config) (err error) {
	for _, r := range cfg.Routes {
		next := ledgerOf(r)
		_, known := stored[r.Name]
		for _, name := range slices.Sorted(maps.Keys(stored)) {
			var change string
			switch old := stored[name]; {
			case db.BooksOf(name).Received == 0, slices.Contains(r.Forget, old.Naming):
			case name == r.Name && old.Naming != next.Naming && old.Former[next.Naming] < time.Now().Unix():
				change = "has another fields.event_id or fields.idempotency_key than before"
			case !known && old.Source == next.Source && !hasRoute(cfg, name):
				change = fmt.Sprintf("takes the place of route %q", name)
			}
			if change != "" {
				err = errors.Join(err, fmt.Errorf("route %q %s, so a copy of an event that it has had would be delivered again; "+
					"undo the change, or accept that by giving the route dedupe: {forget: [%[3]q]} (as a flag, --dedupe-forget %[3]q)",
					r.Name, change, stored[name].Naming))
			}
		}
	}
	return err
}

// update returns the records that change when a config is put in force.
func (stored ledgers) update(cfg *config.Config, now time.Time) (records []store.Record) {
	for _, r := range cfg.Routes {
		next := ledgerOf(r)
		old, known := stored[r.Name]
		if next.Former = old.Former; known && old.Naming != next.Naming {
			next.Former = map[string]int64{}
			maps.Copy(next.Former, old.Former)
			maps.DeleteFunc(next.Former, func(_ string, until int64) bool { return until < now.Unix() })
			next.Former[old.Naming] = now.Add(old.grace()).Unix()
		}
		if !reflect.DeepEqual(old, next) {
			records = append(records, ledgerTable.Put(r.Name, &next))
		}
	}
	for name, old := range stored {
		if !old.Dropped && !hasRoute(cfg, name) {
			old.Dropped = true
			record := ledgerTable.Put(name, &old)
			record.Expires = now.Add(old.grace())
			records = append(records, record)
		}
	}
	return records
}

// grace outlasts both the ledger's entries and a rolling update.
func (l ledger) grace() time.Duration { return max(l.Window, 24*time.Hour) }
