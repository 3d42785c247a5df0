package pgstore

import (
	"uuid"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/derive"
)

// NewID implements store.Queue.
func (s *Store) NewID() message.ID {
	id := uuid.NewV7()
	s.naming.Lock()
	defer s.naming.Unlock()
	if id.Compare(s.lastID) <= 0 {
		// Two replicas can count up from the same ID, so the last bytes stay random.
		next := s.lastID
		copy(next[counted:], []byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff})
		next = derive.Above(next, next)
		copy(id[:counted], next[:counted])
	}
	s.lastID = id
	return id
}

const counted = 10

// follow puts every later ID above one that another replica made.
func (s *Store) follow(id message.ID) {
	s.naming.Lock()
	defer s.naming.Unlock()
	s.lastID = derive.Later(s.lastID, id)
}
