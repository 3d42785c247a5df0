package archive

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/spool"
)

// MaxLine fits the largest message, 64 MiB, as base64, with its headers and its story.
const MaxLine = 96 << 20

// WithoutBOM drops a byte order mark, and decodes the UTF-16 that Windows tools write after one.
func WithoutBOM(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Line is one that is not blank, trimmed. Its text is valid until the next.
type Line struct {
	Number int
	Text   []byte
}

// Lines yields a file's lines. An error means that no more can be read.
func Lines(r io.Reader) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		lines := newLineReader(r, MaxLine)
		for lines.next() {
			if !yield(Line{lines.number, lines.text}, nil) {
				return
			}
		}
		if err := lines.err(); err != nil {
			yield(Line{}, err)
		}
	}
}

// lineReader counts lines.
type lineReader struct {
	in     *bufio.Reader
	limit  int
	ended  error
	number int
	// raw is the last line as it came, and text the same trimmed.
	raw, text []byte
	// taken counts the bytes of this line or row, and inRow says that Read has given a part of it.
	taken int
	inRow bool
}

// endsInCR matches a file whose first line ends as on a classic Mac, which is still one of Excel's formats.
var endsInCR = regexp.MustCompile(`^[^\r\n]*\r+[^\r\n]`)

func newLineReader(r io.Reader, limit int) *lineReader {
	const size, head = 64 << 10, 4 << 10
	in := bufio.NewReaderSize(WithoutBOM(r), size)
	if start, _ := in.Peek(head); endsInCR.Match(start) { // an error comes again with the next read
		in = bufio.NewReaderSize(crToLF{in}, size)
	}
	return &lineReader{in: in, limit: limit}
}

type crToLF struct{ io.Reader }

func (r crToLF) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	copy(p, bytes.ReplaceAll(p[:n], []byte("\r"), []byte("\n")))
	return n, err
}

// scan reads a line into raw. Within a quoted cell it reads on to the next line that could end that,
// so that a quote which is never closed costs no more than a long line.
func (l *lineReader) scan(quoted bool) bool {
	var long spool.Spool
	for first := true; l.ended == nil; first = false {
		piece, err := l.in.ReadSlice('\n')
		if l.taken += len(piece); l.taken > l.limit {
			l.ended = problem.TooLarge.Errorf("a line or row is longer than %d MiB, so nothing from there on was read; take it out, or close its quote", l.limit>>20)
			break
		}
		if line, crlf := bytes.CutSuffix(piece, []byte("\r\n")); crlf {
			piece = append(line, '\n') //nolint:gocritic // in place of the CR
		}
		quoted = quoted && bytes.IndexByte(piece, '"') < 0
		if errors.Is(err, bufio.ErrBufferFull) || err == nil && quoted {
			_, _ = long.Write(piece)
			continue
		}
		if l.ended, l.raw = err, piece; !first {
			_, _ = long.Write(piece)
			l.raw = long.Bytes()
		}
		return len(l.raw) > 0 && l.err() == nil
	}
	return false
}

// next moves to the next line that is not blank.
func (l *lineReader) next() bool {
	for l.startRow(); l.scan(false); l.startRow() {
		l.number++
		// Files that were joined have a byte order mark in the middle.
		if l.text = bytes.Trim(l.raw, " \t\r\n\ufeff"); len(l.text) > 0 {
			return true
		}
	}
	return false
}

func (l *lineReader) startRow() { l.taken, l.inRow, l.raw = 0, false, nil }

// Read gives the rest of the file to the CSV reader, which counts for itself. That asks for a second line of a row only within quotes.
func (l *lineReader) Read(p []byte) (int, error) {
	if len(l.raw) == 0 {
		if !l.scan(l.inRow) {
			return 0, l.ended
		}
		l.inRow = l.inRow || len(bytes.TrimSpace(l.raw)) > 0
	}
	n := copy(p, l.raw)
	if l.raw = l.raw[n:]; len(l.raw) == 0 {
		l.raw = nil // or it would keep a long line in memory
	}
	return n, nil
}

func (l *lineReader) err() error {
	if errors.Is(l.ended, io.EOF) {
		return nil
	}
	return l.ended
}
