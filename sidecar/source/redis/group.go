package redis

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/outrigger-sidecar/outrigger/sidecar/source"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/internal/endpoint"
)

// findGroup returns where the group is to be made, or nil if it exists.
func (s *stream) findGroup(ctx context.Context, c *client, known bool) (*endpoint.Point, error) {
	replies := c.DoMulti(ctx,
		c.B().Xpending().Key(s.key).Group(s.group).Start("-").End("+").Count(1).Build(),
		c.B().Exists().Key(s.key).Build(),
		c.B().Xlen().Key(s.key).Build())
	if err := replies[0].Error(); !hasCode(err, "NOGROUP") {
		return nil, s.explain(err)
	}
	exists, existsErr := replies[1].AsBool()
	length, lengthErr := replies[2].AsInt64()
	if err := cmp.Or(existsErr, lengthErr); err != nil {
		return nil, s.explain(err)
	}
	if !exists {
		s.start.StreamMissing()
		return nil, fmt.Errorf("stream %q does not exist in database %d; waiting for its first entry, or check the URL's stream=", s.key, s.db)
	}
	point, err := s.start.Choose(fmt.Sprintf("group %q", s.group), known, length > 0)
	return &point, err
}

func (s *stream) ensureGroup(ctx context.Context, c *client, opts source.Options) error {
	point, err := s.findGroup(ctx, c, opts.Known)
	if point == nil || err != nil {
		return err
	}
	err = c.Do(ctx, c.B().XgroupCreate().Key(s.key).Group(s.group).Id(idBefore(*point)).Build()).Error()
	if hasCode(err, "BUSYGROUP") { // another replica was quicker
		return nil
	}
	if err == nil && opts.Known {
		opts.Warn(source.Warning{Text: fmt.Sprintf("group %q had vanished, and was made again at the oldest entry", s.group)})
	}
	return s.explain(err)
}

// idBefore is the ID after which a group that starts at p reads.
func idBefore(p endpoint.Point) string {
	if p.Newest {
		return "$"
	}
	if ms := p.Time.UnixMilli(); ms > 0 {
		return fmt.Sprintf("%d-%d", ms-1, uint64(math.MaxUint64))
	}
	return "0"
}
