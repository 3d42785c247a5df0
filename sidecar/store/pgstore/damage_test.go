package pgstore_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/pgtest"
)

func TestADamagedRowHidesNoOther(t *testing.T) {
	t.Parallel()
	opts, schema := options(t)
	opts.EncryptionKey = make([]byte, 32)
	r, ctx := open(t, opts), t.Context()
	const notes store.Table[int] = "notes"
	bury := func(cause int) {
		c := r.waiting(event(""))
		c.Letter.Failure = message.Failure{Class: message.Poison, Cause: fmt.Sprint(cause)}
		c.Letter.Enter(message.Dead, time.Now())
		c.Records = []store.Record{notes.Put(fmt.Sprint(cause), &cause)}
		r.commit(c)
	}
	for cause := range 3 {
		bury(cause)
	}
	for _, rot := range []string{
		`UPDATE %[1]s.records SET value = 'rot' WHERE key = (SELECT key FROM %[1]s.records ORDER BY key LIMIT 1)`,
		`UPDATE %[1]s.letters SET record = 'rot' WHERE id = (SELECT id FROM %[1]s.letters ORDER BY id LIMIT 1)`,
		`UPDATE %[1]s.causes SET state = 'rot' WHERE id = (SELECT id FROM %[1]s.causes ORDER BY id LIMIT 1)`,
	} {
		must(0, pgtest.Shared(t).Exec(ctx, fmt.Sprintf(rot, schema)))(t)
	}

	var sound, damaged, letters int
	for _, err := range notes.All(ctx, r, "") {
		if errors.Is(err, store.ErrDamaged) {
			damaged++
		} else {
			sound += must(1, err)(t)
		}
	}
	if sound != 2 || damaged != 1 {
		t.Errorf("%d records are sound, and %d damaged", sound, damaged)
	}
	for _, err := range r.Letters(ctx, store.Selection{}) {
		if letters++; err != nil {
			t.Error(err)
		}
	}
	if causes, err := r.Causes(ctx); letters != 2 || len(causes) != 2 || err != nil || r.Space().Damaged != 2 {
		t.Errorf("%d letters and %d causes are listed, and %d rows reported: %v", letters, len(causes), r.Space().Damaged, err)
	}
	for cause := range 3 {
		bury(cause)
	}
	if causes := must(r.Causes(ctx))(t); len(causes) != 3 {
		t.Errorf("there are %d causes, so the damaged one did not start again", len(causes))
	}
}

func TestADamagedLaneIsWorkedOutAgain(t *testing.T) {
	t.Parallel()
	opts, schema := options(t)
	opts.EncryptionKey = make([]byte, 32)
	r, ctx := open(t, opts), t.Context()
	onKey := func() store.Change {
		c := r.waiting(event("a"))
		c.Letter.HoldsKey = true
		return c
	}
	passed := r.waiting(event("a"))
	passed.Letter.Failure.Class = message.Poison
	passed.Letter.Enter(message.Dead, time.Now())
	passed.Letter.HoldsKey = false
	first, second, third := onKey(), onKey(), onKey()
	r.commit(passed, first, second)
	survives := func(what string, try func() bool) {
		execute(t, "UPDATE %s.lanes SET state = 'rot'", schema)
		eventually(t, what, try)
	}
	survives("a commit", func() bool {
		_, err := r.Commit(ctx, []store.Change{third})
		return err == nil
	})
	survives("a new event", func() bool {
		known, err := r.Lookup(ctx, route, []*message.Event{event("a")})
		return err == nil && known[0].KeyHeld
	})
	var due []message.Letter
	survives("a retry", func() bool {
		due = r.due()
		return len(due) > 0
	})
	if len(due) != 1 || due[0].ID != first.Letter.ID || due[0].Held {
		t.Errorf("these are due: %+v", due)
	}
	if last, dead := must(r.Letter(ctx, third.Letter.ID))(t), must(r.Letter(ctx, passed.Letter.ID))(t); !last.Held || !dead.Overtaken {
		t.Errorf("the last letter is held: %t, and the one that let others pass is overtaken: %t", last.Held, dead.Overtaken)
	}
}
