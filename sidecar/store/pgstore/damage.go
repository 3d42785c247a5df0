package pgstore

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// damage holds the rows that have been set aside since the store was opened.
type damage struct {
	found sync.Map
	count atomic.Int64
	// lanes holds the IDs of those that wait for mendLanes.
	lanes sync.Map
}

// setAside says whether err is about damage, and reports that once for each row.
func (s *Store) setAside(err error, table string, id pgtype.UUID) bool {
	if !errors.Is(err, store.ErrDamaged) {
		return false
	}
	if _, known := s.damage.found.LoadOrStore(id, true); !known {
		s.damage.count.Add(1)
		s.opts.Log.Error("a stored record is damaged, and is set aside; check the database", "table", table, "id", id.String())
	}
	return true
}
