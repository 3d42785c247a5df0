package badgerstore

import (
	"context"
	"iter"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/derive"
)

func (v view) lane(name derive.LaneName) (l derive.Lane, err error) {
	err = v.find(laneKey(laneKind, name), &l)
	if v.s.damaged(err, "order key of route", name.Route) {
		return v.rebuiltLane(name)
	}
	return l, err
}

func (t *txn) ReadLane(name derive.LaneName) derive.Lane {
	l, err := t.lane(name)
	t.fail(err)
	t.count(3, 4*len(name.Route)+256)
	return l
}

func (t *txn) WriteLane(name derive.LaneName, l *derive.Lane) {
	if key := laneKey(laneKind, name); l.Empty() {
		t.delete(key)
	} else {
		t.set(key, store.Encode(l))
	}
}

func (t *txn) Members(name derive.LaneName, from message.ID) iter.Seq2[message.ID, derive.Slot] {
	return func(yield func(message.ID, derive.Slot) bool) {
		for item := range t.scan(laneKey(memberKind, name), memberKey(name, from)) {
			slot, err := item.ValueCopy(nil)
			if t.fail(err); !yield(idOf(item.Key()), slot) {
				return
			}
		}
	}
}

func (t *txn) Schedule(name derive.LaneName, slot derive.Slot) { t.index(dueKey(name.Route, slot)) }

func (t *txn) Unschedule(name derive.LaneName, slot derive.Slot) { t.unindex(dueKey(name.Route, slot)) }

// place works out how a letter stands on its order key.
func (v view) place(l *message.Letter) error {
	if !derive.InLane(l) {
		return nil
	}
	ln, err := v.lane(derive.LaneOf(l))
	ln.Place(l)
	return err
}

// Lane implements store.Reader.
func (s *Store) Lane(_ context.Context, route, orderKey string, from message.ID, limit int) ([]message.ID, error) {
	v := s.view()
	defer v.close()
	name := derive.LaneName{Route: route, OrderKey: orderKey}
	ln, err := v.lane(name)
	if err != nil || ln.Members == 0 {
		return nil, err
	}
	if from.Compare(ln.Head) < 0 {
		from = ln.Head
	}
	var ids []message.ID
	for item := range v.scan(laneKey(memberKind, name), memberKey(name, from)) {
		if len(ids) == limit {
			break
		}
		ids = append(ids, idOf(item.Key()))
	}
	return ids, nil
}
