package simulation

import (
	"bytes"
	"iter"
	"maps"
	"slices"
	"time"
	"uuid"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/derive"
)

// disk is what a memory store has synced. It implements derive.Txn, so totals, lanes and
// the due index are worked out by the code that the real stores use. Its values are never changed in place.
type disk struct {
	lastID   message.ID
	letters  map[message.ID]message.Letter
	payloads map[revision]message.Message
	ledger   map[routeEvent]ledgerEntry
	lanes    map[derive.LaneName]derive.Lane
	due      map[routeSlot]bool
	causes   map[string]store.Cause
	books    map[string]store.Books
	records  map[[2]string]store.Record
	log      []store.LogEntry
}

type (
	revision struct {
		letter message.ID
		number int
	}
	routeEvent struct {
		route string
		key   message.EventKey
	}
	routeSlot   struct{ route, slot string }
	ledgerEntry struct {
		store.Known
		until time.Time
	}
)

// clone also makes the zero disk ready for use.
func (d disk) clone() disk {
	return disk{
		d.lastID, copied(d.letters), copied(d.payloads), copied(d.ledger), copied(d.lanes), copied(d.due),
		copied(d.causes), copied(d.books), copied(d.records), slices.Clip(d.log),
	}
}

func copied[K comparable, V any](m map[K]V) map[K]V {
	if m == nil {
		return map[K]V{}
	}
	return maps.Clone(m)
}

func expired(until time.Time) bool { return !until.IsZero() && time.Now().After(until) }

func (d *disk) NewID() message.ID {
	d.lastID = derive.Above(d.lastID, uuid.NewV7())
	return d.lastID
}

func (d *disk) ReadBooks(route string) store.Books        { return d.books[route].Clone() }
func (d *disk) ReadLane(name derive.LaneName) derive.Lane { return d.lanes[name] }
func (d *disk) WriteLog(entry store.LogEntry)             { d.log = append(d.log, entry) }

func (d *disk) ReadCause(id string) store.Cause { return recoded(d.causes[id]) }

// recoded is a deep copy, with only what the stored format keeps.
func recoded[T any](v T) (same T) {
	if err := store.Decode(store.Encode(&v), &same); err != nil {
		panic(err)
	}
	return same
}

// sorted returns the IDs of the letters that match, oldest first.
func (d *disk) sorted(match func(*message.Letter) bool) (ids []message.ID) {
	var l message.Letter
	for _, l = range d.letters {
		if match(&l) {
			ids = append(ids, l.ID)
		}
	}
	slices.SortFunc(ids, message.ID.Compare)
	return ids
}

func (d *disk) members(name derive.LaneName, from message.ID) []message.ID {
	return d.sorted(func(l *message.Letter) bool {
		return derive.IsMember(l) && derive.LaneOf(l) == name && l.ID.Compare(from) >= 0
	})
}

func (d *disk) Members(name derive.LaneName, from message.ID) iter.Seq2[message.ID, derive.Slot] {
	return func(yield func(message.ID, derive.Slot) bool) {
		for _, id := range d.members(name, from) {
			if !yield(id, derive.SlotOf(new(d.letters[id]))) {
				return
			}
		}
	}
}

// letter returns a copy that knows how it stands on its key.
func (d *disk) letter(id message.ID) (message.Letter, bool) {
	l, found := d.letters[id]
	l.Story.Calls, l.Story.Notes = slices.Clone(l.Story.Calls), slices.Clone(l.Story.Notes)
	if l.Held, l.Overtaken = false, false; derive.InLane(&l) {
		new(d.lanes[derive.LaneOf(&l)]).Place(&l)
	}
	return l, found
}

func (d *disk) WriteLetter(c *store.Change, _, to *message.Letter) {
	id := c.Letter.ID
	if to == nil {
		delete(d.letters, id)
		maps.DeleteFunc(d.payloads, func(r revision, _ message.Message) bool { return r.letter == id })
		return
	}
	d.letters[id] = *to
	// The writer may go on to change its story.
	d.letters[id], _ = d.letter(id)
	if c.Payload != nil {
		d.payloads[revision{id, to.Revision}] = *c.Payload
	}
	for number, m := range c.Earlier {
		d.payloads[revision{id, number}] = m
	}
}

func (d *disk) WriteAhead(a *store.Ahead) {
	if a.Payload == nil {
		maps.DeleteFunc(d.payloads, func(r revision, _ message.Message) bool { return r.letter == a.Letter })
	} else {
		d.payloads[revision{a.Letter, a.Revision}] = *a.Payload
	}
}

func (d *disk) WriteEvent(route string, e *message.Event, letter message.ID, until time.Time) {
	d.ledger[routeEvent{route, e.Key}] = ledgerEntry{store.Known{Seen: true, BodyHash: e.BodyHash, Letter: letter}, until}
}

func (d *disk) WriteRecord(r store.Record) {
	r.Value = bytes.Clone(r.Value)
	put(d.records, [2]string{r.Table, r.Key}, r, r.Value != nil)
}

func (d *disk) WriteCause(id string, c *store.Cause)           { put(d.causes, id, *c, c.Count != 0) }
func (d *disk) WriteLane(name derive.LaneName, l *derive.Lane) { put(d.lanes, name, *l, !l.Empty()) }

func (d *disk) Schedule(name derive.LaneName, s derive.Slot) {
	d.due[routeSlot{name.Route, string(s)}] = true
}

func (d *disk) Unschedule(name derive.LaneName, s derive.Slot) {
	delete(d.due, routeSlot{name.Route, string(s)})
}

func put[K comparable, V any](m map[K]V, key K, value V, keep bool) {
	if keep {
		m[key] = value
	} else {
		delete(m, key)
	}
}
