package effects

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"net/http"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/dedupe"
	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/audit"
	"github.com/outrigger-sidecar/outrigger/sidecar/field"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
)

// Resolution is a person's word on an effect.
type Resolution struct {
	Happened bool   `json:"happened"`
	Reason   string `json:"reason,omitempty" doc:"How it is known, for the audit log."`
	// The rest is the answer that repeats of a call that happened will get.
	Status      int    `json:"status,omitzero" required:"false" doc:"The default is 200."`
	ContentType string `json:"content_type,omitempty" doc:"The default is application/json."`
	Body        []byte `json:"body_base64,omitempty" doc:"The default is {}."`
	Force       bool   `json:"force,omitzero" required:"false" doc:"Overrule the record of an effect that is done. Needs an approver."`
	Seen        string `json:"seen,omitempty" doc:"The effect's version when it was looked into. It is refused if that has changed since."`
}

func (r *Resolution) givesAnswer() bool {
	return r.Status != 0 || r.ContentType != "" || len(r.Body) > 0
}

// Resolve says whether an effect happened. If so its repeats get an answer, and if not the next is sent.
func (s *Service) Resolve(ctx context.Context, c access.Caller, id string, r Resolution) (Effect, error) {
	if err := cmp.Or(c.Need(config.RoleOperator, "resolve an effect"), selection.NeedReason(r.Reason, "resolve an effect")); err != nil {
		return Effect{}, err
	}
	e, err := s.get(ctx, c, id)
	if err == nil {
		// Asking first spares the wait for a call that is under way.
		err = s.mayResolve(c, &e, &r)
	}
	if err != nil {
		return Effect{}, err
	}
	judge := func(e *dedupe.Effect) (resolution dedupe.Resolution, err error) {
		result := "did not happen"
		if err = s.mayResolve(c, e, &r); err == nil && r.Happened {
			result = "happened"
			resolution.Answer, err = s.answerFor(ctx, e, &r)
		}
		resolution.Note = message.Note{At: time.Now().UTC(), Act: "resolved", By: c.Name, Reason: r.Reason}
		resolution.Audit = act(c, "effect.resolve", r.Reason, e.Label.Name+" was "+string(e.State)+"; resolved as: "+result, e).Entry()
		return resolution, err
	}
	err = s.committer.Attempt(ctx, func(ctx context.Context) (err error) {
		e, err = s.Machine.Resolve(ctx, e.ID, judge)
		return err
	})
	if err != nil {
		return Effect{}, err
	}
	return s.view(ctx, &e)
}

func (s *Service) mayResolve(c access.Caller, e *dedupe.Effect, r *Resolution) error {
	if err := checkState(c, e, r); err != nil {
		return err
	}
	switch {
	case r.Seen != "" && r.Seen != versionOf(e):
		return problem.Conflict.Errorf("effect %[1]s has changed since you saw it, and is now %[2]s; look at it again: outrigger effects show %[1]s", e.ID, e.State)
	// Only an effect that is held for the first time cannot have been sent again since anyone looked.
	case r.Seen == "" && !r.Happened && (e.Verdict != nil || !s.needsPerson(e)):
		return problem.Conflict.Errorf("effect %[1]s may have been sent again since you looked into it; "+
			"add --seen with the version that you checked, from: outrigger effects show %[1]s", e.ID)
	}
	return nil
}

func checkState(c access.Caller, e *dedupe.Effect, r *Resolution) error {
	switch {
	case !r.Happened && r.givesAnswer():
		return problem.Invalid.Errorf("an effect that did not happen has no answer; leave out the status, content type and body")
	case e.State == dedupe.Started:
		return problem.Conflict.Errorf("effect %s is under way; wait for its answer, its timeout or the end of its lease", e.ID)
	case e.State == dedupe.Failed && !r.Happened:
		return problem.Conflict.Errorf("effect %s is already recorded as not having happened, so its next call will be sent", e.ID)
	case e.State != dedupe.Done:
	// This acknowledges a repeat that differed, or supplies an answer that was too large to keep.
	case r.Happened && (e.Answer.TooLarge || len(e.Differs) > 0 && !r.givesAnswer()):
	case r.Happened && !r.givesAnswer():
		return problem.Conflict.Errorf("effect %s is already recorded as having happened", e.ID)
	case !r.Force:
		return problem.Conflict.Errorf("effect %s is recorded as having happened, and this would drop its recording; if that is meant, add --force", e.ID)
	default:
		return c.Need(config.RoleApprover, "overrule a recording")
	}
	return nil
}

// answerFor returns what the repeats of an effect that happened will get.
func (s *Service) answerFor(ctx context.Context, e *dedupe.Effect, r *Resolution) (*dedupe.Answer, error) {
	if !r.givesAnswer() {
		known := *e
		if e.Like != "" && e.Answer == nil {
			known, _ = s.Machine.Get(ctx, e.Like)
		}
		if known.Answer != nil && !known.Answer.TooLarge {
			return known.Answer, nil
		}
	}
	if e.Label.Method == "" {
		result := jsontext.Value(field.TrimBOM(r.Body))
		if r.Status != 0 || r.ContentType != "" || len(result) > 0 && !result.IsValid() {
			return nil, problem.Invalid.Errorf("an effect of the API has no status or content type, and its result must be JSON; give only that, or nothing")
		}
		return &dedupe.Answer{Body: result}, nil
	}
	a := &dedupe.Answer{Status: cmp.Or(r.Status, http.StatusOK), Body: r.Body}
	switch {
	case a.Status/100 != 2:
		return nil, problem.Invalid.Errorf("the status of a call that happened must be from 200 to 299")
	case !httpguts.ValidHeaderFieldValue(r.ContentType):
		return nil, problem.Invalid.Errorf("the content type holds a control character; write it as in application/json")
	case a.Status == http.StatusNoContent:
		a.Body = nil
	case len(a.Body) == 0:
		a.Body = []byte("{}")
	// A Windows editor adds a mark that JSON parsers refuse.
	case r.ContentType == "":
		if a.Body = field.TrimBOM(a.Body); !jsontext.Value(a.Body).IsValid(jsontext.AllowDuplicateNames(true)) {
			return nil, problem.Invalid.Errorf("the answer is not JSON in UTF-8, and every repeat would get it; correct it, or give its content type")
		}
	}
	a.Headers = []message.Header{{Name: "Content-Type", Value: cmp.Or(r.ContentType, "application/json")}}
	return a, nil
}

func act(c access.Caller, action, reason, result string, e *dedupe.Effect) audit.Act {
	a := audit.Act{Who: c.Name, Action: action, Reason: reason, Result: result, Scope: audit.Scope{Effect: string(e.ID)}}
	o := sender(e)
	if o.Route != "" {
		a.Scope.Routes = []string{o.Route}
	}
	a.Scope.Tenants = selection.TenantScope(o.Tenant)
	return a
}
