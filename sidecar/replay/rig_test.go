package replay_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/dedupe"
	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/consumer"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/replay"
	"github.com/outrigger-sidecar/outrigger/sidecar/route"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/inbox"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/badgerstore"
)

var (
	oncall = access.Caller{Name: "oncall", Role: config.RoleOperator}
	lead   = access.Caller{Name: "lead", Role: config.RoleApprover}

	ok       = message.Outcome{Ending: message.Answered, Status: 200}
	broken   = message.Outcome{Ending: message.Answered, Status: 500, Class: message.Transient}
	refused  = message.Outcome{Ending: message.Refused, Class: message.Transient}
	timedOut = message.Outcome{Ending: message.TimedOut, Class: message.Transient}
)

// rig is the service on a real route and store, with a scripted consumer.
type rig struct {
	*replay.Service
	t         *testing.T
	ctx       context.Context
	cfg       config.Route
	dir       string
	hooks     replay.Hooks
	store     *faultyStore
	committer *store.Committer
	inbox     *inbox.Inbox
	route     *route.Route
	stop      func()
	// ids holds the letter of each event, by its number.
	ids []message.ID

	mu     sync.Mutex
	answer func(call) message.Outcome
	calls  []call
}

// call is one that the consumer got. replayID is empty for live traffic.
type call struct {
	n        int
	replayID string
	at       time.Time
}

// faultyStore can take its time over commits, or lose them as a killed process would.
type faultyStore struct {
	store.Store
	killed atomic.Bool
	delay  atomic.Int64
	// reads counts the records read.
	reads atomic.Int64
}

func (s *faultyStore) Record(ctx context.Context, table, key string) ([]byte, error) {
	s.reads.Add(1)
	return s.Store.Record(ctx, table, key)
}

func (s *faultyStore) Records(ctx context.Context, table, prefix string) iter.Seq2[store.Record, error] {
	return func(yield func(store.Record, error) bool) {
		s.Store.Records(ctx, table, prefix)(func(r store.Record, err error) bool {
			s.reads.Add(1)
			return yield(r, err)
		})
	}
}

func (s *faultyStore) Commit(ctx context.Context, changes []store.Change) (int, error) {
	time.Sleep(time.Duration(s.delay.Load()))
	if s.killed.Load() {
		return len(changes), nil
	}
	return s.Store.Commit(ctx, changes)
}

// scenario runs a test on a test clock. settings are the inside of the route's YAML flow mapping.
func scenario(t *testing.T, settings string, test func(*rig)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(newRig(t, settings)) })
}

func newRig(t *testing.T, settings string) *rig {
	text := `routes: {orders: {from: inbox, to: "http://127.0.0.1:1", fields: {event_id: body.n, order_key: body.key}, ` + settings + `}}`
	cfg, err := config.Parse("test.yaml", []byte(text), nil)
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{t: t, ctx: context.WithoutCancel(t.Context()), cfg: cfg.Routes[0], dir: t.TempDir()}
	r.always(ok)
	r.start()
	t.Cleanup(func() { r.stop() })
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) must(b replay.Batch, err error) replay.Batch {
	r.t.Helper()
	r.check(err)
	return b
}

// refusal checks that an operation was refused in a certain way.
func (r *rig) refusal(kind problem.Kind, words string) func(replay.Batch, error) {
	return func(_ replay.Batch, err error) {
		r.t.Helper()
		if p, is := errors.AsType[*problem.Error](err); !is || p.Kind != kind || !strings.Contains(p.Text, words) {
			r.t.Errorf("got %v, want a refusal of kind %d with %q", err, kind, words)
		}
	}
}

func (r *rig) start() {
	log := slog.New(slog.DiscardHandler)
	db, err := badgerstore.Open(badgerstore.Options{Dir: r.dir, Log: log})
	r.check(err)
	r.store, r.inbox = &faultyStore{Store: db}, inbox.New()
	r.committer = store.NewCommitter(r.store, log)
	r.route, err = route.New(r.ctx, route.Parts{Config: &r.cfg, Source: r.inbox, Consumer: r, Store: r.store, Committer: r.committer, Log: log})
	r.check(err)
	r.Service, err = replay.New(r.ctx, replay.Parts{Routes: route.Set{r.route}, Store: r.store, Committer: r.committer, Hooks: r.hooks, Log: log})
	r.check(err)
	r.route.Start()
	ctx, cancel := context.WithCancel(r.ctx)
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	r.stop = func() {
		if !r.store.killed.Load() {
			r.check(r.route.Drain(r.ctx))
		}
		cancel()
		running.Wait()
		r.check(r.route.Stop(r.ctx))
		r.committer.Close()
		r.check(db.Close())
	}
}

func (r *rig) restart() { r.restartAfter(0) }

func (r *rig) restartAfter(d time.Duration) {
	r.stop()
	time.Sleep(d)
	r.start()
}

func (r *rig) crash() {
	r.store.killed.Store(true)
	r.restart()
}

func (r *rig) always(o message.Outcome) { r.script(func(call) message.Outcome { return o }) }

// failing breaks the consumer for some events.
func (r *rig) failing(ns ...int) {
	r.script(func(c call) message.Outcome {
		if slices.Contains(ns, c.n) {
			return broken
		}
		return ok
	})
}

func (r *rig) script(answer func(call) message.Outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = answer
}

func (r *rig) Deliver(_ context.Context, c *consumer.Call) message.Outcome {
	if r.store.killed.Load() {
		return refused
	}
	n, _ := strconv.Atoi(c.Event.ID)
	this := call{n: n, replayID: c.ReplayID, at: time.Now()}
	r.mu.Lock()
	r.calls = append(r.calls, this)
	answer := r.answer
	r.mu.Unlock()
	return answer(this)
}

func (r *rig) replayed() []call {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.calls), func(c call) bool { return c.replayID == "" })
}

func numbers(calls []call) (ns []int) {
	for _, c := range calls {
		ns = append(ns, c.n)
	}
	return ns
}

func body(n int, key string) message.Message {
	return message.Message{Body: fmt.Appendf(nil, `{"n":%d,"key":%q}`, n, key)}
}

// bury stores more dead letters, numbered on from the last. edit may be nil.
func (r *rig) bury(count int, edit func(n int, l *message.Letter)) {
	identifier := dedupe.NewIdentifier(r.cfg.Fields)
	var changes []store.Change
	for range count {
		n, now := len(r.ids), time.Now()
		m := body(n, "")
		l := &message.Letter{
			ID: r.store.NewID(), Route: "orders", State: message.Dead, Event: identifier.Identify(&m), Received: now, Changed: now, Attempts: 1,
			HoldsKey: !r.cfg.ContinueOnDead, Failure: message.Failure{Class: message.Poison, Status: 422, Cause: "000000000000"},
		}
		if edit != nil {
			edit(n, l)
		}
		r.ids = append(r.ids, l.ID)
		changes = append(changes, store.Change{Route: "orders", Received: 1, Op: store.Insert, Letter: l, Payload: &m})
	}
	r.check(r.committer.Commit(r.ctx, changes...))
}

// onKeys deals letters out to so many order keys.
func onKeys(keys int) func(int, *message.Letter) {
	return func(n int, l *message.Letter) { l.Event.OrderKey = "k" + strconv.Itoa(n%keys) }
}

// edit changes a letter as an operator's command would.
func (r *rig) edit(n int, edit func(*store.Change)) {
	r.t.Helper()
	letters, _, err := r.store.Claim(r.ctx, r.ids[n:n+1])
	if err != nil || len(letters) != 1 {
		r.t.Fatalf("cannot claim letter %d: %v", n, err)
	}
	change := store.Change{Route: "orders", Op: store.Update, Letter: &letters[0], Remember: time.Now().Add(time.Hour)}
	edit(&change)
	r.check(r.committer.Commit(r.ctx, change))
}

func repair(c *store.Change) {
	c.Letter.Revision++
	c.Payload = new(body(0, ""))
}

func discard(c *store.Change) { c.Letter.State = message.Discarded }

func resolve(c *store.Change) { c.Letter.State, c.Done = message.Resolved, &c.Letter.Event }

func (r *rig) plan(req replay.PlanRequest) replay.Batch {
	r.t.Helper()
	req.Reason = "fixed"
	return r.must(r.Plan(r.ctx, oncall, req))
}

// launch plans and approves a batch, and returns its ID.
func (r *rig) launch(req replay.PlanRequest) string {
	r.t.Helper()
	return r.must(r.Approve(r.ctx, lead, r.plan(req).ID, "", false)).ID
}

func (r *rig) show(id string) replay.Batch {
	r.t.Helper()
	return r.must(r.Show(r.ctx, lead, id))
}

func (r *rig) listed(states ...string) (ids []string) {
	r.t.Helper()
	for b, err := range r.List(r.ctx, lead, states) {
		r.check(err)
		ids = append(ids, b.ID)
	}
	return ids
}

// await waits for a batch to come to rest, and checks how.
func (r *rig) await(id string, state replay.State, stopReason string) replay.Batch {
	r.t.Helper()
	b := r.show(id)
	for deadline := time.Now().Add(10 * time.Minute); (b.State.Active() || b.InFlight > 0) && time.Now().Before(deadline); b = r.show(id) {
		time.Sleep(20 * time.Millisecond)
	}
	if b.State != state || !strings.HasPrefix(b.StopReason, stopReason) || stopReason == "" && b.StopReason != "" {
		r.t.Fatalf("the batch is %s (%q), want %s (%q): %+v", b.State, b.StopReason, state, stopReason, b)
	}
	if books := r.store.BooksOf("orders"); books.States[message.Replaying] != 0 || !books.Balanced() {
		r.t.Fatalf("letters are left replaying, or the books do not balance: %+v", books)
	}
	return b
}

func (r *rig) inState(state message.State) int { return int(r.store.BooksOf("orders").States[state]) }

// audited returns the audit entries that have an action.
func (r *rig) audited(action string) (entries []string) {
	for entry, err := range r.store.Log(r.ctx, 0) {
		if r.check(err); strings.Contains(string(entry.Body), `"action":"`+action+`"`) {
			entries = append(entries, string(entry.Body))
		}
	}
	return entries
}

// want compares two values as they print.
func (r *rig) want[T any](what string, got, want T) {
	r.t.Helper()
	if g, w := fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want); g != w {
		r.t.Errorf("%s: got %s, want %s", what, g, w)
	}
}

func byReason(list []replay.Exclusion) map[string]int64 {
	counts := map[string]int64{}
	for _, e := range list {
		counts[e.Reason] = e.Count
	}
	return counts
}

// noBurst checks that no two calls are closer than the rate allows, but for the slack that timers get.
func (r *rig) noBurst(perSecond int) {
	r.t.Helper()
	const slack = 10 * time.Millisecond
	calls := r.replayed()
	for i := range calls {
		for j := i + 1; j < len(calls); j++ {
			if gap := calls[j].at.Sub(calls[i].at); gap < time.Duration(j-i)*time.Second/time.Duration(perSecond)-slack-time.Microsecond {
				r.t.Fatalf("calls %d to %d took only %s at %d/s", i, j, gap, perSecond)
			}
		}
	}
}
