package effects

import (
	"maps"
	"net/http"
	"regexp"
	"slices"

	"github.com/outrigger-sidecar/outrigger/dedupe"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

var secretHeader = regexp.MustCompile(`(?i)cookie|authoriz|authentication|token|secret|api-?key|session`)

// Record makes a recording of an answer, without the headers that belong to one connection or may hold a credential.
func Record(status int, header http.Header, body []byte, maxSize int64) *dedupe.Answer {
	if int64(len(body)) > maxSize {
		return &dedupe.Answer{Status: status, TooLarge: true}
	}
	a := &dedupe.Answer{Status: status, Body: body, Headers: make([]message.Header, 0, len(header))}
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if name == "Content-Length" || isHopByHop(header, name) || name != "Content-Type" && name != "Date" && secretHeader.MatchString(name) {
			continue
		}
		for _, value := range header[name] {
			a.Headers = append(a.Headers, message.Header{Name: name, Value: value})
		}
	}
	return a
}
