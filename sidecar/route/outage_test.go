package route_test

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

func TestFiveFailuresOpenTheBreakerHoweverSlowAndAreRefunded(t *testing.T) {
	scenario(t, "retry: {attempts: 2, delays: [100ms]}", func(r *rig) {
		r.always(broken)
		for id := range 4 {
			r.send(id, id+1)
			r.pass(5 * time.Second)
		}
		r.expect(0, 0, 4)
		r.send(4, 5)
		r.pass(time.Second)
		r.expect(0, 5, 0)
		r.always(ok)
		r.pass(2 * time.Second)
		r.expect(5, 0, 0)
	})
}

func TestProbesAreOneToTenSecondsApartAndSpendNothing(t *testing.T) {
	scenario(t, "retry: {attempts: 1}", func(r *rig) {
		r.always(broken)
		r.send(0, 300)
		r.pass(2 * time.Minute)
		r.expect(0, 300, 0)
		var probes []call
		for _, c := range r.history() {
			if c.at > 500*time.Millisecond {
				probes = append(probes, c)
			}
		}
		if probes[0].id != 299 || probes[0].at > 1100*time.Millisecond {
			t.Errorf("the first probe was %+v, want the newest message after a second", probes[0])
		}
		for i := 1; i < len(probes); i++ {
			if gap := probes[i].at - probes[i-1].at; gap < time.Second || gap > 10100*time.Millisecond || (probes[i].try == 1) == (i%6 == 2) {
				t.Fatalf("probe %+v came %s after the last", probes[i], gap)
			}
		}
	})
}

func TestAConsumerThatNeedsTwoCallsForEachMessageIsServed(t *testing.T) {
	scenario(t, "retry: {attempts: 3, delays: [1s]}", func(r *rig) {
		r.script(func(c call) message.Outcome {
			if c.try == 1 {
				return broken
			}
			return ok
		})
		r.send(0, 2000)
		r.pass(time.Minute)
		r.expect(2000, 0, 0)
	})
}

func TestHangingProbesDoNotStopOthers(t *testing.T) {
	scenario(t, "timeout: 1m", func(r *rig) {
		r.always(broken)
		r.send(0, 100)
		r.pass(500 * time.Millisecond)
		r.script(func(c call) message.Outcome {
			if c.id == 99 && c.try == 1 {
				time.Sleep(time.Minute)
				return timedOut
			}
			return ok
		})
		r.pass(12 * time.Second)
		r.expect(99, 1, 0)
	})
}

func TestRunsOfBadMessagesDoNotHoldHealthyOnes(t *testing.T) {
	for name, bad := range map[string]func(int) bool{
		"oldest":    func(id int) bool { return id < 256 },
		"both ends": func(id int) bool { return id < 128 || id >= 1128 },
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, "", func(r *rig) {
				r.script(func(c call) message.Outcome {
					if bad(c.id) {
						return broken
					}
					return ok
				})
				r.send(0, 1256)
				r.pass(10 * time.Second)
				r.expect(1000, 256, 0)
			})
		})
	}
}

func TestFailuresThatEndTogetherAreNotARun(t *testing.T) {
	for name, took := range map[string][2]time.Duration{
		"failures are quick": {0, 200 * time.Millisecond},
		"failures are slow":  {2 * time.Second, time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, "concurrency: 128, retry: {attempts: 1}", func(r *rig) {
				r.script(func(c call) message.Outcome {
					if c.id%10 == 9 {
						time.Sleep(took[0])
						return broken
					}
					time.Sleep(took[1])
					return ok
				})
				r.send(0, 1000)
				r.pass(5 * time.Second)
				r.expect(900, 0, 100)
				r.expectOpenings(0)
			})
		})
	}
}

func TestAnOutageIsStillSeenWhenHalfAlwaysFail(t *testing.T) {
	scenario(t, "retry: {attempts: 1}", func(r *rig) {
		places := rand.New(rand.NewPCG(3, 4)).Perm(1000)
		r.script(func(c call) message.Outcome {
			time.Sleep(time.Millisecond)
			if places[c.id] < 500 && c.id > 3 && c.id < 980 {
				return broken
			}
			return ok
		})
		r.send(0, 1000)
		r.pass(5 * time.Second)
		before := r.route.Status()
		r.always(broken)
		r.send(1000, 1200)
		r.pass(500 * time.Millisecond)
		if after := r.route.Status().Books; after.Dead() > before.Books.Dead() || after.Waiting() < 200 {
			t.Errorf("before the outage: %+v\nduring it: %+v", before.Books, after)
		}
		r.expectOpenings(int(before.Openings) + 1)
	})
}

func TestOneBrokenTenantIsNoOutageButTheOnlyTenantIs(t *testing.T) {
	tenant := func(name string) func(int) string {
		return func(int) string { return fmt.Sprintf(`"tenant":%q`, name) }
	}
	for name, want := range map[string]struct{ waiting, dead int }{"other": {0, 50}, "acme": {50, 0}} {
		t.Run("after a success of "+name, func(t *testing.T) {
			scenario(t, "retry: {attempts: 1}, fields: {tenant: body.tenant}", func(r *rig) {
				r.send(0, 1, tenant(name))
				r.pass(time.Second)
				r.always(broken)
				r.send(1, 51, tenant("acme"))
				r.pass(time.Second)
				r.expect(1, want.waiting, want.dead)
			})
		})
	}
}

func TestALoginPageCannotEmptyTheRetries(t *testing.T) {
	scenario(t, "retry: {delays: [5s]}, concurrency: 1", func(r *rig) {
		r.script(func(c call) message.Outcome {
			if c.id%10 == 0 {
				return broken
			}
			return ok
		})
		r.send(0, 300)
		r.pass(time.Second)
		r.always(unauthorized)
		r.pass(10 * time.Second)
		r.expect(270, 30, 0)
	})
}

func TestAMessageThatKillsTheConsumerDiesAlone(t *testing.T) {
	scenario(t, "retry: {attempts: 2, delays: [100ms]}", func(r *rig) {
		const killer = 20
		var deaths atomic.Int32
		var backAt atomic.Int64
		r.script(func(c call) message.Outcome {
			if c.at < time.Duration(backAt.Load()) {
				return refused
			}
			life := deaths.Load()
			time.Sleep(5 * time.Millisecond)
			if c.id == killer {
				backAt.Store(int64(c.at + 1500*time.Millisecond))
				deaths.Add(1)
			}
			time.Sleep(5 * time.Millisecond)
			if deaths.Load() != life {
				return dropped
			}
			return ok
		})
		r.send(0, 400)
		r.pass(30 * time.Second)
		r.expect(399, 0, 1)
		calls := r.history(killer)
		if l := r.letters()[0]; l.Event.ID != "20" || calls[len(calls)-1].concurrent != 0 {
			t.Errorf("the letter is %+v after the calls %+v", l, calls)
		}
	})
}

func TestForceLetsBadMessagesUseUpTheirAttempts(t *testing.T) {
	scenario(t, "retry: {attempts: 2, delays: [100ms]}", func(r *rig) {
		r.always(broken)
		r.send(0, 100)
		r.pass(5 * time.Second)
		r.expect(0, 100, 0)
		r.must(r.route.Resume(r.t.Context(), true, nil))
		r.pass(time.Second)
		r.expect(0, 0, 100)

		r.send(100, 200)
		r.pass(5 * time.Second)
		r.expect(0, 100, 100)
	})
}

func TestTheDeadlineIsCheckedOnlyAfterARealAnswer(t *testing.T) {
	scenario(t, "retry: {deadline: 10s, delays: [1s]}", func(r *rig) {
		r.always(broken)
		r.send(0, 5)
		r.pass(500 * time.Millisecond)
		r.always(refused)
		r.pass(time.Minute)
		r.expect(0, 5, 0)
		r.always(throttled(time.Second))
		r.pass(time.Minute)
		r.expect(0, 0, 5)
	})
}

func TestAnOutageFillsTheStoreOnlyToMaxWaiting(t *testing.T) {
	scenario(t, "max_waiting: 100, concurrency: 4", func(r *rig) {
		r.always(refused)
		r.send(0, 1000)
		r.pass(5 * time.Second)
		// One batch may pass the limit, and the doubled window has been filled again by then.
		if waiting := r.route.Status().Books.Waiting(); waiting < 100 || waiting > 100+2*32 {
			t.Fatalf("%d are waiting", waiting)
		}
		r.always(ok)
		r.pass(5 * time.Second)
		r.expect(1000, 0, 0)
	})
}

func TestTheEndOfAKeptConnectionMakesNoLetter(t *testing.T) {
	scenario(t, "retry: {attempts: 1}", func(r *rig) {
		r.script(func(c call) message.Outcome {
			o := dropped
			if o.Reused = c.try == 1; c.id == 0 && !o.Reused {
				return ok
			}
			return o
		})
		for id := range 2 {
			r.send(id, id+1)
			r.pass(5 * time.Second)
		}
		r.expect(1, 0, 1)
	})
}

func TestEarlierErrorsDoNotHideAWrongToken(t *testing.T) {
	scenario(t, "", func(r *rig) {
		for id, o := range []message.Outcome{broken, ok, broken, ok} {
			r.always(o)
			r.send(id, id+1)
			r.pass(100 * time.Millisecond)
		}
		r.pass(5 * time.Second)
		r.always(unauthorized)
		r.send(4, 54)
		r.pass(5 * time.Second)
		r.expect(4, 50, 0)
	})
}

func TestMessagesThatAreOftenForbiddenAreNoOutage(t *testing.T) {
	scenario(t, "concurrency: 1", func(r *rig) {
		r.script(func(c call) message.Outcome {
			if c.id%2 == 1 || c.id/8 == 10 {
				return unauthorized
			}
			return ok
		})
		r.send(0, 200)
		r.pass(time.Second)
		r.expect(96, 0, 104)
		r.expectOpenings(0)
	})
}
