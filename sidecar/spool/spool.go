// Package spool holds input whose length is not yet known. A slice that grows takes up to
// three times the limit before the input can be refused, and a spool takes the limit.
package spool

import (
	"bytes"
	"errors"
	"io"
)

// Spool is empty at first.
type Spool struct{ chunks [][]byte }

const smallest, largest = 4 << 10, 1 << 20

// Write never fails.
func (s *Spool) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		last := len(s.chunks) - 1
		if last < 0 || len(s.chunks[last]) == cap(s.chunks[last]) {
			last++
			s.chunks = append(s.chunks, make([]byte, 0, min(smallest<<min(last, 16), largest)))
		}
		n := min(len(rest), cap(s.chunks[last])-len(s.chunks[last]))
		s.chunks[last], rest = append(s.chunks[last], rest[:n]...), rest[n:]
	}
	return len(p), nil
}

// Bytes returns a copy of it all.
func (s *Spool) Bytes() []byte { return bytes.Join(s.chunks, nil) }

// ErrTooLong is for input past its limit.
var ErrTooLong = errors.New("the input is too long")

// ReadAll returns all of r, or ErrTooLong as soon as that is more than limit bytes.
func ReadAll(r io.Reader, limit int64) ([]byte, error) {
	var s Spool
	switch n, err := io.Copy(&s, io.LimitReader(r, limit+1)); {
	case n > limit:
		return nil, ErrTooLong
	case err != nil:
		return nil, err
	}
	return s.Bytes(), nil
}
