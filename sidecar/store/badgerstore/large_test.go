package badgerstore

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"

	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// collectable is a store with no upkeep, and a value-log file that is worth collecting.
type collectable struct {
	*Store
	t *testing.T
}

func newCollectable(t *testing.T) collectable {
	s := openIn(t, t.TempDir())
	s.stop()
	s.upkeep.Wait()
	t.Cleanup(func() { _ = s.Close() })
	r := collectable{s, t}
	// The first value-log file gets "kept", and otherwise garbage.
	r.put("kept", bytes.Repeat([]byte("k"), 8<<10))
	for i := range 36 {
		r.put(fmt.Sprint(i), make([]byte, 1<<20))
	}
	for i := range 36 {
		r.put(fmt.Sprint(i), nil)
	}
	if err := s.compact(); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r collectable) put(key string, value []byte) {
	r.commit(store.Record{Table: "t", Key: key, Value: value})
}

func (r collectable) commit(records ...store.Record) {
	if _, err := r.Commit(r.t.Context(), []store.Change{{Records: records}}); err != nil {
		r.t.Fatal(err)
	}
}

func TestAValueIsReadWholeWhileItsFileIsCollected(t *testing.T) {
	r := newCollectable(t)
	v := r.view()
	defer v.close()
	item, _ := v.item(recordKey("t", "kept"))
	r.collect(t.Context())
	if value, err := v.copyOf(item); len(value) != 8<<10 {
		t.Errorf("read %d bytes, with the error %v", len(value), err)
	}
}

func TestADeletedValueStaysDeletedAfterACollection(t *testing.T) {
	r := newCollectable(t)
	r.put("kept", nil)
	// Ordinary traffic moves the tombstone into a table.
	tables := len(r.db.Tables())
	for i := 0; len(r.db.Tables()) == tables; i++ {
		var records []store.Record
		for j := range 100 {
			records = append(records, store.Record{Table: "u", Key: fmt.Sprint(i, j), Value: make([]byte, 3<<10)})
		}
		r.commit(records...)
	}
	r.collect(t.Context())
	// A compaction meets the tombstone while the rewritten value is still in the memtable.
	if err := r.db.Flatten(1); err != nil {
		t.Fatal(err)
	}
	if value, err := r.Record(t.Context(), "t", "kept"); err == nil {
		t.Errorf("%d deleted bytes are back", len(value))
	}
}

func TestASweepDeletesOnlyLargeValuesWithNoAnchor(t *testing.T) {
	r := newCollectable(t)
	var large, small []store.Record
	for i := range 1500 {
		large = append(large, store.Record{Table: "t", Key: fmt.Sprint(i), Value: make([]byte, valueThreshold)})
		small = append(small, store.Record{Table: "t", Key: fmt.Sprint(i), Value: []byte("small")})
	}
	for records := range slices.Chunk(slices.Concat(large, small[1:]), 100) {
		r.commit(records...)
	}
	if err := r.sweep(t.Context()); err != nil {
		t.Fatal(err)
	}
	v := r.view()
	defer v.close()
	var left []string
	for item := range v.scan([]byte{largeKind}, nil) {
		left = append(left, string(bytes.TrimPrefix(item.Key(), largeKey(recordKey("t", "")))))
	}
	if !slices.Equal(left, []string{"0", "kept"}) {
		t.Errorf("%d large values are left: %.100q", len(left), fmt.Sprint(left))
	}
}

func TestRecordsGoOnPastALostValue(t *testing.T) {
	s, err := Open(Options{Dir: t.TempDir(), Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	r := collectable{s, t}
	r.put("lost", make([]byte, valueThreshold))
	r.put("next", []byte("x"))
	if err := s.transact(func(t *txn) { t.delete(largeKey(recordKey("t", "lost"))) }); err != nil {
		t.Fatal(err)
	}
	var got []string
	for record, err := range s.Records(t.Context(), "t", "") {
		got = append(got, fmt.Sprint(record.Key, " ", errors.Is(err, store.ErrDamaged)))
	}
	if fmt.Sprint(got) != "[lost true next false]" {
		t.Errorf("the records are %q", got)
	}
}
