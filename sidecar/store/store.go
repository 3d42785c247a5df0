// Package store says what durable state looks like, and batches the writes to it.
//
// A letter is changed only under a claim: Due and Claim give one, and the Commit
// that writes the letter, or Release, ends it. That is all the locking there is
// between live traffic, retries, replays and operators.
package store

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// Store is everything that outlives the process. It is safe for concurrent use,
// except that only the Committer calls Commit.
type Store interface {
	Queue
	Reader

	// Commit writes and syncs as many changes as fit in one transaction, at least one, in order.
	Commit(ctx context.Context, changes []Change) (written int, err error)
	// Space says how much room is left.
	Space() Space
	Close() error
}

// Queue is the part of a Store that delivery uses.
type Queue interface {
	// NewID returns an ID above all earlier ones, whatever the clock does.
	NewID() message.ID
	// Lookup says what the store knows of each event.
	Lookup(ctx context.Context, route string, events []*message.Event) ([]Known, error)
	// Due claims waiting letters whose time has come and that are first on their key.
	// If it returns fewer than the limit, next is when another falls due, or zero for never.
	Due(ctx context.Context, q DueQuery) (letters []message.Letter, next time.Time, err error)
	// Claim claims the letters that it can. Those in neither list do not exist.
	Claim(ctx context.Context, ids []message.ID) (letters []message.Letter, busy []message.ID, err error)
	// Release ends claims without changing anything.
	Release(ids ...message.ID)
}

// Reader is the part of a Store that changes nothing. It sees only what is synced.
type Reader interface {
	Contents
	// Letters yields the matching letters, oldest first, without their stories. It passes over damaged ones, which Space counts.
	Letters(ctx context.Context, sel Selection) iter.Seq2[message.Letter, error]
	// Lane returns up to limit of the letters that hold an order key, in their order, starting at from.
	Lane(ctx context.Context, route, orderKey string, from message.ID, limit int) ([]message.ID, error)
	// Causes returns the running totals of every cause that has failed letters.
	Causes(ctx context.Context) ([]Cause, error)
	// Books returns the totals of every route that the store has seen.
	Books() map[string]Books
	// BooksOf returns the totals of one.
	BooksOf(route string) Books
	// Oldest returns the first-stored failed letter of a class, or with no class the first waiting one.
	// It returns the zero ID if there is none.
	Oldest(ctx context.Context, route string, class message.Class) (message.ID, error)
	// Record returns a record's value, or ErrNotFound.
	Record(ctx context.Context, table, key string) ([]byte, error)
	// Records yields a table's records whose keys start with prefix, in key order. It goes on after ErrDamaged, which comes with the key.
	// An encrypted database hides the keys of some tables, and their order with them: see pgstore's layouts.
	Records(ctx context.Context, table, prefix string) iter.Seq2[Record, error]
	// Log yields the audit log's entries after a sequence number.
	Log(ctx context.Context, after uint64) iter.Seq2[LogEntry, error]
	// LogHead returns the last entry's number and hash.
	LogHead() LogHead
}

// Known is what the store knows of an arriving event.
type Known struct {
	// Seen says that the event is done within the dedupe window, or has a letter.
	Seen bool
	// BodyHash is that of the body that was seen.
	BodyHash uint64
	// Letter is its letter, if it has an unresolved one.
	Letter message.ID
	// KeyHeld says that letters hold its order key or, from Admit, that another replica does.
	KeyHeld bool
	// Claimed says that Admit claimed the event, and Busy that it is in flight under another claim.
	Claimed, Busy bool
}

// DueQuery asks for a route's due letters. Shelved ones come first, in their random order.
type DueQuery struct {
	Route string
	Now   time.Time
	Limit int
	// SkipShelved leaves the shelved letters where they are.
	SkipShelved bool
}

// Space is the room on the store's volume, in bytes. A database tells only what is Used and Damaged.
type Space struct {
	Free  int64
	Used  int64
	Floor int64
	// Low says that intake must stop.
	Low bool
	// Damaged counts the records on the volume that have been found damaged since the store was opened.
	Damaged int
}

var (
	// ErrNotFound is for a letter, payload or record that does not exist.
	ErrNotFound = errors.New("not found")
	// ErrDamaged is for a record that fails its checksum.
	ErrDamaged = errors.New("a stored record is damaged")
)
