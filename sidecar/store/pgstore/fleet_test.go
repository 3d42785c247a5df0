package pgstore_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"uuid"

	"github.com/outrigger-sidecar/outrigger/sidecar/await"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/pgstore"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/pgtest"
)

const route = "orders"

// replica is a store with helpers that fail the test.
type replica struct {
	*pgstore.Store
	t *testing.T
}

func open(t *testing.T, opts pgstore.Options) replica {
	t.Helper()
	return openBy(t.Context(), t, opts)
}

func openBy(ctx context.Context, t *testing.T, opts pgstore.Options) replica {
	t.Helper()
	s := must(pgstore.Open(ctx, opts))(t)
	t.Cleanup(func() { _ = s.Close() })
	return replica{s, t}
}

func (r replica) commit(changes ...store.Change) {
	r.t.Helper()
	for len(changes) > 0 {
		changes = changes[must(r.Commit(r.t.Context(), changes))(r.t):]
	}
}

func (r replica) admit(e *message.Event) store.Known {
	r.t.Helper()
	return must(r.Admit(r.t.Context(), route, []*message.Event{e}))(r.t)[0]
}

func (r replica) due() []message.Letter {
	r.t.Helper()
	letters, _, err := r.Due(r.t.Context(), store.DueQuery{Route: route, Now: time.Now(), Limit: 8})
	return must(letters, err)(r.t)
}

func event(key string) *message.Event {
	return &message.Event{Key: message.EventKey(uuid.New()), BodyHash: 7, OrderKey: key}
}

func done(e *message.Event) store.Change {
	return store.Change{Route: route, Received: 1, Done: e, Remember: time.Now().Add(time.Hour)}
}

func (r replica) waiting(e *message.Event) store.Change {
	l := &message.Letter{ID: r.NewID(), Route: route, Event: *e}
	l.Schedule(time.Now().Add(-time.Second), time.Now())
	return store.Change{Route: route, Received: 1, Op: store.Insert, Letter: l, Payload: &message.Message{}}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func execute(t *testing.T, sql string, args ...any) {
	t.Helper()
	if err := pgtest.Shared(t).Exec(t.Context(), fmt.Sprintf(sql, args...)); err != nil {
		t.Fatal(err)
	}
}

func TestReplicasStartTogetherAndRefuseWhatTheyCannotRead(t *testing.T) {
	t.Parallel()
	opts, schema := options(t)
	replicas := make([]*pgstore.Store, 4)
	var wg sync.WaitGroup
	for i := range replicas {
		wg.Go(func() {
			var err error
			if replicas[i], err = pgstore.Open(t.Context(), opts); err != nil {
				t.Error(err)
			}
		})
	}
	if wg.Wait(); t.Failed() {
		return
	}
	refuses := func(change func(*pgstore.Options), cure string) {
		t.Helper()
		changed := opts
		change(&changed)
		changed.URL = strings.Replace(changed.URL, "postgres@", "postgres:hunter2@", 1)
		_, err := pgstore.Open(t.Context(), changed)
		for _, err := range []error{err, pgstore.Try(t.Context(), changed)} {
			if err == nil || !strings.Contains(err.Error(), cure) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v, want an error with %q", err, cure)
			}
		}
	}
	refuses(func(o *pgstore.Options) { o.EncryptionKey = make([]byte, 32) }, "encryption_key does not match")
	refuses(func(o *pgstore.Options) { o.URL = strings.Replace(o.URL, "/postgres?", "/shop?", 1) }, "createdb shop")
	refuses(func(o *pgstore.Options) { o.URL += "&default_transaction_isolation=serializable" }, "ALTER ROLE")
	refuses(func(o *pgstore.Options) { o.URL += "&pool_max_conns=many" }, "a parameter of the URL is wrong")
	refuses(func(o *pgstore.Options) { o.URL = strings.Replace(o.URL, "=disable", "=require", 1) }, "turn on ssl")
	refuses(func(o *pgstore.Options) { o.URL += "-1" }, "schema must be")
	execute(t, "INSERT INTO %s.format VALUES (1000)", schema)
	refuses(func(*pgstore.Options) {}, "run the newer outrigger")
	for _, s := range replicas {
		<-s.Lost()
		_ = s.Close()
	}
}

func TestAnEventAndItsKeyHaveOneHolder(t *testing.T) {
	t.Parallel()
	opts, _ := options(t)
	a, b := open(t, opts), open(t, opts)
	first, second := event("key"), event("key")
	expect := func(got, want store.Known) {
		t.Helper()
		if got != want {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	}
	expect(a.admit(first), store.Known{Claimed: true})
	expect(b.admit(first), store.Known{Busy: true})
	expect(b.admit(second), store.Known{Claimed: true, KeyHeld: true})
	behind := b.waiting(second)
	// It is from a clock that is ahead.
	behind.Letter.ID[2]++
	b.commit(behind)
	if len(b.due()) != 0 {
		t.Fatal("a letter fell due while another replica had its key")
	}
	letters, _, err := b.Claim(t.Context(), []message.ID{behind.Letter.ID})
	if must(b.TakeKey(t.Context(), &must(letters, err)(t)[0]))(t) {
		t.Fatal("two replicas have one key")
	}

	a.commit(done(first))
	expect(b.admit(first), store.Known{Seen: true, BodyHash: 7, KeyHeld: true})
	if !must(b.TakeKey(t.Context(), &letters[0]))(t) {
		t.Fatal("the key was not passed on")
	}
	expect(a.admit(event("key")), store.Known{Claimed: true, KeyHeld: true})
	if id := a.NewID(); id.Compare(behind.Letter.ID) <= 0 {
		t.Fatalf("a later message of the key is named %s, before %s", id, behind.Letter.ID)
	}

	release := must(a.Reserve(t.Context(), route, []*message.Event{first}))(t)
	expect(b.admit(first), store.Known{Busy: true})
	release()
	eventually(t, "the release", func() bool { return b.admit(first).Seen })
}

func TestAReplicaThatWasCutOffCannotOverwriteTheResult(t *testing.T) {
	t.Parallel()
	opts, schema := options(t)
	proxy := must(pgtest.Shared(t).NewProxy(t.Context()))(t)
	defer proxy.Close()
	far := opts
	far.URL, far.Lease = proxy.Via(opts.URL), time.Second
	stale := open(t, far)
	stale.commit(stale.waiting(event("key")))
	l := stale.due()[0]
	must(stale.TryLock(t.Context(), "job"))(t)

	// It is as if the replica had frozen in the middle of a commit.
	frozen := must(pgtest.Shared(t).Connect(t.Context()))(t)
	defer frozen.Close(context.WithoutCancel(t.Context()))
	must(frozen.Exec(t.Context(), fmt.Sprintf("BEGIN; SELECT %[1]s.begin_commit(id, 2) FROM %[1]s.replicas", schema)))(t)
	proxy.Sever()
	heir := open(t, opts)
	eventually(t, "the takeover", func() bool { return len(heir.due()) == 1 })
	if must(heir.TryLock(t.Context(), "job"))(t) == nil {
		t.Error("a lock outlived its lease")
	}
	heir.commit(store.Change{Route: route, Op: store.Delete, Letter: &l, Done: &l.Event, Remember: time.Now().Add(time.Hour)})
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if stale.AwaitLease(ctx) == nil {
		t.Error("it may begin a call with no lease")
	}

	proxy.Mend()
	l.Enter(message.Dead, time.Now())
	eventually(t, "the refusal", func() bool {
		n, err := stale.Commit(t.Context(), []store.Change{{Route: route, Op: store.Update, Letter: &l}})
		return n > 0 || errors.Is(err, store.ErrLost)
	})
	if err := errors.Join(heir.Tidy(t.Context()), heir.Refresh(t.Context())); err != nil {
		t.Fatal(err)
	}
	_, err := heir.Letter(t.Context(), l.ID)
	if b := heir.BooksOf(route); !errors.Is(err, store.ErrNotFound) || b.Done != 1 || b.Received != 1 || !b.Balanced() {
		t.Errorf("the letter: %v; the books: %+v", err, b)
	}
}

// Replicas store, claim and finish letters of the same few keys while their connections are cut at random,
// so that some commits and claims get through with their answers lost.
func TestBooksLanesAndChainHoldWhenAnswersAreLost(t *testing.T) {
	t.Parallel()
	const each = 60
	opts, _ := options(t)
	proxy := must(pgtest.Shared(t).NewProxy(t.Context()))(t)
	defer proxy.Close()
	far := opts
	far.URL = proxy.Via(opts.URL)
	replicas, judge := []replica{open(t, far), open(t, far), open(t, far)}, open(t, opts)

	var mu sync.Mutex
	finished := map[message.ID]int{}
	var workers, cutter sync.WaitGroup
	cutting, stopCutting := context.WithCancel(t.Context())
	cutter.Go(func() {
		for cut := 0; cut < 25 && await.Sleep(cutting, 20*time.Millisecond+rand.N(60*time.Millisecond)); cut++ {
			proxy.Sever()
			proxy.Mend()
		}
	})
	for _, r := range replicas {
		workers.Go(func() {
			insist := func(change store.Change) {
				change.Log = [][]byte{[]byte("entry")}
				for n, err := 0, store.ErrAway; n == 0; n, err = r.Commit(t.Context(), []store.Change{change}) {
					if !errors.Is(err, store.ErrAway) {
						t.Error(err)
						return
					}
				}
			}
			for i := 0; !t.Failed() && (i < each || judge.BooksOf(route).Done < 3*each); i++ {
				if i < each {
					insist(r.waiting(event(fmt.Sprint(i % 5))))
				} else {
					time.Sleep(10 * time.Millisecond)
				}
				letters, _, _ := r.Due(t.Context(), store.DueQuery{Route: route, Now: time.Now(), Limit: 2})
				for _, l := range letters {
					mu.Lock()
					finished[l.ID]++
					mu.Unlock()
					insist(store.Change{Route: route, Op: store.Delete, Letter: &l, Done: &l.Event, Remember: time.Now().Add(time.Hour)})
				}
			}
		})
	}
	workers.Wait()
	stopCutting()
	cutter.Wait()

	var head store.LogHead
	for entry, err := range judge.Log(t.Context(), 0) {
		if head = head.Next(entry.Body); err != nil || head != entry.Head {
			t.Fatalf("entry %d breaks the chain: %v", head.Seq, err)
		}
	}
	b := judge.BooksOf(route)
	if most := slices.Max(slices.Collect(maps.Values(finished))); most != 1 || head.Seq != 6*each || b.Received != 3*each || b.Free != 0 || !b.Balanced() {
		t.Errorf("a letter was drawn %d times, the log has %d entries, and the books are %+v", most, head.Seq, b)
	}
}

// It runs alone, since a transaction of another test would hold vacuum back.
func TestTheLedgerReusesTheRoomOfWhatExpires(t *testing.T) {
	server := pgtest.Shared(t)
	opts, schema := options(t)
	r, kept := open(t, opts), event("")
	r.commit(done(kept))
	conn := must(server.Connect(t.Context()))(t)
	defer conn.Close(context.WithoutCancel(t.Context()))
	var sizes []int64
	for round := range 6 {
		changes := make([]store.Change, 6000)
		for i := range changes {
			changes[i] = done(event(""))
			changes[i].Remember = time.Now().Add(time.Duration(round-10) * time.Minute)
		}
		r.commit(changes...)
		if err := r.Tidy(t.Context()); err != nil {
			t.Fatal(err)
		}
		// This is what autovacuum would come to within a minute.
		must(conn.Exec(t.Context(), "VACUUM "+schema+".ledger"))(t)
		var rows, size int64
		err := conn.QueryRow(t.Context(), fmt.Sprintf("SELECT count(*), pg_total_relation_size('%[1]s.ledger') FROM %[1]s.ledger", schema)).Scan(&rows, &size)
		if sizes = append(sizes, size); err != nil || rows != 1 {
			t.Fatalf("%d entries are left: %v", rows, err)
		}
	}
	if sizes[5] > 2*sizes[0] || !r.admit(kept).Seen {
		t.Errorf("the ledger's sizes were %v, or it has lost an entry", sizes)
	}
}
