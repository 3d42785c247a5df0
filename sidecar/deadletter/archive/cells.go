package archive

import (
	"errors"
	"io"
	"unicode"
	"unicode/utf8"

	"github.com/outrigger-sidecar/outrigger/sidecar/spool"
)

// cellReader splits rows as encoding/csv does. That takes four times the size of a long row, and this twice.
type cellReader struct {
	*lineReader
	separator rune
	midLine   bool
	// The row's text so far is long and then short, and has size bytes.
	long  spool.Spool
	short []byte
	size  int
}

var errQuotes = errors.New("the row's quotes do not match")

const endOfFile = -1

// row returns the next row's cells, or errQuotes at the end of the line where it breaks. A blank line is one empty cell.
func (r *cellReader) row() ([]string, error) {
	const (
		start = iota
		bare
		quoted
		closed // or at the first of two quotes
	)
	// Database clients quote nothing between tabs.
	lazy := r.separator == '\t'
	var ends []int
	r.taken, r.size, r.short, r.long = 0, 0, r.short[:0], spool.Spool{}
	for state := start; ; {
		if state == start && !lazy {
			r.skipSpaces()
		}
		switch c := r.nextByte(); {
		case state == quoted && c == '"':
			state = closed
		case state == quoted && c != endOfFile:
			r.add(c)
		case state == quoted && !lazy:
			return nil, errQuotes
		case c == r.separator:
			state, ends = start, append(ends, r.size)
		case c == '\n', c == endOfFile:
			return r.cut(append(ends, r.size)), nil
		case state == start && c == '"':
			state = quoted
		case state == closed && (c == '"' || lazy):
			if state = quoted; c != '"' {
				r.add('"')
			}
			r.add(c)
		case state == closed, c == '"' && !lazy:
			for c != '\n' && c != endOfFile {
				c = r.nextByte()
			}
			return nil, errQuotes
		default:
			state = bare
			r.add(c)
		}
	}
}

// nextByte counts lines, and drops the CR that ends one.
func (r *cellReader) nextByte() rune {
	if r.ended != nil {
		return endOfFile
	}
	b, err := r.in.ReadByte()
	if r.ended = err; err != nil || !r.take(1) {
		return endOfFile
	}
	if b == '\r' {
		if next, err := r.in.Peek(1); string(next) == "\n" || errors.Is(err, io.EOF) {
			return r.nextByte()
		}
	}
	if !r.midLine {
		r.number++
	}
	r.midLine = b != '\n'
	return rune(b)
}

func (r *cellReader) skipSpaces() {
	for r.ended == nil {
		next, _ := r.in.Peek(utf8.UTFMax) // an error comes again with the next read
		c, n := utf8.DecodeRune(next)
		if c == '\n' || !unicode.IsSpace(c) || !r.take(n) {
			return
		}
		_, _ = r.in.Discard(n)
	}
}

func (r *cellReader) add(c rune) {
	const most = 64 << 10
	if r.short, r.size = append(r.short, byte(c)), r.size+1; len(r.short) == most {
		_, _ = r.long.Write(r.short)
		r.short = r.short[:0]
	}
}

func (r *cellReader) cut(ends []int) []string {
	text := string(r.short)
	if r.size > len(text) {
		_, _ = r.long.Write(r.short)
		text, r.long = string(TextOf(r.long.Bytes())), spool.Spool{}
	}
	cells, from := make([]string, len(ends)), 0
	for i, end := range ends {
		cells[i], from = text[from:end], end
	}
	return cells
}
