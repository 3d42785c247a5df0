package pgstore

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/derive"
)

// errLane is not store.ErrDamaged, since it passes, and nothing should be set aside for it.
var errLane = errors.New("an order key's state is damaged, and is being worked out again from its letters; try again in a moment")

// decodeLane has a damaged lane mended, so that a later try succeeds.
func (d *damage) decodeLane(id message.ID, state []byte) (lane derive.Lane, _ error) {
	if store.Decode(state, &lane) != nil {
		d.lanes.Store(id, true)
		return lane, errLane
	}
	return lane, nil
}

func (s *Store) mendLanes(ctx context.Context) {
	for id := range s.damage.lanes.Range {
		// If this fails, the next reader asks again.
		s.damage.lanes.Delete(id)
		s.complain(ctx, "cannot mend an order key's damaged state", s.db.transact(ctx, func(conn sender) error {
			return s.mendLane(ctx, conn, id.(message.ID))
		}))
	}
}

// mendLane works out a lane from its letters' columns, which need no key.
func (s *Store) mendLane(ctx context.Context, conn sender, id message.ID) error {
	var lane derive.Lane
	var letter pgtype.UUID
	var member, damaged bool
	var state, slot []byte
	q := s.db.statements()
	q.add("BEGIN")
	q.add("SELECT outrigger.enter($1)", s.me)
	// Another replica may have mended it.
	each(q.add("SELECT state FROM outrigger.read_lanes($1, '{}')", column{cell(id)}), []any{&state}, func() error {
		damaged = store.Decode(state, new(derive.Lane)) != nil
		return nil
	})
	each(q.add("SELECT id, member, slot FROM outrigger.letters WHERE lane = $1 ORDER BY id", cell(id)), []any{&letter, &member, &slot}, func() error {
		if lane.Newest = letter.Bytes; !member {
			// Whether a newer event has passed it is lost, and yes is the answer that keeps a replay from undoing one.
			lane.Passed, lane.Overtaker = lane.Passed+1, derive.Above(letter.Bytes, lane.Overtaker)
		} else if lane.Members++; lane.Members == 1 {
			lane.Head, lane.HeadDue = letter.Bytes, slot
		}
		return nil
	})
	if err := q.sendOn(ctx, conn); err != nil {
		return err
	}
	if q = s.db.statements(); damaged {
		s.opts.Log.Error("an order key's state is damaged, and is worked out again from its letters; check the database", "table", "lanes", "id", id.String())
		addLanes(q, map[message.ID]*derive.Lane{id: &lane})
	}
	q.add("COMMIT")
	return q.sendOn(ctx, conn)
}
