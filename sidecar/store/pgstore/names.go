package pgstore

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"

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
