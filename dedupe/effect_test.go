package dedupe

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/badgerstore"
)

// recordStore keeps records in memory, so that a property can crash and restart thousands of times.
type recordStore struct {
	store.Store
	mu      sync.Mutex
	records map[[2]string][]byte
	broken  error
}

func newRecordStore() *recordStore { return &recordStore{records: map[[2]string][]byte{}} }

func (s *recordStore) Commit(_ context.Context, changes []store.Change) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken != nil {
		return 0, s.broken
	}
	for _, c := range changes {
		for _, r := range c.Records {
			if s.records[[2]string{r.Table, r.Key}] = r.Value; r.Value == nil {
				delete(s.records, [2]string{r.Table, r.Key})
			}
		}
	}
	return len(changes), nil
}

func (s *recordStore) Record(_ context.Context, table, key string) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if value, ok := s.records[[2]string{table, key}]; ok {
		return value, nil
	}
	return nil, store.ErrNotFound
}

func (s *recordStore) Records(_ context.Context, table, prefix string) iter.Seq2[store.Record, error] {
	s.mu.Lock()
	defer s.mu.Unlock()
	records := maps.Clone(s.records)
	return func(yield func(store.Record, error) bool) {
		for key, value := range records {
			if key[0] == table && strings.HasPrefix(key[1], prefix) && !yield(store.Record{Table: table, Key: key[1], Value: value}, nil) {
				return
			}
		}
	}
}

// damagedIndexes has a row that cannot be read at the start of each index, which must not hide the others.
type damagedIndexes struct{ store.Store }

func (s damagedIndexes) Records(ctx context.Context, table, prefix string) iter.Seq2[store.Record, error] {
	return func(yield func(store.Record, error) bool) {
		if table != expiryIndex && table != openIndex || yield(store.Record{}, store.ErrDamaged) {
			s.Store.Records(ctx, table, prefix)(yield)
		}
	}
}

type effectT interface {
	Fatalf(string, ...any)
	Cleanup(func())
}

// openMachine is also a restart after a crash, if the store has been used.
func openMachine(t effectT, s store.Store) *Effects {
	committer := store.NewCommitter(s, slog.New(slog.DiscardHandler))
	t.Cleanup(committer.Close)
	m, err := OpenEffects(context.Background(), s, committer)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return m
}

func intentFor(p *config.Effect, key, body string) *Intent {
	request, _ := (&Call{Method: "POST", Path: "/charges", Body: []byte(body)}).Read(p)
	return &Intent{ID: EffectIDOf("test", key), Label: Label{Name: p.Name, Method: "POST"}, Request: request, Policy: p}
}

func doneWith(body string) Result {
	return Result{State: Done, Answer: &Answer{Status: 200, Body: []byte(body)}}
}

func mustBegin(t effectT, m *Effects, in *Intent) *Turn {
	turn, err := m.Begin(context.Background(), in)
	if err != nil {
		t.Fatalf("begin: %v", err)
	}
	return turn
}

func mustFinish(t effectT, turn *Turn, r Result) {
	if err := turn.Finish(context.Background(), r); err != nil {
		t.Fatalf("finish: %v", err)
	}
}

func refusalOf(m *Effects, in *Intent) RefusalKind {
	_, err := m.Begin(context.Background(), in)
	if r, ok := errors.AsType[*Refusal](err); ok {
		return r.Kind
	}
	return ""
}

// bank is a provider that, if idempotent, remembers a key for a while.
type bank struct {
	policy  *config.Effect
	charges int
	keys    map[string]time.Time
}

func (b *bank) knows(key string) bool {
	born, seen := b.keys[key]
	return b.policy.Idempotent && seen && time.Since(born) < b.policy.KeyWindow
}

func (b *bank) charge(key string) {
	if !b.knows(key) {
		b.charges++
		b.keys[key] = time.Now()
	}
}

func (b *bank) receipt() *Answer { return &Answer{Status: 200, Body: []byte(strconv.Itoa(b.charges))} }

func TestAnEffectHappensOnceWhateverGoesWrong(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			ctx, policy, records := context.Background(), config.DefaultEffect("payments"), newRecordStore()
			policy.Idempotent = rapid.Bool().Draw(t, "idempotent")
			if rapid.Bool().Draw(t, "lookup") {
				policy.Lookup, policy.LookupFor = "/by-key/{idempotency_key}", []string{"/charges"}
			}
			m, b := openMachine(t, records), &bank{policy: &policy, keys: map[string]time.Time{}}
			in := intentFor(&policy, "order", `{"amount":5}`)
			in.Label.Path = "/charges"
			in.LookUp = func(context.Context, *Effect) (*Answer, error) {
				if b.charges == 0 {
					return nil, nil
				}
				return b.receipt(), nil
			}
			// call says whether the app got a receipt.
			call := func(fate string) bool {
				turn, err := m.Begin(ctx, in)
				if r, ok := errors.AsType[*Refusal](err); ok && r.Kind == Held {
					if len(m.Unknown()) != 1 {
						t.Fatalf("a held effect is not listed")
					}
					_, err = m.Resolve(ctx, in.ID, func(*Effect) (Resolution, error) {
						answer, _ := in.LookUp(ctx, nil)
						return Resolution{Answer: answer}, nil
					})
				}
				if err != nil {
					t.Fatalf("%v", err)
				}
				if turn == nil {
					return false
				}
				if e := turn.Effect; e.State == Done {
					if b.charges != 1 || string(e.Answer.Body) != "1" {
						t.Fatalf("receipt %q after %d charges", e.Answer.Body, b.charges)
					}
					return true
				}
				key := turn.Effect.ProviderKey()
				if strings.HasPrefix(fate, "acts") || fate == "402" && b.knows(key) {
					b.charge(key)
					fate = strings.Replace(fate, "402", "acts", 1)
				}
				switch fate {
				case "acts":
					mustFinish(t, turn, Result{State: Done, Answer: b.receipt()})
				case "crash", "acts, crash":
					m = openMachine(t, records)
				case "not sent":
					mustFinish(t, turn, Result{State: Failed})
				default:
					status, _ := strconv.Atoi(fate[len(fate)-3:])
					mustFinish(t, turn, ResultOf(status))
				}
				return fate == "acts"
			}

			fates := rapid.SampledFrom([]string{"acts", "acts, 500", "acts, 409", "acts, crash", "crash", "not sent", "401", "402", "429", "503"})
			t.Repeat(map[string]func(*rapid.T){
				"call": func(t *rapid.T) { call(fates.Draw(t, "fate")) },
				"wait": func(t *rapid.T) { time.Sleep(time.Duration(rapid.IntRange(1, 30).Draw(t, "hours")) * time.Hour) },
				"": func(t *rapid.T) {
					if b.charges > 1 {
						t.Fatalf("%d charges", b.charges)
					}
				},
			})
			if call("acts"); !call("acts") || b.charges != 1 {
				t.Fatalf("with a well provider and a person at hand, there are %d charges and no receipt", b.charges)
			}
		})
	})
}

func TestTwinsWaitForTheFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy, m := config.DefaultEffect("payments"), openMachine(t, newRecordStore())
		first := mustBegin(t, m, intentFor(&policy, "order", "a"))
		impatient := intentFor(&policy, "order", "a")
		if impatient.NoWait = true; refusalOf(m, impatient) != Busy {
			t.Error("a twin that will not wait was not told that the effect is under way")
		}
		turns := make(chan *Turn, 8)
		for range cap(turns) {
			go func() { turns <- mustBegin(t, m, intentFor(&policy, "order", "a")) }()
		}
		if synctest.Wait(); len(turns) > 0 {
			t.Fatal("a twin did not wait")
		}
		firstKey := first.Effect.ProviderKey()
		mustFinish(t, first, ResultOf(429))
		if synctest.Wait(); len(turns) != 1 {
			t.Fatalf("%d twins went on after a failure, want one", len(turns))
		}
		second := <-turns
		if second.Effect.State != Started || second.Effect.ProviderKey() == firstKey {
			t.Fatalf("the next try is %s, under key %s", second.Effect.State, firstKey)
		}
		mustFinish(t, second, doneWith("receipt"))
		for range cap(turns) - 1 {
			if e := (<-turns).Effect; e.State != Done || string(e.Answer.Body) != "receipt" {
				t.Errorf("a twin got %+v", e)
			}
		}
		if len(m.locks)+len(m.unsettled)+len(m.byEvent) > 0 {
			t.Error("something is left in memory")
		}
	})
}

func TestAResendThatDiffersProvesNothingByFailing(t *testing.T) {
	policy, m := config.DefaultEffect("payments"), openMachine(t, newRecordStore())
	policy.Idempotent, policy.Ignore = true, []string{"body.at"}
	mustFinish(t, mustBegin(t, m, intentFor(&policy, "order", `{"at":1}`)), ResultOf(504))
	// This is how a provider refuses other parameters under a key that it has acted on.
	again := mustBegin(t, m, intentFor(&policy, "order", `{"at":2}`))
	key := again.Effect.ProviderKey()
	if mustFinish(t, again, ResultOf(400)); again.Effect.State != Unknown || again.Effect.ProviderKey() != key {
		t.Errorf("the effect is %s, and would next be sent under another key", again.Effect.State)
	}
}

func TestNothingIsSentWhileTheStoreCannotWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy, records := config.DefaultEffect("payments"), newRecordStore()
		records.broken = errors.New("disk full")
		m := openMachine(t, records)
		began := make(chan error, 1)
		go func() {
			_, err := m.Begin(t.Context(), intentFor(&policy, "first", "a"))
			began <- err
		}()
		if time.Sleep(time.Minute); len(began) > 0 {
			t.Fatal("a call went ahead of its intent")
		}
		if _, err := m.Begin(t.Context(), intentFor(&policy, "second", "a")); err == nil || !strings.Contains(err.Error(), "disk full") {
			t.Errorf("a later call got %v", err)
		}
	})
}

func TestLeases(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, policy, records := t.Context(), config.DefaultEffect("email"), newRecordStore()
		m, in := openMachine(t, records), intentFor(&policy, "order", "")
		in.Lease = time.Minute
		token := mustBegin(t, m, in).Effect.Token

		m = openMachine(t, records)
		time.Sleep(50 * time.Second)
		if _, err := m.Renew(ctx, in.ID, token, time.Minute); err != nil {
			t.Fatal(err)
		}
		if time.Sleep(50 * time.Second); refusalOf(m, in) != Busy || len(m.Unknown()) > 0 {
			t.Error("a renewed lease did not outlast a restart")
		}
		if time.Sleep(11 * time.Second); len(m.Unknown()) != 1 || refusalOf(m, in) != Held {
			t.Error("a lease that ran out is not held")
		}
		if _, err := m.Report(ctx, in.ID, "another", doneWith("1")); err == nil {
			t.Error("another token was taken")
		}
		for _, result := range []string{"1", "2"} {
			if e, err := m.Report(ctx, in.ID, token, doneWith(result)); err != nil || string(e.Answer.Body) != "1" || len(m.Unknown()) > 0 {
				t.Errorf("a late or repeated report gave %+v, %v", e, err)
			}
		}
		if _, err := m.Report(ctx, in.ID, token, Result{State: Failed}); err == nil {
			t.Error("an effect that is done was failed")
		}
	})
}

func TestRecordingsOutliveTheLettersThatCouldRepeatThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, err := badgerstore.Open(badgerstore.Options{Dir: t.TempDir(), Log: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = db.Close() })
		policy, m := config.DefaultEffect("payments"), openMachine(t, damagedIndexes{db})
		policy.Keep = time.Minute
		record := func(key string, event byte, r Result) {
			in := intentFor(&policy, key, "")
			if in.Label.Key = key; event != 0 {
				in.Origin.EventRef = EventRef{"orders", message.EventKey{event}}
			}
			mustFinish(t, mustBegin(t, m, in), r)
		}
		expect := func(after time.Duration, want ...string) {
			t.Helper()
			time.Sleep(after)
			if _, err := m.Sweep(t.Context()); err != nil {
				t.Fatal(err)
			}
			var kept []string
			for e, err := range m.All(t.Context()) {
				if err != nil {
					t.Fatal(err)
				}
				kept = append(kept, e.Label.Key)
			}
			if slices.Sort(kept); !slices.Equal(kept, want) {
				t.Fatalf("kept %v, want %v", kept, want)
			}
		}

		record("early", 0, doneWith(""))
		time.Sleep(2 * time.Minute)
		record("of a dead event", 1, doneWith(""))
		record("of a done event", 2, doneWith(""))
		record("untied", 0, doneWith(""))
		record("unknown", 3, ResultOf(500))
		letter := &message.Letter{ID: db.NewID(), Route: "orders", State: message.Dead, Event: message.Event{Key: message.EventKey{1}}}
		letter.Failure.Class = message.Poison
		if err := m.committer.Commit(t.Context(), store.Change{Route: "orders", Op: store.Insert, Letter: letter, Payload: &message.Message{}}); err != nil {
			t.Fatal(err)
		}
		expect(time.Second, "of a dead event", "of a done event", "unknown", "untied")
		expect(5*time.Minute, "of a dead event", "unknown", "untied")

		if _, _, err := db.Claim(t.Context(), []message.ID{letter.ID}); err != nil {
			t.Fatal(err)
		}
		if err := m.committer.Commit(t.Context(), store.Change{Route: "orders", Op: store.Delete, Letter: letter, Done: &letter.Event}); err != nil {
			t.Fatal(err)
		}
		var wg sync.WaitGroup
		for i := range 2*sweepBatch + 1 {
			wg.Go(func() { record(strconv.Itoa(i), 0, doneWith("")) })
		}
		wg.Wait()
		expect(2*time.Minute, "unknown")
		for index, want := range map[string]int{expiryIndex: 0, eventIndex: 1, openIndex: 1} {
			if got := len(maps.Collect(func(yield func(string, error) bool) {
				for r, err := range db.Records(t.Context(), index, "") {
					yield(r.Key, err)
				}
			})); got != want {
				t.Errorf("%s has %d entries, want %d", index, got, want)
			}
		}
	})
}

func TestAnInboundRequestThatWasCutOffExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, err := badgerstore.Open(badgerstore.Options{Dir: t.TempDir(), Log: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = db.Close() })
		policy, m := config.DefaultEffect("api"), openMachine(t, db)
		policy.Keep = time.Minute
		begin := func(key string) *Turn {
			in := intentFor(&policy, key, "")
			in.Label.Inbound = true
			return mustBegin(t, m, in)
		}
		expect := func(after time.Duration, removed, unknown int) {
			t.Helper()
			time.Sleep(after)
			if n, err := m.Sweep(t.Context()); err != nil || n != removed || len(m.Unknown()) != unknown {
				t.Fatalf("%d were removed (%v) and %d are unknown, want %d and %d", n, err, len(m.Unknown()), removed, unknown)
			}
		}
		begin("crashed")
		m = openMachine(t, db)
		mustFinish(t, begin("hung up"), Result{State: Unknown})
		slow := begin("in flight")
		expect(time.Minute, 0, 2)
		expect(time.Minute, 2, 0)
		mustFinish(t, slow, doneWith(""))
		expect(0, 1, 0)
		for record, err := range db.Records(t.Context(), openIndex, "") {
			t.Errorf("%s is still indexed as open (%v)", record.Key, err)
		}
	})
}
