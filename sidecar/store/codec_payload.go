package store

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"iter"
	"slices"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// A message is a CBOR map whose first entry is its body. The library would copy a large one, so that entry is
// written and read here: the map's head, which is one byte and holds its length, bodyStart, four bytes of length, and the body.
const (
	bodyStart = "\x01\x5a" // the key 1, and a byte string with a length of that width
	bodyAt    = 1 + len(bodyStart) + 4
	// largeBody is the first length that CBOR writes in four bytes.
	largeBody = 1 << 16
)

// EncodePayload yields what Encode would return, in numbered chunks that may share the body's memory.
// The last is always short, even if that makes it empty.
func EncodePayload(m *message.Message, size int) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		var chunk []byte
		number := 0
		for _, part := range partsOf(m) {
			for ; len(chunk)+len(part) >= size; number++ {
				n := size - len(chunk)
				if !yield(number, joined(chunk, part[:n])) {
					return
				}
				chunk, part = nil, part[n:]
			}
			chunk = joined(chunk, part)
		}
		yield(number, chunk)
	}
}

func joined(a, b []byte) []byte {
	if len(a) == 0 {
		return b
	}
	return slices.Concat(a, b)
}

func partsOf(m *message.Message) [3][]byte {
	if len(m.Body) < largeBody {
		return [3][]byte{2: Encode(m)}
	}
	envelope := *m
	envelope.Body = nil
	rest := Encode(&envelope)
	head := binary.BigEndian.AppendUint32(append([]byte{rest[0] + 1}, bodyStart...), uint32(len(m.Body))) //nolint:gosec // No broker carries 4 GiB.
	parts, sum := [3][]byte{head, m.Body, rest[1 : len(rest)-crc32.Size]}, uint32(0)
	for _, part := range parts {
		sum = crc32.Update(sum, castagnoli, part)
	}
	parts[2] = binary.BigEndian.AppendUint32(parts[2], sum)
	return parts
}

// DecodePayload is Decode for the joined chunks of a message, whose body may then share their memory.
func DecodePayload(raw []byte, m *message.Message) error {
	if len(raw) < largeBody || string(raw[1:][:len(bodyStart)]) != bodyStart {
		return Decode(raw, m)
	}
	size := binary.BigEndian.Uint32(raw[1+len(bodyStart):])
	rest := raw[bodyAt : len(raw)-crc32.Size]
	if !Intact(raw) || int64(size) > int64(len(rest)) {
		return ErrDamaged
	}
	if err := decoder.Unmarshal(append([]byte{raw[0] - 1}, rest[size:]...), m); err != nil {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	m.Body = rest[:size:size]
	return nil
}

// ChunkCheck is Intact for chunks that go by one at a time.
type ChunkCheck struct {
	sum uint32
	// last holds the latest bytes, which may turn out to be the checksum.
	last []byte
	// summed says that there are bytes before those.
	summed bool
}

// Add takes the next chunk.
func (c *ChunkCheck) Add(chunk []byte) {
	if len(chunk) < crc32.Size {
		chunk, c.last = slices.Concat(c.last, chunk), nil
	}
	n := max(len(chunk)-crc32.Size, 0)
	c.sum, c.summed = crc32.Update(crc32.Update(c.sum, castagnoli, c.last), castagnoli, chunk[:n]), c.summed || len(c.last)+n > 0
	c.last = slices.Clone(chunk[n:])
}

// Intact says whether the chunks so far end with their checksum.
func (c *ChunkCheck) Intact() bool { return c.summed && binary.BigEndian.Uint32(c.last) == c.sum }
