package redact

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/field"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// Message returns a copy of m that shows its shape, and of its values only the safe ones.
func (p *Policy) Message(m *message.Message) message.Message {
	shown := message.Message{
		Body: p.body(m), ContentType: Label(m.ContentType), Subject: Label(m.Subject), ID: Label(m.ID),
		Key: m.Key, Position: m.Position, Enqueued: m.Enqueued,
	}
	if m.Key != "" && !slices.Contains(p.safe, config.Field{In: config.InKey}) {
		shown.Key = Mask
	}
	for _, h := range m.Headers {
		safe := plumbing[strings.ToLower(h.Name)] || slices.ContainsFunc(p.safe, func(f config.Field) bool {
			return f.In == config.InHeader && strings.EqualFold(f.Path, h.Name)
		})
		if !safe {
			h.Name, h.Value = Key(h.Name), Mask
		}
		shown.Headers = append(shown.Headers, h)
	}
	return shown
}

var plumbing = setOf("content-encoding traceparent ce-specversion")

// Key returns the name of a field or header as it may be shown.
func Key(name string) string {
	if IsData(name) {
		return Mask
	}
	return name
}

// Path is Key for each part of a dotted path. It keeps an array's indexes.
func Path(path string) string {
	keys := field.Keys(path)
	for i, key := range keys {
		if _, err := strconv.ParseUint(key, 10, 8); err != nil {
			keys[i] = strings.ReplaceAll(Key(key), ".", `\.`)
		}
	}
	return strings.Join(keys, ".")
}

// Safe says whether a path into the body is a safe field, or inside one.
func (p *Policy) Safe(path []string) bool {
	return slices.ContainsFunc(p.safePaths, func(safe []string) bool { return startsWith(path, safe) })
}

// LeadsToSafe says whether a path into the body has a safe field inside it.
func (p *Policy) LeadsToSafe(path []string) bool {
	return slices.ContainsFunc(p.safePaths, func(safe []string) bool { return startsWith(safe, path) })
}

func startsWith(path, start []string) bool {
	return len(path) >= len(start) && slices.Equal(path[:len(start)], start)
}

func (p *Policy) body(m *message.Message) []byte {
	text := field.JSON(m.Body)
	switch {
	case len(m.Body) == 0:
		return nil
	case text != "":
		if at, broken := BreaksAt(m.Body); broken {
			return fmt.Appendf(nil, "<%d bytes that are not valid JSON: it breaks at byte %d>", len(m.Body), at)
		}
		return p.appendShape(nil, nil, bytesOf(text))
	case !utf8.Valid(m.Body) || bytes.IndexByte(m.Body, 0) >= 0:
		return fmt.Appendf(nil, "<%d bytes of binary data>", len(m.Body))
	case strings.HasPrefix(strings.ToLower(m.ContentType), "application/x-www-form-urlencoded") && looksLikeForm(textOf(m.Body)):
		return p.form(textOf(m.Body))
	}
	return fmt.Appendf(nil, "<%d bytes of text that is not a JSON object or array>", len(m.Body))
}

// BreaksAt says where a body stops being one JSON value, if it does.
func BreaksAt(body []byte) (offset int64, broken bool) {
	d := decoderOf(field.TrimBOM(body))
	_, err := d.ReadValue()
	end := d.InputOffset()
	if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return bad.ByteOffset, true
	}
	_, more := d.ReadToken()
	return end, err != nil || !errors.Is(more, io.EOF)
}

// decoderOf reads JSON in place.
func decoderOf(text []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// A shape is for reading, so it leaves out the rest of what is long or deep.
const (
	maxItems = 20
	maxKeys  = 200
	maxDepth = 16
	maxShape = 64 << 10
	// maxSafe is the longest value that is shown, even if it is safe.
	maxSafe = 1 << 20
)

func (p *Policy) form(text string) []byte {
	var pairs []string
	for pair := range strings.SplitSeq(text, "&") {
		if len(pairs) == maxKeys {
			pairs = append(pairs, ellipsis)
			break
		}
		escaped, _, paired := strings.Cut(pair, "=")
		switch name, _ := url.QueryUnescape(escaped); {
		case !paired:
			pair = Mask
		case !p.Safe([]string{name}) || len(pair) > maxSafe:
			pair = Key(name) + "=" + Mask
		}
		pairs = append(pairs, pair)
	}
	return []byte(strings.Join(pairs, "&"))
}

// Value returns the JSON at a path in a body, with each value that is not safe replaced by its type.
func (p *Policy) Value(path []string, v gjson.Result) string {
	return string(p.appendShape(nil, slices.Clip(path), bytesOf(v.Raw)))
}

// appendShape leaves gjson out of the values, since that would unescape each string.
func (p *Policy) appendShape(b []byte, path []string, v jsontext.Value) []byte {
	kind := v.Kind()
	switch {
	case p.Safe(path) && len(v) <= maxSafe, kind == 'n', len(v) == 0:
		return append(b, bytes.TrimSpace(v)...)
	case kind == '"':
		return append(b, `"<string>"`...)
	case kind == '0':
		return append(b, `"<number>"`...)
	case kind != '{' && kind != '[':
		return append(b, `"<boolean>"`...)
	case len(path) >= maxDepth:
		return append(b, `"<nested deeper>"`...)
	}
	brackets, most, more := "[]", maxItems, `,"<%d more>"`
	if kind == '{' {
		brackets, most, more = "{}", maxKeys, `,"…":"<%d more>"`
	}
	b = append(b, brackets[0])
	d, n, left := decoderOf(v), 0, 0
	_, _ = d.ReadToken()
	for d.PeekKind() != jsontext.Kind(brackets[1]) {
		var name jsontext.Value
		if kind == '{' {
			name, _ = d.ReadValue()
		}
		child, err := d.ReadValue()
		if err != nil {
			break
		}
		if n >= most || n > 0 && len(b) > maxShape {
			left++
			continue
		}
		if n > 0 {
			b = append(b, ',')
		}
		inner := append(path, strconv.Itoa(n)) //nolint:gocritic // each child's path replaces the last
		if kind == '{' {
			inner[len(path)] = gjson.Parse(textOf(name)).Str
			b, _ = jsontext.AppendQuote(b, p.Name(inner))
			b = append(b, ':')
		}
		b, n = p.appendShape(b, inner, child), n+1
	}
	if left > 0 {
		b = fmt.Appendf(b, more, left)
	}
	return append(b, brackets[1])
}

// Name returns the last key of a path into the body, as it may be shown.
func (p *Policy) Name(path []string) string {
	name := path[len(path)-1]
	if len(name) <= maxSafe && (p.Safe(path) || p.LeadsToSafe(path)) {
		return name
	}
	return Key(name)
}
