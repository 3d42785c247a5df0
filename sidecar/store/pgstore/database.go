package pgstore

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// patience ends the wait for a server that has vanished without closing its connections. Each round trip has its own.
const patience = time.Minute

// patienceFor allows a slow link as long again for each chunk's worth of bytes.
func patienceFor(bytes int) time.Duration { return patience * time.Duration(1+bytes/chunkSize) }

// database runs SQL in the store's schema, with a time limit.
type database struct {
	pool   *pgxpool.Pool
	schema string
	// lose is told when the server says that the lease is gone.
	lose func()
	// lease tells a busy server from one that has gone.
	lease *lease
	// cut is when, in Unix seconds, a connection last failed in use.
	cut atomic.Int64
	// longest is the time.Duration that the latest commit may take over one round trip.
	longest atomic.Int64
}

func (d *database) sql(text string) string {
	return strings.ReplaceAll(text, defaultSchema+".", `"`+d.schema+`".`)
}

// statements gathers SQL that goes to the server in one round trip.
type statements struct {
	db    *database
	batch pgx.Batch
	// bulk counts the bytes of values that cannot be sent in chunks.
	bulk int
}

func (d *database) statements() *statements { return &statements{db: d} }

func (s *statements) add(sql string, args ...any) *pgx.QueuedQuery {
	return s.batch.Queue(s.db.sql(sql), args...)
}

// each has a statement's rows scanned into the same places, one after another.
func each(q *pgx.QueuedQuery, into []any, row func() error) {
	q.Query(func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, into, row)
		return err
	})
}

// one has a statement's only row scanned.
func one(q *pgx.QueuedQuery, into ...any) {
	q.QueryRow(func(row pgx.Row) error { return row.Scan(into...) })
}

type sender interface {
	SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
}

// send runs the statements as one transaction.
func (s *statements) send(ctx context.Context) error {
	if store.IsAttended(ctx) {
		return s.db.lease.attend(ctx, func(ctx context.Context) error { return s.sendOn(ctx, s.db.pool) })
	}
	return s.sendOn(ctx, s.db.pool)
}

func (s *statements) sendOn(ctx context.Context, conn sender) error {
	ctx, cancel := context.WithTimeout(ctx, patienceFor(s.bulk))
	defer cancel()
	err := conn.SendBatch(ctx, &s.batch).Close()
	if codeOf(err) == noLease {
		s.db.lose()
		return store.ErrLost
	}
	if err != nil && codeOf(err) == "" && !neverSent(err) {
		s.db.cut.Store(time.Now().Unix())
	}
	return explain(err)
}

func (d *database) exec(ctx context.Context, sql string, args ...any) error {
	s := d.statements()
	s.add(sql, args...)
	return s.send(ctx)
}

// get scans the only row of a query. With none, the error is store.ErrNotFound.
func (d *database) get(ctx context.Context, into []any, sql string, args ...any) error {
	s, missing := d.statements(), store.ErrNotFound
	// Failing the batch instead would make pgx forget the statement's description.
	each(s.add(sql, args...), into, func() error {
		missing = nil
		return nil
	})
	if err := s.send(ctx); err != nil {
		return err
	}
	return missing
}

// list returns a query's rows, whose columns are T's fields in order.
func (d *database) list[T any](ctx context.Context, sql string, args ...any) (list []T, err error) {
	s := d.statements()
	s.add(sql, args...).Query(func(rows pgx.Rows) (err error) {
		list, err = pgx.CollectRows(rows, pgx.RowToStructByPos[T])
		return err
	})
	err = s.send(ctx)
	return list, err
}

// transact runs work on one connection. work begins and commits the transaction, each along with other statements.
func (d *database) transact(ctx context.Context, work func(sender) error) error {
	// This limits only the wait for a connection.
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// The pool closes a connection that comes back in a transaction, which rolls it back.
	conn, err := d.pool.Acquire(ctx)
	if err != nil {
		return explain(err)
	}
	defer conn.Release()
	return work(conn)
}
