package deadletter

import (
	"cmp"
	"context"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// lockImports waits for this process's other imports.
func (s *Service) lockImports(ctx context.Context) (unlock func(), err error) {
	// The one that has the lock may be waiting for the store, which a person must not.
	if err := s.committer.Writable(ctx); err != nil {
		return nil, err
	}
	select {
	case s.importing <- struct{}{}:
		return func() { <-s.importing }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// lockIDs is lockImports for letters that bring their IDs, which other replicas may be importing too.
func (s *Service) lockIDs(ctx context.Context) (unlock func(), err error) {
	here, err := s.lockImports(ctx)
	if err != nil {
		return nil, err
	}
	everywhere, err := store.Lock(ctx, s.store, store.ImportLock)
	if err != nil {
		here()
		return nil, err
	}
	return func() {
		everywhere()
		here()
	}, nil
}

// withIDs runs work under lockIDs. No staged payloads are there when it begins, and none stay.
func (s *Service) withIDs(ctx context.Context, work func() error) (err error) {
	unlock, err := s.lockIDs(ctx)
	if err != nil {
		return err
	}
	defer func() {
		if err == nil && !store.AnyStaged(ctx, s.store) {
			unlock()
		} else {
			err = cmp.Or(err, s.unstage(ctx, unlock))
		}
	}()
	if store.AnyStaged(ctx, s.store) {
		if err := s.committer.Attempt(ctx, s.committer.Unstage); err != nil {
			return err
		}
	}
	return work()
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
	briefly, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	unlock, err := s.lockIDs(briefly)
	switch {
	case err == nil:
		return s.unstage(ctx, unlock)
	case briefly.Err() != nil:
		return nil // The import that has the lock does this too.
	}
	return err
}
