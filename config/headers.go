package config

import (
	"errors"
	"mime"
	"net/textproto"
	"regexp"
	"slices"
	"strings"
)

var headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")

// reservedHeaders frame the call, belong to one connection, or are set by us for each message.
var reservedHeaders = []string{
	"Host", "Content-Length", "Expect",
	"Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection",
	"Te", "Trailer", "Transfer-Encoding", "Upgrade",
	"Idempotency-Key", "Traceparent", "Tracestate",
}

func (r *Route) readHeaders(v value) {
	if !v.isMapping() {
		return
	}
	for _, e := range v.entries {
		header := Header{Name: textproto.CanonicalMIMEHeaderKey(e.key)}
		refuse := func(why string) { v.failAt(e.origin, "", e.describe("header")+" "+why) }
		switch {
		case e.value.kind == omitted:
		case !headerName.MatchString(e.key) || e.value.kind == null:
			refuse(`needs a name and a value; write it as in "X-Api-Key: value", with quotes around a value that holds a comma`)
		case header.Name == "Content-Type":
			refuse("comes from each message; set content_type for messages that carry none")
		case slices.Contains(reservedHeaders, header.Name) || strings.HasPrefix(header.Name, "Outrigger-"):
			refuse("is Outrigger's to set; remove it")
		case r.hasHeader(header.Name):
			refuse("is repeated, since case does not count; keep one")
		default:
			private(&header.Value, anyText)(v.enter(e))
			r.Headers = append(r.Headers, header)
		}
	}
}

func (r *Route) hasHeader(name string) bool {
	return slices.ContainsFunc(r.Headers, func(h Header) bool { return h.Name == name })
}

func parseToken(text string) (Secret, error) {
	if strings.HasPrefix(strings.ToLower(text), "bearer ") {
		return "", errors.New(`starts with "Bearer"; give the token alone`)
	}
	return Secret(text), nil
}

func parseContentType(text string) (string, error) {
	if mediaType, _, err := mime.ParseMediaType(text); err != nil || !strings.Contains(mediaType, "/") {
		return "", errors.New("not a media type; write it as in application/json")
	}
	return text, nil
}

func parseHeaderName(text string) (string, error) {
	if !headerName.MatchString(text) {
		return "", errors.New("not a header's name; write it as in X-Request-Id")
	}
	return textproto.CanonicalMIMEHeaderKey(text), nil
}
