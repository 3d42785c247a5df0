package deadletter

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"uuid"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// alter changes a letter as a replay or a call would.
func (f *fixture) alter(id string, change func(*message.Letter)) {
	var letters []message.Letter
	f.await("a claim", func() bool {
		letters, _, _ = f.store.Claim(f.t.Context(), []message.ID{uuid.MustParse(id)})
		return len(letters) == 1
	})
	change(&letters[0])
	if err := f.committer.Commit(f.t.Context(), store.Change{Route: "orders", Op: store.Update, Letter: &letters[0]}); err != nil {
		f.t.Fatal(err)
	}
}

func TestDiscardTakesOnlyWhatWasCounted(t *testing.T) {
	f, ctx := newFixture(t, 1200), t.Context()
	_, err := f.Count(ctx, approver, Discard, Target{Reason: "why"})
	wantProblem(t, err, problem.Forbidden, "admin")
	_, err = f.Count(ctx, admin, Discard, Target{})
	wantProblem(t, err, problem.Invalid, "--reason")
	_, err = outcome(f.Discard(ctx, admin, Target{Reason: "why"}))
	wantProblem(t, err, problem.Invalid, "nothing is selected")

	for _, action := range []Action{Discard, Repair} {
		_, err = f.Count(ctx, admin, action, Target{Reason: "why"})
		wantProblem(t, err, problem.Invalid, "nothing is selected")
	}

	count := must(f.Count(ctx, admin, Discard, Target{Selection: selection.Query{States: []string{"dead,replay_failed"}}, Reason: "why"}))
	late, seeded := f.bury(`{"id":"late","poison":1}`), f.list(selection.Query{Limit: 2})
	f.alter(seeded[0].ID, func(l *message.Letter) { l.State = message.Replaying })
	busy := uuid.MustParse(seeded[1].ID)
	if _, _, err := f.store.Claim(ctx, []message.ID{busy}); err != nil {
		t.Fatal(err)
	}
	r := must(outcome(f.Discard(ctx, admin, Target{Ticket: count.Ticket, Reason: "why"})))
	if count.Count != 1200 || r.Done != 1198 || r.Skipped != 1 || r.Busy != 1 || r.Problems[0].Letter != seeded[1].ID {
		t.Errorf("counted %d, and then %+v", count.Count, r)
	}
	if left := f.list(selection.Query{}); len(left) != 2 || left[1].ID != late {
		t.Errorf("left %+v", left)
	}
	var audited []string
	for _, act := range f.acts() {
		audited = append(audited, act.Scope.Letters...)
	}
	discarded := f.list(selection.Query{States: []string{"discarded"}})
	if !slices.EqualFunc(discarded, distinct(audited), func(l Letter, id string) bool { return l.ID == id }) || len(f.acts()) > len(discarded)/50 {
		t.Errorf("%d audit entries name %d of %d letters", len(f.acts()), len(audited), len(discarded))
	}
	_, err = outcome(f.Discard(ctx, admin, Target{Ticket: count.Ticket, Reason: "why"}))
	wantProblem(t, err, problem.Conflict, "used already")
}

func TestDiscardingAKeySendsNoneOfItsDoomedMessages(t *testing.T) {
	f, ctx := newFixture(t, 0), t.Context()
	f.bury(`{"id":"head","key":"k","poison":1}`)
	var held []message.Message
	for i := range 2 * claimSize {
		held = append(held, message.Message{Body: fmt.Appendf(nil, `{"id":"held-%d","key":"k"}`, i)})
	}
	f.postAtOnce(held)
	target := Target{Selection: selection.Query{States: []string{"dead", "waiting"}}, Reason: "why"}
	if count := must(f.Count(ctx, admin, Discard, Target{Selection: selection.Query{OrderKeys: []string{"k"}}, Reason: "why"})); !count.Releases {
		t.Error("no warning that discarding only the head lets the others go")
	}
	count := must(f.Count(ctx, admin, Discard, target))
	f.post(`{"id":"spared","key":"k"}`)
	must(outcome(f.Discard(ctx, admin, Target{Ticket: count.Ticket, Reason: "why"})))
	f.post(`{"id":"head","key":"k","poison":1}`)
	f.await("the next message", func() bool { return f.books().Done == 1 })
	if calls := f.called(); !slices.Equal(calls, []string{"head", "spared"}) || f.books().Duplicates != 1 || count.Releases {
		t.Errorf("the consumer got %v; books %+v", calls, f.books())
	}
}

func TestRetryEndsABackoffButNotARest(t *testing.T) {
	f, ctx := newFixture(t, 0), t.Context()
	f.post(`{"id":"a","flaky":1}`, `{"id":"b","flaky":1}`)
	waiting := func() []Letter { return f.list(selection.Query{States: []string{"waiting"}}) }
	f.await("two failures", func() bool { return waiting()[0].Attempts+waiting()[1].Attempts == 2 })
	rest := time.Now().Add(time.Minute)
	f.alter(waiting()[1].ID, func(l *message.Letter) { l.Rest = rest })
	_, err := outcome(f.Retry(ctx, viewer, Target{}))
	wantProblem(t, err, problem.Forbidden, "operator")

	r := must(outcome(f.Retry(ctx, operator, Target{})))
	f.await("a second call", func() bool { return waiting()[0].Attempts == 2 })
	if b := waiting()[1]; r.Done != 2 || len(r.Warnings) != 1 || b.Attempts != 1 || !b.DueAt.Equal(rest) {
		t.Errorf("reported %+v, and left %+v", r, b)
	}
}

func TestAPurgeGoesOnPastItsFirstPart(t *testing.T) {
	f := newFixture(t, purgeSize+1)
	must(outcome(f.Discard(t.Context(), admin, Target{Selection: selection.Query{States: []string{"dead"}}, Reason: "why"})))
	if n := must(f.Purge(t.Context(), -time.Hour)); n != purgeSize+1 || f.books().States[message.Discarded] != 0 {
		t.Errorf("purged %d, and left %+v", n, f.books())
	}
}

func TestRetentionPurgesOnlyFinishedLetters(t *testing.T) {
	f, ctx := newFixture(t, 5), t.Context()
	letters := f.list(selection.Query{})
	must(outcome(f.Discard(ctx, admin, named("why", letters[0].ID, letters[1].ID))))
	f.alter(letters[2].ID, func(l *message.Letter) { l.State = message.ReplayFailed })
	for _, l := range letters[1:] {
		f.alter(l.ID, func(l *message.Letter) { l.Changed = l.Changed.Add(-2 * time.Hour) })
	}
	if n := must(f.Purge(ctx, time.Hour)); n != 1 || len(f.list(selection.Query{States: selection.Strings(message.States)})) != 4 {
		t.Errorf("purged %d", n)
	}
	if _, err := f.store.Payload(ctx, uuid.MustParse(letters[1].ID), 0); err == nil {
		t.Error("the payload is still there")
	}
	if acts := f.acts(); len(acts) != 2 || acts[1].Action != "dlq.purge" || acts[1].Scope.Letters[0] != letters[1].ID {
		t.Errorf("the audit has %+v", acts)
	}
}

func TestRepairKeepsTheOriginalAndObeysTheRoute(t *testing.T) {
	f, ctx := newFixture(t, 0, func(r *config.Route) {
		c := jsonschema.NewCompiler()
		_ = c.AddResource("s.json", must(jsonschema.UnmarshalJSON(strings.NewReader(`{"properties":{"name":{"pattern":"^[0-9]"}}}`))))
		r.Schema, r.MaxSize = c.MustCompile("s.json"), 100
	}), t.Context()
	const original = `{"id":"a", "z":12345678901234567890.10, "name":"Zebedee <&>"}`
	id := f.bury(original)
	for want, req := range map[string]RepairRequest{
		"'***' does not match": {Patch: `[{"op":"add","path":"/b","value":1}]`},
		"step 2 of the patch":  {Patch: `[{"op":"remove","path":"/name"},{"op":"remove","path":"/none"}]`},
		"max_size":             {Body: textf("[%100d]", 1)},
		"not valid JSON":       {Body: `{"id":`},
		"on line 3":            {Body: "{\n\"id\": 1,\nnone}"},
		"not UTF-8":            {Body: "{\"city\":\"K\xf6ln\"}"},
		"meanwhile":            {Body: `{}`, Revision: new(1)},
	} {
		req.Target = named("why", id)
		if r := must(outcome(f.Repair(ctx, operator, req))); r.Failed != 1 || !strings.Contains(strings.ReplaceAll(r.Problems[0].Error, " <&>", ""), want) {
			t.Errorf("got %+v, want %q", r, want)
		}
	}
	rename := RepairRequest{Target: named("why", id), Patch: `[{"op":"move","from":"/name","path":"/who"}]`}
	if r := must(outcome(f.Repair(ctx, operator, rename))); r.Done != 1 {
		t.Fatalf("got %+v", r)
	}
	l := must(f.store.Letter(ctx, uuid.MustParse(id)))
	first, latest := must(f.store.Payload(ctx, l.ID, 0)), must(f.store.Payload(ctx, l.ID, l.Revision))
	if l.Revision != 1 || string(first.Body) != original || l.Event.ID != "a" || l.State != message.Dead ||
		string(latest.Body) != `{"id":"a","z":12345678901234567890.10,"who":"Zebedee <&>"}` {
		t.Errorf("got %+v, with %s", l, latest.Body)
	}
	f.alter(id, func(l *message.Letter) { l.State = message.Replaying })
	_, err := outcome(f.Repair(ctx, operator, rename))
	wantProblem(t, err, problem.Conflict, "is replaying")
}

func TestOnlyAnApproverChangesWhatGoesOutWithoutAReplay(t *testing.T) {
	f, ctx := newFixture(t, 0), t.Context()
	f.post(`{"id":"a","flaky":1,"amount":1}`)
	f.await("a waiting message", func() bool { return f.books().Waiting() == 1 })
	req := RepairRequest{Target: named("why", f.list(selection.Query{States: []string{"waiting"}})[0].ID), Patch: `[{"op":"replace","path":"/amount","value":9}]`}
	if r := must(outcome(f.Repair(ctx, operator, req))); r.Failed != 1 || !strings.Contains(r.Problems[0].Error, "approver") {
		t.Errorf("an operator got %+v", r)
	}
	if r := must(outcome(f.Repair(ctx, approver, req))); r.Done != 1 || !strings.Contains(asJSON(r.Warnings), "needs no replay") {
		t.Errorf("an approver got %+v", r)
	}
}

func TestAnOperatorCannotTestGuessesWithADiff(t *testing.T) {
	f, ctx := newFixture(t, 0), t.Context()
	id := f.bury(`{"id":"a","poison":1,"pin":1234,"by":{"ada@example.com":1}}`)
	for name, guess := range map[string]func(pin, who string) RepairRequest{
		"body": func(pin, who string) RepairRequest {
			return RepairRequest{Body: textf(`{"id":"a","poison":1,"pin":%s,"by":{"%s@example.com":1}}`, pin, who)}
		},
		"patch": func(pin, _ string) RepairRequest {
			return RepairRequest{Patch: `[{"op":"replace","path":"/pin","value":` + pin + `}]`}
		},
	} {
		right, wrong := guess("1234", "ada"), guess("9999", "bob")
		right.Target, right.DryRun, wrong.Target, wrong.DryRun = named("", id), true, named("", id), true
		if a, b := must(outcome(f.Repair(ctx, operator, right))), must(outcome(f.Repair(ctx, operator, wrong))); a.Done != 1 || !reflect.DeepEqual(a, b) {
			t.Errorf("%s: a right guess gives %+v, and a wrong one %+v", name, a, b)
		}
		wrong.Reveal, wrong.Reason = true, "why"
		if r := must(outcome(f.Repair(ctx, approver, wrong))); r.Diffs[0].Edits[0] != (Edit{"/pin", "1234", "9999"}) {
			t.Errorf("%s: revealed %+v", name, r.Diffs)
		}
	}
	if l := f.list(selection.Query{})[0]; l.Revision != 0 {
		t.Errorf("a dry run stored revision %d", l.Revision)
	}
}

func TestOddPatchesAreRefusedCleanly(t *testing.T) {
	f := newFixture(t, 0)
	id := f.bury(`{"id":"a","poison":null,"list":[null]}`)
	_, err := parsePatch("[\n{\"op\":\"remove\",\"path\":\"/a\"}\n// a comment\n]")
	wantProblem(t, err, problem.Invalid, "on line 3")
	for _, text := range []string{
		`{}`, `[]`, `[null]`, `[{"op":"add"}]`, `[{"op":"add","path":"a","value":1}]`, `[{"op":"add","path":"/poison/a","value":1}]`,
		`[{"op":"add","path":"/list/0/a","value":1}]`, `[{"op":"remove","path":"/list/-1"}]`, `[{"op":"move","from":"","path":"/a"}]`,
		`[{"op":"replace","path":"","value":null},{"op":"add","path":"/a","value":1}]`, `[{"op":"test","path":"/list"}]`,
		`[{"op":"test","path":"/list","value":[1]}]`, `[{"op":"replace","path":"","value":5}]`,
	} {
		if r, err := outcome(f.Repair(t.Context(), admin, RepairRequest{Target: named("why", id), Patch: text})); r.Done > 0 || err == nil && !r.Finished {
			t.Errorf("%s: got %+v, %v", text, r, err)
		}
	}
}
