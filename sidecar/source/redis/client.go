package redis

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/outrigger-sidecar/outrigger/sidecar/source/internal/wire"
)

// client is a Redis client whose connections can be cut.
type client struct {
	rueidis.Client
	wire.Dialer
}

func (c *client) connect(ctx context.Context, s *stream) error {
	config, err := s.TLS()
	if err != nil {
		return err
	}
	c.Client, err = rueidis.NewClient(rueidis.ClientOption{
		InitAddress: s.Hosts, Username: s.User, Password: s.Password, SelectDB: s.db,
		DialCtxFn: func(ctx context.Context, addr string, _ *net.Dialer, _ *tls.Config) (net.Conn, error) {
			conn, err := c.Dial(ctx, addr)
			if err != nil {
				return nil, err
			}
			return wire.Secure(ctx, conn, addr, config)
		},
		Dialer:              net.Dialer{Timeout: wire.DialTimeout, KeepAlive: time.Minute},
		ConnWriteTimeout:    replyTimeout,
		ReadBufferEachConn:  64 << 10,
		WriteBufferEachConn: 16 << 10,
		RingScaleEachConn:   4,
		PipelineMultiplex:   -1,
		AlwaysRESP2:         true,
		DisableCache:        true,
		// A read that was silently sent again would leave its first answer pending and unseen.
		DisableRetry: true,
	})
	if err != nil {
		c.close()
		return fmt.Errorf("cannot connect to Redis: %w", wire.Explain(s.explain(cmp.Or(ctx.Err(), err))))
	}
	return nil
}

func (c *client) close() {
	c.Cut()
	if c.Client != nil {
		c.Close()
		c.Client = nil
	}
}

func hasCode(err error, code string) bool {
	reply, ok := errors.AsType[*rueidis.RedisError](err)
	return ok && strings.HasPrefix(reply.Error(), code)
}

// explain adds the cure to the server's refusals.
func (s *stream) explain(err error) error {
	switch {
	case hasCode(err, "WRONGPASS"), hasCode(err, "NOAUTH"):
		return errors.New("the login was refused; check the user name and password in the URL")
	case hasCode(err, "NOPERM"):
		return fmt.Errorf("%w; give this user +@stream, +@connection and +exists on the stream's key", err)
	case hasCode(err, "WRONGTYPE"):
		return fmt.Errorf("key %q is not a stream; check the URL's stream=", s.key)
	case hasCode(err, "NOGROUP"), hasCode(err, "UNBLOCKED"):
		return fmt.Errorf("stream %q or its group %q was deleted, or the server is no longer the primary", s.key, s.group)
	case hasCode(err, "READONLY"):
		return errors.New("this server is a read-only replica; point the URL at the primary")
	case err != nil && s.Password != "" && strings.Contains(err.Error(), s.Password) && hasCode(err, ""):
		// A server that does not know a command quotes its arguments.
		return errors.New(strings.ReplaceAll(err.Error(), s.Password, "[hidden]"))
	}
	return err
}
