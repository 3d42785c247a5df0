package deadletter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/audit"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter/archive"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
	"github.com/outrigger-sidecar/outrigger/sidecar/spool"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/stream"
)

// Export yields the selected letters whole and unmasked. It is audited before the first, and again with the count.
func (s *Service) Export(ctx context.Context, c access.Caller, q selection.Query, reason string) iter.Seq2[archive.Record, error] {
	const what = "export payloads"
	return stream.Of(func(send func(archive.Record) bool) error {
		if err := c.Need(config.RoleApprover, what); err != nil {
			return err
		}
		set, err := s.selector.Select(ctx, c, q, selection.Purpose{Command: "dlq export", Default: selection.Listed, Reason: reason})
		if err != nil {
			return err
		}
		act := audit.Act{Who: c.Name, Action: "dlq.export", Reason: reason, Scope: set.Scope, Result: "began an export"}
		if err := s.selector.Disclose(ctx, c, what, act); err != nil {
			return err
		}
		n, err := s.export(ctx, set, send)
		act.Scope.Count, act.Result = int64(n), "exported "+lettersText(n)
		ended := store.Change{Log: [][]byte{act.Entry()}}
		if late := s.committer.Await(ctx, func(ctx context.Context) error { return s.committer.Commit(ctx, ended) }); late != nil {
			return errors.Join(err, fmt.Errorf("%s, but the audit log does not say so yet: %w", act.Result, late))
		}
		return err
	})
}

// export goes on past a letter that it cannot read, since a damaged store is when an export matters most.
func (s *Service) export(ctx context.Context, set *selection.Set, send func(archive.Record) bool) (n int, _ error) {
	var damaged []message.ID
	for f, err := range store.FetchEach(s.store, set.All(ctx)) {
		if err != nil {
			return n, err
		}
		listening, err := exportOne(ctx, f, send)
		if errors.Is(err, store.ErrNotFound) {
			// A letter that is still there has lost a payload.
			_, err = s.store.Letter(ctx, f.Letter.ID)
			err = cmp.Or(err, store.ErrDamaged)
		}
		switch {
		case errors.Is(err, store.ErrNotFound): // it was delivered or purged meanwhile
		case errors.Is(err, store.ErrDamaged):
			damaged = append(damaged, f.Letter.ID)
		case err != nil:
			return n, err
		default:
			if n++; !listening {
				return n, nil
			}
		}
	}
	if len(damaged) > 0 {
		return n, fmt.Errorf("the export lacks %s, starting with %s: %w", lettersText(len(damaged)), damaged[0], store.ErrDamaged)
	}
	return n, nil
}

func exportOne(ctx context.Context, f store.Fetched, send func(archive.Record) bool) (listening bool, _ error) {
	defer spool.Out.Give(ctx)
	l, err := f.From.Letter(ctx, f.Letter.ID)
	if err != nil {
		return true, err
	}
	payload := func(revision int) (message.Message, error) {
		return payloadInTurn(ctx, spool.Out, f.From, &l, revision)
	}
	for record, err := range archive.Records(&l, payload) {
		if err != nil {
			return true, err
		}
		if !send(record) {
			return false, nil
		}
	}
	return true, nil
}
