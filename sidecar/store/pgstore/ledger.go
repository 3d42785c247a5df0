package pgstore

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/outrigger-sidecar/outrigger/sidecar/await"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/derive"
)

// inquiry asks the ledger about events. The answer has a row only for what is out of the ordinary.
type inquiry struct {
	// ids and lanes are each event's. The columns have each event once, sorted, so that two replicas cannot deadlock.
	ids, lanes           []message.ID
	idColumn, laneColumn column
	seen                 map[message.ID]store.Known
	busy, held           map[message.ID]bool
	newest               message.ID
	sealer               *sealer
	damage               *damage
}

func (s *Store) newInquiry(route string, events []*message.Event) *inquiry {
	in := &inquiry{sealer: &s.sealer, damage: &s.damage, seen: map[message.ID]store.Known{}, busy: map[message.ID]bool{}, held: map[message.ID]bool{}}
	laneOf, keyed := make(map[message.ID]message.ID, len(events)), false
	for _, e := range events {
		id, lane := s.eventID(route, e.Key), s.laneID(derive.LaneName{Route: route, OrderKey: e.OrderKey})
		in.ids, in.lanes, keyed = append(in.ids, id), append(in.lanes, lane), keyed || e.OrderKey != ""
		if _, repeated := laneOf[id]; !repeated {
			laneOf[id] = lane
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(laneOf), message.ID.Compare) {
		if in.idColumn = append(in.idColumn, cell(id)); keyed {
			in.laneColumn = append(in.laneColumn, cell(laneOf[id]))
		}
	}
	return in
}

func (in *inquiry) listen(q *pgx.QueuedQuery) {
	var fact string
	var id, letter pgtype.UUID
	var hash pgtype.Int8
	var state []byte
	each(q, []any{&fact, &id, &hash, &letter, &state}, func() (err error) {
		switch fact {
		case "seen":
			in.seen[id.Bytes] = store.Known{Seen: true, BodyHash: in.sealer.mask(id.Bytes, uint64(hash.Int64)), Letter: letter.Bytes}
		case "busy":
			in.busy[id.Bytes] = true
		case "taken":
			in.held[id.Bytes] = true
		case "lane":
			var lane derive.Lane
			lane, err = in.damage.decodeLane(id.Bytes, state)
			in.held[id.Bytes] = in.held[id.Bytes] || lane.Members > 0
			in.newest = derive.Later(in.newest, lane.Newest)
		}
		return err
	})
}

func (in *inquiry) answer() []store.Known {
	known := make([]store.Known, len(in.ids))
	for i, id := range in.ids {
		known[i] = in.seen[id]
		known[i].KeyHeld = in.held[in.lanes[i]]
	}
	return known
}

// Lookup implements store.Queue.
func (s *Store) Lookup(ctx context.Context, route string, events []*message.Event) ([]store.Known, error) {
	in, q := s.newInquiry(route, events), s.db.statements()
	in.listen(q.add("SELECT * FROM outrigger.lookup($1, $2)", in.idColumn, in.laneColumn))
	if err := q.send(ctx); err != nil {
		return nil, err
	}
	s.follow(in.newest)
	return in.answer(), nil
}

// Admit implements store.Fleet.
func (s *Store) Admit(ctx context.Context, route string, events []*message.Event) ([]store.Known, error) {
	in := s.newInquiry(route, events)
	turn, err := s.claim(ctx, func(q *statements, turn int64) {
		in.listen(q.add("SELECT * FROM outrigger.admit($1, $2, $3, $4)", s.me, turn, in.idColumn, in.laneColumn))
	})
	if err != nil {
		return nil, err
	}
	s.follow(in.newest)
	known := in.answer()
	s.claims.mu.Lock()
	defer s.claims.mu.Unlock()
	for i, id := range in.ids {
		switch k := &known[i]; {
		case in.busy[id] || s.claims.held[id].turn == turn:
			*k = store.Known{Busy: true}
		case k.Seen:
		default:
			k.Claimed = true
			s.claims.held[id] = claim{turn: turn, keyed: !k.KeyHeld}
		}
	}
	return known, nil
}

// Reserve implements store.Fleet.
func (s *Store) Reserve(ctx context.Context, route string, events []*message.Event) (release func(), err error) {
	ids := s.newInquiry(route, events).idColumn
	for {
		if release, err = s.claimAll(ctx, ids); release != nil || err != nil {
			return release, err
		}
		if !await.Sleep(ctx, store.Poll) {
			return nil, context.Cause(ctx)
		}
	}
}

// Forgo implements store.Fleet.
func (s *Store) Forgo(route string, event *message.Event) { s.Release(s.eventID(route, event.Key)) }
