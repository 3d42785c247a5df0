package source_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/source"
)

type tags = []source.Tag

// rig is a feed with a window of 8 on a fake broker, in a bubble.
type rig struct {
	*testing.T
	*fake
	feed *source.Feed
	log  strings.Builder
}

func (r *rig) Write(line []byte) (n int, err error) {
	r.set(func() { n, err = r.log.Write(line) })
	return n, err
}

func withFeed(t *testing.T, broker *fake, story func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, fake: broker}
		r.feed = source.NewFeed(broker, source.Options{Window: 8}, slog.New(slog.NewTextHandler(r, nil)))
		r.pass(10 * time.Millisecond)
		story(r)
		_ = r.feed.Close(t.Context()) // the bubble fails the test if this leaves a goroutine
	})
}

func (r *rig) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) session() (s *fakeSession) {
	r.set(func() { s = r.sessions[len(r.sessions)-1] })
	return s
}

// expect receives exactly these tags.
func (r *rig) expect(want ...source.Tag) (receipts []source.Receipt) {
	r.Helper()
	for len(receipts) < len(want) {
		batch, err := r.feed.Receive(r.Context(), len(want)-len(receipts))
		r.check(err == nil, "Receive failed with", err)
		for _, d := range batch {
			r.check(d.Receipt.Tag == want[len(receipts)], "out of turn came", d.Receipt.Tag)
			receipts = append(receipts, d.Receipt)
		}
	}
	return receipts
}

// expectEnd waits for Receive to fail with want, within limit.
func (r *rig) expectEnd(want error, limit time.Duration) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), limit)
	defer cancel()
	batch, err := r.feed.Receive(ctx, 1)
	r.check(errors.Is(err, want), "Receive returned", batch, err)
}

func (r *rig) check(ok bool, otherwise ...any) {
	r.Helper()
	if !ok {
		r.Fatal(otherwise...)
	}
}

func TestBacksOffAndLogsOnlyChanges(t *testing.T) {
	withFeed(t, &fake{refusal: errors.New("read tcp 10.0.0.1:40000->10.0.0.2:5672: reset")}, func(r *rig) {
		for port := range 60 {
			r.set(func() { r.refusal = fmt.Errorf("read tcp 10.0.0.1:%d->10.0.0.2:5672: reset", port) })
			r.pass(time.Second)
		}
		status := r.feed.Status()
		r.check(!status.EverConnected && status.Problem == "read tcp 10.0.0.2:5672: reset" && time.Since(status.Since) > time.Minute, status)
		r.set(func() {
			gaps := map[time.Duration]bool{}
			for i := 10; i < len(r.tries); i++ {
				gap := r.tries[i].Sub(r.tries[i-1])
				r.check(gap >= 1500*time.Millisecond && gap <= 3001*time.Millisecond, "a gap of", gap)
				gaps[gap] = true
			}
			r.check(len(gaps) > 5 && r.tries[1].Sub(r.tries[0]) <= 101*time.Millisecond, "tries at", r.tries)
			r.refusal = nil
		})
		r.pass(4 * time.Second)
		status = r.feed.Status()
		r.check(status.Connected && status.Problem == "" && status.Reconnects == 0 && !r.session().opts.Known, status)
		r.check(strings.Count(r.log.String(), "\n") == 2, "the log is", r.log.String())
	})
}

func TestWindowBoundsWhatIsHeld(t *testing.T) {
	withFeed(t, &fake{}, func(r *rig) {
		r.session().send(1, 2, 3, 4, 5, 6, 7, 8, 9, 10)
		got := r.expect(1, 2, 3, 4, 5, 6, 7, 8)
		r.expectEnd(context.DeadlineExceeded, time.Minute)
		r.feed.Ack(got[4])
		began := time.Now()
		r.expect(9)
		r.check(time.Since(began) < 5*time.Millisecond, "one free place was filled after", time.Since(began))
		r.expectEnd(context.DeadlineExceeded, time.Minute)
		r.check(r.feed.Status().Reconnects == 0, "a cancelled Receive broke the session")
	})
}

func TestAcksAreBatchedAndSentOnce(t *testing.T) {
	withFeed(t, &fake{}, func(r *rig) {
		s := r.session()
		s.send(1, 2, 3, 4)
		got := r.expect(1, 2, 3, 4)
		for _, i := range []int{2, 0, 2, 3} {
			r.feed.Ack(got[i])
			synctest.Wait()
		}
		r.pass(time.Second)
		r.set(func() { r.check(slices.EqualFunc(s.acks, []tags{{3}, {1, 4}}, slices.Equal), "acks went as", s.acks) })
	})
}

func TestRenewsDeliveredAndBufferedButNotQuickOnes(t *testing.T) {
	withFeed(t, &fake{}, func(r *rig) {
		s := r.session()
		s.send(1, 2, 3)
		r.feed.Ack(r.expect(1, 2)[0])
		r.pass(fakeLease / 4)
		r.set(func() { r.check(s.renewed != nil && len(s.renewed) == 0, "the first beat renewed", s.renewed) })
		for range 10 {
			r.pass(fakeLease / 4)
			r.set(func() {
				r.check(slices.Equal(slices.Sorted(maps.Keys(s.renewed)), tags{2, 3}) && time.Since(s.renewed[3]) < fakeLease/4, s.renewed)
			})
		}
	})
}

func TestLostSessionIsReplaced(t *testing.T) {
	for name, lose := range map[string]func(*fakeSession){
		"in Receive": func(s *fakeSession) { s.broken <- errors.New("gone") },
		"in Renew":   func(s *fakeSession) { s.set(func() { s.failure = errors.New("gone") }) },
		"in silence": func(s *fakeSession) {
			s.set(func() { s.silent = true })
			time.AfterFunc(10*time.Second, func() { s.set(func() { s.silent = false }) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			withFeed(t, &fake{}, func(r *rig) {
				old := r.session()
				old.send(1, 2)
				stale := r.expect(1)
				synctest.Wait()
				lose(old)
				r.pass(time.Minute) // with nobody in Receive

				fresh := r.session()
				r.check(fresh != old && old.closed && fresh.opts.Known && r.feed.Status().Reconnects == 1, r.feed.Status())
				fresh.send(1)
				r.expect(1) // not the old session's 2
				r.feed.Ack(stale...)
				r.check(r.feed.Close(r.Context()) == nil && fresh.acks == nil && slices.Equal(fresh.handedBack, tags{1}), "a stale ack was sent")
			})
		})
	}
}

func TestStopReturnsWhatWasOnItsWay(t *testing.T) {
	withFeed(t, &fake{}, func(r *rig) {
		s := r.session()
		s.send(1, 2)
		r.feed.Stop()
		s.send(3)
		got := r.expect(1, 2, 3)
		r.expectEnd(source.ErrStopped, 10*time.Millisecond)
		r.feed.Ack(got[0], got[2])
		r.pass(time.Minute)
		r.set(func() { r.check(len(s.acks) == 1 && time.Since(s.renewed[2]) < fakeLease, s.acks, s.renewed) })
	})
}

func TestStopIsPrompt(t *testing.T) {
	t.Run("while refused", func(t *testing.T) {
		withFeed(t, &fake{refusal: errors.New("no")}, func(r *rig) { r.feed.Stop(); r.expectEnd(source.ErrStopped, time.Millisecond) })
	})
	t.Run("while connecting", func(t *testing.T) {
		withFeed(t, &fake{silent: true}, func(r *rig) { r.feed.Stop(); r.expectEnd(source.ErrStopped, time.Millisecond) })
	})
	t.Run("with a full window", func(t *testing.T) {
		withFeed(t, &fake{}, func(r *rig) {
			r.session().send(1, 2, 3, 4, 5, 6, 7, 8, 9)
			r.expect(1, 2, 3, 4, 5, 6, 7, 8)
			r.feed.Stop()
			r.expectEnd(source.ErrStopped, time.Millisecond)
		})
	})
	t.Run("with a silent broker", func(t *testing.T) {
		withFeed(t, &fake{}, func(r *rig) {
			r.set(func() { r.silent = true })
			r.feed.Stop()
			r.expectEnd(source.ErrStopped, 3*time.Second)
			r.session().send(1)
			r.pass(time.Millisecond)
			r.expectEnd(source.ErrStopped, time.Millisecond)
		})
	})
}

func TestCloseFlushesThenHandsBack(t *testing.T) {
	withFeed(t, &fake{}, func(r *rig) {
		s := r.session()
		s.send(1, 2, 3, 4)
		r.feed.Ack(r.expect(1, 2)[1])
		r.check(r.feed.Close(r.Context()) == nil, "Close failed")
		r.check(slices.Equal(slices.Concat(s.acks...), tags{2}) && slices.Equal(s.handedBack, tags{1, 3, 4}), s.acks, s.handedBack)
		r.check(r.feed.Status() == source.Status{EverConnected: true, Since: r.feed.Status().Since}, r.feed.Status())
		r.expectEnd(source.ErrStopped, time.Millisecond)
	})
}

func TestCloseSaysWhenAcksAreNotConfirmed(t *testing.T) {
	for name, silent := range map[string]bool{"refused": false, "unanswered": true} {
		t.Run(name, func(t *testing.T) {
			withFeed(t, &fake{}, func(r *rig) {
				s := r.session()
				s.send(1)
				got := r.expect(1)
				r.set(func() { r.silent, s.failure = silent, errors.New("gone") })
				r.feed.Ack(got...)
				ctx, cancel := context.WithTimeout(r.Context(), time.Second)
				defer cancel()
				r.check(r.feed.Close(ctx) != nil, "Close claimed success")
				synctest.Wait()
				r.set(func() { r.check(s.closed, "the session was left open") })
			})
		})
	}
}

func TestWarningsAreCountedButSeldomLogged(t *testing.T) {
	withFeed(t, &fake{}, func(r *rig) {
		for range 15 {
			r.session().opts.Warn(source.Warning{Text: "trimmed", Lost: 2})
			r.pass(time.Minute)
		}
		status := r.feed.Status()
		r.check(status.Lost == 30 && status.Warning == "trimmed" && strings.Count(r.log.String(), "trimmed") == 2, status, r.log.String())
	})
}

func TestLargeMessagesFillTheWindowByTheirBytes(t *testing.T) {
	withFeed(t, &fake{body: make([]byte, source.MaxBytes/4)}, func(r *rig) {
		r.session().send(1, 2, 3, 4, 5, 6, 7, 8)
		receipts := r.expect(1, 2, 3, 4)
		r.expectEnd(context.DeadlineExceeded, time.Second)
		r.feed.Ack(receipts[0])
		r.expect(5)
		r.expectEnd(context.DeadlineExceeded, time.Second)
	})
}

// JetStream's pull stays open between calls of Receive, and only what the feed has taken is renewed.
func TestNarrowingTakesWhatTheBrokerWasAlreadyAskedFor(t *testing.T) {
	withFeed(t, &fake{}, func(r *rig) {
		r.feed.Widen(true)
		for tag := range source.Tag(8) {
			r.session().send(tag)
			r.pass(10 * time.Millisecond)
		}
		r.feed.Widen(false)
		for tag := range source.Tag(12) {
			r.session().send(8 + tag)
			r.pass(10 * time.Millisecond)
		}
		left := len(r.session().waiting)
		r.check(left == 4, "of 20 messages, the broker was left with", left)
	})
}
