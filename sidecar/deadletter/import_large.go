package deadletter

import (
	"context"
	"errors"

	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter/archive"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/spool"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// takeLarge imports a letter that comes in pieces. Its revisions go to the store one at a time, and it follows them.
func (im *importer) takeLarge(ctx context.Context, row *archive.Row) (err error) {
	if err := im.write(ctx, row.Letter.Route); err != nil {
		return err
	}
	if err := spool.In.Take(ctx); err != nil {
		return err
	}
	defer spool.In.Give(ctx)
	unlock, err := im.lockIDs(ctx)
	if err != nil {
		return err
	}
	defer func() {
		if late := im.unstage(ctx, unlock); err == nil {
			err = late
		}
	}()
	c := im.insertion(&row.Entry)
	if stored, err := im.isStored(ctx, im.store, c.Letter); stored || err != nil {
		if stored {
			im.Skipped++
		}
		return err
	}
	var bad error
	err = store.Stage(&c, func(yield func(*message.Message, error) bool) {
		row.Large(func(m *message.Message, err error) bool {
			bad = err
			return yield(m, err)
		})
	}, func(ahead store.Change) error {
		if im.DryRun {
			return nil
		}
		return im.committer.Try(ctx, ahead)
	})
	switch {
	case errors.Is(bad, archive.ErrWithdrawn):
		im.Skipped++
	case bad != nil:
		im.fail(Problem{Line: row.Line, Error: bad.Error()})
	case err != nil:
		return err
	default:
		return im.insert(ctx, c.Route, []store.Change{c}, []int{row.Line})
	}
	return nil
}

// unstage deletes the payloads that no letter has followed, and then unlocks. If the store cannot write it returns, and does both
// once that can: until then a letter may still be queued, whose payloads another import would take for abandoned.
func (s *Service) unstage(ctx context.Context, unlock func()) error {
	return s.committer.Await(context.WithoutCancel(ctx), func(ctx context.Context) error {
		defer unlock()
		return s.committer.Unstage(context.WithoutCancel(ctx))
	})
}

// purgeStaged deletes what an import had written of a large letter when its process died.
func (s *Service) purgeStaged(ctx context.Context) error {
	if !store.AnyStaged(ctx, s.store) {
		return nil
	}
	unlock, err := s.lockIDs(ctx)
	if err != nil {
		return err
	}
	return s.unstage(ctx, unlock)
}
