package pgstore

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/pgtest"
)

// timed notes how long the last round trip was given.
type timed struct {
	sender
	limit time.Duration
}

func (c *timed) SendBatch(ctx context.Context, b *pgx.Batch) pgx.BatchResults {
	deadline, _ := ctx.Deadline()
	c.limit = time.Until(deadline)
	return c.sender.SendBatch(ctx, b)
}

func TestALargeCommitIsGivenTime(t *testing.T) {
	t.Parallel()
	url, _ := pgtest.Shared(t).NewStore()
	ctx := t.Context()
	s, err := Open(ctx, Options{URL: url, Lease: time.Hour, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	large := s.newTxn([]store.Change{{Records: []store.Record{{Table: "notes", Key: "a", Value: make([]byte, 2*chunkSize)}}}})
	var link timed
	must(s.db.transact(ctx, func(conn sender) error {
		link.sender = conn
		return large.run(ctx, &link)
	}))
	if link.limit <= 2*patience {
		t.Errorf("two chunks' worth of records got %s", link.limit)
	}

	// After a cut, a transaction that is older than the limit lives as long as it goes on sending.
	const limit = 2 * time.Second
	s.db.longest.Store(int64(limit))
	conn, err := s.db.pool.Acquire(ctx)
	must(err)
	defer conn.Release()
	run := func(sql string, args ...any) {
		t.Helper()
		_, err := conn.Exec(ctx, s.db.sql(sql), args...)
		must(err)
	}
	run("BEGIN")
	run("SELECT pg_sleep($1)", limit.Seconds())
	run("SELECT outrigger.enter($1)", s.me)
	s.db.cut.Store(time.Now().Unix())
	must(s.endAbandoned(ctx))
	run("COMMIT")
}
