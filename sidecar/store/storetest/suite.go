// Package storetest is the suite that every store passes.
package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// Opener makes an empty store, and returns a function that opens it, again and again.
type Opener func(t *testing.T) (open func() store.Store)

// Run runs the suite.
func Run(t *testing.T, opener Opener) {
	for name, test := range map[string]func(*subject){
		"any bytes survive":                  anyBytesSurvive,
		"a claim excludes others":            claimsExclude,
		"a fetch reads what single reads do": fetchAgrees,
		"large payloads are staged":          stagedPayloads,
		"ledger":                             ledger,
		"a huge batch is split":              hugeBatch,
		"records and log":                    recordsAndLog,
		"indexes agree with a model":         agreesWithModel,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := &subject{T: t, open: opener(t)}
			s.db = s.open()
			defer func() { s.must(s.db.Close()) }()
			test(s)
		})
	}
}

type subject struct {
	*testing.T
	db   store.Store
	open func() store.Store
}

func (s *subject) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *subject) reopen() {
	s.must(s.db.Close())
	s.db = s.open()
}

func (s *subject) commit(changes ...store.Change) {
	s.Helper()
	for len(changes) > 0 {
		n, err := s.db.Commit(s.Context(), changes)
		s.must(err)
		changes = changes[n:]
	}
}

func (s *subject) claim(id message.ID) *message.Letter {
	s.Helper()
	letters, busy, err := s.db.Claim(s.Context(), []message.ID{id})
	if err != nil || len(letters) != 1 {
		s.Fatalf("claimed %d letters, with %d busy: %v", len(letters), len(busy), err)
	}
	return &letters[0]
}

func (s *subject) due(now time.Time) (letters []message.Letter, next time.Time) {
	s.Helper()
	letters, next, err := s.db.Due(s.Context(), store.DueQuery{Route: route, Now: now, Limit: 1 << 20})
	s.must(err)
	return letters, next
}

const route = "orders"

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func (s *subject) letter() *message.Letter {
	id := s.db.NewID()
	l := &message.Letter{ID: id, Route: route, Event: message.Event{Key: message.EventKey(id), BodyHash: 7}, Received: epoch}
	l.Schedule(epoch, epoch)
	return l
}

func insert(l *message.Letter, m *message.Message) store.Change {
	l.Size = m.Size()
	return store.Change{Route: route, Received: 1, Op: store.Insert, Letter: l, Payload: m}
}

func anyBytesSurvive(s *subject) {
	const odd = "\xff\x00\r\n日本"
	for _, size := range []int{1, 5 << 10, 8<<20 - 60, 17 << 20} {
		m := message.Message{Body: make([]byte, size), ContentType: odd, Headers: []message.Header{{Name: odd, Value: odd}, {Name: odd}}, Enqueued: epoch}
		_, _ = rand.NewChaCha8([32]byte{}).Read(m.Body)
		l := s.letter()
		l.Event.ID, l.Event.Tenant, l.Event.Trace = odd, odd, message.NewTrace(true)
		l.Story.Record(message.Attempt{At: epoch, Outcome: message.Outcome{Ending: message.Answered, Answer: odd}})
		s.commit(insert(l, &m))
		s.reopen()

		gotLetter, err := s.db.Letter(s.Context(), l.ID)
		s.must(err)
		got, err := s.db.Payload(s.Context(), l.ID, 0)
		s.must(err)
		if !reflect.DeepEqual(got, m) || !reflect.DeepEqual(&gotLetter, l) {
			s.Fatalf("with %d bytes, got %+v\nwant %+v", size, gotLetter, l)
		}
		s.commit(store.Change{Route: route, Op: store.Delete, Letter: s.claim(l.ID)})
		if _, err := s.db.Payload(s.Context(), l.ID, 0); !errors.Is(err, store.ErrNotFound) {
			s.Fatalf("after a delete: %v", err)
		}
		if next := s.db.NewID(); next.Compare(l.ID) <= 0 {
			s.Fatalf("ID %s does not follow %s", next, l.ID)
		}
	}
}

func claimsExclude(s *subject) {
	l := s.letter()
	s.commit(insert(l, &message.Message{}))
	for range 2 {
		first, _ := s.due(epoch)
		second, _ := s.due(epoch)
		letters, busy, err := s.db.Claim(s.Context(), []message.ID{l.ID, s.db.NewID()})
		if len(first) != 1 || len(second)+len(letters) != 0 || len(busy) != 1 || err != nil {
			s.Fatalf("due %d, then %d; claimed %d with %d busy: %v", len(first), len(second), len(letters), len(busy), err)
		}
		s.db.Release(l.ID)
	}
	s.claim(l.ID)
	s.reopen()
	if letters, _ := s.due(epoch); len(letters) != 1 {
		s.Fatal("a claim outlived its process")
	}
}

func ledger(s *subject) {
	stored, done, forgotten, unknown := s.letter(), s.letter(), s.letter(), s.letter()
	stored.Event.OrderKey, unknown.Event.OrderKey = "key", "key"
	s.commit(insert(stored, &message.Message{}),
		store.Change{Route: route, Done: &done.Event, Remember: time.Now().Add(time.Hour)},
		store.Change{Route: route, Done: &forgotten.Event, Remember: time.Now().Add(-2 * time.Second)})
	s.reopen()
	events := []*message.Event{&stored.Event, &done.Event, &forgotten.Event, &unknown.Event}
	got, err := s.db.Lookup(s.Context(), route, events)
	want := []store.Known{{Seen: true, BodyHash: 7, Letter: stored.ID, KeyHeld: true}, {Seen: true, BodyHash: 7}, {}, {KeyHeld: true}}
	if err != nil || !reflect.DeepEqual(got, want) {
		s.Fatalf("got %+v, want %+v: %v", got, want, err)
	}
	if got, err = s.db.Lookup(s.Context(), "order", events); err != nil || !reflect.DeepEqual(got, make([]store.Known, 4)) {
		s.Fatalf("another route sees %+v: %v", got, err)
	}
}

func hugeBatch(s *subject) {
	const n = 6000
	var changes []store.Change
	for i := range n {
		l := s.letter()
		l.Event.OrderKey, l.State, l.Failure.Cause = fmt.Sprint(i), message.Dead, fmt.Sprint(i)
		changes = append(changes, insert(l, &message.Message{Body: bytes.Repeat([]byte{'x'}, i%5000)}))
	}
	s.commit(changes...)
	if b := s.db.BooksOf(route); b.Dead() != n || !b.Balanced() {
		s.Fatalf("books = %+v", b)
	}
}

func recordsAndLog(s *subject) {
	const notes, other store.Table[string] = "notes", "notes2"
	expired := notes.Put("a/old", new("gone"))
	expired.Expires = time.Now().Add(-2 * time.Second)
	s.commit(store.Change{Log: [][]byte{[]byte("one")}, Records: []store.Record{
		notes.Put("a/2", new("two")), notes.Put("a/1", new("one")), notes.Put("a/3", new("three")),
		notes.Put("b", new("b")), other.Put("a/4", new("four")), expired,
	}})
	s.reopen()
	s.commit(store.Change{Log: [][]byte{[]byte("two")}, Records: []store.Record{notes.Delete("a/3")}})
	s.commit(store.Change{Records: []store.Record{{Table: string(notes), Key: "a/0", Value: []byte("\xff")}}})

	var got []string
	for note, err := range notes.All(s.Context(), s.db, "a/") {
		if errors.Is(err, store.ErrDamaged) {
			note, err = "damaged", nil
		}
		s.must(err)
		got = append(got, note)
	}
	var head store.LogHead
	for entry, err := range s.db.Log(s.Context(), 0) {
		s.must(err)
		if head = head.Next(entry.Body); head != entry.Head {
			s.Fatalf("entry %d breaks the chain", entry.Head.Seq)
		}
		got = append(got, string(entry.Body))
	}
	if fmt.Sprint(got) != "[damaged one two one two]" || head != s.db.LogHead() {
		s.Fatalf("got %q, and the head is at %d", got, s.db.LogHead().Seq)
	}
}

func fetchAgrees(s *subject) {
	var changes []store.Change
	for i := range 300 {
		l := s.letter()
		l.Revision, l.Event.OrderKey, l.HoldsKey = i%2, "key", true
		l.Story.Record(message.Attempt{Revision: i})
		c := insert(l, &message.Message{Body: fmt.Append(nil, "latest ", i)})
		c.Earlier = slices.Repeat([]message.Message{{Body: fmt.Append(nil, "first ", i)}}, l.Revision)
		changes = append(changes, c)
	}
	s.commit(changes...)
	read := func(from store.Contents, id message.ID) string {
		l, err := from.Letter(s.Context(), id)
		first, firstErr := from.Payload(s.Context(), id, 0)
		second, secondErr := from.Payload(s.Context(), id, 1)
		return fmt.Sprint(l, err, first, firstErr, second, secondErr)
	}
	n := 0
	for f, err := range store.FetchEach(s.db, s.db.Letters(s.Context(), store.Selection{})) {
		s.must(err)
		if got, want := read(f.From, f.Letter.ID), read(s.db, changes[n].Letter.ID); got != want {
			s.Fatalf("got %s\nwant %s", got, want)
		}
		n++
	}
	absent := s.db.NewID()
	if got, want := read(store.Fetch(s.db, []message.ID{absent}), absent), read(s.db, absent); n != len(changes) || got != want {
		s.Fatalf("fetched %d letters, and for an absent one %s", n, got)
	}
}
