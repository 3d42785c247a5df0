package pgstore

import (
	"bytes"
	"context"
	"errors"
	"iter"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/derive"
)

// letterRow is a letter as it is stored, with the state of its lane.
type letterRow struct {
	ID                  pgtype.UUID
	Record, Story, Lane []byte
}

const laneOfLetter = "(SELECT k.state FROM outrigger.lanes k WHERE k.id = l.lane)"

func (s *Store) letter(row *letterRow) (l message.Letter, err error) {
	err = s.sealer.decode(row.Record, &l)
	if row.Story != nil {
		err = errors.Join(err, s.sealer.decode(row.Story, &l.Story))
	}
	if err == nil && row.Lane != nil {
		var lane derive.Lane
		lane, err = s.damage.decodeLane(s.laneID(derive.LaneOf(&l)), row.Lane)
		lane.Place(&l)
	}
	return l, err
}

// Letter implements store.Reader.
func (s *Store) Letter(ctx context.Context, id message.ID) (message.Letter, error) {
	var row letterRow
	err := s.db.get(ctx, []any{&row.Record, &row.Story, &row.Lane},
		"SELECT record, story, "+laneOfLetter+" FROM outrigger.letters l WHERE id = $1", cell(id))
	if err != nil {
		return message.Letter{}, err
	}
	return s.letter(&row)
}

type idRow struct{ ID pgtype.UUID }

// Lane implements store.Reader.
func (s *Store) Lane(ctx context.Context, route, orderKey string, from message.ID, limit int) (ids []message.ID, err error) {
	rows, err := s.db.list[idRow](ctx, "SELECT id FROM outrigger.letters WHERE lane = $1 AND member AND id >= $2 ORDER BY id LIMIT $3",
		cell(s.laneID(derive.LaneName{Route: route, OrderKey: orderKey})), [16]byte(from), limit)
	for _, row := range rows {
		ids = append(ids, row.ID.Bytes)
	}
	return ids, err
}

// Oldest implements store.Reader.
func (s *Store) Oldest(ctx context.Context, route string, class message.Class) (message.ID, error) {
	var id pgtype.UUID
	err := s.db.get(ctx, []any{&id}, "SELECT (SELECT id FROM outrigger.letters WHERE route = $1 AND class = $2 ORDER BY id LIMIT 1)", route, string(class))
	return id.Bytes, err
}

// Causes implements store.Reader.
func (s *Store) Causes(ctx context.Context) (causes []store.Cause, err error) {
	rows, err := s.db.list[struct {
		ID    pgtype.UUID
		State []byte
	}](ctx, "SELECT id, state FROM outrigger.causes ORDER BY id")
	for _, row := range rows {
		var c store.Cause
		if !s.setAside(s.sealer.decode(row.State, &c), "causes", row.ID) {
			causes = append(causes, c)
		}
	}
	return causes, err
}

const unexpired = "(expires IS NULL OR expires > now())"

// Record implements store.Reader.
func (s *Store) Record(ctx context.Context, table, key string) ([]byte, error) {
	var raw []byte
	if err := s.db.get(ctx, []any{&raw}, "SELECT value FROM outrigger.records WHERE key = $1 AND "+unexpired, s.sealer.recordKey(table, key)); err != nil {
		return nil, err
	}
	return s.sealer.open(raw)
}

// Records implements store.Reader.
func (s *Store) Records(ctx context.Context, table, prefix string) iter.Seq2[store.Record, error] {
	type row struct{ Key, Value []byte }
	return func(yield func(store.Record, error) bool) {
		from := s.sealer.recordKey(table, prefix)
		end := pastPrefix(from)
		paged(yield, 256, func(limit int) ([]row, error) {
			return s.db.list[row](ctx, "SELECT key, value FROM outrigger.records WHERE key >= $1 AND key < $2 AND "+unexpired+" ORDER BY key LIMIT $3", from, end, limit)
		}, func(r *row) (store.Record, error) {
			from = append(r.Key, 0) //nolint:gocritic // the first key after it
			value, err := s.sealer.open(r.Value)
			return store.Record{Table: table, Key: s.sealer.keyOf(table, r.Key), Value: value}, err
		})
	}
}

// pastPrefix returns the first key after all that start with prefix, which has a byte below 0xff.
func pastPrefix(prefix []byte) []byte {
	end := bytes.Clone(prefix)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return end
}

// Log implements store.Reader.
func (s *Store) Log(ctx context.Context, after uint64) iter.Seq2[store.LogEntry, error] {
	type row struct {
		Seq   int64
		Entry []byte
	}
	return func(yield func(store.LogEntry, error) bool) {
		last := int64(after)
		paged(yield, 256, func(limit int) ([]row, error) {
			return s.db.list[row](ctx, "SELECT seq, entry FROM outrigger.audit WHERE seq > $1 ORDER BY seq LIMIT $2", last, limit)
		}, func(r *row) (entry store.LogEntry, err error) {
			last = r.Seq
			err = s.sealer.decode(r.Entry, &entry)
			return entry, err
		})
	}
}

// paged yields a query's rows a page at a time, so that a slow reader holds neither a connection nor a snapshot.
// decode moves the query on, even past a damaged row. Pages start small, since many readers want only the first few.
func paged[Row, T any](yield func(T, error) bool, most int, page func(limit int) ([]Row, error), decode func(*Row) (T, error)) {
	for limit := 32; ; limit = min(4*limit, most) {
		rows, err := page(limit)
		if err != nil {
			yield(*new(T), err)
			return
		}
		for i := range rows {
			if !yield(decode(&rows[i])) {
				return
			}
		}
		if len(rows) < limit {
			return
		}
	}
}
