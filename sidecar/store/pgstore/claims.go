package pgstore

import (
	"context"
	"errors"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/derive"
)

func collectLetters(q *pgx.QueuedQuery, list *[]letterRow) {
	q.Query(func(rows pgx.Rows) (err error) {
		*list, err = pgx.CollectRows(rows, pgx.RowToStructByPos[letterRow])
		return err
	})
}

// Due implements store.Queue.
func (s *Store) Due(ctx context.Context, due store.DueQuery) (letters []message.Letter, next time.Time, err error) {
	first, last := []byte{derive.ShelvedZone}, []byte(derive.TimedSlot(due.Now, uuid.Max()))
	if due.SkipShelved {
		first[0] = derive.TimedZone
	}
	var rows []letterRow
	var following []byte
	turn, err := s.claim(ctx, func(q *statements, turn int64) {
		one(q.add("SELECT (SELECT slot FROM outrigger.due WHERE route = $1 AND slot > $2 ORDER BY slot LIMIT 1)", due.Route, last), &following)
		collectLetters(q.add("SELECT * FROM outrigger.claim_due($1, $2, $3, $4, $5, $6)", s.me, turn, due.Route, first, last, due.Limit), &rows)
	})
	if err != nil {
		return nil, next, err
	}
	if following != nil {
		next = derive.Slot(following).Due()
	}
	letters, later := s.hold(rows, claim{turn: turn, keyed: true})
	if soon := due.Now.Add(store.Poll); len(later) > 0 && (next.IsZero() || next.After(soon)) {
		next = soon
	}
	return letters, next, nil
}

// Claim implements store.Queue.
func (s *Store) Claim(ctx context.Context, ids []message.ID) (letters []message.Letter, busy []message.ID, err error) {
	if len(ids) == 0 {
		return nil, nil, nil
	}
	var rows []letterRow
	turn, err := s.claim(ctx, func(q *statements, turn int64) {
		collectLetters(q.add("SELECT * FROM outrigger.claim_letters($1, $2, $3)", s.me, turn, columnOf(ids)), &rows)
	})
	if err != nil {
		return nil, nil, err
	}
	byID := make(map[message.ID]letterRow, len(rows))
	for _, row := range rows {
		byID[row.ID.Bytes] = row
	}
	rows = rows[:0]
	for _, id := range ids {
		switch row, exists := byID[id]; {
		case !exists:
		case row.Record == nil:
			busy = append(busy, id)
		default:
			rows, byID[id] = append(rows, row), letterRow{}
		}
	}
	letters, later := s.hold(rows, claim{turn: turn})
	return letters, append(busy, later...), nil
}

// hold decodes claimed letters, and remembers each as it is stored. It lets go of those that must wait for their lane to be mended.
func (s *Store) hold(rows []letterRow, c claim) (letters []message.Letter, later []message.ID) {
	letters = make([]message.Letter, 0, len(rows))
	for _, row := range rows {
		l, err := s.letter(&row)
		if errors.Is(err, errLane) {
			s.claims.put(l.ID, c)
			s.Release(l.ID)
			later = append(later, l.ID)
			continue
		}
		if s.setAside(err, "letters", row.ID) {
			continue // Its claim is never released, which keeps what is left of it.
		}
		c.letter, letters = &l, append(letters, l)
		s.claims.put(l.ID, c)
	}
	return letters, later
}

// TakeKey implements store.Fleet.
func (s *Store) TakeKey(ctx context.Context, l *message.Letter) (taken bool, err error) {
	c, held := s.claims.get(l.ID)
	switch {
	case l.Event.OrderKey == "" || c.keyed:
		return true, nil
	case !held:
		return false, errors.New("the letter is not claimed")
	}
	err = s.db.get(ctx, []any{&taken}, "SELECT outrigger.take_key($1, $2, $3)", s.me, cell(l.ID), cell(s.laneID(derive.LaneOf(l))))
	return taken && err == nil, err
}

// TryLock implements store.Fleet.
func (s *Store) TryLock(ctx context.Context, name string) (unlock func(), err error) {
	return s.claimAll(ctx, column{cell(s.hashed("lock", name))})
}

// claimAll claims all of ids, which are sorted, or none. Only release ends these claims.
func (s *Store) claimAll(ctx context.Context, ids column) (release func(), err error) {
	var claimed bool
	turn, err := s.claim(ctx, func(q *statements, turn int64) {
		one(q.add("SELECT outrigger.claim_all($1, $2, $3)", s.me, turn, ids), &claimed)
	})
	if err != nil || !claimed {
		return nil, err
	}
	return func() {
		c := &s.claims
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, id := range ids {
			c.ended = append(c.ended, ending{id.Bytes, turn})
		}
		c.wake.Raise()
	}, nil
}
