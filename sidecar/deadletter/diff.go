package deadletter

import (
	"bytes"
	"encoding/json/jsontext"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/outrigger-sidecar/outrigger/sidecar/field"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/redact"
	"github.com/outrigger-sidecar/outrigger/sidecar/spool"
)

// Diff is what a repair changes in one letter's body.
type Diff struct {
	Letter   string `json:"letter"`
	Revision int    `json:"revision" doc:"The new one."`
	Edits    []Edit `json:"edits"`
	More     int    `json:"more" doc:"Edits beyond those listed."`
	// ShapeOnly keeps a diff from confirming guesses at masked values.
	ShapeOnly bool `json:"shape_only" doc:"Masked values were not compared, so there may be edits that are not listed."`
	TooLarge  bool `json:"too_large,omitzero" required:"false" doc:"That is because of the bodies' size, whoever asks."`
}

// Edit is one place where two bodies differ. Before and After are JSON, and empty where there is nothing.
type Edit struct {
	Path   string `json:"path" doc:"A JSON Pointer. Empty for the whole body."`
	Before string `json:"before"`
	After  string `json:"after"`
}

// sight is how much a diff may tell of masked values.
type sight int

const (
	// blind compares shapes, comparing also says which values differ, and revealing shows them.
	blind sight = iota
	comparing
	revealing
)

type differ struct {
	Diff
	policy *redact.Policy
	sight  sight
	patch  *patch
}

func (d *differ) between(old, fixed *message.Message) Diff {
	if d.TooLarge = unwieldy(old.Body) || unwieldy(fixed.Body); d.TooLarge {
		d.sight = blind
	}
	d.ShapeOnly = d.sight == blind && d.patch == nil || d.TooLarge
	before, after := old.Body, fixed.Body
	structured := isJSON(before) && isJSON(after)
	if d.sight == blind || d.sight == comparing && !structured {
		before, after = d.policy.Message(old).Body, d.policy.Message(fixed).Body
	}
	switch {
	case structured:
		d.walk(nil, gjson.Parse(field.JSON(before)), gjson.Parse(field.JSON(after)))
	case d.sight == blind || !bytes.Equal(old.Body, fixed.Body):
		d.Edits = []Edit{{Before: string(before), After: string(after)}}
	}
	return d.Diff
}

// unwieldy says whether a body is too large to compare value by value, each of which takes some hundred bytes.
func unwieldy(body []byte) bool {
	const mostValues = 250_000
	return len(body) > spool.Large || bytes.Count(body, []byte(",")) > mostValues
}

func (d *differ) walk(path []string, a, b gjson.Result) {
	const maxDepth, maxEdits = 16, 50
	path = slices.Clip(path)
	switch deep := len(path) == maxDepth; {
	case !deep && a.IsObject() && b.IsObject():
		was, now := a.Map(), b.Map()
		for _, side := range []gjson.Result{a, b} {
			side.ForEach(func(key, _ gjson.Result) bool {
				if was[key.Str].Exists() || now[key.Str].Exists() {
					d.walk(append(path, key.Str), was[key.Str], now[key.Str])
				}
				delete(was, key.Str)
				delete(now, key.Str)
				return true
			})
		}
	case !deep && a.IsArray() && b.IsArray():
		was, now := a.Array(), b.Array()
		n := max(len(was), len(now))
		was, now = append(was, make([]gjson.Result, n-len(was))...), append(now, make([]gjson.Result, n-len(now))...)
		for i := range n {
			d.walk(append(path, strconv.Itoa(i)), was[i], now[i])
		}
	case same(a, b) && (d.sight != blind || d.policy.Safe(path) || !d.patch.writes(path)):
	case len(d.Edits) == maxEdits:
		d.More++
	default:
		d.Edits = append(d.Edits, Edit{d.pointer(path), d.text(path, a), d.text(path, b)})
	}
}

func same(a, b gjson.Result) bool {
	return a.Raw == b.Raw || a.Type == gjson.String && b.Type == gjson.String && a.Str == b.Str
}

func (d *differ) pointer(path []string) string {
	var b strings.Builder
	for i, key := range path {
		if d.sight == comparing && !isIndex(key) {
			key = d.policy.Name(path[:i+1])
		}
		b.WriteString("/" + escapeKey.Replace(key))
	}
	return b.String()
}

func (d *differ) text(path []string, v gjson.Result) string {
	if v.Exists() && d.sight == comparing {
		v.Raw = d.policy.Value(path, v)
	}
	text := jsontext.Value(v.Raw)
	_ = text.Compact()
	return string(text)
}
