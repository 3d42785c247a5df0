package deadletter

import (
	"bytes"
	"encoding/json/jsontext"
	"slices"

	"github.com/outrigger-sidecar/outrigger/sidecar/field"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// Masking takes several times the longest value in a body, so it is given a body past the default max_size without its long ones.
const hugeBody, longValue = 16 << 20, 1 << 20

// abridged returns a message of the same shape, which is m unless that is huge JSON with long strings.
func abridged(m *message.Message) *message.Message {
	if len(m.Body) <= hugeBody || !isJSON(m.Body) {
		return m
	}
	body := field.TrimBOM(m.Body)
	var parts [][]byte
	var from int64
	d := jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for end := error(nil); end == nil; {
		var quoted jsontext.Value
		if d.PeekKind() != '"' {
			_, end = d.ReadToken()
		} else if quoted, end = d.ReadValue(); len(quoted) > longValue {
			parts, from = append(parts, body[from:d.InputOffset()-int64(len(quoted))], []byte(`"…"`)), d.InputOffset()
		}
	}
	if parts == nil {
		return m
	}
	short := *m
	short.Body = slices.Concat(append(parts, body[from:])...)
	return &short
}

// echoable returns what an answer to m is masked against. If some of the body is left out, the rest is made to look
// binary, for which every word is masked that errors do not use of their own accord.
func echoable(m *message.Message) *message.Message {
	if m == nil || len(m.Body) <= hugeBody {
		return m
	}
	short := *abridged(m)
	switch {
	case len(short.Body) < len(m.Body):
	case isJSON(m.Body):
		return m
	default:
		short.Body = m.Body[:longValue]
	}
	short.Body = append(slices.Clip(short.Body), 0xff)
	return &short
}
