package deadletter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/audit"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/route"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// bulk changes many letters, each under a claim, in groups that share a transaction with their audit entry.
type bulk struct {
	*Service
	reporter
	frozen
	// act's Result is a verb in the past tense.
	act audit.Act
	// change edits a letter and says how to write it. errSkip leaves it, and a problem.Error fails only it.
	change func(*message.Letter) (store.Change, error)
}

var errSkip = errors.New("nothing to do")

const (
	claimSize = 500
	// A letter in flight is tried a few more times, which outlasts most calls.
	busyTries = 6
	busyPause = 200 * time.Millisecond
)

func (b *bulk) run(ctx context.Context) error {
	b.Total = len(b.ids) + len(b.damaged)
	if !b.DryRun && b.Total > 0 {
		// Letters whose change is queued would otherwise pass for being in flight.
		if err := b.committer.Writable(ctx); err != nil {
			return err
		}
	}
	busy := b.ids
	for try := 0; try < busyTries && len(busy) > 0; try++ {
		if try > 0 {
			time.Sleep(busyPause)
		}
		left := busy
		busy = nil
		for ids := range slices.Chunk(left, claimSize) {
			taken, err := b.chunk(ctx, ids)
			if err != nil {
				return fmt.Errorf("stopped after %d of %d letters: %w", b.Done, b.Total, err)
			}
			if busy = append(busy, taken...); !b.flush() {
				return nil
			}
		}
	}
	for _, id := range slices.Backward(b.damaged) {
		if err := b.discardDamaged(ctx, id); err != nil {
			return fmt.Errorf("stopped after %d of %d letters: %w", b.Done, b.Total, err)
		}
	}
	b.Busy = len(busy)
	for _, id := range busy {
		b.Problems = append(b.Problems, Problem{Letter: id.String(), Error: "it is in flight; try again when its call has ended"})
	}
	b.finish()
	return nil
}

func (b *bulk) chunk(ctx context.Context, ids []message.ID) (busy []message.ID, err error) {
	letters, busy, err := b.claim(ctx, ids)
	if err != nil {
		return nil, err
	}
	b.Skipped += len(ids) - len(letters) - len(busy)
	unwritten := map[message.ID]bool{}
	for i := range letters {
		unwritten[letters[i].ID] = !b.DryRun
	}
	defer b.release(unwritten)

	var group store.Group
	for i := range letters {
		l := &letters[i]
		c, err := store.Change{}, errSkip
		switch {
		case !b.filter.Match(l):
		case l.State.Unresolved() && b.routes.Find(l.Route) == nil:
			err = route.NotHere(l.Route)
		default:
			c, err = b.change(l)
		}
		_, refused := errors.AsType[*problem.Error](err)
		switch {
		case errors.Is(err, errSkip):
			b.Skipped++
		case refused:
			b.fail(Problem{Letter: l.ID.String(), Error: err.Error()})
		case err != nil:
			return nil, err
		case b.DryRun:
			b.Done++
		default:
			c.Route, c.Letter = l.Route, l
			group.Add(c)
		}
		if len(group.Changes) > 0 && (group.Full() || i == len(letters)-1) {
			if err := b.commit(ctx, audited(b.act, b.scope, group.Changes), unwritten); err != nil {
				return nil, err
			}
			b.Done, group = b.Done+len(group.Changes), store.Group{}
		}
	}
	return busy, ctx.Err()
}

// claim only reads in a dry run, which must not hold up delivery.
func (b *bulk) claim(ctx context.Context, ids []message.ID) (letters []message.Letter, busy []message.ID, err error) {
	if !b.DryRun {
		return b.store.Claim(ctx, ids)
	}
	for _, id := range ids {
		switch l, err := b.store.Letter(ctx, id); {
		case err == nil:
			letters = append(letters, l)
		case !errors.Is(err, store.ErrNotFound):
			return nil, nil, err
		}
	}
	return letters, nil, nil
}

func (s *Service) release(claimed map[message.ID]bool) {
	for id, held := range claimed {
		if held {
			s.store.Release(id)
		}
	}
	s.wake()
}

func (s *Service) wake() {
	for _, r := range s.routes {
		r.Wake()
	}
}

// audited joins changes into one, with an audit entry that names exactly their letters.
func audited(act audit.Act, scope audit.Scope, changes []store.Change) store.Change {
	act.Scope = audit.Scope{Selection: scope.Selection, Count: int64(len(changes))}
	var tenants []string
	for _, c := range changes {
		act.Scope.Letters = append(act.Scope.Letters, c.Letter.ID.String())
		act.Scope.Routes, tenants = append(act.Scope.Routes, c.Route), append(tenants, c.Letter.Event.Tenant)
	}
	act.Scope.Routes, act.Scope.Tenants = distinct(act.Scope.Routes), selection.TenantScope(distinct(tenants)...)
	act.Result += " " + lettersText(len(changes))
	return store.Change{With: changes, Log: [][]byte{act.Entry()}}
}

func distinct(list []string) []string {
	slices.Sort(list)
	return slices.Compact(list)
}
