package replay_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/replay"
)

func TestAFailingSampleStopsTheBatchAndResumingTakesAnother(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.bury(100, nil)
		r.always(broken)
		id := r.launch(request{Rate: "unlimited", Sample: new(5)})
		b := r.await(id, replay.Paused, "the sample failed: 5 of 5")
		r.restart()
		r.want("stopped", r.Stopped(), []replay.Stopped{{ID: id, Routes: []string{"orders"}, Reason: b.StopReason}})
		r.want("calls and failed letters", []int{len(r.replayed()), r.inState(message.ReplayFailed)}, []int{5, 5})
		r.want("its failed letters are free for another plan", r.must(r.Plan(r.ctx, oncall, request{DryRun: true})).Count, 5)

		r.must(r.Resume(r.ctx, oncall, id, "", ""))
		r.await(id, replay.Paused, "the sample failed: 5 of 5")
		r.always(ok)
		r.must(r.Resume(r.ctx, oncall, id, "", ""))
		r.want("counts", r.await(id, replay.Completed, "").Counts, replay.Counts{Recovered: 90, Failed: 10})
		r.want("each letter had one call", len(r.replayed()), 100)
		r.want("stops audited, and still listed", []int{len(r.audited("replay.stop")), len(r.Stopped())}, []int{2, 0})
		r.want("the resume's entry gives the cause", strings.Contains(r.audited("replay.resume")[0], "it had stopped itself: the sample failed"), true)
	})
}

func TestAPauseDoesNotHideAFailedSample(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.bury(20, nil)
		r.script(func(call) message.Outcome { time.Sleep(time.Second); return broken })
		id := r.launch(request{Rate: "unlimited", Sample: new(3)})
		time.Sleep(500 * time.Millisecond)
		r.must(r.Pause(r.ctx, oncall, id, ""))
		r.must(r.Resume(r.ctx, oncall, id, "", ""))
		r.await(id, replay.Paused, "the sample failed: 3 of 3")
	})
}

func TestTheSampleIsSpreadOverCauses(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.bury(100, func(n int, l *message.Letter) { l.Failure.Cause = fmt.Sprint(n >= 80, n == 99) })
		r.await(r.launch(request{Sample: new(7)}), replay.Completed, "")
		r.want("the first calls", numbers(r.replayed()[:8]), []int{0, 1, 2, 80, 81, 82, 99, 3})
		r.want("calls", len(r.replayed()), 100)
	})
}

func TestABatchStopsItself(t *testing.T) {
	const healthy = 30
	after := func(o message.Outcome, took time.Duration) func(*rig) {
		return func(r *rig) {
			r.script(func(c call) message.Outcome {
				if c.n < healthy {
					return message.Outcome{Ending: message.Answered, Status: 200, HandlerVersion: "2"}
				}
				time.Sleep(took)
				return o
			})
		}
	}
	for reason, test := range map[string]struct {
		sicken func(*rig)
		calls  int
	}{
		"failure rate":     {after(broken, 0), healthy + 7},
		"rate limited":     {after(message.Outcome{Ending: message.Answered, Status: 429, Class: message.Transient}, 0), healthy + 1},
		"latency":          {after(message.Outcome{Ending: message.Answered, Status: 200, HandlerVersion: "2"}, 60*time.Millisecond), healthy + 6},
		"breaker open":     {after(refused, 0), healthy + 1},
		"consumer version": {after(message.Outcome{Ending: message.Answered, Status: 200, HandlerVersion: "1"}, 0), healthy + 1},
		"duplicate rate": {func(r *rig) {
			after(ok, 0)(r)
			for n := healthy; n < 60; n++ {
				r.edit(n, resolve)
			}
		}, healthy - 1}, // skips take no turn, so the stop may overtake the last call
		"the provider has just failed": {func(r *rig) {
			after(message.Outcome{Ending: message.Answered, Status: 503, Class: message.Transient, RetryAfter: time.Second}, 0)(r)
			r.hooks.Stops = append(r.hooks.Stops, func(string) string {
				return map[bool]string{true: "the provider has just failed"}[len(r.replayed()) > healthy]
			})
			r.restart()
		}, healthy + 1},
		"the provider": {func(r *rig) {
			after(ok, 0)(r)
			r.hooks.Stops = append(r.hooks.Stops, func(string) string { return "the provider is down" })
			r.restart()
		}, 0},
	} {
		t.Run(reason, func(t *testing.T) {
			scenario(t, "replay: {max_latency: 50ms}", func(r *rig) {
				r.bury(100, nil)
				id := r.plan(request{Rate: "10/s", Sample: new(3), ConsumerVersion: "2"}).ID
				test.sicken(r)
				r.must(r.Approve(r.ctx, lead, id, "", false))
				r.await(id, replay.Paused, reason)
				time.Sleep(30 * time.Second)
				if calls := len(r.replayed()); calls < test.calls || calls > test.calls+1 {
					r.t.Errorf("%d calls, want %d", calls, test.calls)
				}
				if stops := r.audited("replay.stop"); len(stops) != 1 || !strings.Contains(stops[0], reason) {
					r.t.Errorf("audited stops: %q", stops)
				}
			})
		})
	}
}

func TestAResumeClosesTheBreakerOfAnIdleRoute(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.bury(10, nil)
		r.always(refused)
		id := r.launch(request{})
		r.await(id, replay.Paused, "breaker open")
		r.must(r.Resume(r.ctx, oncall, id, "", ""))
		r.await(id, replay.Paused, "breaker open")
		r.want("tries, and letters still dead", []int{len(r.replayed()), r.inState(message.Dead)}, []int{2, 10})
		r.always(ok)
		r.must(r.Resume(r.ctx, oncall, id, "", ""))
		r.want("recovered", r.await(id, replay.Completed, "").Recovered, 10)
	})
}

func TestAWrongVersionCostsAtMostOneCall(t *testing.T) {
	version := func(v string) message.Outcome {
		return message.Outcome{Ending: message.Answered, Status: 200, HandlerVersion: v}
	}
	for name, test := range map[string]struct {
		settings, answers string
		live              bool
		calls             int
	}{
		"in the config":       {settings: "handler_version: v1", answers: "v1"},
		"seen in live calls":  {answers: "v1", live: true},
		"in the first answer": {answers: "v1", calls: 1},
		"never given":         {calls: 1},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, test.settings, func(r *rig) {
				r.bury(20, nil)
				r.script(func(call) message.Outcome { time.Sleep(10 * time.Millisecond); return version(test.answers) })
				id := r.plan(request{Rate: "unlimited", ConsumerVersion: "v2"}).ID
				if test.live {
					r.check(r.inbox.Post(r.ctx, body(100, "")))
					time.Sleep(time.Second)
				}
				r.must(r.Approve(r.ctx, lead, id, "", false))
				r.await(id, replay.Paused, "consumer version")
				r.want("calls", len(r.replayed()), test.calls)

				r.always(version("v2"))
				r.cfg.HandlerVersion = ""
				r.must(r.Resume(r.ctx, oncall, id, "", ""))
				r.await(id, replay.Completed, "")
			})
		})
	}
}

func TestAnIsolatedSampleChangesNoLetter(t *testing.T) {
	t.Parallel()
	var status, calls atomic.Int64
	standIn := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if calls.Add(1); req.Header.Get("Authorization") != "" || req.Header.Get("X-Key") != "" || req.URL.RawQuery != "key=hush" {
			t.Errorf("the isolated consumer got %s with %v", req.URL, req.Header)
		}
		w.WriteHeader(int(status.Load()))
	}))
	defer standIn.Close()
	r := newRig(t, fmt.Sprintf(`token: for-the-real-consumer, headers: {X-Key: secret}, replay: {sample_to: ["%s/?key=hush"]}`, standIn.URL))
	r.bury(20, nil)

	status.Store(500)
	id := r.launch(request{Rate: "unlimited", Sample: new(4), SampleTo: standIn.URL + "/?key=hush"})
	b := r.await(id, replay.Paused, "the sample failed: 4 of 4")
	r.want("calls to each consumer, and letters still dead", []int{int(calls.Load()), len(r.replayed()), r.inState(message.Dead)}, []int{4, 0, 20})
	if shown := fmt.Sprint(b, r.audited("replay.plan")); strings.Contains(shown, "hush") {
		t.Errorf("the key in the URL shows: %s", shown)
	}

	status.Store(200)
	r.must(r.Resume(r.ctx, oncall, id, "", ""))
	r.want("counts", r.await(id, replay.Completed, "").Counts, replay.Counts{Recovered: 20})
	r.want("calls to each consumer", []int{int(calls.Load()), len(r.replayed())}, []int{8, 20})
}
