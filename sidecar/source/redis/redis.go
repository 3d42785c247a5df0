// Package redis reads a Redis or Valkey stream as one consumer of a group.
package redis

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/source"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/internal/endpoint"
)

var spec = endpoint.Spec{
	Plain: "redis", Secure: "rediss", PlainPort: 6379, SecurePort: 6379,
	Required: []string{"stream", "group"},
	Optional: []string{"field", "start", "claim_after"},
	Example:  "redis://host:6379/0?stream=orders&group=billing",
}

const defaultClaimAfter = 20 * time.Second

type stream struct {
	*endpoint.Endpoint
	db         int
	key, group string
	field      string
	start      *endpoint.Start
	claimAfter time.Duration
}

// New checks a redis:// or rediss:// URL.
func New(rawURL string) (source.Source, error) { return parse(rawURL, spec) }

func parse(rawURL string, spec endpoint.Spec) (source.Source, error) {
	e, err := endpoint.Parse(rawURL, spec)
	if err != nil {
		return nil, err
	}
	s := &stream{Endpoint: e, key: e.Param("stream"), group: e.Param("group"), field: e.Param("field"), claimAfter: defaultClaimAfter}
	if e.Path != "" {
		if s.db, err = strconv.Atoi(e.Path); err != nil || s.db < 0 {
			return nil, fmt.Errorf("the URL's path must be a database number, as in %s", spec.Example)
		}
	}
	if text := e.Param("claim_after"); text != "" {
		if s.claimAfter, err = time.ParseDuration(text); err != nil || s.claimAfter < time.Second {
			return nil, fmt.Errorf("claim_after=%q must be a duration of at least 1s, such as 20s or 5m", text)
		}
	}
	if e.Password == "" { // redis-cli reads a lone name as the password
		e.User, e.Password = "", e.User
	}
	if s.start, err = e.Start(); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *stream) Open(ctx context.Context, opts source.Options) (source.Session, error) {
	ses := newSession(s, opts)
	defer ses.control.Watch(ctx)()
	defer ses.reader.Watch(ctx)()

	err := ses.control.connect(ctx, s)
	if err == nil {
		err = s.ensureGroup(ctx, ses.control, opts)
	}
	if err == nil {
		err = ses.reader.connect(ctx, s)
	}
	if err != nil {
		ses.disconnect()
		return nil, err
	}
	return ses, nil
}
