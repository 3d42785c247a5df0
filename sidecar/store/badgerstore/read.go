package badgerstore

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"maps"

	"github.com/dgraph-io/badger/v4"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// Letter implements store.Reader.
func (s *Store) Letter(_ context.Context, id message.ID) (message.Letter, error) {
	v := s.view()
	defer v.close()
	return v.letter(id)
}

func (v view) letter(id message.ID) (message.Letter, error) {
	var l message.Letter
	for _, state := range message.States {
		err := v.get(letterKey(state, id), &l)
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		if v.s.damaged(err, "letter", id) || err != nil {
			return l, err
		}
		// The message can do without its story.
		if err = v.find(storyKey(id), &l.Story); v.s.damaged(err, "story", id) {
			err = nil
		}
		return l, errors.Join(err, v.place(&l))
	}
	return l, store.ErrNotFound
}

// Payload implements store.Reader.
func (s *Store) Payload(_ context.Context, id message.ID, revision int) (message.Message, error) {
	v := s.view()
	defer v.close()
	var m message.Message
	raw, err := v.payload(id, revision)
	if err == nil {
		err = store.DecodePayload(raw, &m)
	}
	s.damaged(err, "payload", id)
	return m, err
}

// payload joins a payload's chunks. It measures them first, since a slice that grows would copy the body again and again.
func (v view) payload(id message.ID, revision int) ([]byte, error) {
	raw, err := v.raw(payloadKey(id, revision, 0))
	if err != nil || len(raw) != chunkSize {
		return raw, err
	}
	var size int64
	for chunk := 0; ; chunk++ {
		item, err := v.item(largeKey(payloadKey(id, revision, chunk)))
		if err != nil {
			break
		}
		size += item.ValueSize()
	}
	// Those sizes are a little short, and a last chunk that is small has no such key.
	raw = append(make([]byte, 0, size+2*valueThreshold), raw...)
	for chunk := 1; err == nil && len(raw) == chunk*chunkSize; chunk++ {
		var item *badger.Item
		if item, err = v.item(payloadKey(id, revision, chunk)); err == nil {
			err = v.value(item, func(more []byte) error {
				raw = append(raw, more...)
				return nil
			})
		}
	}
	return raw, err
}

// Causes implements store.Reader.
func (s *Store) Causes(context.Context) ([]store.Cause, error) {
	v := s.view()
	defer v.close()
	var causes []store.Cause
	for item := range v.scan([]byte{causeKind}, nil) {
		var c store.Cause
		switch err := v.decode(item, &c); {
		case s.damaged(err, "cause", string(bytes.TrimSuffix(item.Key()[1:], []byte{0}))):
		case err != nil:
			return nil, err
		default:
			causes = append(causes, c)
		}
	}
	return causes, nil
}

// Books implements store.Reader.
func (s *Store) Books() map[string]store.Books {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.books)
}

// BooksOf implements store.Reader.
func (s *Store) BooksOf(route string) store.Books {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.books[route]
}

// Record implements store.Reader.
func (s *Store) Record(_ context.Context, table, key string) ([]byte, error) {
	v := s.view()
	defer v.close()
	return v.raw(recordKey(table, key))
}

// Records implements store.Reader.
func (s *Store) Records(_ context.Context, table, prefix string) iter.Seq2[store.Record, error] {
	return func(yield func(store.Record, error) bool) {
		v := s.view()
		defer v.close()
		start := recordKey(table, "")
		for e, err := range v.entries(recordKey(table, prefix)) {
			if !yield(store.Record{Table: table, Key: string(e.Key[len(start):]), Value: e.Value}, err) {
				return
			}
		}
	}
}

// Log implements store.Reader.
func (s *Store) Log(_ context.Context, after uint64) iter.Seq2[store.LogEntry, error] {
	return func(yield func(store.LogEntry, error) bool) {
		v := s.view()
		defer v.close()
		for item := range v.scan([]byte{logKind}, logKey(after+1)) {
			var entry store.LogEntry
			if err := v.decode(item, &entry); !yield(entry, err) || err != nil {
				return
			}
		}
	}
}

// LogHead implements store.Reader.
func (s *Store) LogHead() store.LogHead {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.meta.Log
}
