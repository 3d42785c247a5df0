// Package archive is the form that letters take outside the store: JSON Lines, or CSV for a spreadsheet.
// Both hold any bytes, and give back exactly what was put in.
package archive

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"
	"uuid"

	"github.com/cespare/xxhash/v2"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// Entry is a letter with its payloads: the original, and then one for each repair.
type Entry struct {
	Letter   message.Letter
	Payloads []message.Message
}

// Record is an Entry as it is written, or one line of a large one.
type Record struct {
	Columns
	Details
}

// Columns are what a spreadsheet shows of a record.
type Columns struct {
	ID            string        `json:"id"`
	Route         string        `json:"route"`
	State         message.State `json:"state"`
	ChangedAt     time.Time     `json:"changed_at"`
	Attempts      int           `json:"attempts"`
	Class         message.Class `json:"class"`
	Status        int           `json:"status"`
	Cause         string        `json:"cause" doc:"An import works this out again."`
	Error         Text          `json:"error"`
	EventID       Text          `json:"event_id"`
	Tenant        Text          `json:"tenant"`
	Type          Text          `json:"type"`
	SchemaVersion Text          `json:"schema_version"`
	OrderKey      Text          `json:"order_key"`
	Body          Text          `json:"body" doc:"The original. Any text that is not UTF-8 is written as base64: and its encoding."`
}

// Details are the rest.
type Details struct {
	Envelope
	EventKey       string    `json:"event_key,omitempty"`
	BodyHash       string    `json:"body_hash,omitempty"`
	Minted         bool      `json:"minted,omitzero" required:"false"`
	IdempotencyKey Text      `json:"idempotency_key,omitempty"`
	WorkflowID     Text      `json:"workflow_id,omitempty"`
	Traceparent    string    `json:"traceparent,omitempty"`
	Position       Text      `json:"position,omitempty"`
	CreatedAt      time.Time `json:"created_at,omitzero" required:"false"`
	EnqueuedAt     time.Time `json:"enqueued_at,omitzero" required:"false"`
	ReceivedAt     time.Time `json:"received_at,omitzero" required:"false"`
	FirstCallAt    time.Time `json:"first_call_at,omitzero" required:"false"`
	DueAt          time.Time `json:"due_at,omitzero" required:"false"`
	RestUntil      time.Time `json:"rest_until,omitzero" required:"false"`
	Failing        bool      `json:"failing,omitzero" required:"false"`
	Alone          bool      `json:"alone,omitzero" required:"false"`
	HandlerVersion Text      `json:"handler_version,omitempty"`
	Batch          Text      `json:"batch,omitempty"`
	Origin         Text      `json:"origin,omitempty"`
	Calls          []Attempt `json:"calls,omitempty"`
	OmittedCalls   int       `json:"omitted_calls,omitzero" required:"false"`
	Notes          []Note    `json:"notes,omitempty"`
	Repairs        []Payload `json:"repairs,omitempty"`

	Follows *Follows `json:"follows,omitempty" doc:"Set on a large letter, whose payloads are in the records after it."`
	Piece   *Piece   `json:"piece,omitempty" doc:"Set on those records, whose body is a piece of a payload."`
}

func recordOf(entry *Entry) Record {
	l := &entry.Letter
	e, f, original := &l.Event, &l.Failure, PayloadOf(&entry.Payloads[0], 0)
	r := Record{
		Columns{
			ID: l.ID.String(), Route: l.Route, State: l.State, ChangedAt: l.Changed, Attempts: l.Attempts,
			Class: f.Class, Status: f.Status, Cause: f.Cause, Error: Text(f.Error), EventID: Text(e.ID), Tenant: Text(e.Tenant),
			Type: Text(e.Type), SchemaVersion: Text(e.SchemaVersion), OrderKey: Text(e.OrderKey), Body: original.Body,
		},
		Details{
			Envelope: original.Envelope, EventKey: hex.EncodeToString(e.Key[:]), BodyHash: hashText(e.BodyHash), Minted: e.Minted,
			IdempotencyKey: Text(e.IdempotencyKey), WorkflowID: Text(e.WorkflowID), Traceparent: traceText(e.Trace), Position: Text(l.Position),
			CreatedAt: e.Created, EnqueuedAt: l.Enqueued, ReceivedAt: l.Received, FirstCallAt: l.FirstCall, DueAt: l.Due, RestUntil: l.Rest,
			Failing: l.Failing, Alone: l.Alone, HandlerVersion: Text(f.HandlerVersion), Batch: Text(l.Batch), Origin: Text(l.Origin),
			Calls: attemptsOf(l.Story.Calls), OmittedCalls: l.Story.Omitted, Notes: NotesOf(l.Story.Notes),
		},
	}
	for i := range entry.Payloads[1:] {
		r.Repairs = append(r.Repairs, PayloadOf(&entry.Payloads[i+1], i+1))
	}
	return r
}

// entry reverses recordOf, and says what is wrong with a record that no export could have. A large letter has no payloads yet.
func (r *Record) entry() (Entry, error) {
	id, idErr := uuid.Parse(r.ID)
	key, keyErr := hex.DecodeString(r.EventKey)
	bodyHash := xxhash.Sum64String(string(r.Body))
	if r.Follows != nil {
		bodyHash, _ = strconv.ParseUint(r.BodyHash, 16, 64)
	}
	switch {
	case r.Follows != nil && (r.Follows.Revisions < 1 || r.Body != "" || len(r.Repairs) > 0):
		return Entry{}, errPieces
	case idErr != nil || id == message.ID{}:
		return Entry{}, errors.New("id is not a letter's ID; import a file that dlq export wrote")
	case keyErr != nil || len(key) != len(message.EventKey{}):
		return Entry{}, errors.New("event_key is missing or damaged; import a file that dlq export wrote")
	case hashText(bodyHash) != r.BodyHash:
		return Entry{}, errors.New("body is not what was exported; if it was saved in another encoding, save it as UTF-8, and to change a body use dlq repair")
	case slices.ContainsFunc(r.times(), func(t time.Time) bool { return t.UTC().Year() < 0 || t.UTC().Year() > 9999 }):
		// The store's encoding has no form for it.
		return Entry{}, errors.New("a time is outside the years 0 to 9999 in UTC; import a file that dlq export wrote")
	}
	entry := Entry{
		Letter: message.Letter{
			ID: id, Route: r.Route, State: r.State, Position: string(r.Position), Enqueued: r.EnqueuedAt, Received: r.ReceivedAt, Changed: r.ChangedAt,
			Revision: len(r.Repairs), Attempts: r.Attempts, FirstCall: r.FirstCallAt, Failing: r.Failing, Alone: r.Alone, Due: r.DueAt, Rest: r.RestUntil,
			Batch: string(r.Batch), Origin: string(r.Origin),
			Event: message.Event{
				Key: message.EventKey(key), BodyHash: bodyHash, Minted: r.Minted, ID: string(r.EventID), IdempotencyKey: string(r.IdempotencyKey),
				OrderKey: string(r.OrderKey), Tenant: string(r.Tenant), Type: string(r.Type), SchemaVersion: string(r.SchemaVersion),
				WorkflowID: string(r.WorkflowID), Created: r.CreatedAt, Trace: message.ParseTrace(r.Traceparent),
			},
			Failure: message.Failure{Class: r.Class, Status: r.Status, Error: string(r.Error), Cause: r.Cause, HandlerVersion: string(r.HandlerVersion)},
			Story:   storyOf(r.Calls, r.OmittedCalls, r.Notes),
		},
	}
	if r.Follows != nil {
		entry.Letter.Revision, entry.Letter.Size = r.Follows.Revisions-1, r.Follows.Size
		return entry, nil
	}
	for _, p := range slices.Concat([]Payload{{Envelope: r.Envelope, Body: r.Body}}, r.Repairs) {
		m := p.With(p.Body)
		m.Position, m.Enqueued = entry.Letter.Position, entry.Letter.Enqueued
		entry.Payloads = append(entry.Payloads, m)
	}
	entry.Letter.Size = entry.Payloads[0].Size()
	return entry, nil
}

func (r *Record) times() []time.Time {
	times := []time.Time{r.ChangedAt, r.CreatedAt, r.EnqueuedAt, r.ReceivedAt, r.FirstCallAt, r.DueAt, r.RestUntil}
	for _, call := range r.Calls {
		times = append(times, call.At)
	}
	for _, note := range r.Notes {
		times = append(times, note.At)
	}
	return times
}

func hashText(hash uint64) string { return fmt.Sprintf("%016x", hash) }

func traceText(t message.Trace) string {
	if t.IsZero() {
		return ""
	}
	return string(t.Append(nil))
}
