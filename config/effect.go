package config

import (
	"slices"
	"strings"
	"time"
)

// MaxEffectSize is the most that an effect's max_size can be.
const MaxEffectSize = 16 << 20

// Effect is a provider behind the effects proxy or, with no To, a kind of effect that the app reports through the API.
type Effect struct {
	Name string
	// To has no query, and its path no final slash.
	To Target
	// Listen, if set, is an address at whose root the provider is also served.
	Listen string
	// Key and Ignore name fields of a call: body.PATH, query.NAME, header.Canonical-Name or path.
	Key, Ignore []string
	// FormerKeys stands in for the store's list of what Key has been, if that is damaged. It is nil unless given.
	FormerKeys [][]string
	// PassUnkeyed forwards, unprotected, a call that has no key and cannot be tied to its event.
	PassUnkeyed bool
	// Pass lists the paths whose calls are forwarded as reads, whatever their method.
	Pass []string

	// Idempotent says that the provider acts once for each value of IdempotencyHeader, within KeyWindow.
	Idempotent        bool
	IdempotencyHeader string
	KeyWindow         time.Duration
	// Lookup is a path and query under To, with placeholders, or empty.
	Lookup Secret
	// LookupFor lists the paths of the calls that Lookup knows of. A star stands for one segment.
	LookupFor []string
	// ResendUnknown repeats an effect that nothing else can settle, instead of holding it for a person.
	ResendUnknown bool

	// Timeout bounds a call to the provider, and is the default lease in the API.
	Timeout time.Duration
	// MaxLatency is the median past which the provider counts as slow.
	MaxLatency time.Duration
	// Rate is the most calls a second, or zero for no limit.
	Rate    float64
	MaxSize int64
	// Keep is the least time that a recording lasts after its last use.
	Keep time.Duration
}

// The placeholders of a lookup.
const (
	LookupProviderKey = "{idempotency_key}"
	LookupKey         = "{key}"
)

// DefaultEffect returns an effect with every default, and no To.
func DefaultEffect(name string) Effect {
	return Effect{
		Name: name, IdempotencyHeader: "Idempotency-Key", KeyWindow: 23 * time.Hour,
		Timeout: 30 * time.Second, MaxLatency: 15 * time.Second, MaxSize: 4 << 20, Keep: 7 * day,
	}
}

// Proxied says whether the effect has a provider.
func (e *Effect) Proxied() bool { return e.To != Target{} }

// LooksUp says whether the lookup knows of the calls to a path. A lookup of charges would misjudge a refund.
func (e *Effect) LooksUp(callPath string) bool {
	return slices.ContainsFunc(e.LookupFor, func(pattern string) bool {
		return slices.EqualFunc(strings.Split(pattern, "/"), strings.Split(callPath, "/"), func(want, got string) bool { return want == "*" || want == got })
	})
}

var formBrackets = strings.NewReplacer("[]", "", "[", ".", "]", "")

// Dotted spells a form's name, such as metadata[order_id], as a path.
func Dotted(name string) string {
	if !strings.Contains(name, "[") {
		return name
	}
	return formBrackets.Replace(name)
}
