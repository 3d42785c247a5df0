package deadletter

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/audit"
	"github.com/outrigger-sidecar/outrigger/sidecar/await"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/republish"
	"github.com/outrigger-sidecar/outrigger/sidecar/route"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/brokers"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/stream"
)

// HandBackRequest asks that a route's waiting messages go to a broker.
type HandBackRequest struct {
	To          string `json:"to" doc:"A broker's URL. One that the route's config has needs no credentials."`
	Route       string `json:"route,omitempty" doc:"Needed if there are several."`
	Reason      string `json:"reason,omitempty" doc:"Why, for the audit log."`
	IncludeHeld bool   `json:"include_held,omitempty" doc:"Also send those behind a dead letter of their key, which then pass it."`
}

// HandBack drains a route, and sends all that waits on it to a broker, oldest first.
// It needs an admin, since the payloads go wherever the caller says.
func (s *Service) HandBack(ctx context.Context, c access.Caller, req HandBackRequest) iter.Seq2[Report, error] {
	const what = "hand messages to a broker"
	return stream.Of(func(send func(Report) bool) error {
		r, err := s.wholeRoute(c, req.Route, req.Reason, what)
		if err != nil {
			return err
		}
		target, err := s.handBackTarget(r.Config(), req.To)
		if err != nil {
			return err
		}
		h := handBack{
			Service: s, send: send, route: r, sender: republish.Sender{Target: target}, includeHeld: req.IncludeHeld,
			act:  audit.Act{Who: c.Name, Action: "route.drain", Reason: req.Reason, Result: "to " + target.String() + ", handed"},
			note: message.Note{By: c.Name, Reason: req.Reason},
		}
		defer h.sender.Close()
		// A mistyped URL must not stop delivery.
		if err := h.sender.Connect(ctx); err != nil {
			return problem.Unavailable.Errorf("%s: %s", target, err)
		}
		draining := audit.Act{Who: c.Name, Action: h.act.Action, Reason: req.Reason, Result: "draining to " + target.String()}
		draining.Scope.Routes = []string{r.Config().Name}
		err = s.committer.Attempt(ctx, func(ctx context.Context) error {
			s.committer.Submit(store.Change{Log: [][]byte{draining.Entry()}}, nil)
			return r.Drain(ctx)
		})
		if err != nil {
			return problem.Unavailable.Errorf("%s", err)
		}
		if err := h.run(ctx); err != nil {
			return problem.Unavailable.Errorf("stopped after %d messages, and the rest are still waiting on the drained route; run it again, or resume: %s", h.Done, err)
		}
		h.finish()
		return nil
	})
}

// handBackTarget prefers the config's own URL for a queue, so that its password need not be typed.
func (s *Service) handBackTarget(cfg *config.Route, url string) (brokers.Target, error) {
	target, err := brokers.NewTarget(url)
	if err != nil {
		return nil, problem.Invalid.Errorf("--to: %s", err)
	}
	_, shared := s.store.(store.Fleet)
	switch {
	case shared && republish.Feeds(target, cfg):
		return nil, problem.Conflict.Errorf("another replica could read a message from the route's own queue before this one has let go of it, " +
			"and drop it as a duplicate; hand them to another queue")
	case strings.Contains(url, "@"):
	case republish.IsSource(cfg, target):
		return brokers.NewTarget(cfg.From.Reveal())
	default:
		if listed, err := republish.Listed(cfg, target.String()); err == nil {
			return listed, nil
		}
	}
	return target, nil
}

type handBack struct {
	*Service
	reporter
	route       *route.Route
	sender      republish.Sender
	includeHeld bool
	act         audit.Act
	note        message.Note
}

// handBackSize bounds what a crash can send twice.
const handBackSize = 100

func (h *handBack) run(ctx context.Context) error {
	var ids []message.ID
	for l, err := range h.store.Letters(ctx, store.Selection{Routes: []string{h.route.Config().Name}, States: []message.State{message.Waiting}}) {
		if err != nil {
			return err
		}
		ids = append(ids, l.ID)
	}
	h.Total = len(ids)
	for chunk := range slices.Chunk(ids, handBackSize) {
		if err := h.chunk(ctx, chunk); err != nil {
			return err
		}
		if !h.flush() {
			break
		}
	}
	return nil
}

func (h *handBack) chunk(ctx context.Context, ids []message.ID) error {
	letters, busy, err := h.store.Claim(ctx, ids)
	if err != nil {
		return err
	}
	unwritten := map[message.ID]bool{}
	for i := range letters {
		unwritten[letters[i].ID] = true
	}
	defer h.release(unwritten)
	if len(busy) > 0 {
		return errors.New("something else is working on them")
	}
	h.Skipped += len(ids) - len(letters)
	slices.SortFunc(letters, func(a, b message.Letter) int { return a.ID.Compare(b.ID) })

	var group store.Group
	var msgs []message.Message
	var size int64
	// leaving holds the letters of the group, which the store still shows on their keys.
	leaving := map[message.ID]bool{}
	for i := range letters {
		l := &letters[i]
		m, ok, err := h.prepare(ctx, l, leaving)
		if err != nil {
			return err
		}
		if ok {
			h.note.At = time.Now()
			group.Add(republish.Handed(l, h.sender.Target.String(), h.note))
			msgs, size, leaving[l.ID] = append(msgs, m), size+m.Size(), true
		}
		if len(msgs) > 0 && (group.Full() || size >= MaxBatchBytes || i == len(letters)-1) {
			if err := h.hand(ctx, msgs, group.Changes, unwritten); err != nil {
				return err
			}
			group, msgs, size = store.Group{}, nil, 0
			clear(leaving)
		}
	}
	return nil
}

// prepare returns a letter's message, unless the letter must stay.
func (h *handBack) prepare(ctx context.Context, l *message.Letter, leaving map[message.ID]bool) (m message.Message, ok bool, err error) {
	if l.State != message.Waiting {
		h.Skipped++
		return m, false, nil
	}
	if l.Event.OrderKey != "" && !h.includeHeld {
		lane, err := h.store.Lane(ctx, l.Route, l.Event.OrderKey, message.ID{}, len(leaving)+1)
		if err != nil {
			return m, false, err
		}
		if slices.ContainsFunc(lane, func(id message.ID) bool { return id.Compare(l.ID) < 0 && !leaving[id] }) {
			h.fail(Problem{Letter: l.ID.String(), Error: "it stays behind an unresolved letter of its key; replay or discard that one, or let this one pass with --include-held"})
			return m, false, nil
		}
	}
	// If its last call timed out, the handler may still be at work.
	if !await.Sleep(ctx, time.Until(l.Rest)) {
		return m, false, ctx.Err()
	}
	m, err = republish.Message(ctx, h.store, l)
	if errors.Is(err, store.ErrDamaged) || errors.Is(err, store.ErrNotFound) {
		h.fail(Problem{Letter: l.ID.String(), Error: "its stored payload is damaged; discard it"})
		return m, false, nil
	}
	return m, err == nil, err
}

func (h *handBack) hand(ctx context.Context, msgs []message.Message, changes []store.Change, unwritten map[message.ID]bool) error {
	var unsent error
	events := make([]*message.Event, len(changes))
	for i, c := range changes {
		events[i] = &c.Letter.Event
	}
	err := h.adopt(ctx, h.route, events, func([]store.Known) []store.Change {
		if unsent = h.sender.Send(context.WithoutCancel(ctx), msgs...); unsent != nil {
			return nil
		}
		for _, c := range changes {
			unwritten[c.Letter.ID] = false
		}
		return []store.Change{audited(h.act, audit.Scope{}, changes)}
	})
	if unsent != nil {
		return fmt.Errorf("of the letters from %s on, some may have arrived: %w", changes[0].Letter.ID, unsent)
	}
	if err == nil {
		h.Done += len(changes)
	}
	return err
}
