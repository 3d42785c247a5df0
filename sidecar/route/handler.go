package route

import (
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// Handler is the version that the consumer last gave, and when.
type Handler struct {
	Version string
	Heard   time.Time
}

func (h *Handler) note(o *message.Outcome, now time.Time) {
	if o.Ending == message.Answered && o.HandlerVersion != "" {
		*h = Handler{o.HandlerVersion, now}
	}
}

// Handler returns the zero Handler if no answer has had a version since the start.
func (r *Route) Handler() Handler {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.handler
}
