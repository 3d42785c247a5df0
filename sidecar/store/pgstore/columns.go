package pgstore

import (
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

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
