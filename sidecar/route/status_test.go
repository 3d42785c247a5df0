package route_test

import (
	"strings"
	"testing"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/route"
	"github.com/outrigger-sidecar/outrigger/sidecar/source"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

func TestAMessageIsNeverCountedTwice(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.store.mu.Lock()
		r.store.committed = func() {
			if s := r.route.Status(); s.Books.Received+s.InFlight > 10 {
				t.Errorf("of 10 messages, %d are in the books and %d in flight", s.Books.Received, s.InFlight)
			}
		}
		r.store.mu.Unlock()
		r.send(0, 10)
		r.pass(time.Second)
		r.expect(10, 0, 0)
	})
}

func TestTheSourcesLossesOutliveAPause(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.pass(time.Second)
		r.broker.mu.Lock()
		r.broker.warning = &source.Warning{Text: "trimmed", Lost: 3}
		r.broker.mu.Unlock()
		for range 2 {
			r.must(r.route.Pause(r.t.Context(), nil))
			r.pass(time.Second)
			r.must(r.route.Resume(r.t.Context(), false, nil))
			r.pass(time.Second)
		}
		r.must(r.route.Pause(r.t.Context(), nil))
		r.pass(time.Second)
		if s := r.route.Status().Source; s.Lost != 6 || s.Warning != "trimmed" {
			t.Errorf("got %+v", s)
		}
	})
}

func TestHealthGivesTheReasonForARefusalButNoAnswer(t *testing.T) {
	scenario(t, "", func(r *rig) {
		o := refused
		o.Answer = "cannot connect: no such host"
		r.always(o)
		r.send(0, 10)
		r.pass(time.Second)
		if health := r.route.Status().Health; !strings.Contains(health, "no such host") {
			t.Errorf("got %q", health)
		}
		o = broken
		o.Answer = "card 4242"
		r.always(o)
		r.pass(5 * time.Second)
		if health := r.route.Status().Health; !strings.Contains(health, "answered 500") || strings.Contains(health, "(") {
			t.Errorf("got %q", health)
		}
	})
}

func TestHealthSaysWhoPaused(t *testing.T) {
	scenario(t, "", func(r *rig) {
		says := func(want string) {
			t.Helper()
			if health := r.route.Status().Health; !strings.HasPrefix(health, want) {
				t.Errorf("got %q, want %q", health, want)
			}
		}
		r.stop()
		r.must(r.committer.Commit(r.t.Context(), store.Change{Records: []store.Record{route.PausedRecord(r.cfg.Name)}}))
		r.start()
		says("paused by a restore")
		r.must(r.route.Resume(r.t.Context(), false, nil))
		r.pass(time.Second)
		says("running")
		r.must(r.route.Pause(r.t.Context(), nil))
		says("paused by an operator")
	})
}
