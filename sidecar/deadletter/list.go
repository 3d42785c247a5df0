package deadletter

import (
	"context"
	"iter"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
	"github.com/outrigger-sidecar/outrigger/sidecar/stream"
)

// Letter is what any operator may see of a letter.
type Letter struct {
	ID            string        `json:"id"`
	Route         string        `json:"route"`
	EventID       string        `json:"event_id"`
	State         message.State `json:"state"`
	Class         message.Class `json:"class" doc:"Empty if it has not failed."`
	Attempts      int           `json:"attempts" doc:"The calls that were held against it."`
	Tenant        string        `json:"tenant"`
	Type          string        `json:"type,omitempty"`
	SchemaVersion string        `json:"schema_version,omitempty"`
	OrderKey      string        `json:"order_key,omitempty"`

	Cause          string `json:"cause,omitempty"`
	Status         int    `json:"status,omitzero" required:"false" doc:"The HTTP status of its latest failure."`
	Error          string `json:"error,omitempty" doc:"That failure's text, masked."`
	HandlerVersion string `json:"handler_version,omitempty"`

	ReceivedAt time.Time `json:"received_at"`
	ChangedAt  time.Time `json:"changed_at" doc:"When it entered its state."`
	DueAt      time.Time `json:"due_at,omitzero" required:"false" doc:"When a waiting letter goes next, unless it is held or the route is stopped."`
	Held       bool      `json:"held,omitzero" required:"false" doc:"It is behind another letter of its order key."`
	Overtaken  bool      `json:"overtaken,omitzero" required:"false" doc:"A newer event of its order key is done."`
	Revision   int       `json:"revision" doc:"0 for the original payload, and one more for each repair."`
	Size       int64     `json:"size" doc:"The bytes of the original body and headers."`
	Batch      string    `json:"batch,omitempty" doc:"The replay that last took it."`
	Origin     string    `json:"origin,omitempty" doc:"Where it was imported from."`
}

// List yields the selected letters, oldest first. The reason is for a selection by payload values.
func (s *Service) List(ctx context.Context, c access.Caller, q selection.Query, reason string) iter.Seq2[Letter, error] {
	return stream.Of(func(send func(Letter) bool) error {
		set, err := s.selector.Select(ctx, c, q, selection.Purpose{Command: "dlq list", Default: selection.Listed, Reason: reason})
		if err != nil {
			return err
		}
		for l, err := range set.All(ctx) {
			if err != nil {
				return err
			}
			if l.Event = s.policy(l.Route).Event(l.Event); !send(letterOf(&l)) {
				break
			}
		}
		return nil
	})
}

func letterOf(l *message.Letter) Letter {
	e, f := &l.Event, &l.Failure
	shown := Letter{
		ID: l.ID.String(), Route: l.Route, EventID: e.ID, State: l.State, Class: f.Class, Attempts: l.Attempts,
		Tenant: e.Tenant, Type: e.Type, SchemaVersion: e.SchemaVersion, OrderKey: e.OrderKey,
		Cause: f.Cause, Status: f.Status, Error: f.Error, HandlerVersion: f.HandlerVersion,
		ReceivedAt: l.Received, ChangedAt: l.Changed, Held: l.Held, Overtaken: l.Overtaken,
		Revision: l.Revision, Size: l.Size, Batch: l.Batch, Origin: l.Origin,
	}
	if l.State == message.Waiting {
		shown.DueAt = l.Due
	}
	return shown
}
