package archive

import (
	"bytes"
	"encoding/base64"
	"errors"
	"iter"
	"strings"
	"unicode/utf8"
	"unsafe"
)

// Text is any bytes. It is written as itself if it is UTF-8 and does not swell, and otherwise as "base64:" and its encoding.
type Text string

const encoded = "base64:"

// TextOf returns a body as a Text over the same memory, which is safe because a message never changes.
func TextOf(body []byte) Text { return Text(unsafe.String(unsafe.SliceData(body), len(body))) }

// Bytes reverses TextOf. Nothing may change them.
func (t Text) Bytes() []byte { return unsafe.Slice(unsafe.StringData(string(t)), len(t)) }

// MarshalText implements encoding.TextMarshaler.
func (t Text) MarshalText() ([]byte, error) {
	if t.legible() {
		return []byte(t), nil
	}
	return t.encode(), nil
}

func (t Text) legible() bool {
	return utf8.ValidString(string(t)) && !strings.HasPrefix(string(t), encoded) && !t.swells()
}

// swells says whether a large text takes more room in JSON than as base64, which is what MaxLine allows for.
func (t Text) swells() bool {
	const large = 64 << 10
	if len(t) < large {
		return false
	}
	extra := 0
	for _, b := range t.Bytes() {
		switch {
		case b == '"', b == '\\', b == '\n', b == '\r', b == '\t':
			extra++
		case b < ' ':
			extra += len(`u0000`)
		}
	}
	return extra > len(t)/3
}

func (t Text) encode() []byte { return base64.StdEncoding.AppendEncode([]byte(encoded), t.Bytes()) }

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Text) UnmarshalText(text []byte) (err error) {
	*t, err = decoded(bytes.Clone(text))
	return err
}

// decoded keeps text.
func decoded(text []byte) (_ Text, err error) {
	if rest, found := bytes.CutPrefix(text, []byte(encoded)); found {
		if text, err = base64.StdEncoding.AppendDecode(nil, rest); err != nil {
			return "", errors.New(`what follows "base64:" is not base64`)
		}
	}
	return TextOf(text), nil
}

// Pieces yields a text a mebibyte at a time, in at least one piece, and cuts no character in two.
func (t Text) Pieces() iter.Seq[Text] {
	return func(yield func(Text) bool) {
		for len(t) > pieceSize {
			n := pieceSize
			for n > pieceSize-utf8.UTFMax && !utf8.RuneStart(t[n]) {
				n--
			}
			if !yield(t[:n]) {
				return
			}
			t = t[n:]
		}
		yield(t)
	}
}
