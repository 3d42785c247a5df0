package brokertest

import (
	"context"
	"fmt"
	"net/url"
	"slices"

	"github.com/redis/rueidis"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

type redisDriver struct{}

func (redisDriver) configure(s *instance, opts Options) ([]command, error) {
	program, err := FindProgram("OUTRIGGER_TEST_REDIS", "redis-server", "redis-server", "valkey-server")
	if err != nil {
		return nil, err
	}
	lines := []string{"bind 127.0.0.1", fmt.Sprintf("dir %q", s.dir), `save ""`, "port " + portOf(s.Addr)}
	if opts.Durable {
		lines = append(lines, "appendonly yes")
	}
	if c := s.Certs; c != nil {
		lines = append(lines, "port 0", "tls-port "+portOf(s.Addr),
			fmt.Sprintf("tls-ca-cert-file %q\ntls-cert-file %q\ntls-key-file %q", c.CAFile, c.CertFile, c.KeyFile),
			// Redis 7.0 replays the transactions in its log as the default user, and drops those that it may not run.
			"user default off ~* +@all", fmt.Sprintf("user %s on >%s ~* +@all", s.User, s.Password))
	}
	file, err := s.write("redis.conf", append(lines, opts.Config)...)
	return []command{{args: []string{program, file}}}, err
}

// RedisClient connects to a Redis server. The caller closes the client.
func (s *instance) RedisClient() (rueidis.Client, error) {
	return rueidis.NewClient(rueidis.ClientOption{
		InitAddress: []string{s.Addr}, Username: s.User, Password: s.Password, TLSConfig: s.Certs.clientTLS(),
		ForceSingleClient: true, DisableCache: true, DisableRetry: true, PipelineMultiplex: -1,
	})
}

func withRedis(s *instance, do func(rueidis.Client) error) error {
	c, err := s.RedisClient()
	if c != nil { // a single client comes back even with an error
		defer c.Close()
	}
	if err != nil {
		return err
	}
	return do(c)
}

func redisDo(ctx context.Context, c rueidis.Client, cmds ...rueidis.Completed) error {
	for _, reply := range c.DoMulti(ctx, cmds...) {
		if err := reply.Error(); err != nil {
			return err
		}
	}
	return nil
}

func (redisDriver) ping(ctx context.Context, s *instance) error {
	// Unlike PING on some versions, DBSIZE fails while the data is loading.
	return withRedis(s, func(c rueidis.Client) error { return redisDo(ctx, c, c.B().Dbsize().Build()) })
}

func (redisDriver) url(q *Queue) string {
	return q.Server.queueURL("redis", "rediss", url.Values{"stream": {q.Name}, "group": {q.Group}, "field": {Field}, "start": {"oldest"}})
}

func (redisDriver) create(ctx context.Context, q *Queue) error {
	// Only making a group makes an empty stream.
	return withRedis(q.Server.instance, func(c rueidis.Client) error {
		return redisDo(ctx, c,
			c.B().XgroupCreate().Key(q.Name).Group("maker").Id("$").Mkstream().Build(),
			c.B().XgroupDestroy().Key(q.Name).Group("maker").Build())
	})
}

func (redisDriver) remove(ctx context.Context, q *Queue) error {
	return withRedis(q.Server.instance, func(c rueidis.Client) error { return redisDo(ctx, c, c.B().Del().Key(q.Name).Build()) })
}

func (redisDriver) publish(ctx context.Context, q *Queue, msgs []message.Message) error {
	return withRedis(q.Server.instance, func(c rueidis.Client) error {
		for batch := range slices.Chunk(msgs, publishBatch) {
			cmds := make([]rueidis.Completed, len(batch))
			for i, m := range batch {
				add := c.B().Xadd().Key(q.Name).Id("*").FieldValue().FieldValue(Field, string(m.Body))
				if m.ContentType != "" {
					add = add.FieldValue("content-type", m.ContentType)
				}
				for _, h := range m.Headers {
					add = add.FieldValue(h.Name, h.Value)
				}
				cmds[i] = add.Build()
			}
			if err := redisDo(ctx, c, cmds...); err != nil {
				return err
			}
		}
		return nil
	})
}

func (redisDriver) unacked(ctx context.Context, q *Queue) (n int, err error) {
	err = withRedis(q.Server.instance, func(c rueidis.Client) error {
		groups, err := c.Do(ctx, c.B().XinfoGroups().Key(q.Name).Build()).ToArray()
		if err != nil {
			return err
		}
		unread, pending := "-", int64(0)
		for _, group := range groups {
			info, err := group.AsMap()
			if err != nil {
				return err
			}
			name, count, lag, last := info["name"], info["pending"], info["lag"], info["last-delivered-id"]
			if text, _ := name.ToString(); text != q.Group {
				continue
			}
			if pending, err = count.AsInt64(); err != nil {
				return err
			}
			id, _ := last.ToString()
			unread = "(" + id
			if behind, err := lag.AsInt64(); err == nil {
				// After a restart from its append-only file, Redis 7.0 counts entries that were read as lag.
				next, err := c.Do(ctx, c.B().Xrange().Key(q.Name).Start(unread).End("+").Count(1).Build()).ToArray()
				n = int(pending + behind*int64(len(next)))
				return err
			}
		}
		// Redis does not know the lag of a group that is missing or has not yet read.
		if unread == "-" || unread == "(0-0" {
			length, err := c.Do(ctx, c.B().Xlen().Key(q.Name).Build()).AsInt64()
			n = int(length)
			return err
		}
		entries, err := c.Do(ctx, c.B().Xrange().Key(q.Name).Start(unread).End("+").Build()).ToArray()
		n = int(pending) + len(entries)
		return err
	})
	return n, err
}
