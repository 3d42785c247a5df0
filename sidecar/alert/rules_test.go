package alert

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/filters"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/replay"
	"github.com/outrigger-sidecar/outrigger/sidecar/route"
	"github.com/outrigger-sidecar/outrigger/sidecar/source"
)

func TestOneLetterAlertsByItsAge(t *testing.T) {
	scenario(t, config.Alerts{Age: 10 * time.Minute, WaitingAge: 15 * time.Minute}, func(r *rig) {
		dead := r.add(1, plain)
		r.add(1, func(l *message.Letter) { l.State, l.Due = message.Waiting, time.Now() })
		r.hears(10 * time.Minute)
		r.says(r.hears(checkEvery, "+orders/dead_letter_age")[0],
			"1 dead letter, the oldest stored 10m ago, above alerts.age (10m)", "outrigger dlq causes --route orders")
		r.says(r.hears(5*time.Minute, "+orders/waiting_age")[0],
			"1 message waiting, the oldest for 15m, above alerts.waiting_age (15m)", "outrigger dlq list --route orders --state waiting --limit 20")
		r.move(dead, message.Discarded)
		r.hears(groupFor, "-orders/dead_letter_age")
	})
}

func TestClassAndDepth(t *testing.T) {
	scenario(t, config.Alerts{Depth: 3, Classes: []message.Class{message.Conflict}}, func(r *rig) {
		r.add(3, plain)
		r.hears(time.Minute)
		conflict := r.add(1, func(l *message.Letter) { l.Failure.Class, l.Failure.Cause = message.Conflict, "c2" })
		alerts := r.hears(checkEvery, "+orders/dead_letter_class/conflict +orders/dead_letter_depth")
		r.says(alerts[0], "1 dead letter of class conflict", "outrigger dlq causes --route orders --class conflict")
		r.says(alerts[1], "4 dead letters, above alerts.depth (3)", "outrigger dlq causes --route orders")
		r.move(conflict, message.Resolved)
		r.hears(groupFor, "-orders/dead_letter_class/conflict -orders/dead_letter_depth")
	})
}

func TestATypeIsFoundBeyondTheTallyAndDuringAReplay(t *testing.T) {
	scenario(t, config.Alerts{Types: []string{"it's paid"}}, func(r *rig) {
		r.add(40, func(l *message.Letter) { l.Event.Type = fmt.Sprint("type", r.events) })
		r.hears(time.Minute)
		paid := r.add(1, func(l *message.Letter) { l.Event.Type = "it's paid" })
		r.says(r.hears(checkEvery, "+orders/dead_letter_type/it's paid")[0],
			`at least 1 dead letter of type "it's paid"`, `outrigger dlq causes --route orders --type 'it'\''s paid'`)

		scans := r.db.scans.Load()
		if r.hears(time.Minute); r.db.scans.Load() != scans {
			r.t.Error("the causes were read again, though no letter had changed")
		}
		r.move(paid, message.Replaying)
		r.add(1, plain)
		r.hears(time.Minute)
		r.move(paid, message.Resolved)
		r.hears(checkEvery, "-orders/dead_letter_type/it's paid")
	})
}

func TestASurgeNamesTheNewHandler(t *testing.T) {
	scenario(t, config.Alerts{Surge: 10}, func(r *rig) {
		for range 5 {
			r.add(4, func(l *message.Letter) { l.Failure.HandlerVersion = "v1" })
			r.hears(4 * time.Minute)
		}
		deployed := func(l *message.Letter) { l.Failure.Cause, l.Failure.HandlerVersion = "c2", "v2" }
		r.add(5, deployed)
		r.hears(checkEvery)
		r.restart(func() {})
		r.add(1, deployed)
		r.says(r.hears(checkEvery, "+orders/dead_letter_surge")[0],
			`10 new dead letters within five minutes; the main cause is c2 (poison, status 422), from handler version "v2"`,
			"outrigger dlq causes --route orders --since 2000-01-01T00:15:02Z")
		r.hears(surgeWindow, "-orders/dead_letter_surge")
	})
}

func TestLettersThatAnOutageTookBackAreNoSurge(t *testing.T) {
	scenario(t, config.Alerts{Surge: 10}, func(r *rig) {
		r.move(r.add(10, plain), message.Waiting)
		r.hears(time.Minute)
	})
}

func TestABlockedKeyAlertsAtOnce(t *testing.T) {
	scenario(t, config.Alerts{}, func(r *rig) {
		keyed := func(l *message.Letter) { l.Event.OrderKey, l.HoldsKey = "o1", true }
		dead := r.add(1, keyed)
		r.hears(time.Minute)
		r.add(1, func(l *message.Letter) {
			keyed(l)
			l.Schedule(time.Now(), time.Now())
		})
		r.hears(checkEvery, "+orders/blocked_key")
		r.move(dead, message.Discarded)
		r.hears(groupFor, "-orders/blocked_key")
	})
}

func TestAnOutageAlertsOnceItOutlastsADeploy(t *testing.T) {
	for rule, down := range map[string]*route.Status{
		"breaker_open":       {Condition: route.BreakerOpen, Outage: &filters.Outage{}},
		"consumer_unhealthy": {Condition: route.Unhealthy},
		"source_down":        {Condition: route.Disconnected, Source: source.Status{Problem: "refused"}},
	} {
		t.Run(rule, func(t *testing.T) {
			scenario(t, config.Alerts{}, func(r *rig) {
				spend := func(status *route.Status, d time.Duration, want ...string) {
					r.t.Helper()
					r.orders.status.Store(status)
					r.hears(d, want...)
				}
				spend(down, outageFor)
				spend(running, checkEvery)
				spend(down, outageFor)
				spend(down, checkEvery, "+orders/"+rule)
				// A restart forgets the outage for a moment, and a sick consumer has good spells.
				r.restart(func() {})
				spend(running, settle/2)
				spend(down, time.Minute)
				spend(running, settle+checkEvery, "-orders/"+rule)
			})
		})
	}
}

func TestTheStoreAlertsEachOwnerOnce(t *testing.T) {
	scenario(t, config.Alerts{}, func(r *rig) {
		r.restart(func() { r.addRoute(config.Route{Name: "mail", Owner: r.orders.cfg.Owner}) })
		r.db.free.Store(500 << 20)
		r.says(r.hears(checkEvery, "+store_nearly_full")[0],
			"the store's volume has 500 MiB free, and intake stops below 256 MiB; enlarge it, or discard letters and lower retention", "outrigger status")
		r.db.free.Store(200 << 20)
		r.hears(groupFor, "+store_stopped")
		r.db.free.Store(1 << 30)
		r.hears(2*settle, "-store_nearly_full -store_stopped")
	})
}

func TestAStoppedReplayAlertsTheOwnersOfItsRoutes(t *testing.T) {
	scenario(t, config.Alerts{}, func(r *rig) {
		var stopped atomic.Pointer[[]replay.Stopped]
		stopped.Store(&[]replay.Stopped{{ID: "b1", Routes: []string{"orders"}, Reason: "the sample failed"}, {ID: "b2", Routes: []string{"mail"}}})
		r.restart(func() {
			r.parts.Rules = append(r.parts.Rules, ReplayStopped(func() []replay.Stopped { return *stopped.Load() }))
		})
		r.says(r.hears(checkEvery, "+orders/replay_stopped/b1")[0], "replay b1 stopped itself: the sample failed", "outrigger replay show b1")
		stopped.Store(new([]replay.Stopped))
		r.hears(groupFor, "-orders/replay_stopped/b1")
	})
}

func TestSpan(t *testing.T) {
	for d, want := range map[time.Duration]string{
		200 * time.Millisecond: "200ms", 30400 * time.Millisecond: "30s", 610 * time.Second: "10m", time.Hour: "1h", 10*time.Hour + 20*time.Minute: "10h20m",
	} {
		if got := span(d); got != want {
			t.Errorf("%s reads %q, want %q", d, got, want)
		}
	}
}
