package history

import "time"

// repeats checks that a call which succeeded, or was never answered, is made again only after a crash, and within the bound.
func (c *checker) repeats() {
	type event struct {
		// last is its last call, unless that failed.
		last *Entry
		// succeeded is when its last successful call began.
		succeeded time.Duration
		finished  bool
	}
	events, charged := make([]event, len(c.events)), make([]int, len(c.lives))
	var now time.Duration
	for i := range c.Entries {
		e := &c.Entries[i]
		now = max(now, e.At)
		switch e.Kind {
		case Done, Discarded:
			events[e.Event].finished = true
		case Answered:
			if v := &events[e.Event]; e.Answer != OK {
				v.last = nil
			} else if v.last != nil {
				v.succeeded = v.last.At
			}
		case Called:
			c.Calls++
			v := &events[e.Event]
			switch last := v.last; {
			case v.succeeded != 0 && now-v.succeeded >= c.Window:
				c.forgotten[i] = true
			case v.finished:
				c.breach(NoRepeat, e.Event, "was called after it was stored as finished")
			case last == nil:
			case c.lives[last.Life].lapses == 0 && (last.Life == e.Life || !c.lives[last.Life].crashed):
				c.breach(NoRepeat, e.Event, "was called again with no crash between")
			default:
				c.Repeats++
				// A replay has workers, and a bound, of its own.
				if !last.Replay {
					charged[last.Life]++
				}
			}
			v.last = e
		}
	}
	for i, l := range c.lives {
		crashes := l.lapses
		if l.crashed {
			crashes++
		}
		if bound := 4 * c.Concurrency * crashes; charged[i] > bound {
			c.breach(NoRepeat, -1, "life %d cost %d repeats, and the bound is %d", i, charged[i], bound)
		}
		c.WorstCrash = max(c.WorstCrash, charged[i]/max(crashes, 1))
	}
}
