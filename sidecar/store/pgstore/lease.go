package pgstore

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/await"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// lease is what this replica knows of its own. The database's clock alone decides when one has run out.
type lease struct {
	db    *database
	state atomic.Pointer[leaseState]
	lost  chan struct{}
	once  sync.Once
	// silent passes on the replicas whose leases a renewal has found to have run out.
	silent chan []replica
}

type replica struct {
	ID   int32
	Name string
}

type leaseState struct {
	// sure is a time before which the lease cannot run out. It counts from before the renewal was sent.
	sure time.Time
	// steady is since when every renewal has been on time, and is zero if that is from the start.
	steady  time.Time
	problem error
}

func (l *lease) lose() { l.once.Do(func() { close(l.lost) }) }

// holds asks both clocks, since the monotonic one stands still while a machine is suspended.
func (l *leaseState) holds(now time.Time) bool {
	return now.Before(l.sure) && now.Round(0).Before(l.sure.Round(0))
}

func (s *Store) join(ctx context.Context) error {
	s.lease.state.Store(&leaseState{sure: time.Now().Add(s.opts.Lease)})
	return s.lease.db.get(ctx, []any{&s.me}, `WITH me AS (
		INSERT INTO outrigger.replicas (name, lease, lease_end) VALUES ($1, $2, now() + $2::interval) RETURNING id
	) INSERT INTO outrigger.books (owner) SELECT id FROM me RETURNING owner`, s.opts.Name, s.opts.Lease)
}

func (s *Store) keepLease(ctx context.Context) {
	for await.Sleep(ctx, min(s.opts.Lease/8, time.Second)) {
		was, sent := s.lease.state.Load(), time.Now()
		silent, err := s.renew(ctx)
		now := leaseState{sure: was.sure, steady: was.steady}
		if err != nil || !was.holds(time.Now().Add(s.opts.Lease/2)) {
			now.steady = time.Now()
		}
		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(err, store.ErrLost):
			s.lease.lose()
			return
		case err != nil:
			if now.problem = err; was.problem == nil {
				s.opts.Log.Error("cannot renew the lease, so intake has stopped", "error", err)
			}
		default:
			if now.sure = sent.Add(s.opts.Lease); was.problem != nil {
				s.opts.Log.Info("the lease is renewed again")
			}
		}
		s.lease.state.Store(&now)
		// After the database was away, from this replica or from all, the others
		// first get a whole lease to come back in, so that an outage repeats no call.
		if len(silent) > 0 && time.Since(now.steady) >= s.opts.Lease {
			select {
			case s.lease.silent <- silent:
			default:
			}
		}
	}
}

func (s *Store) renew(ctx context.Context) (silent []replica, err error) {
	ctx, cancel := context.WithTimeout(ctx, max(s.opts.Lease/2, 2*time.Second))
	defer cancel()
	var version int
	q := s.lease.db.statements()
	q.add("SELECT outrigger.enter($1)", s.me)
	q.add("UPDATE outrigger.replicas SET lease_end = clock_timestamp() + lease WHERE id = $1", s.me)
	one(q.add("SELECT max(version) FROM outrigger.format"), &version)
	var other replica
	each(q.add("SELECT id, name FROM outrigger.replicas WHERE lease_end < now() AND pg_postmaster_start_time() + lease < now()"),
		[]any{&other.ID, &other.Name}, func() error {
			silent = append(silent, other)
			return nil
		})
	if err := q.send(ctx); err != nil {
		return nil, err
	}
	if version > len(migrationFiles()) {
		s.opts.Log.Error("another replica has upgraded the store", "error", newerFormat(version))
		return nil, store.ErrLost
	}
	return silent, nil
}

// AwaitLease implements store.Fleet.
func (s *Store) AwaitLease(ctx context.Context) error {
	for {
		select {
		case <-s.lease.lost:
			return store.ErrLost
		default:
		}
		if s.lease.state.Load().holds(time.Now().Add(s.opts.Lease / 8)) {
			return nil
		}
		if !await.Sleep(ctx, store.Poll/5) {
			return context.Cause(ctx)
		}
	}
}

// Problem implements store.Fleet.
func (s *Store) Problem() error {
	select {
	case <-s.lease.lost:
		return store.ErrLost
	default:
		return s.lease.state.Load().problem
	}
}

// Lost implements store.Fleet.
func (s *Store) Lost() <-chan struct{} { return s.lease.lost }

// endAbandoned ends this replica's transactions on connections that only it knows are gone.
// Their locks would stop every replica until TCP's keepalive, two hours by default, and the lease is renewed meanwhile.
// It goes by the age of the last statement, since a large commit on a slow link is old and yet alive.
func (s *Store) endAbandoned(ctx context.Context) error {
	if time.Since(time.Unix(s.db.cut.Load(), 0)) > 3*patience {
		return nil
	}
	return s.lease.db.exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_locks l JOIN pg_stat_activity a USING (pid)
		WHERE l.locktype = 'advisory' AND l.classid = 'outrigger.replicas'::regclass::oid AND l.objid = $1::int::oid AND l.objsubid = 2
			AND l.mode = 'ShareLock' AND a.datname = current_database() AND a.wait_event_type = 'Client'
			AND (a.state = 'idle in transaction' AND a.state_change < now() - $2::interval OR a.query_start < now() - $3::interval)`,
		s.me, s.opts.Lease, cmp.Or(time.Duration(s.db.longest.Load()), patience))
}

// keepEvicting ends the leases that have run out, and abandoned transactions. The connections
// for work are no use for that, since all may be waiting for their locks.
func (s *Store) keepEvicting(ctx context.Context) {
	for tick := time.Tick(4 * store.Poll); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			s.complain(ctx, "cannot end abandoned transactions", s.endAbandoned(ctx))
		case silent := <-s.lease.silent:
			for _, r := range silent {
				var evicted bool
				s.complain(ctx, "cannot end a silent replica's lease", s.lease.db.get(ctx, []any{&evicted}, "SELECT outrigger.evict($1, false)", r.ID))
				if evicted {
					s.opts.Log.Warn("a replica's lease has run out, so the others take over its work", "replica", r.Name)
				}
			}
		}
	}
}
