package deadletter

import (
	"context"
	"errors"

	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter/archive"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/spool"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// takeLarge imports a letter that comes in pieces.
func (im *importer) takeLarge(ctx context.Context, row *archive.Row) error {
	if err := im.write(ctx, row.Letter.Route); err != nil {
		return err
	}
	if err := spool.In.Take(ctx); err != nil {
		return err
	}
	defer spool.In.Give(ctx)
	return im.withIDs(ctx, func() error { return im.stage(ctx, row) })
}

// stage sends a letter's revisions to the store one at a time, and has it follow them.
func (im *importer) stage(ctx context.Context, row *archive.Row) error {
	c := im.insertion(&row.Entry)
	if stored, err := im.isStored(ctx, im.store, c.Letter); stored || err != nil {
		if stored {
			im.Skipped++
		}
		return err
	}
	var bad error
	err := store.Stage(&c, func(revision int) (m message.Message, _ error) {
		if revision > 0 {
			_ = spool.In.Take(ctx) // it has the turn, and this is its next large thing
		}
		m, bad = row.Large(revision)
		return m, bad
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
