package inbox

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
)

// Pattern is where the inboxes are served.
const Pattern = "POST /v1/routes/{route}/messages"

// Door is one route's inbox, with its limits.
type Door struct {
	Inbox   *Inbox
	MaxSize int64
	// Accepting returns why a post must be refused just now, or nil.
	Accepting func() error
}

// Handler takes posts for the routes that it maps by name.
type Handler map[string]Door

// patience bounds both a slow sender and a slow store.
const patience = 30 * time.Second

var errSlowStore = errors.New("the store did not take the message in time; post it again with the same Idempotency-Key")

func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h.post(w, r); err != nil {
		problem.Write(w, err)
		return
	}
	w.WriteHeader(http.StatusAccepted)
}

func (h Handler) post(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("route")
	door, found := h[name]
	switch {
	case len(h) == 0:
		return problem.NotFound.Errorf("no route reads the inbox; give one \"from: inbox\"")
	case !found:
		return problem.NotFound.Unknown("inbox route", name, slices.Sorted(maps.Keys(h)))
	}
	if err := door.Accepting(); err != nil {
		return problem.Unavailable.Errorf("%s", err)
	}
	reader := bodyReader{Door: door, w: w, r: r}
	defer reader.release()
	body, err := reader.read()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(r.Context(), patience, errSlowStore)
	defer cancel()
	m := message.Message{Body: body, ContentType: r.Header.Get("Content-Type"), Headers: headersOf(r.Header)}
	if err := door.Inbox.Post(ctx, m); err != nil {
		return problem.Unavailable.Errorf("%s", err)
	}
	return nil
}

// ofThePost holds the headers that describe the post and not the message. The poster's credentials are never stored.
var ofThePost = map[string]bool{
	"Accept": true, "Accept-Encoding": true, "Accept-Language": true, "Authorization": true, "Connection": true,
	"Content-Length": true, "Content-Type": true, "Cookie": true, "Expect": true, "Keep-Alive": true,
	"Proxy-Authorization": true, "Sec-Fetch-Mode": true, "Te": true, "Upgrade": true, "Http2-Settings": true, "User-Agent": true,
}

func headersOf(h http.Header) (headers []message.Header) {
	for _, name := range slices.Sorted(maps.Keys(h)) {
		for _, value := range h[name] {
			if !ofThePost[name] {
				headers = append(headers, message.Header{Name: name, Value: value})
			}
		}
	}
	return headers
}
