package badgerstore

import (
	"context"
	"errors"
	"time"
	"uuid"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/derive"
)

// NewID implements store.Queue.
func (s *Store) NewID() message.ID {
	id := uuid.NewV7()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.meta.LastID = derive.Above(s.meta.LastID, id)
	return s.meta.LastID
}

// Due implements store.Queue.
func (s *Store) Due(_ context.Context, q store.DueQuery) ([]message.Letter, time.Time, error) {
	s.claiming.Lock()
	v := s.view()
	defer v.close()
	var ids []message.ID
	var next time.Time
	for _, zone := range []byte{derive.ShelvedZone, derive.TimedZone} {
		if len(ids) == q.Limit || zone == derive.ShelvedZone && q.SkipShelved {
			continue
		}
		index := append(named(dueKind, q.Route), zone)
		from := s.cursors[string(index)]
		s.cursors.exhaust(index)
		for item := range v.scan(index, from) {
			if zone == derive.TimedZone && slotOf(item.Key()).Due().After(q.Now) {
				next = slotOf(item.Key()).Due()
			}
			if len(ids) == q.Limit || !next.IsZero() {
				s.cursors[string(index)] = item.KeyCopy(nil)
				break
			}
			if id := idOf(item.Key()); s.beginClaim(id) {
				ids = append(ids, id)
			}
		}
	}
	s.claiming.Unlock()
	letters, err := s.finishClaims(v, ids)
	return letters, next, err
}

// Claim implements store.Queue.
func (s *Store) Claim(_ context.Context, ids []message.ID) (letters []message.Letter, busy []message.ID, err error) {
	free := make([]message.ID, 0, len(ids))
	s.claiming.Lock()
	v := s.view()
	defer v.close()
	for _, id := range ids {
		if s.beginClaim(id) {
			free = append(free, id)
		} else {
			busy = append(busy, id)
		}
	}
	s.claiming.Unlock()
	letters, err = s.finishClaims(v, free)
	return letters, busy, err
}

func (s *Store) beginClaim(id message.ID) bool {
	if _, claimed := s.claims[id]; claimed {
		return false
	}
	s.claims[id] = nil
	return true
}

// finishClaims reads the letters whose claims have begun. It reads outside the lock, which commits need.
func (s *Store) finishClaims(v view, ids []message.ID) ([]message.Letter, error) {
	letters := make([]message.Letter, 0, len(ids))
	var missing []message.ID
	for _, id := range ids {
		l, err := v.letter(id)
		switch {
		case errors.Is(err, store.ErrNotFound):
			missing = append(missing, id)
		case errors.Is(err, store.ErrDamaged):
			// Its claim is never released, which sets it aside without losing what is left of it.
		case err != nil:
			s.abandonClaims(ids)
			return nil, err
		default:
			letters = append(letters, l)
		}
	}
	s.claiming.Lock()
	defer s.claiming.Unlock()
	for _, id := range missing {
		delete(s.claims, id)
	}
	for _, l := range letters {
		s.claims[l.ID] = &l
	}
	return letters, nil
}

func (s *Store) abandonClaims(ids []message.ID) {
	s.claiming.Lock()
	defer s.claiming.Unlock()
	for _, id := range ids {
		delete(s.claims, id)
	}
	clear(s.cursors)
}

// Release implements store.Queue.
func (s *Store) Release(ids ...message.ID) {
	s.claiming.Lock()
	defer s.claiming.Unlock()
	for _, id := range ids {
		if slot := derive.SlotOf(s.claims[id]); slot != nil {
			s.cursors.rewind(dueKey(s.claims[id].Route, slot))
		}
		delete(s.claims, id)
	}
}
