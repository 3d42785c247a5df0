package effects

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/outrigger-sidecar/outrigger/dedupe"
	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/redact"
)

// Effect is one effect as operators see it. Only Private holds any of a call's values.
type Effect struct {
	ID      string             `json:"id"`
	Name    string             `json:"name"`
	State   dedupe.EffectState `json:"state" enum:"started,done,failed,unknown"`
	Held    bool               `json:"held" doc:"Its outcome is unknown, and only a person can settle it."`
	Why     string             `json:"why,omitzero" required:"false"`
	Version string             `json:"version" doc:"It changes with each send, outcome and resolution."`

	Call        string    `json:"call,omitzero" required:"false" doc:"The method and path, with a star for each ID."`
	Number      int       `json:"number,omitzero" required:"false" doc:"Its place among its event's calls, if it has no key."`
	ProviderKey string    `json:"provider_key,omitzero" required:"false" doc:"The idempotency key that the provider got."`
	Status      int       `json:"status,omitzero" required:"false" doc:"The status of the recorded answer."`
	Sends       int       `json:"sends"`
	SentAt      time.Time `json:"sent_at,omitzero" required:"false"`
	LeaseEnd    time.Time `json:"lease_end,omitzero" required:"false"`

	Route   string `json:"route,omitzero" required:"false"`
	EventID string `json:"event_id,omitzero" required:"false"`
	Tenant  string `json:"tenant,omitzero" required:"false"`
	Likely  bool   `json:"event_inferred,omitzero" required:"false" doc:"The call did not name its event."`
	Letter  string `json:"letter,omitzero" required:"false" doc:"The event's unresolved letter."`

	Like    string   `json:"like,omitzero" required:"false" doc:"The effect that this call, which was not sent, may be a repeat of."`
	Differs []string `json:"differs,omitempty" doc:"The fields in which a repeat last differed."`
	Refused bool     `json:"refused,omitzero" required:"false" doc:"That repeat was refused, and got no recording."`

	ResolvedBy string    `json:"resolved_by,omitzero" required:"false"`
	ResolvedAt time.Time `json:"resolved_at,omitzero" required:"false"`
	Reason     string    `json:"reason,omitzero" required:"false"`

	Private *Private `json:"private,omitzero" required:"false"`
}

// Difference says how a repeat last differed, or returns "".
func (e *Effect) Difference() string {
	switch fields := strings.Join(e.Differs, ", "); {
	case fields == "":
		return ""
	case e.Refused:
		return "a repeat was refused; it differed in " + fields
	default:
		return "a repeat was taken as the same call; it differed in " + fields
	}
}

// Private is what only a reveal shows.
type Private struct {
	Path    string   `json:"path,omitzero" required:"false"`
	Key     string   `json:"key,omitzero" required:"false"`
	Headers []string `json:"answer_headers,omitempty"`
	Body    []byte   `json:"answer_base64,omitempty"`
}

// sender returns the event that last sent an effect, or else the first that wanted it.
func sender(e *dedupe.Effect) dedupe.Origin {
	if len(e.Events) == 0 {
		return dedupe.Origin{}
	}
	return e.Events[max(e.Sender-1, 0)]
}

// sees keeps from a limited caller any effect that is not certainly within the limits.
func sees(c access.Caller, e *dedupe.Effect) bool {
	o := sender(e)
	return !c.Limited() || !o.Likely && c.Sees(&message.Letter{Route: o.Route, Event: message.Event{Tenant: o.Tenant}})
}

// versionOf tells what a person has looked into from what the effect has become since.
func versionOf(e *dedupe.Effect) string {
	var resolved int64
	if e.Verdict != nil {
		resolved = e.Verdict.At.UnixMilli()
	}
	return string(dedupe.EffectIDOf(fmt.Sprintln(e.State, e.Sends, e.Generation, e.Sent, resolved))[:8])
}

func callOf(e *dedupe.Effect) string {
	return strings.TrimSpace(e.Label.Method + " " + endpoint(e.Label.Path))
}

// masked hides the parts of fields' names that are data, as in a map keyed by email address.
func masked(fields []string) (shown []string) {
	for _, name := range fields {
		if strings.HasPrefix(name, "body.") || strings.HasPrefix(name, "query.") {
			name = redact.Path(name)
		}
		shown = append(shown, name)
	}
	return shown
}

func (s *Service) view(ctx context.Context, e *dedupe.Effect) (Effect, error) {
	o := sender(e)
	event := s.routes.Of(o.Route).Event(message.Event{ID: o.ID, Tenant: o.Tenant})
	v := Effect{
		ID: string(e.ID), Name: e.Label.Name, State: e.State, Held: s.needsPerson(e), Why: e.Why, Version: versionOf(e),
		Call: callOf(e), Number: e.Label.Number, Sends: e.Sends, SentAt: e.Sent.Time(), LeaseEnd: e.LeaseEnd.Time(),
		Route: o.Route, EventID: event.ID, Tenant: event.Tenant, Likely: o.Likely, Like: string(e.Like), Differs: masked(e.Differs), Refused: e.Refused,
	}
	// A failed effect has moved on to a key that nobody has seen.
	if e.Label.Method != "" && !e.Label.Inbound && e.Sends > 0 && e.State != dedupe.Failed {
		v.ProviderKey = e.ProviderKey()
	}
	if e.Answer != nil {
		v.Status = e.Answer.Status
	}
	if n := e.Verdict; n != nil {
		v.ResolvedBy, v.ResolvedAt, v.Reason = n.By, n.At, n.Reason
	}
	if o.Route == "" {
		return v, nil
	}
	known, err := s.store.Lookup(ctx, o.Route, []*message.Event{{Key: o.Key}})
	if err == nil && known[0].Letter != (message.ID{}) {
		v.Letter = known[0].Letter.String()
	}
	return v, err
}

// OfLetter lists a letter's effects, for its story.
func (s *Service) OfLetter(ctx context.Context, l *message.Letter) (list []deadletter.Effect, _ error) {
	for e, err := range s.Machine.Of(ctx, dedupe.EventRef{Route: l.Route, Key: l.Event.Key}) {
		if err != nil {
			return nil, err
		}
		told := deadletter.Effect{ID: string(e.ID), Name: e.Label.Name, Call: callOf(&e), State: string(e.State), At: cmp.Or(e.Sent.Time(), l.Changed)}
		if e.Answer != nil {
			told.Status = e.Answer.Status
		}
		list = append(list, told)
	}
	slices.SortFunc(list, func(a, b deadletter.Effect) int { return a.At.Compare(b.At) })
	return list, nil
}
