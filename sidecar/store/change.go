package store

import (
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// Change is a set of writes that reach the store together or not at all.
// Whatever it points to belongs to the store until it is synced.
type Change struct {
	Route string
	// Received and Duplicates add to the route's books.
	Received, Duplicates int64
	// Done enters an event in the ledger, and counts it as done.
	Done *message.Event
	// Remember is the end of the dedupe window for an event that is done or discarded.
	Remember time.Time
	// Overtakes says that Done passes any failed letters that do not hold its key.
	Overtakes bool

	// Op is what happens to Letter.
	Op     Op
	Letter *message.Letter
	// Payload is stored as the revision that Letter names.
	Payload *message.Message
	// Earlier holds the revisions before that one, for an Insert of a letter that was repaired elsewhere.
	Earlier []message.Message
	// Ahead is set by Stage, in a change of its own.
	Ahead *Ahead
	// KeepClaim leaves the letter claimed.
	KeepClaim bool

	// Lazy says that nothing waits on this change, so its sync may wait a moment for others to share it.
	Lazy bool

	// Carried is set on a change that brings something over from another store.
	Carried *Carried

	Records []Record
	// Log holds entries for the audit log.
	Log [][]byte
	// With holds other changes that are part of this one. Gather them in a Group, which knows how many fit.
	With []Change
}

// Carried is what another store had counted and finished. A letter that comes with it adds nothing
// to the totals that only grow, and one that is finished does not enter the ledger.
type Carried struct {
	Totals   Books
	Finished []Finished
}

// Finished is an event that is done or discarded, with the end of its dedupe window.
type Finished struct {
	Event message.Event
	Until time.Time
}

// Op is a write to a letter. All but Insert need a claim on it.
type Op uint8

// The writes to a letter.
const (
	Insert Op = iota + 1
	Update
	// Delete removes a letter with its story and payloads.
	Delete
)
