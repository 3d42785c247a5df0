package redact

import (
	"encoding/base64"
	"strings"
	"unicode/utf8"

	"github.com/outrigger-sidecar/outrigger/sidecar/field"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// eachValue visits all the text in a message that is data, and not the names that its schema gives to data.
func eachValue(m *message.Message, visit func(string)) {
	const maxNesting = 3
	for _, h := range m.Headers {
		valuesIn(h.Value, maxNesting, visit)
	}
	visit(m.Key)
	visit(m.Subject)
	visit(m.ID)
	if text := field.JSON(m.Body); text != "" {
		jsonValues(text, maxNesting, visit)
		return
	}
	text := textOf(m.Body)
	if looksLikeForm(text) {
		for pair := range strings.SplitSeq(text, "&") {
			name, value, _ := strings.Cut(pair, "=")
			visitKey(name, unescape, visit)
			valuesIn(value, maxNesting, visit)
		}
		return
	}
	for piece := range strings.FieldsFuncSeq(text, func(r rune) bool { return r < ' ' || strings.ContainsRune(`<>,;|"`, r) }) {
		valuesIn(piece, maxNesting, visit)
	}
}

// valuesIn looks inside a value too, since envelopes carry JSON as a string or as base64.
func valuesIn(value string, nesting int, visit func(string)) {
	if nesting > 0 && strings.HasPrefix(value, `{"`) {
		jsonValues(value, nesting-1, visit)
		return
	}
	inPieces(value, unescape, visit)
	const shortest = 8
	if nesting > 0 && len(value) >= shortest && len(value)%4 == 0 && mayBeBase64(value) && !isLongText(value, false) {
		if plain, err := base64.StdEncoding.DecodeString(value); err == nil && utf8.Valid(plain) {
			valuesIn(textOf(plain), nesting-1, visit)
		}
	}
}

// mayBeBase64 tries only the start, which spares nearly every value the decoding.
func mayBeBase64(value string) bool {
	var start [3]byte
	_, err := base64.StdEncoding.Decode(start[:], []byte(value[:4]))
	return err == nil && start[0] >= ' ' && start[1] >= '\n' && start[2] >= '\n' && (start[0] >= 0xc2 || start[0]|start[1] < utf8.RuneSelf)
}

// jsonValues reads only the quotes, because the bodies that fail are often not valid JSON.
func jsonValues(text string, nesting int, visit func(string)) {
	for text != "" {
		var between string
		between, text, _ = strings.Cut(text, `"`)
		if bare := strings.Trim(between, "{}[]:,.-0123456789 \t\r\n"); bare != "" && bare != "true" && bare != "false" && bare != "null" {
			inPieces(bare, unescape, visit)
		}
		end, escaped := 0, false
		for ; end < len(text) && text[end] != '"'; end++ {
			if text[end] == '\\' {
				end, escaped = end+1, true
			}
		}
		value, unquote := text[:min(end, len(text))], func(s string) string { return s }
		if text = text[min(end+1, len(text)):]; escaped {
			unquote = unescapeOnce
		}
		switch {
		case text != "" && text[0] == ':' || strings.HasPrefix(text, " :"):
			visitKey(value, unquote, visit)
		case escaped && isLongText(value, true):
			inPieces(value, func(s string) string { return unescape(unescapeOnce(s)) }, visit)
		default:
			valuesIn(unquote(value), nesting, visit)
		}
	}
}

func visitKey(key string, unescape func(string) string, visit func(string)) {
	if len(key) > pieceSize {
		inPieces(key, unescape, visit)
	} else if key = unescape(key); IsData(key) {
		visit(key)
	}
}

// IsData says whether the name of a field or header is itself data, as in a map keyed by email address or ID.
func IsData(name string) bool {
	const longest = 48
	plain := len(name) <= longest
	for i := 0; plain && i < len(name); i++ {
		plain = name[i]-'a' < 26 || name[i] == '_'
	}
	if plain {
		return false
	}
	if len(name) > longest || !utf8.ValidString(name) || strings.ContainsAny(name[1:], "@/=?,") {
		return true
	}
	l := newLine(name)
	spaced, digits := strings.Contains(name, " "), 0
	for i, w := range l.words {
		r, _ := utf8.DecodeRuneInString(w.folded)
		switch {
		case runeKind(r) != digit:
			if spaced && (!w.common || w.ideograph()) {
				return true
			}
		// address2, line_1 and sha256 are names. 42 and user_42 are not.
		case i == 0, len(w.folded) > 1 && !technical[l.words[i-1].folded+w.folded]:
			return true
		default:
			digits++
		}
	}
	return digits > 1 || digits == 0 && len(l.words) > 0 && isID(name, l.words)
}

func looksLikeForm(text string) bool {
	name, value, found := strings.Cut(text, "=")
	return found && name != "" && strings.Trim(value, "=") != "" && !strings.ContainsAny(strings.TrimSpace(text), " \t\r\n\"<{\x00")
}
