package effects

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/dedupe"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

func (r *rig) show(id string) Effect {
	r.t.Helper()
	e, err := r.Show(r.t.Context(), admin, id)
	if err != nil {
		r.t.Fatal(err)
	}
	return e
}

func TestAVerdictIsOnlyAboutTheCallThatWasShown(t *testing.T) {
	for name, answer := range map[string]http.HandlerFunc{"recorded": nil, "held": hangUp} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, keyed)
			r.provide(answer)
			id := r.pay(order).id()
			// Two people look. One lets it be sent again, and that is done before the other speaks.
			shown := r.show(id).Version
			r.resolve(id, Resolution{Force: true, Seen: shown})
			r.pay(order)
			for seen, want := range map[string]string{shown: "has changed", "": "--seen"} {
				_, err := r.Resolve(t.Context(), admin, id, Resolution{Force: true, Seen: seen, Reason: "it is not in the dashboard"})
				if !strings.Contains(fmt.Sprint(err), want) {
					t.Errorf("having seen %q: got %v, want %q", seen, err, want)
				}
			}
			r.pay(order)
			r.expectCalls(2)
			r.resolve(id, Resolution{Force: true, Seen: r.show(id).Version})
			r.pay(order)
			r.expectCalls(3)
		})
	}
}

func TestARetryDoesNotChargeTheCardThatItFellBackFrom(t *testing.T) {
	const first, second = `{"amount":5,"payment_method":"pm_1"}`, `{"amount":5,"payment_method":"pm_2"}`
	for _, happened := range []bool{true, false} {
		t.Run(fmt.Sprint(happened), func(t *testing.T) {
			r := newRig(t, nil)
			r.deliver("e", failed, func(trace string) {
				r.provide(status(http.StatusPaymentRequired))
				r.pay(first, trace).is(402, "failed", "")
				r.provide(nil)
				r.pay(second, trace).is(200, "done", "receipt 2")
			})
			for range 2 {
				expectHeld(t, r.deliver("e", failed, func(trace string) { r.pay(first, trace).is(409, "refused", "body.payment_method") }))
			}
			r.expectCalls(2)
			r.resolve(r.only().ID, Resolution{Happened: happened})
			r.deliver("e", failed, func(trace string) {
				if got := r.pay(first, trace); happened {
					got.is(200, "recorded", "receipt 2")
				} else {
					got.is(200, "done", "receipt 3")
				}
			})
		})
	}
}

func TestAFailedCallBesideAnotherPayeesIsTriedAgain(t *testing.T) {
	r := newRig(t, nil)
	const first, second = `{"to":"a","card":"1"}`, `{"to":"b","card":"2"}`
	r.deliver("e", failed, func(trace string) {
		r.provide(status(http.StatusPaymentRequired))
		r.pay(first, trace)
		r.provide(nil)
		r.pay(second, trace)
	})
	r.deliver("e", failed, func(trace string) { r.pay(first, trace).is(200, "done", "receipt 3") })
}

func TestALookupThatKnowsNoCallIsNotBelieved(t *testing.T) {
	for _, lookup := range []string{"/by-key/{idempotency_key}", "/by-order/{key}"} {
		t.Run(lookup, func(t *testing.T) {
			r := newRig(t, func(e *config.Effect, _ *config.Route) {
				e.Key, e.Lookup, e.LookupFor = []string{"body.order"}, config.Secret(lookup), []string{"/charges"}
			})
			r.pay(`{"order":"paid"}`).is(200, "done", "")
			r.provide(hangUp)
			r.pay(order).is(502, "unknown", "")
			paid := r.received()[0].Header.Get("Idempotency-Key")
			provide := func(works bool) {
				r.provide(func(w http.ResponseWriter, req *http.Request) {
					if known := strings.HasSuffix(req.URL.Path, paid) || strings.HasSuffix(req.URL.Path, "/paid"); req.Method == http.MethodGet && (!known || !works) {
						w.WriteHeader(http.StatusNotFound)
					}
					_, _ = io.WriteString(w, `{"id":"ch_1"}`)
				})
			}
			r.age(time.Hour)
			provide(false)
			r.pay(order).is(502, "refused", "which did happen")
			provide(true)
			r.pay(order).is(200, "done", "")
		})
	}
}

// age moves back the time at which each effect was sent.
func (r *rig) age(by time.Duration) {
	for e, err := range r.Machine.All(r.t.Context()) {
		e.Sent -= dedupe.Moment(by.Milliseconds())
		record := store.Table[dedupe.Effect]("effect").Put(string(e.ID), &e)
		if err := errors.Join(err, r.committer.Commit(r.t.Context(), store.Change{Records: []store.Record{record}})); err != nil {
			r.t.Fatal(err)
		}
	}
}

func TestAnEffectKeepsItsNameWhileALetterCouldRepeatIt(t *testing.T) {
	for _, tied := range []bool{true, false} {
		t.Run(fmt.Sprint("tied ", tied), func(t *testing.T) {
			r := newRig(t, keyed)
			if tied {
				r.deliver("e", failed, func(trace string) { r.pay(order, trace) })
			} else {
				r.pay(order)
			}
			renamed := &config.Config{Effects: []config.Effect{config.DefaultEffect("payments")}}
			if err := r.CheckNames(t.Context(), renamed); err != nil {
				t.Fatalf("with no letter: %v", err)
			}
			l := &message.Letter{ID: r.store.NewID(), Route: "orders", Event: *callFor("e").Event, State: message.Dead}
			l.Failure.Class = message.Transient
			if err := r.committer.Commit(t.Context(), store.Change{Route: l.Route, Received: 1, Op: store.Insert, Letter: l, Payload: &message.Message{}}); err != nil {
				t.Fatal(err)
			}
			// It sorts first, and must not hide the others.
			if err := r.committer.Commit(t.Context(), store.Change{Records: []store.Record{{Table: "effect", Key: "!", Value: []byte("\xff")}}}); err != nil {
				t.Fatal(err)
			}
			if err := fmt.Sprint(r.CheckNames(t.Context(), renamed)); !strings.Contains(err, `no effect "pay"`) || strings.Contains(err, "mail") {
				t.Errorf("with its letter: %s", err)
			}
			if err := r.CheckNames(t.Context(), r.cfg); err != nil {
				t.Errorf("under its own name: %v", err)
			}
		})
	}
}

func TestAProvidersBreakerStaysOpenAcrossARestart(t *testing.T) {
	r := newRig(t, keyed)
	open := func() bool {
		r.restart()
		opened, _ := r.find("pay").breaker.state(time.Now())
		return !opened.IsZero()
	}
	r.provide(status(500))
	for i := range tripAfter {
		r.pay(fmt.Sprintf(`{"order":%d}`, i))
	}
	if !open() {
		t.Fatal("it starts closed")
	}
	r.provide(nil)
	r.pay(`{"order":"probe"}`).is(200, "done", "")
	if open() {
		t.Error("it starts open after the provider was well")
	}
}

// net/http sends a GET again when a kept connection closes under it.
func TestAGetThatMutatesIsSentOnce(t *testing.T) {
	r := newRig(t, func(e *config.Effect, _ *config.Route) { e.Key = []string{"header.Order"} })
	r.pay("", "Order: 1").is(200, "done", "")
	r.provide(hangUp)
	r.send(t.Context(), http.MethodGet, "/effects/pay/charges", "", "Order: 2", "X-Http-Method-Override: POST").is(502, "unknown", "")
	r.expectCalls(2)
}
