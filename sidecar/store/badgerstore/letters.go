package badgerstore

import (
	"bytes"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/derive"
)

func (t *txn) WriteLetter(c *store.Change, from, to *message.Letter) {
	id := c.Letter.ID
	if from != nil && (to == nil || to.State != from.State) {
		t.delete(letterKey(from.State, id))
	}
	if to == nil {
		t.deleteContents(from)
	} else {
		t.set(letterKey(to.State, id), store.Encode(to))
		if !to.Story.IsZero() {
			t.set(storyKey(id), store.Encode(&to.Story))
		}
		if c.Payload != nil {
			t.writePayload(id, to.Revision, c.Payload)
		}
		for revision := range c.Earlier {
			t.writePayload(id, revision, &c.Earlier[revision])
		}
	}

	t.relabel(id, from, to)
	if before, after := ageKey(from), ageKey(to); !bytes.Equal(before, after) {
		t.unindex(before)
		t.index(after)
	}
	if derive.IsMember(from) {
		t.delete(memberKey(derive.LaneOf(from), id))
	}
	if derive.IsMember(to) {
		t.set(memberKey(derive.LaneOf(to), id), derive.SlotOf(to))
	}
}

func (t *txn) Claimed(id message.ID) *message.Letter {
	t.s.claiming.Lock()
	defer t.s.claiming.Unlock()
	return t.s.claims[id]
}

// writePayload cuts a payload into chunks, which keeps the value log's files small.
func (t *txn) writePayload(id message.ID, revision int, m *message.Message) {
	for number, chunk := range store.EncodePayload(m, chunkSize) {
		t.set(payloadKey(id, revision, number), chunk)
	}
}

func (t *txn) WriteAhead(a *store.Ahead) {
	if a.Payload != nil {
		t.writePayload(a.Letter, a.Revision, a.Payload)
		return
	}
	for revision := range store.MaxRevision + 1 {
		for chunk := 0; t.deleteAny(payloadKey(a.Letter, revision, chunk)); chunk++ {
			t.freed += chunkSize / 2 // on average
		}
	}
}

func (t *txn) deleteContents(l *message.Letter) {
	t.freed += l.Size * int64(1+l.Revision)
	if !l.Story.IsZero() {
		t.deleteAny(storyKey(l.ID))
	}
	for revision := range l.Revision + 1 {
		t.deleteAny(payloadKey(l.ID, revision, 0))
		if revision == 0 && l.Size < chunkSize/8 {
			continue
		}
		for chunk := 1; t.deleteAny(payloadKey(l.ID, revision, chunk)); {
			chunk++
		}
	}
}

func (t *txn) ReadCause(id string) (c store.Cause) {
	// Totals for people to read must not stop every commit, so damaged ones start again.
	if err := t.get(named(causeKind, id), &c); !t.s.damaged(err, "cause", id) {
		t.fail(err)
	}
	t.count(1, valueThreshold)
	return c
}

func (t *txn) WriteCause(id string, c *store.Cause) {
	if c.Count <= 0 {
		t.delete(named(causeKind, id))
	} else {
		t.set(named(causeKind, id), store.Encode(c))
	}
}

func (t *txn) index(key []byte) {
	if len(key) > 0 {
		t.set(key, nil)
		t.indexed = append(t.indexed, key)
	}
}

func (t *txn) unindex(key []byte) {
	if len(key) > 0 {
		t.delete(key)
	}
}
