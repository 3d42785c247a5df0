package archive

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io"
	"regexp"
	"unicode/utf8"

	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
)

// WriteJSON is json.MarshalWrite, but writes each long Text in v a piece at a time. An encoder would hold it whole, several times over.
func WriteJSON(to io.Writer, v any, options ...json.Options) error {
	var long []Text
	mark := []byte(rand.Text())
	rest, err := json.Marshal(v, append(options, json.WithMarshalers(json.MarshalFunc(func(t Text) ([]byte, error) {
		text := mark
		if len(t) > pieceSize {
			long = append(long, t)
		} else {
			text, _ = t.MarshalText()
		}
		return jsontext.AppendQuote(nil, text)
	})))...)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(to, 64<<10) // it keeps the first error
	for _, t := range long {
		var before []byte
		before, rest, _ = bytes.Cut(rest, mark)
		_, _ = w.Write(before)
		t.writeEscaped(w)
	}
	_, _ = w.Write(rest)
	return w.Flush()
}

func (t Text) writeEscaped(w *bufio.Writer) {
	if !t.legible() {
		_, _ = w.WriteString(encoded)
		encoder := base64.NewEncoder(base64.StdEncoding, w)
		_, _ = encoder.Write(t.Bytes())
		_ = encoder.Close()
		return
	}
	var quoted []byte
	for piece := range t.Pieces() {
		quoted, _ = jsontext.AppendQuote(quoted[:0], piece)
		_, _ = w.Write(quoted[1 : len(quoted)-1])
	}
}

// unquote reads a valid JSON string.
func unquote(quoted jsontext.Value) (Text, error) {
	text := quoted[1 : len(quoted)-1]
	if !utf8.Valid(text) {
		return "", errors.New(`it is not UTF-8; write such bytes as "base64:" and their encoding`)
	}
	if bytes.IndexByte(text, '\\') >= 0 {
		text, _ = jsontext.AppendUnquote(make([]byte, 0, len(text)), quoted) // it mends half a surrogate pair, as the API's decoder does
	}
	return decoded(text)
}

// Lifted holds the texts that were taken out of some JSON, by where they were.
type Lifted map[jsontext.Pointer]Text

// At returns the text that was in a place, given what a decoder found there afterwards.
func (l Lifted) At(place jsontext.Pointer, found Text) Text { return cmp.Or(l[place], found) }

// Lift takes the long texts out of the places that match, if any do, so that no decoder need copy them. They may share the JSON's memory.
// It returns the rest in parts, with those strings empty, and leaves what is wrong with the JSON for a decoder to say.
func Lift(text []byte, places *regexp.Regexp) (rest [][]byte, texts Lifted, err error) {
	const short, deepest = 4 << 10, 3
	texts = Lifted{}
	var from int64
	// A decoder reads a bytes.Buffer in place.
	d := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for broken := error(nil); places != nil && broken == nil; {
		if d.PeekKind() != '"' {
			_, broken = d.ReadToken()
			continue
		}
		var quoted jsontext.Value
		if quoted, broken = d.ReadValue(); len(quoted) <= short || d.StackDepth() > deepest || !places.MatchString(string(d.StackPointer())) {
			continue
		}
		end := d.InputOffset()
		start := end - int64(len(quoted))
		if texts[d.StackPointer()], err = unquote(text[start:end]); err != nil {
			return nil, nil, problem.Invalid.Errorf("%s: %s", d.StackPointer(), err)
		}
		rest, from = append(rest, text[from:start+1]), end-1
	}
	return append(rest, text[from:]), texts, nil
}
