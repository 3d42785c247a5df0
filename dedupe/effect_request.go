package dedupe

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"net/textproto"
	"slices"
	"strconv"
	"strings"

	"github.com/outrigger-sidecar/outrigger/config"
)

// Request is what is kept of a call: a short digest of each field, and no value. With a digest for each, a refusal
// can name what differs, and a field that is added to ignore is ignored in the recordings that exist already.
type Request struct {
	// Fields are sorted by name.
	Fields []Field `cbor:"1,keyasint,omitempty"`
	// Exact is the digest of the query and body as they were sent.
	Exact uint64 `cbor:"2,keyasint,omitempty"`
	// OwnKey is the digest of any idempotency key in the query or body, even one that is ignored.
	OwnKey uint64 `cbor:"3,keyasint,omitempty"`
}

// Field is one value of a call.
type Field struct {
	_    struct{} `cbor:",toarray"`
	Name string
	Sum  uint64
	// Value is never stored.
	Value string `cbor:"-"`
}

// Call is an HTTP request, whichever door it came by.
type Call struct {
	Method string
	// Path and Query are escaped. Path starts at the provider's base URL.
	Path, Query string
	// Header has canonical names, like an http.Header.
	Header map[string][]string
	Body   []byte
}

// Get returns a header's first value.
func (c *Call) Get(name string) string { return textproto.MIMEHeader(c.Header).Get(name) }

// CredentialHeaders say who is calling. Their values are never stored, even as part of a key.
var CredentialHeaders = []string{"Authorization", "X-Api-Key", "Api-Key", "Apikey", "X-Auth-Token", "X-Access-Token", "Private-Token"}

// accountHeaders say on whose behalf.
var accountHeaders = []string{"Stripe-Account", "Stripe-Context", "Paypal-Auth-Assertion"}

// IsCredential says whether a field is one of the CredentialHeaders.
func IsCredential(field string) bool {
	name, isHeader := strings.CutPrefix(field, "header.")
	return isHeader && slices.Contains(CredentialHeaders, name)
}

// Read digests a call. key has a value for each of the policy's key fields, or is nil if any is missing.
func (c *Call) Read(p *config.Effect) (r Request, key []string) {
	d := digester{policy: p, key: make([]string, len(p.Key)), fields: make([]Field, 0, 8)}
	d.add("path", c.Path)
	for _, names := range [][]string{CredentialHeaders, accountHeaders} {
		for _, name := range names {
			if values := c.Header[name]; len(values) > 0 {
				d.keep("header."+name, strings.Join(values, ","))
			}
		}
	}
	for i, name := range p.Key {
		if header, ok := strings.CutPrefix(name, "header."); ok {
			d.key[i] = strings.Join(c.Header[header], ",")
		}
	}
	d.form("query", c.Query)
	d.body(c)

	if d.rest != 0 {
		d.fields = append(d.fields, Field{Name: manyFields, Sum: d.rest})
	}
	body := sha256.Sum256(c.Body)
	r = Request{Fields: merged(d.fields), Exact: digest(c.Query, string(body[:])), OwnKey: d.ownKey}
	if len(d.key) == 0 || slices.Contains(d.key, "") {
		return r, nil
	}
	return r, d.key
}

// KeyLabel spells a key for people.
func KeyLabel(p *config.Effect, key []string) string {
	shown := slices.Clone(key)
	for i := range key {
		if IsCredential(p.Key[i]) {
			shown[i] = "[hidden]"
		}
	}
	return bounded(strings.Join(shown, ", "))
}

// Value returns what a call has in a field.
func (r *Request) Value(name string) string {
	if i, found := slices.BinarySearchFunc(r.Fields, name, func(f Field, name string) int { return cmp.Compare(f.Name, name) }); found {
		return r.Fields[i].Value
	}
	return ""
}

// Wording ends the name of a field that holds what is left of another once its stamps are taken out.
const Wording = ".(wording)"

// WithWording adds such a field for each that has a stamp and is picked, so that a stamp excuses nothing else in its value.
func (r *Request) WithWording(pick func(name string) bool) Request {
	with := *r
	with.Fields = slices.Clone(r.Fields)
	for _, f := range r.Fields {
		if pick(f.Name) {
			with.Fields = append(with.Fields, Field{Name: f.Name + Wording, Sum: digest(f.Name, Stamp.ReplaceAllString(f.Value, "\x00"))})
		}
	}
	with.Fields = merged(with.Fields)
	return with
}

// stored drops the values.
func (r *Request) stored() Request {
	fields := slices.Clone(r.Fields)
	for i := range fields {
		fields[i].Value = ""
	}
	return Request{fields, r.Exact, r.OwnKey}
}

// DiffersUnder says whether two calls differ in any of some fields, or under one.
func (r *Request) DiffersUnder(other *Request, fields []string) bool {
	return slices.ContainsFunc(r.differences(other), func(name string) bool { return under(fields, name) && !strings.HasSuffix(name, Wording) })
}

func (r *Request) differences(other *Request) (names []string) {
	a, b := r.Fields, other.Fields
	for len(a)+len(b) > 0 {
		switch {
		case len(b) == 0 || len(a) > 0 && a[0].Name < b[0].Name:
			names, a = append(names, a[0].Name), a[1:]
		case len(a) == 0 || b[0].Name < a[0].Name:
			names, b = append(names, b[0].Name), b[1:]
		default:
			if a[0].Sum != b[0].Sum {
				names = append(names, a[0].Name)
			}
			a, b = a[1:], b[1:]
		}
	}
	return names
}

// merged sorts fields, and makes one of those that share a name.
func merged(fields []Field) []Field {
	slices.SortStableFunc(fields, func(a, b Field) int { return cmp.Compare(a.Name, b.Name) })
	out := fields[:0]
	for _, f := range fields {
		if last := len(out) - 1; last >= 0 && out[last].Name == f.Name {
			out[last].Sum, out[last].Value = digest(strconv.FormatUint(out[last].Sum, 16), f.Value), ""
		} else {
			out = append(out, f)
		}
	}
	return out
}

func digest(name, value string) uint64 {
	sum := hashOf(name, value)
	return binary.BigEndian.Uint64(sum[:])
}

// within says whether name is a field, or lies under it.
func within(field, name string) bool {
	return strings.HasPrefix(name, field) && (len(name) == len(field) || name[len(field)] == '.')
}

func under(fields []string, name string) bool {
	return slices.ContainsFunc(fields, func(field string) bool { return within(field, name) })
}
