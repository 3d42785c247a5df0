package deadletter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/audit"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter/archive"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/redact"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
	"github.com/outrigger-sidecar/outrigger/sidecar/spool"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// Story is all that is known of a letter.
type Story struct {
	Letter
	IdempotencyKey string    `json:"idempotency_key"`
	Minted         bool      `json:"minted,omitzero" required:"false" doc:"The message had no ID, so the sidecar made one."`
	WorkflowID     string    `json:"workflow_id,omitempty"`
	TraceID        string    `json:"trace_id,omitempty" doc:"The producer's."`
	Position       string    `json:"position,omitempty" doc:"Its place in the broker."`
	CreatedAt      time.Time `json:"created_at,omitzero" required:"false"`
	EnqueuedAt     time.Time `json:"enqueued_at,omitzero" required:"false"`

	Calls        []Call         `json:"calls"`
	OmittedCalls int            `json:"omitted_calls,omitzero" required:"false" doc:"Calls dropped from the middle of a long list."`
	Notes        []archive.Note `json:"notes" doc:"What people did to it."`
	Effects      []Effect       `json:"effects,omitempty"`

	HeldBy    string   `json:"held_by,omitempty" doc:"The first letter of its order key, if that is another."`
	Holds     []string `json:"holds,omitempty" doc:"The first few of the letters held behind it."`
	HoldCount int      `json:"hold_count" doc:"How many are held behind it, counted up to 100,000."`

	Revealed bool             `json:"revealed"`
	Payload  *archive.Payload `json:"payload" doc:"Null if it is damaged."`
}

// Call is one call to the consumer, or one check that stood in for it.
type Call struct {
	At             time.Time      `json:"at"`
	DurationMS     float64        `json:"duration_ms"`
	Ending         message.Ending `json:"ending" doc:"answered, timeout, dropped, not_called or elsewhere."`
	Class          message.Class  `json:"class,omitempty" doc:"Empty on success."`
	Status         int            `json:"status,omitzero" required:"false"`
	Answer         string         `json:"answer,omitempty"`
	HandlerVersion string         `json:"handler_version,omitempty"`
	Spent          bool           `json:"spent" doc:"Whether it counted as an attempt."`
	Revision       int            `json:"revision"`
	TraceID        string         `json:"trace_id,omitempty"`
	Batch          string         `json:"batch,omitempty"`
	ReplayID       string         `json:"replay_id,omitempty"`
}

// Effect is a call that a letter's handler made to a provider. It must hold no payload values.
type Effect struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Call is its method and path.
	Call   string    `json:"call"`
	State  string    `json:"state"`
	Status int       `json:"status,omitzero" required:"false"`
	At     time.Time `json:"at"`
}

// ShowOptions say how to show a letter.
type ShowOptions struct {
	// Revision is the payload to show. Nil means the latest.
	Revision *int
	// Reveal needs an approver and a reason, and is audited.
	Reveal bool
	Reason string
}

// Show returns a letter's story, masked unless it is revealed.
func (s *Service) Show(ctx context.Context, c access.Caller, letterID string, o ShowOptions) (Story, error) {
	id, err := selection.ParseID(letterID)
	if err != nil {
		return Story{}, err
	}
	l, err := s.selector.Letter(ctx, c, id)
	if err != nil {
		return Story{}, err
	}
	revision := *cmp.Or(o.Revision, &l.Revision)
	if revision < 0 || revision > l.Revision {
		return Story{}, problem.NotFound.Errorf("letter %s has no revision %d; the original is 0, and its latest is %d", id, revision, l.Revision)
	}
	if o.Reveal {
		err := s.selector.Disclose(ctx, c, "reveal a payload", audit.Act{
			Action: "dlq.reveal", Reason: o.Reason, Result: fmt.Sprintf("revealed revision %d and the consumer's answers", revision),
			Scope: audit.Scope{Routes: []string{l.Route}, Tenants: selection.TenantScope(l.Event.Tenant), Letters: []string{id.String()}},
		})
		if err != nil {
			return Story{}, err
		}
	}
	t := teller{Service: s, letter: &l, reveal: o.Reveal}
	story := t.tell()
	if err := errors.Join(t.addCalls(ctx, &story), t.addPayload(ctx, &story, revision), t.addLane(ctx, &story)); err != nil {
		return Story{}, err
	}
	if s.Effects != nil {
		story.Effects, err = s.Effects(ctx, &l)
	}
	return story, err
}

// teller puts one story together.
type teller struct {
	*Service
	letter *message.Letter
	reveal bool
}

func (t teller) tell() Story {
	l := *t.letter
	if !t.reveal {
		l.Event = t.policy(l.Route).Event(l.Event)
	}
	e := &l.Event
	return Story{
		Letter: letterOf(&l), IdempotencyKey: e.IdempotencyKey, Minted: e.Minted, WorkflowID: e.WorkflowID, TraceID: e.Trace.TraceID(),
		Position: l.Position, CreatedAt: e.Created, EnqueuedAt: l.Enqueued,
		Calls: []Call{}, OmittedCalls: l.Story.Omitted, Notes: archive.NotesOf(l.Story.Notes), Revealed: t.reveal,
	}
}

// payload returns nil for one that is damaged, so that the rest of the story can still be told.
func (t teller) payload(ctx context.Context, revision int) (*message.Message, error) {
	m, err := payloadInTurn(ctx, spool.Out, t.store, t.letter, revision)
	if errors.Is(err, store.ErrDamaged) || errors.Is(err, store.ErrNotFound) {
		return nil, nil //nolint:nilnil // see above
	}
	return &m, err
}

// addCalls masks each answer against the revision that drew it.
func (t teller) addCalls(ctx context.Context, story *Story) (err error) {
	var sent *message.Message
	for i, call := range t.letter.Story.Calls {
		o := call.Outcome
		if !t.reveal {
			if i == 0 || call.Revision != t.letter.Story.Calls[i-1].Revision {
				if sent, err = t.payload(ctx, call.Revision); err != nil {
					return err
				}
			}
			o.Answer, o.HandlerVersion = redact.Answer(&o, sent), redact.Label(o.HandlerVersion)
		}
		story.Calls = append(story.Calls, Call{
			At: call.At, DurationMS: float64(call.Duration.Microseconds()) / 1000, Ending: o.Ending, Class: o.Class, Status: o.Status,
			Answer: o.Answer, HandlerVersion: o.HandlerVersion, Spent: call.Spent, Revision: call.Revision,
			TraceID: call.Trace.TraceID(), Batch: call.Batch, ReplayID: call.ReplayID,
		})
	}
	return nil
}

func (t teller) addPayload(ctx context.Context, story *Story, revision int) error {
	m, err := t.payload(ctx, revision)
	if m == nil || err != nil {
		return err
	}
	if !t.reveal {
		*m = t.policy(t.letter.Route).Message(m)
	}
	story.Payload = new(archive.PayloadOf(m, revision))
	return nil
}

// MaxHoldCount is where the count of the letters held behind one stops.
const MaxHoldCount = 100_000

func (t teller) addLane(ctx context.Context, story *Story) error {
	const listed = 10
	l := t.letter
	if !l.HoldsKey || l.Event.OrderKey == "" || !l.State.Unresolved() {
		return nil
	}
	head, err := t.store.Lane(ctx, l.Route, l.Event.OrderKey, message.ID{}, 1)
	if err != nil || len(head) == 0 {
		return err
	}
	if head[0] != l.ID {
		story.HeldBy = head[0].String()
	}
	lane, err := t.store.Lane(ctx, l.Route, l.Event.OrderKey, l.ID, MaxHoldCount+1)
	for _, id := range lane {
		if id == l.ID {
			continue
		}
		if story.HoldCount++; story.HoldCount <= listed {
			story.Holds = append(story.Holds, id.String())
		}
	}
	return err
}
