package replay_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/replay"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/badgerstore"
)

type request = replay.PlanRequest

func (r *rig) only(ns ...int) (q selection.Query) {
	for _, n := range ns {
		q.IDs = append(q.IDs, r.ids[n].String())
	}
	return q
}

func TestAPlanSaysWhatItLeavesOut(t *testing.T) {
	scenario(t, "max_age: 1h", func(r *rig) {
		r.hooks.Veto = func(_ context.Context, l *message.Letter) (string, error) {
			return map[string]string{"5": "has an unknown effect"}[l.Event.ID], nil
		}
		r.restart()
		r.bury(12, func(n int, l *message.Letter) {
			switch n {
			case 2:
				l.Received = l.Received.Add(-2 * time.Hour)
			case 3, 4:
				l.Event.OrderKey = "behind another batch"
			case 6, 7:
				if l.Event.OrderKey = "with a successor"; n == 7 {
					l.Schedule(time.Now(), time.Now())
				}
			case 8:
				l.Failure.Cause = "111111111111"
			}
		})
		r.edit(0, resolve)
		r.edit(1, discard)
		r.plan(request{Selection: r.only(3)})

		dry := r.must(r.Plan(r.ctx, oncall, request{DryRun: true, Rate: "2/s"}))
		r.want("left out", byReason(dry.LeftOut), map[string]int64{
			"done": 1, "discarded": 1, "expired": 1, "in_another_batch": 1, "held": 1, "has an unknown effect": 1, "waiting": 1,
		})
		r.want("count, estimate and causes", fmt.Sprint(dry.Count, dry.EstimatedSeconds, dry.Causes[0].Count, dry.Causes[1].Count), "5 3 4 1")
		r.want("batches after a dry run", r.Stats().Batches[replay.Pending], 1)

		planned := r.plan(request{})
		r.want("the real plan", planned.LeftOut, dry.LeftOut)
		r.refusal(problem.Conflict, "6: in another replay")(r.Plan(r.ctx, oncall, request{Reason: "again"}))
		r.refusal(problem.Conflict, "no letter matches")(r.Plan(r.ctx, oncall, request{Reason: "x", Selection: selection.Query{Types: []string{"none"}}}))

		id := r.launch(request{IncludeExpired: true})
		r.want("the expired letter", r.await(id, replay.Completed, "").Counts, replay.Counts{Recovered: 1})
	})
}

func TestConcurrentPlansShareNoLetter(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	r.bury(2500, nil)
	batches := make([]replay.Batch, 3)
	var wg sync.WaitGroup
	for i := range batches {
		wg.Go(func() {
			var err error
			if batches[i], err = r.Plan(r.ctx, oncall, request{Reason: "x", Selection: selection.Query{Limit: 1100}}); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	taken, total := map[string]bool{}, 0
	for _, b := range batches {
		for l, err := range r.Letters(r.ctx, lead, b.ID) {
			r.check(err)
			taken[l.ID] = true
			total++
		}
	}
	r.want("letters taken, and different ones", []int{total, len(taken)}, []int{2500, 2500})
}

func TestBadTermsAreRefused(t *testing.T) {
	scenario(t, `replay: {sample_to: ["http://127.0.0.1:2/try"]}`, func(r *rig) {
		r.bury(1, nil)
		for words, req := range map[string]request{
			`"25" is not`: {Rate: "25"}, `"0/s" is not`: {Rate: "0/s"}, `"0%" is not`: {Rate: "0%"}, `"200%" is not`: {Rate: "200%"},
			"needs a unit": {Expires: "60"}, "--expires is out": {Expires: "0s"}, "--sample is out": {Sample: new(-1)},
			"--batch-size is out": {BatchSize: new(0)}, "--sample 0": {Sample: new(0), SampleTo: "http://127.0.0.1:2/try"},
			"--consumer-version": {ConsumerVersion: strings.Repeat("v", 65)}, "--sample-to": {SampleTo: "try"},
		} {
			req.Reason = "x"
			r.refusal(problem.Invalid, words)(r.Plan(r.ctx, oncall, req))
		}
		r.refusal(problem.Invalid, "--reason")(r.Plan(r.ctx, oncall, request{Reason: " "}))
		r.refusal(problem.Forbidden, "use http://127.0.0.1:2/try")(r.Plan(r.ctx, oncall, request{Reason: "x", SampleTo: "http://127.0.0.1:2/other"}))
		r.want("a refused plan keeps no letter", r.plan(request{}).Count, 1)
	})
}

func TestApprovalTakesASecondPersonWhoSeesAllOfIt(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.bury(4, func(n int, l *message.Letter) { l.Event.Tenant = []string{"acme", "zeta"}[n%2] })
		viewer := access.Caller{Name: "viewer", Role: config.RoleViewer}
		acme := access.Caller{Name: "acme", Role: config.RoleApprover, Tenants: []string{"acme"}}
		elsewhere := access.Caller{Name: "elsewhere", Role: config.RoleApprover, Routes: []string{"mail"}}
		r.refusal(problem.Forbidden, "operator")(r.Plan(r.ctx, viewer, request{Reason: "x"}))

		mixed := r.must(r.Plan(r.ctx, lead, request{Reason: "x", Selection: r.only(0, 1)})).ID
		r.refusal(problem.Forbidden, "approver")(r.Approve(r.ctx, oncall, mixed, "", false))
		r.refusal(problem.Forbidden, "planned this")(r.Approve(r.ctx, lead, mixed, "", false))
		r.refusal(problem.Forbidden, "operator")(r.Cancel(r.ctx, viewer, mixed, ""))
		r.refusal(problem.Conflict, "replay approve")(r.Resume(r.ctx, oncall, mixed, "", ""))
		r.refusal(problem.Conflict, "replay approve")(r.Pause(r.ctx, oncall, mixed, ""))
		for _, limited := range []access.Caller{acme, elsewhere} {
			r.refusal(problem.NotFound, "no replay")(r.Approve(r.ctx, limited, mixed, "", false))
			r.refusal(problem.NotFound, "no replay")(r.Show(r.ctx, limited, mixed))
		}
		time.Sleep(time.Minute)
		r.want("calls before approval", len(r.replayed()), 0)

		theirs := r.plan(request{Selection: r.only(2)}).ID
		var listed []string
		for b, err := range r.List(r.ctx, acme, nil) {
			listed = append(listed, r.must(b, err).ID)
		}
		r.want("what a limited operator lists", listed, []string{theirs})
		r.await(r.must(r.Approve(r.ctx, acme, theirs, "", false)).ID, replay.Completed, "")
		r.refusal(problem.Conflict, "completed")(r.Approve(r.ctx, lead, theirs, "", false))

		owner := access.Caller{Name: "owner", Role: config.RoleAdmin, Sole: true}
		r.must(r.Approve(r.ctx, owner, r.must(r.Plan(r.ctx, owner, request{Reason: "x"})).ID, "", false))
		approvals := r.audited("replay.approve")
		r.want("self-approvals", []bool{strings.Contains(approvals[0], "self-approved"), strings.Contains(approvals[1], "self-approved")}, []bool{false, true})
	})
}

func TestTheApproverSeesWhatIsApproved(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.bury(40, func(n int, l *message.Letter) { l.Event.Tenant = []string{"acme", "zeta"}[n%2] })
		r.edit(0, repair)
		acme := access.Caller{Name: "acme", Role: config.RoleOperator, Tenants: []string{"acme"}}
		b := r.must(r.Plan(r.ctx, acme, request{Reason: "x", Rate: "unlimited"}))
		r.want("the selection and the repairs", fmt.Sprint(b.Selection, " ", b.Repaired), "--tenant acme 1")
		r.must(r.SetRate(r.ctx, acme, b.ID, "", "5/s"))
		r.must(r.Approve(r.ctx, lead, b.ID, "", false))
		r.refusal(problem.Forbidden, "faster than")(r.SetRate(r.ctx, acme, b.ID, "", "6/s"))
		r.await(b.ID, replay.Completed, "")
		for action, words := range map[string]string{"replay.approve": "1 with a repaired body", "replay.complete": `"tenants":["acme"]`} {
			if entry := r.audited(action)[0]; !strings.Contains(entry, words) {
				t.Errorf("%s lacks %s", entry, words)
			}
		}
	})
}

func TestALetterThatExpiredElsewhereStillTakesAChoice(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.bury(1, func(_ int, l *message.Letter) { l.Failure.Class = message.Expired })
		r.refusal(problem.Conflict, "--include-expired")(r.Plan(r.ctx, oncall, request{Reason: "x"}))
		r.want("recovered", r.await(r.launch(request{IncludeExpired: true}), replay.Completed, "").Recovered, 1)
	})
}

func TestAnExpiredPlanNeverRuns(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.bury(2, nil)
		pending := r.plan(request{Expires: "10s", Selection: r.only(0)}).ID
		r.check(r.route.Pause(r.ctx, nil))
		approved := r.launch(request{Expires: "10s"})
		time.Sleep(12 * time.Second)
		r.want("expiries audited unasked", len(r.audited("replay.expire")), 2)
		r.check(r.route.Resume(r.ctx, false, nil))
		r.restart()
		r.refusal(problem.Conflict, "expired")(r.Approve(r.ctx, lead, pending, "", false))
		r.await(approved, replay.Expired, "")
		r.want("calls", len(r.replayed()), 0)
		r.want("letters free again", r.plan(request{}).Count, 2)
	})
}

func TestAnOperatorCannotGoBeyondTheApproval(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.bury(50, nil)
		id := r.launch(request{Rate: "10/s", Expires: "10s"})
		time.Sleep(time.Second)
		r.must(r.Pause(r.ctx, oncall, id, ""))
		for _, rate := range []string{"11/s", "1%", "unlimited"} {
			r.refusal(problem.Forbidden, "faster than")(r.SetRate(r.ctx, oncall, id, "", rate))
			r.refusal(problem.Forbidden, "faster than")(r.Resume(r.ctx, oncall, id, "", rate))
		}
		r.must(r.SetRate(r.ctx, oncall, id, "", "1/s"))
		r.must(r.SetRate(r.ctx, oncall, id, "", "600/m"))
		r.must(r.SetRate(r.ctx, lead, id, "", "50%"))
		r.must(r.SetRate(r.ctx, oncall, id, "", "20%"))
		r.must(r.SetRate(r.ctx, oncall, id, "", "5/s"))
		r.want("changes audited", len(r.audited("replay.rate")), 5)

		time.Sleep(10 * time.Second)
		r.refusal(problem.Forbidden, "expiry")(r.Resume(r.ctx, oncall, id, "", ""))
		r.must(r.Resume(r.ctx, lead, id, "", "unlimited"))
		r.want("recovered", r.await(id, replay.Completed, "").Recovered, 50)
	})
}

func TestWhatChangesAfterThePlanIsSkipped(t *testing.T) {
	scenario(t, "max_age: 1h", func(r *rig) {
		vetoed := ""
		r.hooks.Veto = func(_ context.Context, l *message.Letter) (string, error) {
			return map[string]string{vetoed: "has an unknown effect"}[l.Event.ID], nil
		}
		r.restart()
		r.bury(8, func(n int, l *message.Letter) {
			if n == 5 {
				l.Received = l.Received.Add(-time.Hour + time.Second)
			}
		})
		id := r.plan(request{Sample: new(2)}).ID
		r.bury(1, nil)
		r.edit(0, repair)
		r.edit(1, discard)
		r.edit(2, resolve)
		r.edit(3, func(c *store.Change) { c.Op, c.Done = store.Delete, &c.Letter.Event })
		vetoed = "4"
		time.Sleep(2 * time.Second)
		r.want("a repaired letter is free for a new plan", r.must(r.Plan(r.ctx, oncall, request{DryRun: true, Selection: r.only(0)})).Count, 1)

		b := r.await(r.must(r.Approve(r.ctx, lead, id, "", false)).ID, replay.Completed, "")
		r.want("skips", byReason(b.Skips), map[string]int64{"repaired": 1, "discarded": 1, "done": 2, "has an unknown effect": 1, "expired": 1})
		r.want("calls", numbers(r.replayed()), []int{6, 7})
		r.want("a sample of skips is drawn again", b.Sample, replay.SampleResult{Size: 2, Calls: 2, Passed: true})
		r.want("stats", r.Stats().Routes["orders"], replay.Counts{Recovered: 2, Skipped: 6})
		var results []replay.Result
		for l, err := range r.Letters(r.ctx, lead, id) {
			r.check(err)
			results = append(results, l.Result)
		}
		r.want("results", fmt.Sprint(results), "[skipped skipped skipped skipped skipped skipped recovered recovered]")
	})
}

func TestAnAbandonedPlanIsPurged(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.bury(3, nil)
		kept := r.plan(request{Selection: r.only(0)}).ID
		r.refusal(problem.Forbidden, "sample_to")(r.Plan(r.ctx, oncall, request{Reason: "x", SampleTo: "http://127.0.0.1:2"}))
		r.restart()
		time.Sleep(time.Second)
		var sets []string
		for record, err := range r.store.Records(r.ctx, "replay_sets", "") {
			r.check(err)
			batch, _, _ := strings.Cut(record.Key, "/")
			sets = append(sets, batch)
		}
		r.want("stored sets", sets, []string{kept})
	})
}

func TestEndedReplaysAreNotReadAgainAndThenPurged(t *testing.T) {
	scenario(t, "", func(r *rig) {
		const day = 24 * time.Hour
		r.bury(2, nil)
		r.failing(0)
		ended := r.await(r.launch(request{Sample: new(0)}), replay.Completed, "").ID
		readsToFollow := func() int64 {
			synctest.Wait()
			r.store.reads.Store(0)
			_, err := replay.New(r.ctx, replay.Parts{Store: r.store})
			r.check(err)
			r.listed("pending", "running")
			return r.store.reads.Load()
		}
		r.want("records read to follow the open ones", readsToFollow(), 0)

		r.restartAfter(29 * day)
		synctest.Wait()
		r.want("listed after 29 days", r.listed(), []string{ended})
		r.restartAfter(day)
		synctest.Wait()
		r.refusal(problem.NotFound, "30 days")(r.Show(r.ctx, lead, ended))
		for record, err := range r.store.Store.(*badgerstore.Store).AllRecords() {
			if r.check(err); strings.HasPrefix(record.Table, "replay") {
				r.t.Errorf("%s still has %s", record.Table, record.Key)
			}
		}
		r.want("audit entries", len(r.audited("replay.complete")), 1)
	})
}
