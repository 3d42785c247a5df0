package effects

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/dedupe"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
)

// Kinds of problem that only effects have.
const (
	mismatch       problem.Kind = http.StatusUnprocessableEntity
	badGateway     problem.Kind = http.StatusBadGateway
	gatewayTimeout problem.Kind = http.StatusGatewayTimeout
)

// Later is the refusal of a call that was not sent, and may work unchanged after a wait.
type Later struct {
	error
	Wait time.Duration
}

func (l *Later) Unwrap() error { return l.error }

func later(wait time.Duration, format string, args ...any) error {
	return &Later{problem.Unavailable.Errorf(format, args...), max(wait, time.Second)}
}

// Refuse answers a call that was not sent.
func Refuse(w http.ResponseWriter, err error) {
	w.Header().Set(headerResult, string(refused))
	if l, ok := errors.AsType[*Later](err); ok {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(l.Wait.Seconds()))))
	}
	problem.Write(w, err)
}

var errUntied = errors.New("nothing was sent")

// beyondDoubt says why a call with no key cannot be numbered. Only for errUntied may it pass unprotected.
func (t *tie) beyondDoubt(p *config.Effect) error {
	cure := "give effects." + p.Name + " a key"
	if len(p.Key) > 0 {
		cure = "send its key (" + strings.Join(p.Key, ", ") + ")"
	}
	switch {
	case t.late:
		return problem.Conflict.Errorf("nothing was sent: the delivery that made this call has timed out or was cut off, and its retry will make the call again")
	case t.sampling || t.isSample() && t.minted:
		return t.sampleRefusal()
	case t.delivery == nil:
		return fmt.Errorf("%w: %w", errUntied, problem.Invalid.Errorf(
			"the call cannot be tied to a delivery in flight; pass on the delivery's traceparent or Outrigger-Event-Id header, or %s, "+
				"or set unkeyed: pass to forward such calls unprotected", cure))
	case t.minted:
		return fmt.Errorf("%w: %w", errUntied, problem.Invalid.Errorf(
			"the call's event has no ID of its own, so a redelivery would look new; set fields.event_id on route %s, or %s, "+
				"or set unkeyed: pass to forward such calls unprotected", t.delivery.origin.Route, cure))
	case t.crowded > 0:
		return later(t.crowded, "nothing was sent: the call may be from another event's timed-out handler, or one that outlived a crash; pass on the delivery's traceparent header, or %s", cure)
	}
	return nil
}

func (t *tie) sampleRefusal() error {
	if t.isSample() && !t.guessed {
		return problem.Forbidden.Errorf("nothing was sent: a sample on an isolated consumer may only read recordings, and this call has none; " +
			"point that consumer at the provider's sandbox")
	}
	return later(0, "nothing was sent: a sample is running on an isolated consumer, and this call may be the sample's; "+
		"pass on the delivery's traceparent header, or try again")
}

// refuse counts a call that was not sent, and puts the reason in the app's terms.
func (s *Service) refuse(p *provider, t *tie, err error) error {
	p.count(refused)
	if refusal, ok := errors.AsType[*dedupe.Refusal](err); ok {
		err = s.explain(refusal)
	}
	if l, ok := errors.AsType[*Later](err); ok {
		t.excuse(p, l.Wait)
	}
	return err
}

func (s *Service) explain(r *dedupe.Refusal) error {
	e := &r.Effect
	switch r.Kind {
	case dedupe.Differs:
		s.log.Warn("a call was refused, since it differs from the one recorded under its key", "effect", e.Label.Name, "id", e.ID, "fields", named(r.Differs))
		cure := "if they are two effects, add a field that tells them apart to effects.%[1]s.key; if the difference means nothing, add the field to effects.%[1]s.ignore"
		switch {
		case e.Label.Method == "":
			cure = "if they are two effects of %s, give each its own key"
		case slices.ContainsFunc(r.Differs, dedupe.IsCredential):
			cure = "if they are two accounts, add the header to effects.%[1]s.key; if the credential was renewed, add it to effects.%[1]s.ignore"
		}
		return mismatch.Errorf("nothing was sent: effect %s is known with a request that differs in %s; %s", e.ID, named(r.Differs), fmt.Sprintf(cure, e.Label.Name))
	case dedupe.Busy:
		return later(min(time.Until(e.LeaseEnd.Time()), 5*time.Second), "effect %s is under way; try again", e.ID)
	}
	return problem.Conflict.Errorf("effect %[1]s may have happened already, so it is held (%[2]s); "+
		"find out, and then run: outrigger effects resolve %[1]s --happened or --not-happened, with --reason TEXT", e.ID, e.Why)
}

// named lists the first few fields, safely for a log.
func named(fields []string) string {
	const most = 8
	if fields = masked(fields); len(fields) > most {
		return strings.Join(fields[:most], ", ") + " and more"
	}
	return strings.Join(fields, ", ")
}
