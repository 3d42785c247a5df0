package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/stream"
)

// Show returns a batch. Any role may ask.
func (s *Service) Show(ctx context.Context, c access.Caller, id string) (Batch, error) {
	b, err := s.find(ctx, c, id)
	if err != nil {
		return Batch{}, err
	}
	return b.settledView(ctx), nil
}

// List yields the batches that the caller may see, oldest first. With no states it yields all.
func (s *Service) List(ctx context.Context, c access.Caller, states []string) iter.Seq2[Batch, error] {
	return func(yield func(Batch, error) bool) {
		list, err := s.list(ctx, c, states)
		if err != nil {
			yield(Batch{}, err)
			return
		}
		for _, b := range list {
			if !yield(b, nil) {
				return
			}
		}
	}
}

func (s *Service) list(ctx context.Context, c access.Caller, states []string) (list []Batch, err error) {
	for _, state := range states {
		if !slices.Contains(States, State(state)) {
			return nil, problem.Invalid.Unknown("state of a replay", state, selection.Strings(States))
		}
	}
	wanted := func(state State) bool { return len(states) == 0 || slices.Contains(states, string(state)) }
	stored := s.openRecords(ctx)
	if slices.ContainsFunc(States, func(state State) bool { return state.Final() && wanted(state) }) {
		stored = records.All(ctx, s.store, "")
	}
	for r, err := range stored {
		if err == nil && (!r.seenBy(c) || r.State.Final() && !wanted(r.State)) {
			continue
		}
		var b Batch
		if err == nil {
			b, err = s.Show(ctx, c, r.ID)
		}
		switch p, _ := errors.AsType[*problem.Error](err); {
		case errors.Is(err, store.ErrDamaged): // it never runs, and must not hide those that do
		case p != nil && p.Kind == problem.NotFound: // it has just been purged
		case err != nil:
			return nil, err
		case wanted(b.State):
			list = append(list, b)
		}
	}
	slices.SortStableFunc(list, func(a, b Batch) int { return a.PlannedAt.Compare(b.PlannedAt) })
	return list, nil
}

// Letters yields a batch's frozen set, with what has come of each letter.
func (s *Service) Letters(ctx context.Context, c access.Caller, id string) iter.Seq2[BatchLetter, error] {
	return stream.Of(func(send func(BatchLetter) bool) error { return s.letters(ctx, c, id, send) })
}

func (s *Service) letters(ctx context.Context, c access.Caller, id string, yield func(BatchLetter) bool) error {
	b, err := s.find(ctx, c, id)
	if err != nil {
		return err
	}
	// The stored progress is read first, so the setbacks cover every position that it has as finished.
	finished, err := progresses.Get(ctx, s.store, b.ID)
	if err != nil {
		return err
	}
	nextSetback, stop := iter.Pull2(setbacks.All(ctx, s.store, b.ID+"/"))
	defer stop()
	setback, setbackErr, more := nextSetback()
	set := setReader{store: s.store, batch: b.ID}
	for position := range int(b.Count) {
		e, err := set.at(ctx, position)
		if err = cmp.Or(err, setbackErr); err != nil {
			return err
		}
		l := BatchLetter{ID: e.ID.String(), Revision: e.Revision, Result: Recovered}
		switch {
		case more && setback.Position == position:
			l.Result, l.Detail = setback.Result, setback.Detail
			setback, setbackErr, more = nextSetback()
		case finished.unfinished(position):
			l.Result = NotReached
		}
		if !yield(l) {
			break
		}
	}
	return nil
}

// find returns a batch. One outside the caller's limits does not exist for them.
func (s *Service) find(ctx context.Context, c access.Caller, id string) (*batch, error) {
	id = strings.TrimSpace(id)
	s.mu.Lock()
	b := s.open[id]
	s.mu.Unlock()
	if b == nil {
		r, err := records.Get(ctx, s.store, id)
		if err == nil {
			b, err = s.copyOf(ctx, r)
		}
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
	}
	if b == nil || !b.seenBy(c) {
		return nil, problem.NotFound.Errorf("there is no replay %q, or it ended over 30 days ago; see: outrigger replay list", id)
	}
	return b, nil
}

// settledView gives a batch that has just stopped a moment to put its
// letters down, so that whoever sees the new state also sees what goes with it.
func (b *batch) settledView(ctx context.Context) Batch {
	const moment = 2 * time.Second
	b.mu.Lock()
	b.expireIfDue()
	view, runner := b.viewLocked(), b.runner
	b.mu.Unlock()
	if runner == nil || view.State.Active() {
		return view
	}
	select {
	case <-runner:
	case <-ctx.Done():
	case <-time.After(time.Until(view.ChangedAt.Add(moment))):
	}
	return b.view()
}

func (b *batch) view() Batch {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.viewLocked()
}

func (b *batch) viewLocked() Batch {
	v, p := b.Batch, &b.progress
	v.Counts = Counts{Recovered: p.Recovered, Failed: p.Failed, Skipped: p.Skipped}
	v.Remaining, v.InFlight, v.WaitingFor, v.Skips = b.remaining(), b.inFlight, b.waitingFor, exclusions(p.Skips)
	v.Sample.Calls, v.Sample.Failed = p.Sample.Calls, p.Sample.Failed
	// The slowest route sets the estimate.
	pace := math.Inf(1)
	for _, name := range b.Routes {
		pace = min(pace, b.perSecond(name))
		if r := b.s.routes.Find(name); r != nil && r.Config().Rate > 0 {
			pace = min(pace, r.Config().Rate)
		}
	}
	if !math.IsInf(pace, 1) && !v.State.Final() {
		calls := v.Remaining
		if v.Sample.To != "" && !v.Sample.Passed {
			calls += min(v.Remaining, int64(v.Sample.Size))
		}
		v.CallsPerSecond, v.EstimatedSeconds = pace, math.Ceil(float64(calls)/pace)
	}
	return v
}

func (b *batch) tally() string {
	p := &b.progress
	return fmt.Sprintf("%d recovered, %d failed, %d skipped and %d not reached", p.Recovered, p.Failed, p.Skipped, b.remaining())
}
