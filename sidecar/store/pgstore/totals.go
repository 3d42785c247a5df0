package pgstore

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/await"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// share is what one replica has added to each route's books.
type share map[string]store.Books

// plus returns the sum, and changes neither.
func (s share) plus(other share) share {
	sum := make(share, len(s))
	maps.Copy(sum, s)
	for route, books := range other {
		b := sum[route].Clone()
		b.Add(books)
		sum[route] = b
	}
	return sum
}

func decodeShare(raw []byte) (s share, err error) {
	if raw != nil {
		err = store.Decode(raw, &s)
	}
	return s, err
}

// totals answers, without asking the database, the questions that are asked all the time.
type totals struct {
	mu       sync.Mutex
	own, sum share
	others   reading
	log      store.LogHead
}

// reading is the other replicas' totals at one moment.
type reading struct {
	share share
	// commits only grows, so it tells the newer of two readings.
	commits  int64
	replicas int
	crashed  time.Time
}

// read adds the query for a reading.
func (s *Store) read(q *statements, r *reading) {
	var commits int64
	var raw []byte
	var live bool
	var sinceCrash *time.Duration
	// A replica counts as crashed from when half its lease is gone, which is before anyone can take its work.
	each(q.add(`SELECT b.commits, b.share, coalesce(r.lease_end > now(), false),
			CASE WHEN r.lease_end - r.lease / 2 < now() THEN interval '0' ELSE now() - b.crashed END
		FROM outrigger.books b LEFT JOIN outrigger.replicas r ON r.id = b.owner WHERE b.owner <> $1`, s.me),
		[]any{&commits, &raw, &live, &sinceCrash}, func() error {
			theirs, err := decodeShare(raw)
			r.share, r.commits = r.share.plus(theirs), r.commits+commits
			if live {
				r.replicas++
			}
			if sinceCrash != nil && time.Since(r.crashed) > *sinceCrash {
				r.crashed = time.Now().Add(-*sinceCrash)
			}
			return err
		})
}

func readHead(q *statements, lock string, head *store.LogHead) {
	var hash []byte
	each(q.add("SELECT log_seq, log_hash FROM outrigger.meta "+lock), []any{&head.Seq, &hash}, func() error {
		copy(head.Hash[:], hash)
		return nil
	})
}

// note takes what is newer. own and others may be nil.
func (t *totals) note(own share, others *reading, log store.LogHead) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if own != nil {
		t.own = own
	}
	if others != nil && others.commits >= t.others.commits {
		t.others = *others
	}
	if log.Seq > t.log.Seq {
		t.log = log
	}
	t.sum = t.others.share.plus(t.own)
}

// Refresh implements store.Fleet.
func (s *Store) Refresh(ctx context.Context) error {
	var others reading
	var log store.LogHead
	q := s.db.statements()
	s.read(q, &others)
	readHead(q, "", &log)
	if err := q.send(ctx); err != nil {
		return err
	}
	s.totals.note(nil, &others, log)
	return nil
}

// watch follows the other replicas.
func (s *Store) watch(ctx context.Context) {
	for await.Sleep(ctx, store.Poll) {
		s.complain(ctx, "cannot follow the other replicas", s.Refresh(ctx))
		s.mendLanes(ctx)
	}
}

// foldShares adds the shares of replicas that are gone to that of owner 0.
func (s *Store) foldShares(ctx context.Context) error {
	return s.db.transact(ctx, func(conn sender) error {
		var sum share
		var rows, commits, n int64
		var raw []byte
		add := func() error {
			theirs, err := decodeShare(raw)
			sum, commits, rows = sum.plus(theirs), commits+n, rows+1
			return err
		}
		q := s.db.statements()
		q.add("BEGIN")
		q.add("SELECT outrigger.enter($1)", s.me)
		each(q.add("SELECT commits, share FROM outrigger.books WHERE owner = 0 FOR UPDATE"), []any{&n, &raw}, add)
		each(q.add("DELETE FROM outrigger.books WHERE owner <> 0 AND owner NOT IN (SELECT id FROM outrigger.replicas) RETURNING commits, share"),
			[]any{&n, &raw}, add)
		if err := q.sendOn(ctx, conn); err != nil {
			return err
		}
		if q = s.db.statements(); rows > 1 {
			q.add("UPDATE outrigger.books SET commits = $1, share = $2 WHERE owner = 0", commits, store.Encode(&sum))
		}
		q.add("COMMIT")
		return q.sendOn(ctx, conn)
	})
}

// Books implements store.Reader.
func (s *Store) Books() map[string]store.Books {
	s.totals.mu.Lock()
	defer s.totals.mu.Unlock()
	return maps.Clone(s.totals.sum)
}

// BooksOf implements store.Reader.
func (s *Store) BooksOf(route string) store.Books {
	s.totals.mu.Lock()
	defer s.totals.mu.Unlock()
	return s.totals.sum[route]
}

// LogHead implements store.Reader.
func (s *Store) LogHead() store.LogHead {
	s.totals.mu.Lock()
	defer s.totals.mu.Unlock()
	return s.totals.log
}

// Replicas implements store.Fleet.
func (s *Store) Replicas() int {
	s.totals.mu.Lock()
	defer s.totals.mu.Unlock()
	return 1 + s.totals.others.replicas
}

// LastCrash implements store.Fleet.
func (s *Store) LastCrash() time.Time {
	s.totals.mu.Lock()
	defer s.totals.mu.Unlock()
	return s.totals.others.crashed
}
