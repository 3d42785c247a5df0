package store

import (
	"context"
	"iter"
	"time"
)

// Record is a small document in a table. One with a nil Value deletes its key.
type Record struct {
	Table, Key string
	Value      []byte
	// Expires is zero for a record that stays.
	Expires time.Time
}

// Table names a set of records of one type.
type Table[T any] string

// Put returns the record that stores v under key.
func (t Table[T]) Put(key string, v *T) Record {
	return Record{Table: string(t), Key: key, Value: Encode(v)}
}

// Delete returns the record that removes key.
func (t Table[T]) Delete(key string) Record { return Record{Table: string(t), Key: key} }

// Get returns the value under key, or ErrNotFound.
func (t Table[T]) Get(ctx context.Context, r Reader, key string) (T, error) {
	var v T
	raw, err := r.Record(ctx, string(t), key)
	if err == nil {
		err = Decode(raw, &v)
	}
	return v, err
}

// All yields the values whose keys start with prefix, in key order. It goes on after ErrDamaged.
func (t Table[T]) All(ctx context.Context, r Reader, prefix string) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for record, err := range r.Records(ctx, string(t), prefix) {
			var v T
			if err == nil {
				err = Decode(record.Value, &v)
			}
			if !yield(v, err) {
				return
			}
		}
	}
}
