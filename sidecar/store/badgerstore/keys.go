package badgerstore

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/derive"
)

// The first byte of a key says what it holds. With the encodings in package
// store, this is the stored format: changing either needs a new FormatVersion.
const (
	ageKind     = 'a' // route, class, ID: unresolved letters, for the oldest of each class
	booksKind   = 'b' // route
	causeKind   = 'c' // cause
	dueKind     = 'd' // route, slot: waiting letters that are first on their key
	eventKind   = 'e' // route, event key: the ledger
	logKind     = 'g' // sequence number
	storyKind   = 'h' // ID
	labelKind   = 'i' // label, value, ID: letters by event ID, order key and tenant
	laneKind    = 'k' // route, order key
	letterKind  = 'l' // state, ID
	metaKind    = 'm'
	memberKind  = 'o' // route, order key, ID: the letters that hold a key
	payloadKind = 'p' // ID, revision, chunk
	recordKind  = 'r' // table, key
	spanKind    = 's' // state, minute
	largeKind   = 'v' // another key: its value, if that is large
	flushKind   = 'z'
)

const idSize = len(message.ID{})

// named starts a key with a name. Names hold no zero byte, so one is never the prefix of another.
func named(kind byte, name string) []byte {
	key := make([]byte, 0, len(name)+2+2*idSize)
	return append(append(append(key, kind), name...), 0)
}

func idOf(key []byte) message.ID { return message.ID(key[len(key)-idSize:]) }

func eventKey(route string, key message.EventKey) []byte {
	return append(named(eventKind, route), key[:]...)
}

func eventOf(key []byte) message.EventKey {
	return message.EventKey(key[len(key)-len(message.EventKey{}):])
}

func letterKey(state message.State, id message.ID) []byte {
	return append(named(letterKind, string(state)), id[:]...)
}

func storyKey(id message.ID) []byte { return append([]byte{storyKind}, id[:]...) }

func payloadKey(id message.ID, revision, chunk int) []byte {
	key := append(append(make([]byte, 0, 1+idSize+6), payloadKind), id[:]...)
	return binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(key, uint32(revision)), uint16(chunk))
}

func recordKey(table, key string) []byte { return append(named(recordKind, table), key...) }

func logKey(seq uint64) []byte { return binary.BigEndian.AppendUint64([]byte{logKind}, seq) }

func laneKey(kind byte, name derive.LaneName) []byte {
	sum := sha256.Sum256([]byte(name.OrderKey))
	return append(named(kind, name.Route), sum[:16]...)
}

func memberKey(name derive.LaneName, id message.ID) []byte {
	return append(laneKey(memberKind, name), id[:]...)
}

// labelPrefix can be short, since a letter that a collision brings up is then read and ruled out.
func labelPrefix(label int, value string) []byte {
	sum := sha256.Sum256([]byte(value))
	return append(append(make([]byte, 0, 2+8+idSize), labelKind, byte(label)), sum[:8]...) //nolint:gosec // There are three.
}

func spanKey(name derive.SpanName) []byte {
	return binary.BigEndian.AppendUint64(named(spanKind, string(name.State)), name.Minute)
}

func agePrefix(route string, class message.Class) []byte {
	return append(append(named(ageKind, route), class...), 0)
}

// ageKey returns nil for a letter that is not in the index.
func ageKey(l *message.Letter) []byte {
	switch {
	case l == nil || !l.State.Unresolved():
		return nil
	case l.State == message.Waiting:
		return append(agePrefix(l.Route, ""), l.ID[:]...)
	}
	return append(agePrefix(l.Route, l.Failure.Class), l.ID[:]...)
}

func dueKey(route string, slot derive.Slot) []byte { return append(named(dueKind, route), slot...) }

func slotOf(dueKey []byte) derive.Slot { return dueKey[len(dueKey)-derive.SlotSize:] }

// indexOf returns the prefix of the ordered index that an age or due key is in.
func indexOf(key []byte) []byte {
	if key[0] == dueKind {
		return key[:len(key)-derive.SlotSize+1]
	}
	return key[:len(key)-idSize]
}
