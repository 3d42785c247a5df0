package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	js "github.com/nats-io/nats.go/jetstream"

	"github.com/outrigger-sidecar/outrigger/sidecar/source"
)

func (c *consumer) Inspect(ctx context.Context) (warnings []string, err error) {
	s := newSession(c, source.Options{Reader: "check", Warn: func(w source.Warning) { warnings = append(warnings, w.Text) }})
	defer s.dialer.Cut()
	defer s.dialer.Watch(ctx)()
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	defer s.conn.Close()
	ctx, cancel := s.whileAlive(ctx)
	defer cancel()
	err = s.inspect(ctx)
	return warnings, cmp.Or(s.check(), s.explain(err))
}

func (s *session) inspect(ctx context.Context) error {
	api, err := js.NewWithAPIPrefix(s.conn, s.api)
	if err != nil {
		return err
	}
	stream, err := api.Stream(ctx, s.stream)
	if err != nil {
		return err
	}
	info := stream.CachedInfo()
	s.inspectStream(&info.Config)

	found, err := stream.Consumer(ctx, s.name)
	if errors.Is(err, js.ErrConsumerNotFound) {
		_, err = s.start.Choose(fmt.Sprintf("consumer %q", s.name), false, info.State.Msgs > 0)
		return err
	}
	if err != nil {
		return err
	}
	return s.adopt(&found.CachedInfo().Config)
}

func (s *session) inspectStream(c *js.StreamConfig) {
	warn := func(risky bool, what string) {
		if risky {
			s.opts.Warn(source.Warning{Text: fmt.Sprintf("stream %q %s", s.stream, what)})
		}
	}
	warn(c.Storage == js.MemoryStorage, "is kept in memory, so a restart of its servers loses what is unread; use file storage")
	warn(c.MaxAge > 0, fmt.Sprintf("drops messages older than %v, read or not; keep MaxAge above the longest pause that you expect", c.MaxAge))
	warn(c.Discard == js.DiscardOld && (c.MaxMsgs > 0 || c.MaxBytes > 0),
		"drops its oldest messages when full, read or not; set its discard policy to new, so that producers are refused instead")
	warn(c.MaxMsgsPerSubject > 0 && !c.DiscardNewPerSubject,
		fmt.Sprintf("keeps only the last %d messages of a subject, read or not; remove MaxMsgsPerSubject, or set DiscardNewPerSubject", c.MaxMsgsPerSubject))
}
