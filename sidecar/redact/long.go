package redact

import (
	"bytes"
	"encoding/base64"
	"strings"
	"unicode/utf8"
	"unsafe"
)

// A long value is searched in pieces, which overlap by more than an answer takes with every character escaped.
const pieceSize, overlap = 256 << 10, 16 * cutAt

// inPieces has visit see a value with unescape applied, a bounded part at a time.
func inPieces(value string, unescape func(string) string, visit func(string)) {
	for ; len(value) > pieceSize; value = value[pieceSize-overlap:] {
		visit(unescape(value[:pieceSize]))
	}
	visit(unescape(value))
}

// isLongText says whether a value is long and, to judge by its start, wraps no others, so that it need not be decoded whole.
func isLongText(value string, escaped bool) bool {
	const enough = 256
	if len(value) <= pieceSize {
		return false
	}
	start := value[:enough]
	if escaped {
		start = unescapeOnce(value[:len(`\u0000`)*enough])[:enough/2]
	}
	plain, _ := base64.StdEncoding.DecodeString(start)
	return !strings.HasPrefix(start, `{"`) && (len(plain) < len(start)/2 || len(bytes.ToValidUTF8(plain, nil)) <= len(plain)-utf8.UTFMax)
}

// textOf and bytesOf share memory, which is safe because a message never changes.
func textOf(b []byte) string  { return unsafe.String(unsafe.SliceData(b), len(b)) }
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
