package migrate

import (
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter/lettertest"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/badgerstore"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/pgstore"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/pgtest"
)

func TestALetterInheritsNothingFromAnImportThatCrashed(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, opts := t.Context(), Options{From: t.TempDir(), Log: slog.New(slog.DiscardHandler)}
	from, err := badgerstore.Open(badgerstore.Options{Dir: opts.From, Log: opts.Log})
	must(err)
	must(lettertest.Seed(ctx, from, "orders", 1))
	var id message.ID
	for l, err := range from.Letters(ctx, store.Selection{}) {
		must(err)
		id = l.ID
	}
	must(from.Close())

	opts.To, _ = pgtest.Shared(t).NewStore()
	to, err := pgstore.Open(ctx, pgstore.Options{URL: opts.To, Lease: time.Hour, Log: opts.Log})
	must(err)
	defer to.Close()
	large := func(int) (message.Message, error) { return message.Message{Body: make([]byte, 3<<20)}, nil }
	must(store.Stage(&store.Change{Letter: &message.Letter{ID: id, Revision: 1}}, large, func(c store.Change) error {
		_, err := to.Commit(ctx, []store.Change{c})
		return err
	}))

	_, err = Run(ctx, opts)
	must(err)
	_, original := to.Payload(ctx, id, 0)
	if _, repair := to.Payload(ctx, id, 1); original != nil || !errors.Is(repair, store.ErrNotFound) {
		t.Errorf("its payload gives %v, and a revision that it does not have %v", original, repair)
	}
}
