package replay_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/replay"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

func span(calls []call) time.Duration { return calls[len(calls)-1].at.Sub(calls[0].at) }

func TestTheRateIsKeptAndReached(t *testing.T) {
	for _, perSecond := range []int{2, 25, 1000} {
		t.Run(fmt.Sprint(perSecond), func(t *testing.T) {
			scenario(t, "", func(r *rig) {
				count := 20 + perSecond/2
				r.bury(count, nil)
				r.script(func(call) message.Outcome { time.Sleep(5 * time.Millisecond); return ok })
				r.await(r.launch(request{Rate: fmt.Sprint(perSecond, "/s"), Sample: new(5)}), replay.Completed, "")
				r.noBurst(perSecond)
				calls, ids := r.replayed(), map[string]bool{}
				for _, c := range calls {
					ids[c.replayID] = true
				}
				r.want("calls, and replay IDs", []int{len(calls), len(ids)}, []int{count, count})
				if ideal := time.Duration(count) * time.Second / time.Duration(perSecond); span(calls) > ideal*105/100 {
					r.t.Errorf("took %s, want about %s", span(calls), ideal)
				}
			})
		})
	}
}

func TestNoBurstFollowsAnyInterruption(t *testing.T) {
	scenario(t, "concurrency: 4", func(r *rig) {
		r.bury(200, nil)
		id := r.launch(request{Rate: "10/s", Sample: new(5)})
		for _, interrupt := range []func(){
			func() {
				r.must(r.Pause(r.ctx, oncall, id, ""))
				r.must(r.Resume(r.ctx, oncall, id, "", ""))
			},
			func() {
				r.must(r.Pause(r.ctx, oncall, id, ""))
				r.want("letters replaying while paused", r.inState(message.Replaying), 0)
				time.Sleep(5 * time.Second)
				r.must(r.Resume(r.ctx, oncall, id, "", ""))
			},
			func() {
				release := time.Now().Add(3 * time.Second)
				r.script(func(call) message.Outcome { time.Sleep(time.Until(release)); return ok })
				time.Sleep(time.Until(release))
			},
			func() {
				r.check(r.route.Pause(r.ctx, nil))
				time.Sleep(5 * time.Second)
				b := r.show(id)
				r.want("a paused route only holds it", fmt.Sprint(b.State, strings.Contains(b.WaitingFor, "paused"), r.inState(message.Replaying)), "runningtrue 0")
				r.check(r.route.Resume(r.ctx, false, nil))
			},
			r.restart,
		} {
			time.Sleep(1234 * time.Millisecond)
			interrupt()
		}
		r.want("counts", r.await(id, replay.Completed, "").Counts, replay.Counts{Recovered: 200})
		r.want("calls", len(r.replayed()), 200)
		r.noBurst(10)
	})
}

func TestLettersHeldUpInTheRouteDoNotLeaveTogether(t *testing.T) {
	scenario(t, "order: {on_dead: continue}", func(r *rig) {
		r.bury(20, onKeys(20))
		release := time.Now().Add(3 * time.Second)
		r.script(func(call) message.Outcome { time.Sleep(time.Until(release)); return ok })
		for n := range 8 {
			r.check(r.inbox.Post(r.ctx, body(100+n, fmt.Sprint("k", n))))
		}
		time.Sleep(100 * time.Millisecond)
		r.await(r.launch(request{Rate: "10/s", Sample: new(0), IncludeOvertaken: true}), replay.Completed, "")
		r.noBurst(10)
		for _, c := range r.replayed() {
			if c.n < 8 && c.at.Before(release) {
				r.t.Errorf("letter %d was called while a live message had its key", c.n)
			}
		}
	})
}

func TestTheDefaultRateIsAShareOfLiveTrafficWithAFloor(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.bury(300, nil)
		id := r.launch(request{})
		time.Sleep(4*time.Second - time.Millisecond)
		r.want("calls in four idle seconds", len(r.replayed()), 20)
		for n := range 8 * 100 {
			r.check(r.inbox.Post(r.ctx, body(1000+n, "")))
			time.Sleep(10*time.Millisecond - time.Duration(time.Now().UnixNano())%(10*time.Millisecond))
		}
		if got := r.show(id).CallsPerSecond; got < 9.5 || got > 10.5 {
			r.t.Errorf("the rate is %.1f/s beside 100 live messages a second", got)
		}
		time.Sleep(7 * time.Second)
		r.want("the rate once traffic ends", r.show(id).CallsPerSecond, 5)
	})
}

func TestACrashRepeatsLittleAndLosesNoCount(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.bury(100, onKeys(60))
		r.failing(7, 50)
		id := r.launch(request{Rate: "25/s", Sample: new(20)})
		for _, after := range []time.Duration{300 * time.Millisecond, 1500 * time.Millisecond} {
			time.Sleep(after)
			if r.inState(message.Replaying) == 0 {
				r.t.Error("no letter shows as replaying")
			}
			r.store.delay.Store(int64(2 * time.Second))
			time.Sleep(time.Second)
			r.crash()
		}
		b := r.await(id, replay.Completed, "")
		r.want("counts", b.Counts, replay.Counts{Recovered: 97, Failed: 2, Skipped: 1})
		r.want("letters", []int{r.inState(message.Resolved), r.inState(message.ReplayFailed), r.inState(message.Dead)}, []int{97, 2, 1})
		if repeats := len(r.replayed()) - 99; repeats < 1 || repeats > 4 {
			r.t.Errorf("two crashes with a stalled disk repeated %d calls", repeats)
		}
	})
}

func TestLettersGoBackExactlyAsTheyWere(t *testing.T) {
	for name, end := range map[string]func(*rig, string){
		"cancel": func(r *rig, id string) { r.must(r.Cancel(r.ctx, oncall, id, "")) },
		"crash before the pause is done": func(r *rig, id string) {
			r.check(r.route.Pause(r.ctx, nil))
			r.crash()
			time.Sleep(time.Second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, "", func(r *rig) {
				r.bury(30, func(n int, l *message.Letter) {
					if n == 9 {
						l.State, l.Batch = message.ReplayFailed, "earlier"
					}
				})
				letters := func() (list []message.Letter) {
					for _, id := range r.ids[8:10] {
						l, err := r.store.Letter(r.ctx, id)
						r.check(err)
						list = append(list, l)
					}
					return list
				}
				before := letters()
				id := r.launch(request{Rate: "1/s", Sample: new(0), BatchSize: new(20)})
				time.Sleep(1550 * time.Millisecond)
				r.want("letters replaying", r.inState(message.Replaying), 20)
				end(r, id)
				r.want("letters replaying afterwards", r.inState(message.Replaying), 0)
				r.want("the letters", letters(), before)
				time.Sleep(5 * time.Second)
				r.want("calls", len(r.replayed()), 2)
			})
		})
	}
}

func TestAKeyGoesInOrderAndStopsAtItsFirstFailure(t *testing.T) {
	for _, onDead := range []string{"hold", "continue"} {
		t.Run(onDead, func(t *testing.T) {
			scenario(t, "order: {on_dead: "+onDead+"}", func(r *rig) {
				r.bury(30, onKeys(3))
				const took = 100 * time.Millisecond
				r.script(func(c call) message.Outcome {
					if time.Sleep(took); c.n == 4 {
						return broken
					}
					return ok
				})
				id := r.plan(request{Rate: "unlimited", BatchSize: new(6)}).ID
				r.edit(8, repair)
				r.must(r.Approve(r.ctx, lead, id, "", false))
				time.Sleep(3*took + took/2)
				r.restart()
				b := r.await(id, replay.Completed, "")
				r.want("the sample takes each key's oldest", b.Sample.Calls, 3)
				r.want("skips", byReason(b.Skips), map[string]int64{"held": 15, "repaired": 1})
				for key, want := range [][]int{{0, 3, 6, 9, 12, 15, 18, 21, 24, 27}, {1, 4}, {2, 5}} {
					calls := slices.DeleteFunc(r.replayed(), func(c call) bool { return c.n%3 != key })
					r.want(fmt.Sprint("key ", key), numbers(calls), want)
					for i := 1; i < len(calls); i++ {
						if span(calls[i-1:i+1]) < took {
							r.t.Errorf("letters %d and %d of one key overlapped", calls[i-1].n, calls[i].n)
						}
					}
				}
			})
		})
	}
}

func TestAHeldLetterNeedsEveryOlderOneInTheSet(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.bury(5, onKeys(1))
		r.check(r.inbox.Post(r.ctx, body(100, "k0")))
		b := r.plan(request{Selection: r.only(0, 1, 3, 4)})
		r.want("left out", byReason(b.LeftOut), map[string]int64{"held": 2})
		r.await(r.must(r.Approve(r.ctx, lead, b.ID, "", false)).ID, replay.Completed, "")
		r.await(r.launch(request{}), replay.Completed, "")
		time.Sleep(time.Second)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.want("the live message follows its key's letters", numbers(r.calls), []int{0, 1, 2, 3, 4, 100})
	})
}

func TestALetterOvertakenAtTheLastMomentIsSkipped(t *testing.T) {
	scenario(t, "order: {on_dead: continue}", func(r *rig) {
		r.bury(1, onKeys(1))
		r.script(func(call) message.Outcome { time.Sleep(time.Second); return ok })
		r.check(r.inbox.Post(r.ctx, body(100, "k0")))
		time.Sleep(100 * time.Millisecond)
		r.want("skips", byReason(r.await(r.launch(request{}), replay.Completed, "").Skips), map[string]int64{"overtaken": 1})
		r.want("left out", byReason(r.must(r.Plan(r.ctx, oncall, request{DryRun: true})).LeftOut), map[string]int64{"overtaken": 1})
		r.want("when asked for", r.await(r.launch(request{IncludeOvertaken: true}), replay.Completed, "").Recovered, 1)
	})
}

func TestALetterWaitsOutItsTimedOutHandler(t *testing.T) {
	scenario(t, "timeout: 10s", func(r *rig) {
		r.bury(2, nil)
		r.script(func(c call) message.Outcome { return []message.Outcome{timedOut, ok}[c.n] })
		r.await(r.launch(request{}), replay.Completed, "")
		r.always(ok)
		r.await(r.launch(request{}), replay.Completed, "")
		if calls := r.replayed(); len(calls) != 3 || span(calls) < 10*time.Second {
			r.t.Errorf("the second call came too soon: %v", calls)
		}
	})
}

func TestLiveTrafficWaitsOutAReplayThatTimedOutOnItsKey(t *testing.T) {
	scenario(t, "timeout: 10s, order: {on_dead: continue}", func(r *rig) {
		r.bury(1, onKeys(1))
		r.always(timedOut)
		r.launch(request{})
		time.Sleep(time.Second)
		r.always(ok)
		r.check(r.inbox.Post(r.ctx, body(100, "k0")))
		time.Sleep(time.Minute)
		r.mu.Lock()
		defer r.mu.Unlock()
		if len(r.calls) != 2 || span(r.calls) < 10*time.Second {
			r.t.Errorf("the live call came too soon, or never: %v", r.calls)
		}
	})
}

func TestALetterThatIsClaimedForAMomentIsWaitedFor(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.bury(4, onKeys(2))
		_, _, err := r.store.Claim(r.ctx, r.ids[:1])
		r.check(err)
		id := r.launch(request{Sample: new(0)})
		time.Sleep(2 * time.Second)
		r.store.Release(r.ids[0])
		r.await(id, replay.Completed, "")
		r.want("calls", numbers(r.replayed()), []int{1, 3, 0, 2})
	})
}

func TestADamagedReplayStopsNoOther(t *testing.T) {
	for _, table := range []string{"replays", "replay_progress"} {
		t.Run(table, func(t *testing.T) {
			scenario(t, "", func(r *rig) {
				r.bury(3, nil)
				damage := store.Record{Table: table, Key: r.plan(request{Selection: r.only(0)}).ID, Value: []byte("\xff")}
				time.Sleep(time.Second) // so that the next ID comes after
				later := r.plan(request{}).ID
				r.committer.Submit(store.Change{Records: []store.Record{damage}}, nil)
				r.restart()
				r.want("listed", r.listed(), []string{later})
				r.must(r.Approve(r.ctx, lead, later, "", false))
				r.want("recovered by the later one", r.await(later, replay.Completed, "").Recovered, 2)
				r.want("recovered by a new plan", r.await(r.launch(request{}), replay.Completed, "").Recovered, 1)
			})
		})
	}
}
