package pgstore

import (
	"context"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// chunkSize cuts a payload into rows, since the driver makes several copies of whatever it sends at once.
const chunkSize = 2 << 20

// chunks are rows of the table of payloads, on their way to it.
type chunks struct {
	letters            column
	revisions, numbers []int32
	contents           [][]byte
	bytes              int
}

func (c *chunks) moveTo(q *statements) {
	if len(c.letters) > 0 {
		q.add("SELECT outrigger.write_payloads($1, $2, $3, $4)", c.letters, c.revisions, c.numbers, c.contents)
	}
	*c = chunks{}
}

// sendsAhead says that the payloads are too large for one round trip, so the commit needs a transaction that spans several.
func (t *txn) sendsAhead() bool { return t.bytes > chunkSize }

// addPayloads may send q, and leave it empty.
func (t *txn) addPayloads(ctx context.Context, conn sender, q *statements) error {
	if len(t.rows.unstaged) > 0 {
		q.add("DELETE FROM outrigger.payloads WHERE letter = ANY ($1)", columnOf(t.rows.unstaged))
	}
	var c chunks
	for name, m := range t.rows.payloads {
		for number, chunk := range store.EncodePayload(m, chunkSize) {
			c.letters, c.revisions, c.numbers = append(c.letters, cell(name.letter)), append(c.revisions, int32(name.revision)), append(c.numbers, int32(number))
			if c.contents, c.bytes = append(c.contents, t.s.sealer.seal(chunk)), c.bytes+len(chunk); c.bytes < chunkSize || !t.sendsAhead() {
				continue
			}
			c.moveTo(q)
			if err := q.sendOn(ctx, conn); err != nil {
				return err
			}
			*q = *t.s.db.statements()
		}
	}
	c.moveTo(q)
	return nil
}

// Payload implements store.Reader.
func (s *Store) Payload(ctx context.Context, id message.ID, revision int) (m message.Message, err error) {
	var raw []byte
	var chunk pgtype.DriverBytes
	var size int64
	q, unread := s.db.statements(), store.ErrNotFound
	each(q.add("SELECT message, sum(octet_length(message)) OVER () FROM outrigger.payloads WHERE letter = $1 AND revision = $2::bigint ORDER BY chunk",
		cell(id), revision), []any{&chunk, &size}, func() error {
		if raw == nil {
			raw, unread = make([]byte, 0, size), nil
		}
		if unread == nil {
			raw, unread = s.sealer.appendOpened(raw, chunk)
		}
		return nil
	})
	if err := q.send(ctx); err != nil {
		return m, err
	}
	if unread != nil {
		return m, unread
	}
	err = store.DecodePayload(raw, &m)
	return m, err
}
