package pgstore

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/derive"
)

// Whatever a producer names is hashed to a UUID, so that any bytes of any length can be indexed.
// With an encryption key the hash is then enciphered, so that a guess at a name cannot be checked against it.

func digest(kind, name string) message.ID {
	sum := sha256.Sum256([]byte(kind + "\x00" + name))
	return message.ID(sum[:16])
}

func (s *Store) hashed(kind, name string) message.ID { return s.sealer.blind(digest(kind, name)) }

func (s *Store) eventID(route string, key message.EventKey) message.ID {
	id := digest("route", route)
	subtle.XORBytes(id[:], id[:], key[:])
	return s.sealer.blind(id)
}

// laneID returns the zero ID if there is no key.
func (s *Store) laneID(name derive.LaneName) message.ID {
	if name.OrderKey == "" {
		return message.ID{}
	}
	return s.hashed("lane", name.Route+"\x00"+name.OrderKey)
}

func (s *Store) causeID(cause string) message.ID { return s.hashed("cause", cause) }

// tag is zero for no value, which the indexes leave out.
func (s *Store) tag(field, value string) int64 {
	if value == "" {
		return 0
	}
	id := s.hashed(field, value)
	return int64(binary.BigEndian.Uint64(id[:]))
}

// column is an array of UUIDs, in which the zero ID is NULL.
type column = pgtype.FlatArray[pgtype.UUID]

func cell(id message.ID) pgtype.UUID { return pgtype.UUID{Bytes: id, Valid: id != message.ID{}} }

func columnOf(ids []message.ID) column {
	c := make(column, len(ids))
	for i, id := range ids {
		c[i] = cell(id)
	}
	return c
}

// expiry rounds up to a second, which lets the index keep a second's entries as one.
func expiry(t time.Time) pgtype.Timestamptz {
	return pgtype.Timestamptz{Time: time.Unix(t.Unix()+1, 0), Valid: !t.IsZero()}
}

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
