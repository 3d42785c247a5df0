package pgstore

import (
	"iter"
	"maps"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/derive"
)

// txn gathers one commit, and implements derive.Txn.
type txn struct {
	s       *Store
	number  int64
	changes []store.Change
	needs

	// What was read under locks.
	lanes  map[message.ID]laneRead
	causes map[message.ID]store.Cause
	head   store.LogHead
	others *reading

	batch *derive.Batch
	rows  rows
	share share
	// ended holds the claims that it ends, and kept the letters that stay claimed, or become so.
	ended []ending
	kept  map[message.ID]claim
}

type laneRead struct {
	derive.Lane
	survivor message.ID
	slot     derive.Slot
}

// workOut turns the changes into rows.
func (t *txn) workOut() {
	t.rows, t.kept = newRows(len(t.changes)), map[message.ID]claim{}
	t.batch = derive.NewBatch(t, t.head)
	for i := range t.changes {
		t.batch.Apply(&t.changes[i])
	}
	t.batch.Finish()
	t.share = share{}
	maps.Copy(t.share, t.s.totals.own)
	for route, books := range t.batch.Books {
		t.share[route] = *books
	}

	claims := &t.s.claims
	claims.mu.Lock()
	defer claims.mu.Unlock()
	for id, l := range t.batch.Letters {
		c, held := claims.held[id]
		switch {
		case t.batch.Released[id] && held:
			t.ended = append(t.ended, ending{id, c.turn})
		case t.batch.Released[id]:
		case held:
			c.letter = l
			t.kept[id] = c
		default:
			// The claim on an event passes to its letter. Its turn is the same on every try of this commit.
			t.kept[id] = claim{turn: -t.number, letter: l, keyed: claims.held[t.s.eventID(l.Route, l.Event.Key)].keyed}
		}
	}
	for id := range t.events {
		if c, held := claims.held[id]; held {
			t.ended = append(t.ended, ending{id, c.turn})
		}
	}
}

func (t *txn) NewID() message.ID { return t.s.NewID() }

func (t *txn) Claimed(id message.ID) *message.Letter {
	c, _ := t.s.claims.get(id)
	return c.letter
}

// ReadBooks returns this replica's share, which only a commit changes.
func (t *txn) ReadBooks(route string) store.Books { return t.s.totals.own[route].Clone() }

func (t *txn) ReadCause(id string) store.Cause { return t.causes[t.s.causeID(id)] }

func (t *txn) ReadLane(name derive.LaneName) derive.Lane { return t.lanes[t.s.laneID(name)].Lane }

func (t *txn) Members(name derive.LaneName, _ message.ID) iter.Seq2[message.ID, derive.Slot] {
	return func(yield func(message.ID, derive.Slot) bool) {
		if read := t.lanes[t.s.laneID(name)]; read.survivor != (message.ID{}) {
			yield(read.survivor, read.slot)
		}
	}
}

func (t *txn) WriteLetter(c *store.Change, _, to *message.Letter) {
	if to == nil {
		return
	}
	if c.Payload != nil {
		t.rows.payloads[payloadName{to.ID, to.Revision}] = c.Payload
	}
	for revision := range c.Earlier {
		t.rows.payloads[payloadName{to.ID, revision}] = &c.Earlier[revision]
	}
}

func (t *txn) WriteAhead(a *store.Ahead) {
	if a.Payload != nil {
		t.rows.payloads[payloadName{a.Letter, a.Revision}] = a.Payload
		return
	}
	t.rows.unstaged = append(t.rows.unstaged, a.Letter)
	maps.DeleteFunc(t.rows.payloads, func(name payloadName, _ *message.Message) bool { return name.letter == a.Letter })
}

func (t *txn) WriteEvent(route string, e *message.Event, letter message.ID, until time.Time) {
	t.rows.ledger[t.s.eventID(route, e.Key)] = entry{e.BodyHash, letter, until}
}

func (t *txn) WriteRecord(r store.Record) {
	t.rows.records[string(t.s.sealer.recordKey(r.Table, r.Key))] = r
}

func (t *txn) WriteLog(e store.LogEntry) { t.rows.log = append(t.rows.log, e) }

func (t *txn) WriteCause(id string, c *store.Cause) { t.rows.causes[t.s.causeID(id)] = c }

func (t *txn) WriteLane(name derive.LaneName, l *derive.Lane) { t.rows.lanes[t.s.laneID(name)] = l }

func (t *txn) Schedule(name derive.LaneName, slot derive.Slot) {
	t.rows.due[dueName{name.Route, string(slot)}] = dueRow{slot.ID(), t.s.laneID(name)}
}

func (t *txn) Unschedule(name derive.LaneName, slot derive.Slot) {
	t.rows.due[dueName{name.Route, string(slot)}] = dueRow{}
}
