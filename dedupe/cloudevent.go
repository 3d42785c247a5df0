package dedupe

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/outrigger-sidecar/outrigger/sidecar/field"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// cloudEvent holds the CloudEvents attributes that we use.
type cloudEvent struct {
	specVersion, source, id, kind, time, traceparent string
}

func readCloudEvent(m *message.Message) cloudEvent {
	var ce cloudEvent
	for _, h := range m.Headers {
		ce.set(field.Attribute(h.Name), h.Value)
	}
	if ce.source != "" && ce.id != "" {
		return ce
	}
	body := field.JSON(m.Body)
	if !strings.Contains(body, "specversion") {
		return cloudEvent{}
	}
	// Walking the data costs more than all else that is done to a large event, and the attributes mostly come before it.
	ce = cloudEvent{}
	rest := body
	gjson.Parse(body[:min(len(body), headSize)]).ForEach(func(key, value gjson.Result) bool {
		if value.Type == gjson.JSON {
			if rest = body[value.Index:]; key.Str == "data" && ce.kind != "" {
				rest = skipData(rest)
			}
		}
		return value.Type != gjson.JSON && ce.take(key, value)
	})
	if len(rest) == len(body) || ce.mayBeIn(rest) {
		ce = cloudEvent{}
		gjson.Parse(body).ForEach(ce.take)
	}
	if ce.specVersion == "" {
		return cloudEvent{}
	}
	return ce
}

// headSize is where the search for the start of an event's data ends.
const headSize = 512

// skipData takes an event from its data on, and returns the part that could hold an attribute. Only the data may be an
// object or an array, so a large event that ends with one has no more. Its tail is left for producers that break that rule.
func skipData(rest string) string {
	const small, tail = 16 << 10, 2 << 10
	last := strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(rest), "}"))
	if len(rest) > small && (strings.HasSuffix(last, "}") || strings.HasSuffix(last, "]")) {
		return rest[len(rest)-tail:]
	}
	return rest
}

var attributes = [...]string{"specversion", "source", "id", "type", "time", "traceparent"}

// fields are in the order of attributes.
func (ce *cloudEvent) fields() [len(attributes)]*string {
	return [...]*string{&ce.specVersion, &ce.source, &ce.id, &ce.kind, &ce.time, &ce.traceparent}
}

// set keeps the first value of an attribute that is given twice.
func (ce *cloudEvent) set(attribute, value string) {
	if i := slices.Index(attributes[:], attribute); i >= 0 && *ce.fields()[i] == "" {
		*ce.fields()[i] = value
	}
}

func (ce *cloudEvent) take(key, value gjson.Result) bool {
	if value.Type != gjson.JSON {
		ce.set(key.Str, field.Text(value))
	}
	return true
}

// mayBeIn says whether text could hold an attribute that is still missing.
func (ce *cloudEvent) mayBeIn(text string) bool {
	if !ce.valid() || ce.specVersion == "" {
		return true
	}
	for i, value := range ce.fields() {
		if *value == "" && strings.Contains(text, `"`+attributes[i]+`"`) {
			return true
		}
	}
	return false
}

func (ce *cloudEvent) valid() bool { return ce.source != "" && ce.id != "" }

// name joins id and source. The source's own "@" is escaped as in a URI, so no two pairs give one name.
func (ce *cloudEvent) name() string {
	return ce.id + "@" + strings.ReplaceAll(strings.ReplaceAll(ce.source, "%", "%25"), "@", "%40")
}

// complete fills in what the route's fields left empty.
func (ce *cloudEvent) complete(e *message.Event) {
	if e.Type == "" {
		e.Type = bounded(ce.kind)
	}
	if e.Created.IsZero() && ce.time != "" {
		e.Created = field.Time(ce.time)
	}
	if e.Trace.IsZero() {
		e.Trace = message.ParseTrace(ce.traceparent)
	}
}
