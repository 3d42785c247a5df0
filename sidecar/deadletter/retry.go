package deadletter

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/audit"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/route"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/stream"
)

// Retry ends the backoff of waiting messages. Their calls count as attempts, like any other.
func (s *Service) Retry(ctx context.Context, c access.Caller, t Target) iter.Seq2[Report, error] {
	return stream.Of(func(send func(Report) bool) error {
		if err := permit(c, Retry, t, false); err != nil {
			return err
		}
		f, err := s.freeze(ctx, c, Retry, t, nil)
		if err != nil {
			return err
		}
		b := bulk{Service: s, send: send, frozen: f}
		b.act = audit.Act{Who: c.Name, Action: "dlq.retry", Reason: t.Reason, Result: "ended the wait of"}
		checked := map[string]bool{}
		b.change = func(l *message.Letter) (store.Change, error) {
			if !checked[l.Route] {
				checked[l.Route] = true
				if status := s.routes.Find(l.Route).Status(); status.Condition != route.Running && status.Condition != route.Disconnected {
					b.warn(fmt.Sprintf("route %s may not send them yet: %s", l.Route, status.Health))
				}
			}
			due := time.Now()
			if l.Rest.After(due) {
				due = l.Rest
				b.warn("some timed out and their handler may still be running, so they wait until one more timeout has passed")
			}
			if l.Held {
				b.warn("some are held behind an earlier letter of their order key, and go when it is done or discarded")
			}
			if !l.Due.After(due) {
				return store.Change{}, errSkip
			}
			l.Schedule(due, due)
			return store.Change{Op: store.Update}, nil
		}
		return b.run(ctx)
	})
}
