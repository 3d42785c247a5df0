package pgstore

import (
	"context"
	"errors"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/await"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

const (
	upkeepEvery = 10 * time.Second
	// expireAtOnce keeps each transaction short, so that it holds back neither commits nor vacuum.
	expireAtOnce = 5000
)

// upkeep measures the store and, on one replica, tidies it.
func (s *Store) upkeep(ctx context.Context) {
	s.tasks.Go(func() {
		store.Lead(ctx, s, "upkeep", func(ctx context.Context) {
			for await.Sleep(ctx, upkeepEvery) {
				s.complain(ctx, "cannot tidy the store", s.Tidy(ctx))
			}
		})
	})
	for more := true; more; more = await.Sleep(ctx, upkeepEvery) {
		var used int64
		err := s.db.get(ctx, []any{&used}, `SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
			WHERE relkind = 'r' AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = $1)`, s.db.schema)
		if s.complain(ctx, "cannot measure the store", err); err == nil {
			s.used.Store(used)
		}
	}
}

// Space implements store.Store.
func (s *Store) Space() store.Space {
	return store.Space{Used: s.used.Load(), Damaged: int(s.damage.count.Load())}
}

// Tidy deletes what has expired, and frees the room of the rows that come and go fastest.
func (s *Store) Tidy(ctx context.Context) error {
	err := errors.Join(s.expire(ctx, "outrigger.ledger"), s.expire(ctx, "outrigger.records"), s.foldShares(ctx))
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, vacuumErr := s.db.pool.Exec(ctx, s.db.sql(
		"VACUUM (SKIP_LOCKED, TRUNCATE false) outrigger.claims, outrigger.due, outrigger.books, outrigger.replicas, outrigger.rates"))
	return errors.Join(err, explain(vacuumErr))
}

// expire stops when it is time for the rest of the upkeep, however far behind it is.
func (s *Store) expire(ctx context.Context, table string) error {
	for began := time.Now(); time.Since(began) < upkeepEvery; {
		var deleted int
		q := s.db.statements()
		q.add("SELECT outrigger.enter($1)", s.me)
		one(q.add(`WITH gone AS (DELETE FROM `+table+` WHERE ctid = ANY (ARRAY(
			SELECT ctid FROM `+table+` WHERE expires < now() ORDER BY expires LIMIT $1 FOR UPDATE SKIP LOCKED
		)) RETURNING 1) SELECT count(*) FROM gone`, expireAtOnce), &deleted)
		if err := q.send(ctx); err != nil || deleted < expireAtOnce {
			return err
		}
	}
	return nil
}
