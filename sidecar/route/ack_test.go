package route_test

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/route"
)

func TestNothingIsAckedWhileTheStoreCannotWrite(t *testing.T) {
	scenario(t, "concurrency: 4", func(r *rig) {
		r.store.set(errors.New("input/output error"), false)
		r.send(0, 100)
		r.pass(10 * time.Second)
		r.expect(0, 0, 0)
		if calls, s := len(r.history()), r.route.Status(); calls > 4*4 || s.Condition != route.StoreFull {
			t.Errorf("%d calls that a crash would repeat; %s", calls, s.Health)
		}
		r.store.set(nil, false)
		r.pass(2 * time.Second)
		r.expect(100, 0, 0)
	})
}

func TestLowSpaceStopsIntakeUntilThereIsRoom(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.store.set(nil, true)
		r.pass(2 * time.Second)
		r.send(0, 100)
		r.pass(5 * time.Second)
		r.expect(0, 0, 0)
		r.store.set(nil, false)
		r.pass(2 * time.Second)
		r.expect(100, 0, 0)
	})
}

func TestACopyIsAckedOnlyAfterItsOriginalIsSynced(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.script(func(call) message.Outcome {
			time.Sleep(5 * time.Second)
			return ok
		})
		r.send(0, 1)
		r.pass(time.Second)
		r.send(0, 1)
		r.pass(time.Second)
		r.expect(0, 0, 0)
		r.pass(5 * time.Second)
		r.expect(1, 0, 0)
		if len(r.history()) != 1 || r.broker.count(true) != 2 {
			t.Errorf("calls = %+v, acks = %d", r.history(), r.broker.count(true))
		}
	})
}

func TestTheLedgerForgetsOnlyAfterItsWindow(t *testing.T) {
	scenario(t, "dedupe: {window: 10s}", func(r *rig) {
		r.send(0, 1)
		r.pass(9900 * time.Millisecond)
		r.send(0, 1)
		r.pass(2 * time.Second)
		r.expect(1, 0, 0)
		r.send(0, 1)
		r.pass(time.Second)
		r.expect(2, 0, 0)
	})
}

func TestASlowConsumerOutlastsNoAckLimitAndDrainsNoBacklog(t *testing.T) {
	scenario(t, "concurrency: 1, timeout: 1h", func(r *rig) {
		r.script(func(call) message.Outcome {
			time.Sleep(5 * time.Minute)
			return ok
		})
		r.send(0, 100)
		r.pass(3 * time.Minute)
		r.expect(0, 4, 0)
		r.always(ok)
		r.pass(119 * time.Second)
		r.expect(0, 4, 0)
		r.pass(5 * time.Second)
		r.expect(100, 0, 0)
		for i, c := range r.history() {
			if c.id != i {
				t.Fatalf("call %d was for event %d", i, c.id)
			}
		}
	})
}

// Other replicas should get what a slow consumer cannot take soon.
func TestOnlyAQuickConsumerGetsAWiderWindow(t *testing.T) {
	scenario(t, "concurrency: 4", func(r *rig) {
		r.script(func(c call) message.Outcome {
			if c.id >= 200 {
				time.Sleep(time.Second)
			}
			return ok
		})
		held := func() int64 { s := r.route.Status(); return s.Books.Received + s.InFlight - s.Books.Done }
		r.send(0, 1000)
		if r.pass(time.Second / 2); held() <= 7*4 || held() > 8*4 {
			t.Errorf("after quick calls it holds %d", held())
		}
		if r.pass(20 * time.Second); held() > 4*4 {
			t.Errorf("after slow calls it holds %d", held())
		}
	})
}

func TestABacklogIsSyncedInBatchesWithoutWaiting(t *testing.T) {
	for _, concurrency := range []int{1, 2, 16} {
		t.Run(fmt.Sprint(concurrency), func(t *testing.T) {
			scenario(t, fmt.Sprint("concurrency: ", concurrency), func(r *rig) {
				var commits atomic.Int64
				r.store.mu.Lock()
				r.store.committed = func() { commits.Add(1) }
				r.store.mu.Unlock()
				r.send(0, 960)
				r.pass(12 * time.Millisecond)
				r.expect(960, 0, 0)
				if most := int64(960/max(concurrency, 4) + 10); commits.Load() > most {
					t.Errorf("%d syncs, want at most %d", commits.Load(), most)
				}
			})
		})
	}
}

func TestAWiderWindowDoesNotOutlastItsBurst(t *testing.T) {
	scenario(t, "concurrency: 4", func(r *rig) {
		r.script(func(c call) message.Outcome {
			if c.id >= 200 {
				time.Sleep(time.Second)
			}
			return ok
		})
		r.send(0, 200)
		r.pass(5 * time.Second)
		r.send(200, 300)
		r.pass(time.Second / 2)
		// The window is filled a quarter at a time.
		if held := r.route.Status().InFlight; held <= 3*4 || held > 4*4 {
			t.Errorf("it holds %d", held)
		}
	})
}
