package deadletter

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter/archive"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

func TestALargeLetterIsImportedWholeOrNotAtAll(t *testing.T) {
	from, to, other, ctx := newFixture(t, 0), newFixture(t, 0), newFixture(t, 0), t.Context()
	const original = `{"id":"large","poison":1}`
	name := from.bury(original)
	id := must(selection.ParseID(name))
	for i := range 3 {
		must(outcome(from.Repair(ctx, operator, RepairRequest{Target: named("why", name), Body: textf(`{"v":%d,"pad":"%s"}`, i, strings.Repeat("x", 800<<10))})))
	}
	file := from.export(everything)
	leftNothing := func(f *fixture, what string) {
		t.Helper()
		if _, err := f.store.Payload(ctx, id, 0); !errors.Is(err, store.ErrNotFound) || store.AnyStaged(ctx, f.store) {
			t.Errorf("%s left payloads behind: %v", what, err)
		}
	}
	cut := file[:bytes.LastIndexByte(file[:len(file)-1], '\n')]
	for _, dryRun := range []bool{true, false} {
		if r := to.load(cut, dryRun); r.Done != 0 || r.Failed != 1 || to.books().Received != 0 {
			t.Errorf("a part of it gave %+v", r)
		}
	}
	if r := to.load(file, true); r.Done != 1 {
		t.Errorf("a dry run gave %+v", r)
	}
	leftNothing(to, "a dry run, or a part,")

	other.bury(original)
	if r := other.load(file, false); r.Skipped != 1 {
		t.Errorf("a known event gave %+v", r)
	}
	leftNothing(other, "a known event")

	other.crashWhileStaging(id)
	must(other.Purge(ctx, time.Hour))
	leftNothing(other, "a purge")

	if r := to.load(bytes.Repeat(file, 2), false); r.Done != 1 || r.Skipped != 1 || r.Failed != 0 {
		t.Errorf("got %+v", r)
	}
	must(to.Purge(ctx, time.Hour))
	if again := bytes.ReplaceAll(to.export(everything), []byte(`,"origin":"an export"`), nil); !bytes.Equal(again, file) {
		t.Error("the second export differs from the first")
	}
}

func TestABodyWithTooManyValuesIsComparedByShapeAndNotPatched(t *testing.T) {
	f := newFixture(t, 0)
	id := f.bury(`{"poison":1,"list":[0]}`)
	body := textf(`{"poison":1,"list":[%s1]}`, strings.Repeat("1,", 1_000_000))
	r := must(outcome(f.Repair(t.Context(), approver, RepairRequest{Target: named("why", id), Body: body, Reveal: true})))
	if r.Done != 1 || !r.Diffs[0].TooLarge || !r.Diffs[0].ShapeOnly || len(r.Diffs[0].Edits) == 0 || r.Diffs[0].More > 0 {
		t.Errorf("got %+v", r)
	}
	r = must(outcome(f.Repair(t.Context(), approver, RepairRequest{Target: named("why", id), Patch: `[{"op":"remove","path":"/list/0"}]`})))
	if r.Failed != 1 || !strings.Contains(r.Problems[0].Error, "too large to patch") {
		t.Errorf("got %+v", r)
	}
}

// crashWhileStaging leaves what a killed import does of a letter with one repair.
func (f *fixture) crashWhileStaging(id message.ID) {
	must(0, store.Stage(&store.Change{Letter: &message.Letter{ID: id, Revision: 1}},
		func(int) (message.Message, error) { return message.Message{}, nil },
		func(c store.Change) error { return f.committer.Commit(f.t.Context(), c) }))
}

func TestALetterInheritsNothingFromAnImportThatCrashed(t *testing.T) {
	from, to := newFixture(t, 0), newFixture(t, 0)
	id := must(selection.ParseID(from.bury(`{"poison":1}`)))
	to.crashWhileStaging(id)
	to.load(from.export(everything), false)
	must(to.Purge(t.Context(), time.Hour))
	must(to.store.Payload(t.Context(), id, 0))
	if _, err := to.store.Payload(t.Context(), id, 1); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("a revision that the letter does not have is stored for good: %v", err)
	}
}

func TestADamagedNoteOfStagedPayloadsStillClearsThem(t *testing.T) {
	f, ctx := newFixture(t, 0), t.Context()
	ids := []message.ID{f.store.NewID(), f.store.NewID()}
	for _, id := range ids {
		f.crashWhileStaging(id)
	}
	must(0, f.committer.Commit(ctx, store.Change{Records: []store.Record{{Table: "staged_payloads", Key: ids[0].String(), Value: []byte("rot")}}}))
	must(f.Purge(ctx, time.Hour))
	for _, id := range ids {
		if _, err := f.store.Payload(ctx, id, 0); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("a payload was left behind: %v", err)
		}
	}
}

func TestAStalledImportDoesNotHoldUpRetention(t *testing.T) {
	from, to := newFixture(t, 0), newFixture(t, 0)
	name := from.bury(`{"poison":1}`)
	must(outcome(from.Repair(t.Context(), operator, RepairRequest{Target: named("why", name), Body: textf(`["%s"]`, strings.Repeat("x", 3<<20))})))
	must(outcome(to.Discard(t.Context(), admin, named("why", to.bury(`{"poison":2}`)))))

	file := from.export(everything)
	in, client := io.Pipe()
	imported := make(chan Report)
	go func() { imported <- must(outcome(to.Import(t.Context(), admin, archive.Read(in), ImportOptions{}))) }()
	must(client.Write(file[:len(file)/2]))
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	if n, err := to.Purge(ctx, 0); n != 1 || err != nil || !store.AnyStaged(t.Context(), to.store) {
		t.Errorf("purged %d letters, or what the import had staged: %v", n, err)
	}
	must(client.Write(file[len(file)/2:]))
	must(0, client.Close())
	if r := <-imported; r.Done != 1 {
		t.Errorf("the import gave %+v", r)
	}
}

func TestAnExportSaysThatAPayloadIsMissing(t *testing.T) {
	f := newFixture(t, 0)
	id := must(selection.ParseID(f.bury(`{"poison":1}`)))
	must(0, f.committer.Commit(t.Context(), store.Change{Ahead: &store.Ahead{Letter: id}}))
	if _, err := collect(f.Export(t.Context(), approver, everything, "why")); !errors.Is(err, store.ErrDamaged) {
		t.Errorf("got %v", err)
	}
}
