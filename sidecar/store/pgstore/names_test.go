package pgstore_test

import (
	"bytes"
	"testing"

	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/pgtest"
)

// If two keys give the same hash, anyone who can read the database can check a guess against it.
func TestNoHashIsTheSameUnderAnotherKey(t *testing.T) {
	t.Parallel()
	conn := must(pgtest.Shared(t).Connect(t.Context()))(t)
	defer conn.Close(t.Context())
	e := event("order-7")
	e.ID, e.Tenant = "event-1", "acme"
	var schemas [2]string
	for i := range schemas {
		opts, schema := options(t)
		opts.EncryptionKey, schemas[i] = bytes.Repeat([]byte{byte(i)}, 32), schema
		r := open(t, opts)
		r.commit(r.waiting(e))
		if known := r.admit(e); !known.Seen || known.BodyHash != e.BodyHash || !known.KeyHeld {
			t.Errorf("the store knows %+v", known)
		}
	}
	for column, table := range map[string]string{"id": "ledger", "body_hash": "ledger", "lane": "letters", "nullif(unnest(tags), 0)": "letters"} {
		var stored, same int
		from := func(i int) string { return "SELECT " + column + " FROM " + schemas[i] + "." + table }
		query := "SELECT (SELECT count(*) FROM (" + from(0) + ") a), count(hash) FROM (" + from(0) + " INTERSECT " + from(1) + ") b (hash)"
		if err := conn.QueryRow(t.Context(), query).Scan(&stored, &same); err != nil || stored == 0 || same > 0 {
			t.Errorf("%s of %s: %d of %d are the same; %v", column, table, same, stored, err)
		}
	}
}

func TestRecordsThatAreNamedByAHashAreKeyed(t *testing.T) {
	t.Parallel()
	conn := must(pgtest.Shared(t).Connect(t.Context()))(t)
	defer conn.Close(t.Context())
	opts, schema := options(t)
	opts.EncryptionKey = make([]byte, 32)
	r := open(t, opts)
	const index store.Table[int] = "effect.event"
	const ours, other = "orders\x00an event's hash.", "orders\x00another's hash.."
	r.commit(store.Change{Records: []store.Record{index.Put(ours+"a hash", new(1)), index.Put(other+"a hash", new(2)), index.Put(ours+"a hash too", new(3))}})
	r.commit(store.Change{Records: []store.Record{index.Delete(ours + "a hash too")}})
	var keys []string
	for record, err := range r.Records(t.Context(), string(index), ours) {
		keys = append(keys, must(record, err)(t).Key)
	}
	if n := must(index.Get(t.Context(), r, other+"a hash"))(t); n != 2 || len(keys) != 1 || keys[0] != ours+"a hash" {
		t.Errorf("got %d and %q", n, keys)
	}
	var stored, legible int
	err := conn.QueryRow(t.Context(), "SELECT count(*), count(*) FILTER (WHERE position('hash' IN key) > 0) FROM "+schema+".records").Scan(&stored, &legible)
	if err != nil || stored != 2 || legible > 0 {
		t.Errorf("%d of %d keys can be read; %v", legible, stored, err)
	}
}
