package effects

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/alert"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

func TestRolesLimitsAndPrivacy(t *testing.T) {
	r := newRig(t, keyed)
	ctx := t.Context()
	var id string
	r.deliver("e", failed, func(trace string) {
		id = r.send(ctx, "POST", "/effects/pay/v1/customers/cus_9PRIVATE/charges", `{"order":"PRIVATE"}`, trace).id()
	})
	viewer, operator := access.Caller{Role: config.RoleViewer}, access.Caller{Name: "oncall", Role: config.RoleOperator, Tenants: []string{"acme"}}
	stranger := access.Caller{Role: config.RoleAdmin, Tenants: []string{"other"}}
	if e, err := r.Show(ctx, viewer, id); err != nil || e.Call != "POST /v1/customers/*/charges" || strings.Contains(fmt.Sprint(e), "PRIVATE") {
		t.Errorf("a viewer sees %+v, %v", e, err)
	}
	if listed := r.list(stranger, Query{State: AllStates}); len(listed) > 0 {
		t.Errorf("another tenant's operator sees %+v", listed)
	}
	refusal := func(_ Effect, err error) string { return fmt.Sprint(err) }
	for _, c := range [][2]string{
		{refusal(r.Reveal(ctx, operator, id, "why")), "approver"},
		{refusal(r.Reveal(ctx, admin, id, " ")), "needs a reason"},
		{refusal(r.Reveal(ctx, stranger, id, "why")), "there is no effect"},
		{refusal(r.Resolve(ctx, viewer, id, Resolution{Reason: "why"})), "operator"},
		{refusal(r.Resolve(ctx, stranger, id, Resolution{Reason: "why"})), "there is no effect"},
		{refusal(r.Resolve(ctx, admin, id, Resolution{})), "needs a reason"},
		{refusal(r.Resolve(ctx, admin, id, Resolution{Reason: "why"})), "--force"},
		{refusal(r.Resolve(ctx, admin, id, Resolution{Reason: "why", Happened: true})), "already recorded"},
		{refusal(r.Resolve(ctx, admin, id, Resolution{Reason: "why", Happened: true, Force: true, Status: 500})), "200 to 299"},
		{refusal(r.Resolve(ctx, admin, id, Resolution{Reason: "why", Happened: true, Force: true, Body: []byte("\xff\xfe{\x00}\x00")})), "not JSON in UTF-8"},
		{refusal(r.Resolve(ctx, operator, id, Resolution{Reason: "why", Force: true})), "approver"},
	} {
		if !strings.Contains(c[0], c[1]) {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
	if e, err := r.Reveal(ctx, admin, id, "a dispute"); err != nil || e.Private.Key != "PRIVATE" || !strings.HasPrefix(string(e.Private.Body), "receipt 1") {
		t.Errorf("a reveal shows %+v, %v", e.Private, err)
	}
	r.resolve(id, Resolution{Force: true, Seen: r.show(id).Version})
	if log := r.auditLog(); strings.Count(log, id) != 2 || !strings.Contains(log, "a dispute") || !strings.Contains(log, "did not happen") || strings.Contains(log, "PRIVATE") {
		t.Errorf("the audit log is %s", log)
	}
}

func TestPersonalLabelsAreMaskedAsInLetters(t *testing.T) {
	const person = "ann@example.com"
	r := newRig(t, keyed)
	ctx, viewer := t.Context(), access.Caller{Role: config.RoleViewer}
	call := callFor(person)
	call.Event.Tenant = person
	r.Watch(&r.cfg.Routes[0], handlerOf(failed, func(trace string) {
		r.pay(`{"order":1,"items":[{"n":1}],"shares":{"`+person+`":1}}`, trace).is(200, "done", "")
		r.pay(`{"order":1,"items":[{"n":2}],"shares":{"`+person+`":2}}`, trace).is(422, "refused", "differs in body.items.0.n, body.shares.***;")
	})).Deliver(ctx, call)

	e := r.only()
	if strings.Contains(fmt.Sprint(e), "ann@") {
		t.Errorf("the list shows %+v", e)
	}
	if e, err := r.Reveal(ctx, admin, e.ID, "a dispute"); err != nil || e.EventID != person || e.Tenant != person || !strings.Contains(e.Differs[1], "ann@") {
		t.Errorf("a reveal shows %+v, %v", e, err)
	}
	for _, err := range r.List(ctx, viewer, Query{EventID: person}) {
		if !strings.Contains(fmt.Sprint(err), "approver") {
			t.Errorf("a viewer's guess at the ID got %v", err)
		}
	}
	if found := r.list(admin, Query{EventID: person, Reason: "she wrote in"}); len(found) != 1 {
		t.Errorf("an approver's search found %+v", found)
	}
	if log := r.auditLog(); !strings.Contains(log, "she wrote in") || strings.Contains(log, "ann@") {
		t.Errorf("the audit log is %s", log)
	}

	route := &r.cfg.Routes[0]
	route.Fields.EventID = config.Field{In: config.InBody, Path: "about"}
	route.SafeFields = []config.Field{route.Fields.EventID}
	r.restart()
	if found := r.list(viewer, Query{EventID: person}); len(found) != 1 || found[0].EventID != person {
		t.Errorf("a search by a safe field found %+v", found)
	}
}

func TestADamagedEffectRefusesItsCallAndNoOther(t *testing.T) {
	r := newRig(t, keyed)
	r.provide(hangUp)
	ids := []string{r.pay(`{"order":1}`).id(), r.pay(`{"order":2}`).id()}
	damage := store.Record{Table: "effect", Key: slices.Min(ids), Value: []byte("\xff")}
	r.cfg.Routes[0].Concurrency = 1 // so that the start reads the list of handlers too
	r.committer.Submit(store.Change{Records: []store.Record{damage, {Table: string(handlers), Value: damage.Value}}}, nil)
	r.restart()
	if e := r.only(); e.ID != slices.Max(ids) {
		t.Errorf("the list has %+v, want the sound one", e)
	}
	r.resolve(slices.Max(ids), Resolution{Happened: true})
	var listed []string
	for e, err := range r.List(t.Context(), admin, Query{State: AllStates}) {
		listed = append(listed, cmp.Or(e.ID, fmt.Sprint(err)))
	}
	if len(listed) != 2 || listed[0] != slices.Max(ids) || !strings.Contains(listed[1], "lacks 1 of the effects") {
		t.Errorf("the whole list is %q", listed)
	}
	r.provide(nil)
	r.pay(`{"order":1}`)
	r.pay(`{"order":2}`)
	r.expectCalls(2)
}

func TestDamagedKeySettingsStopTheStartUntilTheConfigGivesThem(t *testing.T) {
	const line = `{"order":"o-1","line":1}`
	r := newRig(t, keyed)
	r.pay(line).is(200, "done", "receipt 1")
	r.policy.Key = []string{"body.order", "body.line"}
	damage := store.Record{Table: string(keySettings), Key: "pay", Value: []byte("\xff")}
	for given, want := range map[string]int{"[]": 0, "[body.order]": 1, "[[], [body.a, body.b]]": 2} {
		cfg, err := config.Parse("test.yaml", []byte(`{routes: {r: {from: inbox, to: "http://127.0.0.1:1"}}, effects: {pay: {former_keys: `+given+`}}}`), nil)
		if err != nil || cfg.Effects[0].FormerKeys == nil || len(cfg.Effects[0].FormerKeys) != want {
			t.Fatalf("former_keys: %s gave %+v, %v", given, cfg, err)
		}
	}
	if err := r.committer.Commit(t.Context(), store.Change{Records: []store.Record{damage}}); err != nil {
		t.Fatal(err)
	}
	if _, err := New(t.Context(), r.cfg, r.store, r.committer, r.log); !strings.Contains(fmt.Sprint(err), "effects.pay.former_keys") {
		t.Fatalf("the start gave %v", err)
	}
	// The start that is given them mends the store, so the next needs none.
	for _, r.policy.FormerKeys = range [][][]string{{{"body.order"}}, nil} {
		r.restart()
		r.pay(line).is(200, "recorded", "receipt 1")
	}
}

func (r *rig) auditLog() (log string) {
	r.t.Helper()
	for entry, err := range r.store.Log(r.t.Context(), 0) {
		if err != nil {
			r.t.Fatal(err)
		}
		log += string(entry.Body)
	}
	return log
}

func TestTheAPI(t *testing.T) {
	r := newRig(t, nil)
	post := func(verb, body string, args ...any) reply {
		return r.send(t.Context(), "POST", "/v1/effects/mail/"+verb, fmt.Sprintf(body, args...))
	}
	look := func() reply { return r.send(t.Context(), "GET", "/v1/effects/mail?key=17", "") }
	begin := func() string {
		return gjson.Get(post("begin", `{"key":17,"request":{"to":"a"}}`).is(201, "", `"started"`).body, "token").Str
	}
	look().is(404, "refused", "never begun")
	first := begin()
	if got := look().is(200, "", `"started"`); strings.Contains(got.body, first) {
		t.Error("a lookup gives the token away")
	}
	post("begin", `{"key":"17","request":{"to":"a"}}`).is(503, "refused", "under way")
	post("fail", `{"key":17,"token":%q}`, first).is(200, "", `"failed"`)
	second := begin()
	post("complete", `{"key":17,"token":%q}`, first).is(409, "refused", "token")
	post("renew", `{"key":17,"token":%q,"lease":"5m"}`, second).is(200, "", "lease_end")
	post("complete", `{"key":17,"token":%q,"result":{"n":12345678901234567891}}`, second).is(200, "", `"done"`)
	post("begin", "\ufeff"+`{"key":17,"request":{"to":"a"}}`).is(200, "", `"result":{"n":12345678901234567891}`)
	post("begin", `{"key":17,"request":{"to":"b"}}`).is(422, "refused", "its own key")

	for body, want := range map[string]string{
		"": "JSON object", `{"key":""}`: "the key must be", `{"key":null}`: "the key must be", `{"key":"k","lease":"30"}`: "the lease must be", `{"kye":"k"}`: "kye",
	} {
		post("begin", "%s", body).is(400, "refused", want)
	}
	r.send(t.Context(), "POST", "/v1/effects/pay/begin", `{"key":1}`).is(404, "refused", "has a provider")

	expectHeld(t, r.deliver("e", succeeded, func(trace string) {
		r.send(t.Context(), "POST", "/v1/effects/mail/begin", `{"key":"k","lease":"1ms"}`, trace)
		time.Sleep(2 * time.Millisecond)
	}))
	post("begin", `{"key":"k"}`).is(409, "refused", "lease ran out")
}

func TestTheBreakerProbesLessOftenWhenProbesAreDear(t *testing.T) {
	var b breaker
	now := time.Now()
	call := func(h health) time.Duration {
		ticket, wait := b.allow(now)
		if wait == 0 {
			b.end(ticket, h, now)
		}
		return wait
	}
	for _, h := range []health{failing, failing, failing, failing, well, failing, absent, untested, failing, failing, failing} {
		if call(h) > 0 {
			t.Fatal("it opened early")
		}
	}
	for i, h := range []health{failing, failing, absent, failing, well} {
		wait, want := call(well), time.Duration([]int{1, 2, 4, 1, 8}[i])*time.Second
		if now = now.Add(wait); wait != want || call(h) > 0 {
			t.Fatalf("probe %d came after %s, want %s", i, wait, want)
		}
	}
	if call(failing)+call(well) > 0 {
		t.Error("it did not close")
	}
}

func TestAProvidersTroublesRaiseAlerts(t *testing.T) {
	r := newRig(t, func(e *config.Effect, _ *config.Route) { e.Key, e.MaxLatency = []string{"body.order"}, time.Nanosecond })
	firing := func() (names []string) {
		for _, rule := range r.AlertRules() {
			if findings, _ := rule.Check(t.Context(), &alert.Route{Config: &r.cfg.Routes[0]}); len(findings) > 0 {
				names = append(names, rule.Name)
			}
		}
		return names
	}
	if names := firing(); len(names) > 0 {
		t.Errorf("%v fire at the start", names)
	}
	r.provide(status(500))
	for i := range tripAfter {
		if slow := strings.Contains(r.StopReplay("orders"), "max_latency"); slow != (i >= 3) {
			t.Errorf("after %d slow calls a replay stops for %q", i, r.StopReplay("orders"))
		}
		r.pay(fmt.Sprintf(`{"order":%d}`, i))
	}
	if names := firing(); len(names) != len(r.AlertRules()) {
		t.Errorf("only %v fire", names)
	}
}
