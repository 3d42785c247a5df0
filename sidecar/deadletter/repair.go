package deadletter

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"
	"unicode/utf8"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/filters"
	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/audit"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter/archive"
	"github.com/outrigger-sidecar/outrigger/sidecar/field"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/redact"
	"github.com/outrigger-sidecar/outrigger/sidecar/spool"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/stream"
)

// RepairRequest gives letters a new body: one letter a whole one, or any number a patched one.
type RepairRequest struct {
	Target
	Body     archive.Text `json:"body,omitempty" doc:"The new body of one letter. Write bytes that are not UTF-8 as base64: and their encoding."`
	Patch    string       `json:"patch,omitempty" doc:"The text of a JSON Patch (RFC 6902), to apply to each letter."`
	Revision *int         `json:"revision,omitempty" doc:"Refuse a letter whose latest revision is not this one."`
	Reveal   bool         `json:"reveal,omitzero" required:"false" doc:"Show values in the diff. Needs an approver, and is audited."`
	DryRun   bool         `json:"dry_run,omitzero" required:"false"`
}

// Repair stores a new revision beside each letter's others. It sends nothing, and changes neither state nor event.
func (s *Service) Repair(ctx context.Context, c access.Caller, req RepairRequest) iter.Seq2[Report, error] {
	return stream.Of(func(send func(Report) bool) (err error) {
		if err := permit(c, Repair, req.Target, !req.DryRun); err != nil {
			return err
		}
		r := repairer{Service: s, send: send, req: req, caller: c}
		switch {
		case (req.Body == "") == (req.Patch == ""):
			return problem.Invalid.Errorf("a repair needs either a new body that is not empty, or a JSON Patch")
		case req.Patch != "":
			r.patch, err = parsePatch(req.Patch)
		case len(req.Selection.IDs) != 1:
			return problem.Invalid.Errorf("a whole new body fits only one letter; name it by its ID, or repair many with a JSON Patch")
		}
		if err != nil {
			return err
		}
		if r.frozen, err = s.freeze(ctx, c, Repair, req.Target, nil); err != nil {
			return err
		}
		if err := r.disclose(ctx); err != nil {
			return err
		}
		r.DryRun, r.act = req.DryRun, audit.Act{Who: c.Name, Action: "dlq.repair", Reason: req.Reason, Result: "stored a new revision of"}
		r.change = func(l *message.Letter) (store.Change, error) { return r.repair(ctx, l) }
		return r.run(ctx)
	})
}

type repairer struct {
	bulk
	req    RepairRequest
	caller access.Caller
	patch  *patch
	sight  sight
	shown  int
}

// disclose decides how much the caller may learn of the old values. Even "this field is
// unchanged" tells something, since anyone could try bodies until they had guessed it.
func (r *repairer) disclose(ctx context.Context) error {
	c := r.caller
	act := audit.Act{Action: "dlq.reveal", Reason: r.req.Reason, Scope: r.scope}
	act.Scope.Count = int64(len(r.ids))
	if len(r.ids) == 1 {
		act.Scope.Letters = []string{r.ids[0].String()}
	}
	switch {
	case r.req.Reveal:
		r.sight, act.Result = revealing, "revealed the values in a repair's diff"
		return r.selector.Disclose(ctx, c, "reveal a diff", act)
	case r.patch != nil:
		for _, policy := range r.policies {
			if how := r.patch.reads(policy); how != "" {
				act.Action, act.Result = "dlq.search", "ran a patch that reads payload values"
				return r.selector.Disclose(ctx, c, "use a patch that "+how, act)
			}
		}
	case c.Role >= config.RoleApprover && r.req.Reason != "":
		if r.sight = comparing; r.req.DryRun {
			act.Action, act.Result = "dlq.search", "compared a payload with a new body"
			return r.selector.Disclose(ctx, c, "compare payloads", act)
		}
	}
	return nil
}

func (r *repairer) repair(ctx context.Context, l *message.Letter) (store.Change, error) {
	if l.State == message.Waiting {
		if err := r.caller.Need(config.RoleApprover, "repair a waiting message, which then goes out with no replay to approve"); err != nil {
			return store.Change{}, err
		}
		r.warn("a waiting message needs no replay: its next call has the new body")
	}
	switch {
	case r.req.Revision != nil && *r.req.Revision != l.Revision:
		return store.Change{}, problem.Conflict.Errorf("someone has repaired it meanwhile, to revision %d; start again from that", l.Revision)
	case l.Revision >= store.MaxRevision:
		return store.Change{}, problem.Conflict.Errorf("it has had the %d repairs that a letter may; discard it, and publish a correct message", l.Revision)
	}
	if r.patch != nil && len(r.req.Patch) < spool.Large {
		spool.In.Give(ctx) // if the letter before was large, it is written by now
	}
	old, err := payloadInTurn(ctx, spool.In, r.store, l, l.Revision)
	switch lost := errors.Is(err, store.ErrDamaged) || errors.Is(err, store.ErrNotFound); {
	case lost && r.patch != nil:
		return store.Change{}, problem.Conflict.Errorf("its stored payload is damaged; repair it from a file")
	case !lost && err != nil:
		return store.Change{}, err
	}
	cfg, fixed := r.settings(l), old
	if fixed.Body = r.req.Body.Bytes(); r.patch != nil {
		if fixed.Body, err = r.patch.apply(old.Body, cfg.MaxSize); err != nil {
			return store.Change{}, err
		}
	}
	if err := r.check(cfg, &old, &fixed); err != nil {
		return store.Change{}, err
	}
	l.Revision++
	addNote(l, message.Note{At: time.Now(), Act: "repaired", By: r.act.Who, Reason: r.req.Reason, Revision: l.Revision})
	r.describe(l, &old, &fixed)
	return store.Change{Op: store.Update, Payload: &fixed}, nil
}

// check applies the filters that the new body will meet on its way to the consumer.
func (r *repairer) check(cfg *config.Route, old, fixed *message.Message) error {
	if failed := filters.Size(cfg, fixed.Body); failed != nil {
		return problem.TooLarge.Errorf("the new body is %s", failed.Answer)
	}
	if at, broken := redact.BreaksAt(fixed.Body); broken && field.JSON(old.Body) != "" && (field.JSON(fixed.Body) != "" || isJSON(old.Body)) {
		return notJSON("the new body", fixed.Body, at)
	}
	if isJSON(fixed.Body) && utf8.Valid(old.Body) && !utf8.Valid(fixed.Body) {
		return problem.Invalid.Errorf("the new body is not UTF-8, as JSON must be; save the file as UTF-8")
	}
	failed := filters.Schema(cfg, fixed.Body)
	switch {
	case failed == nil:
		return nil
	case r.sight != revealing:
		failed.Answer = redact.Answer(failed, fixed)
	}
	return problem.Invalid.Errorf("the new body %s", failed.Answer)
}

// notJSON says where a person's text breaks, without quoting it.
func notJSON(what string, text []byte, at int64) error {
	text = field.TrimBOM(text)
	line := 1 + bytes.Count(text[:min(int(at), len(text))], []byte("\n"))
	return problem.Invalid.Errorf("%s is not valid JSON: it breaks on line %d, at byte %d; look for a stray comma, a comment or a missing quote", what, line, at)
}

func isJSON(body []byte) bool {
	_, broken := redact.BreaksAt(body)
	return !broken && field.JSON(body) != ""
}

func (r *repairer) describe(l *message.Letter, old, fixed *message.Message) {
	const maxDiffs = 3
	policy, fields := r.policy(l.Route), &r.settings(l).Fields
	if r.shown++; r.shown <= maxDiffs {
		d := differ{policy: policy, sight: r.sight, patch: r.patch, Letter: l.ID.String(), Revision: l.Revision}
		r.Diffs = append(r.Diffs, d.between(old, fixed))
	}
	for _, f := range []config.Field{fields.EventID, fields.IdempotencyKey, fields.OrderKey, fields.Tenant} {
		if read := field.New(f).Read; policy.Label(f, read(old)) != policy.Label(f, read(fixed)) {
			r.warn(fmt.Sprintf("the repair changes %s, but a letter keeps the event ID, order key and tenant that it came with", f))
		}
	}
}
