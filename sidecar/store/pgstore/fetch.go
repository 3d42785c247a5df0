package pgstore

import (
	"context"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// fetch reads all its letters when one is first asked for, and their payloads likewise.
// It decodes each only when asked, so that a damaged one fails alone.
type fetch struct {
	s        *Store
	ids      column
	letters  map[message.ID]*letterRow
	payloads map[payloadName][]byte
}

// mostFetched bounds the bytes of payloads that are read ahead. The rest, and any of several chunks, are read when asked for.
const mostFetched = 8 << 20

// Fetch implements store.Fetcher.
func (s *Store) Fetch(ids []message.ID) store.Contents { return &fetch{s: s, ids: columnOf(ids)} }

func (f *fetch) Letter(ctx context.Context, id message.ID) (message.Letter, error) {
	if f.letters == nil {
		rows, err := f.s.db.list[letterRow](ctx, "SELECT l.id, record, story, "+laneOfLetter+" FROM unnest($1::uuid[]) AS u (id), "+
			"LATERAL (SELECT * FROM outrigger.letters WHERE id = u.id LIMIT 1) l", f.ids)
		if err != nil {
			return message.Letter{}, err
		}
		f.letters = make(map[message.ID]*letterRow, len(rows))
		for i := range rows {
			f.letters[rows[i].ID.Bytes] = &rows[i]
		}
	}
	if row := f.letters[id]; row != nil {
		return f.s.letter(row)
	}
	return message.Letter{}, store.ErrNotFound
}

func (f *fetch) Payload(ctx context.Context, id message.ID, revision int) (m message.Message, err error) {
	if f.payloads == nil {
		type row struct {
			Letter   pgtype.UUID
			Revision int
			Message  []byte
		}
		// The limit keeps the planner to the index, whatever it knows of the table.
		rows, err := f.s.db.list[row](ctx, `SELECT letter, revision,
			CASE WHEN octet_length(message) < $3 AND sum(octet_length(message)) OVER (ROWS UNBOUNDED PRECEDING) < $4 THEN message END
			FROM unnest($1::uuid[]) AS u (id), LATERAL (SELECT * FROM outrigger.payloads WHERE letter = u.id AND chunk = 0 LIMIT $2) p`,
			f.ids, store.MaxRevision+1, chunkSize, mostFetched)
		if err != nil {
			return m, err
		}
		f.payloads = make(map[payloadName][]byte, len(rows))
		for _, r := range rows {
			f.payloads[payloadName{r.Letter.Bytes, r.Revision}] = r.Message
		}
	}
	raw, found := f.payloads[payloadName{id, revision}]
	if !found {
		return m, store.ErrNotFound
	}
	if raw == nil {
		return f.s.Payload(ctx, id, revision)
	}
	err = f.s.sealer.decode(raw, &m)
	return m, err
}
