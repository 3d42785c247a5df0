package store

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

func TestAPayloadInChunksIsWhatEncodeWrites(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := message.Message{Body: bytes.Repeat([]byte{7}, rapid.SampledFrom([]int{0, 9, largeBody - 1, largeBody, 3 * largeBody}).Draw(t, "body"))}
		if rapid.Bool().Draw(t, "envelope") {
			m.ContentType, m.Subject, m.Key, m.ID, m.Position, m.Enqueued = "a", "b", "c", "d", "e", time.Unix(1.8e9, 0)
			m.Headers = []message.Header{{Name: "f", Value: "g"}}
		}
		want := Encode(&m)
		// These end a chunk at each place in and around the checksum.
		size := max(len(want)/rapid.IntRange(1, 3).Draw(t, "chunks")-rapid.IntRange(-1, 5).Draw(t, "short by"), 1)
		flipped := rapid.IntRange(0, len(want)-1).Draw(t, "flipped")
		damaged := bytes.Clone(want)
		damaged[flipped]++

		var raw []byte
		var sound, unsound ChunkCheck
		for number, chunk := range EncodePayload(&m, size) {
			if len(raw) != number*size || chunk == nil || len(chunk) != min(size, len(want)-len(raw)) {
				t.Fatalf("chunk %d has %d bytes, after %d", number, len(chunk), len(raw))
			}
			sound.Add(chunk)
			unsound.Add(damaged[len(raw):][:len(chunk)])
			raw = append(raw, chunk...)
		}
		var back message.Message
		if err := DecodePayload(raw, &back); err != nil || !bytes.Equal(raw, want) || !bytes.Equal(Encode(&back), want) || !sound.Intact() {
			t.Fatalf("it does not come back: %v", err)
		}
		if err := DecodePayload(damaged, &back); !errors.Is(err, ErrDamaged) || unsound.Intact() {
			t.Fatalf("damage goes unnoticed: %v", err)
		}
	})
}
