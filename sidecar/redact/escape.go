package redact

import (
	"html"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// unescape undoes the escapes of JSON, URLs, HTML and string literals, in any mix and
// however broken, so that a value and its echo are spelled alike. The libraries each refuse such text.
func unescape(s string) string {
	const layers = 3
	for range layers {
		if strings.IndexByte(s, '\\') < 0 && strings.IndexByte(s, '%') < 0 && strings.IndexByte(s, '&') < 0 {
			break
		}
		plain := html.UnescapeString(unescapeOnce(s))
		if plain == s {
			break
		}
		s = plain
	}
	return s
}

func unescapeOnce(s string) string {
	b := make([]byte, 0, len(s))
	for len(s) > 0 {
		n := 1
		if r, ok := hexAfter(s, `\u`, 4); ok {
			n = 6
			if low, ok := hexAfter(s[n:], `\u`, 4); ok && utf16.IsSurrogate(r) {
				r, n = utf16.DecodeRune(r, low), 12
			}
			b = utf8.AppendRune(b, r)
		} else if c, ok := hexAfter(s, `\x`, 2); ok {
			b, n = append(b, byte(c)), 4
		} else if c, ok := hexAfter(s, "%", 2); ok {
			b, n = append(b, byte(c)), 3
		} else if len(s) > 1 && s[0] == '\\' && strings.IndexByte(`"'\/`, s[1]) >= 0 { //nolint:gocritic // the first branch declares its own variables
			b, n = append(b, s[1]), 2
		} else if len(s) > 1 && s[0] == '\\' && strings.IndexByte("nrt", s[1]) >= 0 {
			b, n = append(b, ' '), 2
		} else {
			b = append(b, s[0])
		}
		s = s[n:]
	}
	return textOf(b)
}

func hexAfter(s, prefix string, digits int) (rune, bool) {
	if len(s) < len(prefix)+digits || s[0] != prefix[0] || !strings.HasPrefix(s, prefix) {
		return 0, false
	}
	n, err := strconv.ParseUint(s[len(prefix):][:digits], 16, 16)
	return rune(n), err == nil
}
