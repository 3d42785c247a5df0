package replay

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/outrigger-sidecar/outrigger/filters"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// reason is why a letter is left out of a plan, or skipped when its turn comes. A veto's words are one too.
type reason string

const (
	done           reason = "done"
	discarded      reason = "discarded"
	repaired       reason = "repaired"
	waiting        reason = "waiting"
	expired        reason = "expired"
	overtaken      reason = "overtaken"
	inAnotherBatch reason = "in_another_batch"
	held           reason = "held"
	damaged        reason = "damaged"
)

var details = map[reason]string{
	done:           "done already",
	discarded:      "discarded",
	repaired:       "repaired after the plan was made; plan again to send the new revision",
	waiting:        "waiting, not dead; each goes by itself when its retry is due or its key is free",
	expired:        "expired, or by now older than the route's max_age; to send these, plan with --include-expired",
	overtaken:      "overtaken by a newer event of the same key; to send these, plan with --include-overtaken",
	inAnotherBatch: "in another replay; finish or cancel it first, see: outrigger replay list",
	held:           "held behind an older letter of the same key that is still unresolved; replay or discard that one first",
	damaged:        "damaged in the store",
}

func (r reason) detail() string { return cmp.Or(details[r], "the letter "+string(r)) }

// blocksKey says whether a letter skipped for this reason is still owed its place before the later ones of its key.
func (r reason) blocksKey() bool {
	return r != done && r != discarded && r != overtaken && r != expired
}

func exclusions(counts map[reason]int64) []Exclusion {
	list := make([]Exclusion, 0, len(counts))
	for r, n := range counts {
		list = append(list, Exclusion{Reason: string(r), Count: n, Detail: r.detail()})
	}
	slices.SortFunc(list, func(a, b Exclusion) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Reason, b.Reason))
	})
	return list
}

// byState says why a letter's state rules it out, or returns "".
func byState(state message.State) reason {
	switch state {
	case message.Resolved:
		return done
	case message.Discarded:
		return discarded
	case message.Waiting:
		return waiting
	case message.Replaying:
		return inAnotherBatch
	}
	return ""
}

// objection says why a failed letter must not be sent under a batch's terms, or returns "".
func (s *Service) objection(ctx context.Context, terms *Batch, l *message.Letter) (reason, error) {
	r := s.routes.Find(l.Route)
	switch {
	case r == nil:
		return "belongs to a route that the config no longer has", nil
	case !terms.IncludeExpired && (l.Failure.Class == message.Expired || filters.Expiry(r.Config(), l, time.Now()) != nil):
		return expired, nil
	case !terms.IncludeOvertaken && l.Overtaken:
		return overtaken, nil
	case s.hooks.Veto == nil:
		return "", nil
	}
	veto, err := s.hooks.Veto(ctx, l)
	return reason(veto), err
}

// doneElsewhere says, for each letter, whether the ledger has its event as done.
func (s *Service) doneElsewhere(ctx context.Context, letters []message.Letter) ([]bool, error) {
	verdicts := make([]bool, 0, len(letters))
	for len(letters) > 0 {
		var events []*message.Event
		for i := 0; i < len(letters) && letters[i].Route == letters[0].Route; i++ {
			e := &letters[i].Event
			events = append(events, &message.Event{Key: e.Key, Minted: e.Minted}) // an order key would cost another read
		}
		known, err := s.store.Lookup(ctx, letters[0].Route, events)
		if err != nil {
			return nil, err
		}
		for _, k := range known {
			verdicts = append(verdicts, k.Seen && k.Letter == message.ID{})
		}
		letters = letters[len(events):]
	}
	return verdicts, nil
}
