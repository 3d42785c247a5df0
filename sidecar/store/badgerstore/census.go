package badgerstore

import (
	"fmt"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// Census checks a snapshot's entries against their checksums and each other, as they go by.
// Badger ends a scan without an error at a block that it cannot read, so only counting shows that all were there.
type Census struct {
	// Letters counts those in any state, and Events the ledger's entries.
	Letters, Events int64
	// Log is how far the audit log's chain holds.
	Log store.LogHead

	damaged, booked, payloads int64
	meta                      meta
	// chunks is the payload so far.
	chunks store.ChunkCheck
}

// Add takes the next entry.
func (c *Census) Add(e Entry) {
	switch e.Key[0] {
	case eventKind:
		c.Events++
	case booksKind:
		for _, n := range c.read[store.Books](e.Value).States {
			c.booked += n
		}
	case causeKind, storyKind, laneKind, spanKind:
		c.check(e.Value)
	case letterKind:
		c.Letters++
		c.payloads -= int64(c.read[message.Letter](e.Value).Revision + 1)
	case metaKind:
		c.meta = c.read[meta](e.Value)
	case logKind:
		if entry := c.read[store.LogEntry](e.Value); c.Log.Next(entry.Body) == entry.Head {
			c.Log = entry.Head
		}
	case payloadKind:
		if c.chunks.Add(e.Value); len(e.Value) < chunkSize {
			if !c.chunks.Intact() {
				c.damaged++
			}
			c.payloads, c.chunks = c.payloads+1, store.ChunkCheck{}
		}
	case recordKind:
		// An index's records have no value.
		if len(e.Value) > 0 {
			c.check(e.Value)
		}
	}
}

func (c *Census) read[T any](raw []byte) (value T) {
	if store.Decode(raw, &value) != nil {
		c.damaged++
	}
	return value
}

func (c *Census) check(raw []byte) {
	if !store.Intact(raw) {
		c.damaged++
	}
}

// Faults says what was wrong, once all entries are in.
func (c *Census) Faults() (faults []string) {
	if c.damaged > 0 {
		faults = append(faults, fmt.Sprintf("records that fail their checksum: %d", c.damaged))
	}
	if c.Letters != c.booked {
		faults = append(faults, fmt.Sprintf("the books count %d letters, and there are %d", c.booked, c.Letters))
	}
	if c.payloads < 0 {
		faults = append(faults, fmt.Sprintf("payloads that are missing: %d", -c.payloads))
	}
	if c.Log != c.meta.Log {
		faults = append(faults, fmt.Sprintf("the audit log's chain holds for %d of its %d entries", c.Log.Seq, c.meta.Log.Seq))
	}
	return faults
}
