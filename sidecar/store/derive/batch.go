// Package derive works out all that follows from a batch of changes: the ledger, the books, the
// causes, each order key's lane, the due index and the audit chain. A store only reads and writes them.
package derive

import (
	"fmt"
	"iter"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// Txn is one transaction of a store. It reads what was there when it began, and keeps its errors to itself.
type Txn interface {
	NewID() message.ID
	// Claimed returns a claimed letter as it is stored, or nil.
	Claimed(id message.ID) *message.Letter
	// ReadBooks returns books that the batch may change.
	ReadBooks(route string) store.Books
	ReadCause(id string) store.Cause
	ReadLane(LaneName) Lane
	// Members yields the letters that hold a key, in order, with their slots. It may leave out any that the batch
	// writes, and those before from, and may end after the first of the others.
	Members(name LaneName, from message.ID) iter.Seq2[message.ID, Slot]

	// WriteLetter stores to, with c's payloads, in place of from. Either is nil if the letter does not exist then.
	WriteLetter(c *store.Change, from, to *message.Letter)
	WriteAhead(*store.Ahead)
	// WriteEvent enters an event in the ledger: with its letter for good, or with none until a time.
	WriteEvent(route string, e *message.Event, letter message.ID, until time.Time)
	WriteRecord(store.Record)
	WriteLog(store.LogEntry)
	// WriteCause and WriteLane delete one that is empty.
	WriteCause(id string, c *store.Cause)
	WriteLane(LaneName, *Lane)
	// Schedule and Unschedule change the due index.
	Schedule(LaneName, Slot)
	Unschedule(LaneName, Slot)
}

// Batch applies changes to a transaction. Totals and lanes are worked out in memory and written once, at the end.
type Batch struct {
	// Log is the audit log's head.
	Log store.LogHead
	// Letters holds each letter written, and nil for one deleted. Released holds those whose claim ends.
	Letters  map[message.ID]*message.Letter
	Released map[message.ID]bool
	// Books holds those of each route that changed, for the store to write after Finish.
	Books map[string]*store.Books

	txn    Txn
	causes map[string]*store.Cause
	lanes  map[LaneName]*laneEdit
	// spanTxn is nil for a store that keeps no spans.
	spanTxn SpanTxn
	spans   map[SpanName]*Span
}

// NewBatch starts a batch on a log that ends at head.
func NewBatch(txn Txn, head store.LogHead) *Batch {
	spanTxn, _ := txn.(SpanTxn)
	return &Batch{
		Log: head, Letters: map[message.ID]*message.Letter{}, Released: map[message.ID]bool{}, Books: map[string]*store.Books{},
		txn: txn, causes: map[string]*store.Cause{}, lanes: map[LaneName]*laneEdit{}, spanTxn: spanTxn, spans: map[SpanName]*Span{},
	}
}

// Apply adds a change.
func (b *Batch) Apply(c *store.Change) {
	if c.Route != "" {
		books := b.booksOf(c.Route)
		books.Received += c.Received
		books.Duplicates += c.Duplicates
	}
	if c.Op != 0 {
		b.writeLetter(c)
	}
	if c.Ahead != nil {
		b.txn.WriteAhead(c.Ahead)
	}
	if c.Done != nil {
		b.booksOf(c.Route).Done++
		// A minted ID never comes back, so it needs an entry only to replace its letter's.
		if !c.Done.Minted || c.Op != 0 {
			b.txn.WriteEvent(c.Route, c.Done, message.ID{}, c.Remember)
		}
		if c.Overtakes {
			b.overtake(c)
		}
	}
	if c.Carried != nil {
		b.booksOf(c.Route).Add(c.Carried.Totals)
		for i := range c.Carried.Finished {
			b.txn.WriteEvent(c.Route, &c.Carried.Finished[i].Event, message.ID{}, c.Carried.Finished[i].Until)
		}
	}
	for _, r := range c.Records {
		b.txn.WriteRecord(r)
	}
	for i := range c.With {
		b.Apply(&c.With[i])
	}
	for _, body := range c.Log {
		b.Log = b.Log.Next(body)
		b.txn.WriteLog(store.LogEntry{Head: b.Log, Body: body})
	}
}

// Finish writes the lanes, the causes and the spans.
func (b *Batch) Finish() {
	for name, edit := range b.lanes {
		b.settleLane(name, edit)
	}
	for id, c := range b.causes {
		b.txn.WriteCause(id, c)
	}
	for name, span := range b.spans {
		b.spanTxn.WriteSpan(name, span)
	}
}

func (b *Batch) writeLetter(c *store.Change) {
	id := c.Letter.ID
	var from, to *message.Letter
	if c.Op != store.Insert {
		from = b.claimed(id)
	}
	if c.Op != store.Delete {
		to = new(*c.Letter)
	}
	b.Letters[id] = to
	if !c.KeepClaim || to == nil {
		b.Released[id] = true
	}

	b.txn.WriteLetter(c, from, to)
	switch wasOpen := from != nil && from.State.Unresolved(); {
	case to == nil:
	case to.State.Unresolved() && !wasOpen:
		b.txn.WriteEvent(to.Route, &to.Event, id, time.Time{})
	case to.State == message.Discarded && (wasOpen || from == nil) && c.Carried == nil:
		b.txn.WriteEvent(to.Route, &to.Event, message.ID{}, c.Remember)
	}
	if books := b.booksOf(c.Letter.Route); c.Carried == nil {
		books.Move(from, to)
	} else {
		books.Count(to, 1)
	}
	b.countCause(from, -1)
	b.countCause(to, 1)
	b.moveSpan(from, to)
	b.dequeue(from)
	b.enqueue(to)
}

// claimed returns a letter as it stands before this change.
func (b *Batch) claimed(id message.ID) *message.Letter {
	l, written := b.Letters[id]
	if !written {
		l = b.txn.Claimed(id)
	}
	if l == nil || b.Released[id] {
		panic(fmt.Sprintf("letter %s was written without a claim", id))
	}
	return l
}

func (b *Batch) booksOf(route string) *store.Books {
	books := b.Books[route]
	if books == nil {
		books = new(b.txn.ReadBooks(route))
		b.Books[route] = books
	}
	return books
}

func (b *Batch) countCause(l *message.Letter, n int64) {
	if l == nil || !store.Listed(l.State) {
		return
	}
	id := l.Failure.Cause
	if b.causes[id] == nil {
		b.causes[id] = new(b.txn.ReadCause(id))
	}
	b.causes[id].Add(l, n)
}
