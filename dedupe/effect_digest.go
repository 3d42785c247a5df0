package dedupe

import (
	"bytes"
	"encoding/json/jsontext"
	"io"
	"mime"
	"mime/multipart"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/field"
)

const (
	// The fields past maxFields share one digest.
	maxFields  = 256
	manyFields = "the fields past the first 256"
	maxDepth   = 32
)

// digester reads a call into fields, and picks out its key on the way.
type digester struct {
	policy *config.Effect
	key    []string
	fields []Field
	count  int
	rest   uint64
	ownKey uint64
}

func (d *digester) add(name, value string) {
	for i, wanted := range d.policy.Key {
		switch {
		case !within(wanted, name):
		case d.key[i] == "" && name == wanted:
			d.key[i] = value
		default:
			d.key[i] = bounded(d.key[i] + " " + name[len(wanted):] + "=" + strconv.Quote(value))
		}
	}
	d.keep(name, value)
}

func (d *digester) keep(name, value string) {
	if last := name[strings.LastIndexByte(name, '.')+1:]; strings.Contains(strings.ToLower(last), "idempoten") {
		d.ownKey += digest(name, value)
	}
	switch d.count++; {
	case under(d.policy.Ignore, name):
	case d.count > maxFields:
		d.rest += digest(name, value)
	default:
		d.fields = append(d.fields, Field{Name: name, Sum: digest(name, value), Value: value})
	}
}

func (d *digester) body(c *Call) {
	if len(c.Body) == 0 {
		return
	}
	if field.JSON(c.Body) != "" {
		if text := jsontext.Value(field.TrimBOM(c.Body)); text.IsValid(lenient) {
			d.json(jsontext.NewDecoder(bytes.NewBuffer(text), lenient), "body", 0)
			return
		}
	}
	switch kind, params, _ := mime.ParseMediaType(c.Get("Content-Type")); {
	case kind == "application/x-www-form-urlencoded":
		d.form("body", string(c.Body))
	case kind == "multipart/form-data" && d.multipart(multipart.NewReader(bytes.NewReader(c.Body), params["boundary"])):
	default:
		d.text(string(c.Body))
	}
}

// Stamp matches what looks like a time or a nonce: a clock time, Unix time, a UUID, or a long run of hex digits or of letters and digits.
var Stamp = regexp.MustCompile(`(?:\d{4}-\d\d-\d\d[T ]|[A-Z][a-z]{2},? (?:\d\d [A-Z][a-z]{2}|[A-Z][a-z]{2} \d\d) \d{4} )?\d\d:\d\d:\d\d(?:\.\d+)?| m=[+-][\d.]+|` +
	`\b[12]\d{9}(?:\d{3}){0,3}(?:\.\d+)?\b|` +
	`[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}|[[:alnum:]]{20,}|[[:xdigit:]]{16,}`)

// text adds a body of any other kind, such as XML, with each stamp as a field of its own.
func (d *digester) text(body string) {
	const longest = 64 << 10
	if n := 0; len(body) <= longest {
		body = Stamp.ReplaceAllStringFunc(body, func(stamp string) string {
			n++
			d.keep("body.stamp"+strconv.Itoa(n), stamp)
			return "\x00"
		})
	}
	d.add("body", body)
}

var lenient = jsontext.AllowInvalidUTF8(true)

// json adds each leaf of a value that is known to be valid.
func (d *digester) json(in *jsontext.Decoder, name string, depth int) {
	kind := in.PeekKind()
	if (kind == '{' || kind == '[') && depth == maxDepth {
		raw, _ := in.ReadValue()
		d.add(name, string(raw))
		return
	}
	token, _ := in.ReadToken()
	if kind == 'n' {
		d.keep(name, "null")
		return
	}
	if kind != '{' && kind != '[' {
		d.add(name, token.String())
		return
	}
	n := 0
	for ; in.PeekKind() != '}' && in.PeekKind() != ']'; n++ {
		key := strconv.Itoa(n)
		if kind == '{' {
			token, _ = in.ReadToken()
			key = strings.ReplaceAll(token.String(), ".", `\.`)
		}
		d.json(in, bounded(name+"."+key), depth+1)
	}
	if _, _ = in.ReadToken(); n == 0 {
		d.keep(name, kind.String())
	}
}

func (d *digester) form(place, text string) {
	unescape := func(s string) string {
		if plain, err := url.QueryUnescape(s); err == nil {
			return plain
		}
		return s
	}
	for pair := range strings.SplitSeq(text, "&") {
		switch name, value, named := strings.Cut(pair, "="); {
		case named:
			d.add(bounded(place+"."+config.Dotted(unescape(name))), unescape(value))
		// Names are stored, and a bare word may be a secret.
		case pair != "":
			d.add(place, pair)
		}
	}
}

// multipart leaves out the boundary, which is new on every call.
func (d *digester) multipart(in *multipart.Reader) (whole bool) {
	for {
		part, err := in.NextRawPart()
		if err != nil {
			return err == io.EOF //nolint:errorlint // a wrapped EOF is a body that broke off
		}
		value, err := io.ReadAll(part)
		if err != nil {
			return false
		}
		d.add(bounded("body."+config.Dotted(part.FormName())), part.FileName()+string(value))
	}
}
