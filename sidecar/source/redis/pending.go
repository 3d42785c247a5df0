package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/source"
)

// Redis redelivers nothing by itself. This file tends the group's list of pending entries.

const pendingPage = 1000

// sweep takes over entries that nobody has renewed, and has history read them.
func (s *session) sweep(ctx context.Context) error {
	// In a session's first sweep, order needs them all; otherwise the other replicas get a share.
	most := s.opts.Window
	if s.opts.Ordered && s.sweepAt.IsZero() {
		most = math.MaxInt
	}
	s.sweepAt = time.Now().Add(sweepEvery)
	if err := s.forgetDeparted(ctx); err != nil {
		return err
	}
	for claimed := 0; claimed < most; {
		reply, err := s.reader.Do(ctx, s.reader.B().Xautoclaim().Key(s.key).Group(s.group).Consumer(s.consumer).
			MinIdleTime(millis(s.claimAfter)).Start(s.sweepFrom).Count(int64(s.opts.Window)).Justid().Build()).ToArray()
		if err != nil {
			return err
		}
		if len(reply) < 2 {
			return errReply
		}
		from, fromErr := reply[0].ToString()
		ids, idsErr := reply[1].ToArray()
		if err := cmp.Or(fromErr, idsErr); err != nil {
			return err
		}
		if len(reply) > 2 { // since Redis 7.0, the claim drops deleted entries and lists them
			deleted, _ := reply[2].AsStrSlice()
			held := s.heldIDs()
			s.reportLost(len(slices.DeleteFunc(deleted, func(id string) bool { return held[id] })))
		}
		if claimed += len(ids); len(ids) > 0 {
			s.history, s.skip = "0", s.heldIDs()
		}
		if s.sweepFrom = from; from == "0-0" {
			return nil
		}
	}
	s.sweepAt = time.Now() // more are waiting
	return nil
}

// sift moves history on past a page of pending entries, and keeps those that are to be delivered.
func (s *session) sift(ctx context.Context, page []entry) ([]entry, error) {
	if len(page) == 0 {
		s.history, s.skip = "", nil
		return nil, nil
	}
	s.history = page[len(page)-1].id
	var deleted []string
	kept := page[:0]
	for _, e := range page {
		switch {
		case s.skip[e.id]:
		case e.fields == nil:
			deleted = append(deleted, e.id)
		default:
			kept = append(kept, e)
		}
	}
	if len(deleted) == 0 {
		return kept, nil
	}
	s.reportLost(len(deleted))
	return kept, s.reader.Do(ctx, s.reader.B().Xack().Key(s.key).Group(s.group).Id(deleted...).Build()).Error()
}

// setIdle sets the idle time of the chosen entries that are still ours, and counts those that the stream no longer has.
func (s *session) setIdle(ctx context.Context, idle time.Duration, chosen func(id string) bool) (gone int, err error) {
	c := s.control
	for from := "-"; ; {
		rows, err := c.Do(ctx, c.B().Xpending().Key(s.key).Group(s.group).Start(from).End("+").Count(pendingPage).Consumer(s.consumer).Build()).ToArray()
		if err != nil {
			return gone, err
		}
		var ids []string
		least := int64(math.MaxInt64)
		for _, row := range rows {
			cells, _ := row.ToArray()
			if len(cells) < 3 {
				return gone, errReply
			}
			id, _ := cells[0].ToString()
			if ms, _ := cells[2].AsInt64(); chosen(id) {
				ids, least = append(ids, id), min(least, ms)
			}
			from = "(" + id
		}
		if len(ids) > 0 {
			// XCLAIM ignores the owner. An entry that another replica has just taken is no longer idle, and so is spared.
			kept, err := c.Do(ctx, c.B().Xclaim().Key(s.key).Group(s.group).Consumer(s.consumer).
				MinIdleTime(strconv.FormatInt(least, 10)).Id(ids...).Idle(idle.Milliseconds()).Justid().Build()).ToArray()
			if err != nil {
				return gone, err
			}
			gone += len(ids) - len(kept)
		}
		if len(rows) < pendingPage {
			return gone, nil
		}
	}
}

func (s *session) reportLost(n int) {
	if n > 0 {
		s.opts.Warn(source.Warning{Text: s.trimmed(), Lost: n})
	}
}

func (s *session) trimmed() string {
	return fmt.Sprintf("entries of stream %q were trimmed or deleted before they were acked; have its producers keep more (MAXLEN, MINID)", s.key)
}

var errReply = errors.New("the server's reply has an unexpected shape; Redis 7.0 or later, or Valkey, is needed")

func millis(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }

func setOf(ids iter.Seq[string]) map[string]bool {
	set := map[string]bool{}
	for id := range ids {
		set[id] = true
	}
	return set
}
