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
		return []byte(p.Value(nil, gjson.Parse(text)))
	case !utf8.Valid(m.Body) || bytes.IndexByte(m.Body, 0) >= 0:
		return fmt.Appendf(nil, "<%d bytes of binary data>", len(m.Body))
	case strings.HasPrefix(strings.ToLower(m.ContentType), "application/x-www-form-urlencoded") && looksLikeForm(string(m.Body)):
		return p.form(string(m.Body))
	}
	return fmt.Appendf(nil, "<%d bytes of text that is not a JSON object or array>", len(m.Body))
}

// BreaksAt says where a body stops being one JSON value, if it does.
func BreaksAt(body []byte) (offset int64, broken bool) {
	d := jsontext.NewDecoder(bytes.NewBuffer(field.TrimBOM(body)), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	_, err := d.ReadValue()
	end := d.InputOffset()
	if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return bad.ByteOffset, true
	}
	_, more := d.ReadToken()
	return end, err != nil || !errors.Is(more, io.EOF)
}

// A shape is for reading, so it leaves out the rest of what is long or deep.
const (
	maxItems = 20
	maxKeys  = 200
	maxDepth = 16
	maxShape = 64 << 10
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
		case !p.Safe([]string{name}):
			pair = Key(name) + "=" + Mask
		}
		pairs = append(pairs, pair)
	}
	return []byte(strings.Join(pairs, "&"))
}

// Value returns the JSON at a path in a body, with each value that is not safe replaced by its type.
func (p *Policy) Value(path []string, v gjson.Result) string {
	return string(p.appendShape(nil, slices.Clip(path), v))
}

func (p *Policy) appendShape(b []byte, path []string, v gjson.Result) []byte {
	switch {
	case p.Safe(path), v.Type == gjson.Null:
		return append(b, strings.TrimSpace(v.Raw)...)
	case v.Type == gjson.String:
		return append(b, `"<string>"`...)
	case v.Type == gjson.Number:
		return append(b, `"<number>"`...)
	case v.Type != gjson.JSON:
		return append(b, `"<boolean>"`...)
	case len(path) >= maxDepth:
		return append(b, `"<nested deeper>"`...)
	}
	brackets, most := "[]", maxItems
	if v.IsObject() {
		brackets, most = "{}", maxKeys
	}
	b = append(b, brackets[0])
	n, left := 0, 0
	v.ForEach(func(key, child gjson.Result) bool {
		if n >= most || n > 0 && len(b) > maxShape {
			left++
			return true
		}
		if n > 0 {
			b = append(b, ',')
		}
		inner := append(path, strconv.Itoa(n)) //nolint:gocritic // each child's path replaces the last
		if v.IsObject() {
			inner[len(path)] = key.Str
			b, _ = jsontext.AppendQuote(b, p.Name(inner))
			b = append(b, ':')
		}
		b, n = p.appendShape(b, inner, child), n+1
		return true
	})
	switch {
	case left > 0 && v.IsObject():
		b = fmt.Appendf(b, `,"…":"<%d more>"`, left)
	case left > 0:
		b = fmt.Appendf(b, `,"<%d more>"`, left)
	}
	return append(b, brackets[1])
}

// Name returns the last key of a path into the body, as it may be shown.
func (p *Policy) Name(path []string) string {
	if p.Safe(path) || p.LeadsToSafe(path) {
		return path[len(path)-1]
	}
	return Key(path[len(path)-1])
}
