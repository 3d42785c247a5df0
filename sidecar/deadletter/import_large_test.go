package deadletter

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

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

	// This is what a crash leaves.
	err := store.Stage(&store.Change{Letter: &message.Letter{ID: id}}, func(yield func(*message.Message, error) bool) { yield(&message.Message{}, nil) },
		func(c store.Change) error { return other.committer.Commit(ctx, c) })
	must(0, err)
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
