package badgerstore

import (
	"context"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// Oldest implements store.Reader.
func (s *Store) Oldest(_ context.Context, route string, class message.Class) (message.ID, error) {
	index := agePrefix(route, class)
	// The walk may be long, so it runs unlocked, while commits rewind a cursor that starts at the end.
	s.aging.Lock()
	defer s.aging.Unlock()
	s.claiming.Lock()
	v := s.view()
	defer v.close()
	from := s.cursors[string(index)]
	s.cursors.exhaust(index)
	s.claiming.Unlock()

	for item := range v.scan(index, from) {
		s.claiming.Lock()
		s.cursors.rewind(item.KeyCopy(nil))
		s.claiming.Unlock()
		return idOf(item.Key()), nil
	}
	return message.ID{}, nil
}
