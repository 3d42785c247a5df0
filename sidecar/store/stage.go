package store

import (
	"context"
	"errors"
	"iter"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// ImportLock names the lock of whoever brings in letters that have their IDs already.
const ImportLock = "import"

// Ahead is a payload that is written before its letter. With no Payload, it deletes all that were.
type Ahead struct {
	Letter   message.ID
	Revision int
	Payload  *message.Message
}

// staged lists the letters whose payloads are in the store while they are not, so that a crash leaves none there for good.
const staged Table[message.ID] = "staged_payloads"

// Stage gives an Insert its payloads by writing them ahead of it, one at a time, so that only one need be in memory.
// Nothing shows them until the Insert is written. The letter must not exist, and the caller must hold ImportLock from
// finding that out until it has called Unstage. write commits a change.
func Stage(insert *Change, payloads iter.Seq2[*message.Message, error], write func(Change) error) error {
	id, revision := insert.Letter.ID, 0
	for m, err := range payloads {
		if err == nil && revision == 0 {
			// An import that was cut short may have left more revisions than this one has.
			err = write(Change{Ahead: &Ahead{Letter: id}, Records: []Record{staged.Put(id.String(), &id)}})
		}
		if err == nil {
			err = write(Change{Ahead: &Ahead{id, revision, m}})
		}
		if revision++; err != nil {
			return err
		}
	}
	insert.Records = append(insert.Records, staged.Delete(id.String()))
	return nil
}

// AnyStaged says whether Unstage may have something to do.
func AnyStaged(ctx context.Context, r Reader) bool {
	for _, err := range staged.All(ctx, r, "") {
		return err == nil
	}
	return false
}

// Unstage deletes the staged payloads whose letters have not followed. The caller must hold ImportLock.
func (c *Committer) Unstage(ctx context.Context) error {
	// An Insert that its caller gave up waiting for may still be queued.
	if err := c.Commit(ctx, Change{}); err != nil {
		return err
	}
	var changes []Change
	for id, err := range staged.All(ctx, c.store, "") {
		if err != nil {
			return err
		}
		change := Change{Records: []Record{staged.Delete(id.String())}}
		// A merge can bring the letter from another store.
		if _, err := c.store.Letter(ctx, id); errors.Is(err, ErrNotFound) {
			change.Ahead = &Ahead{Letter: id}
		} else if err != nil {
			return err
		}
		changes = append(changes, change)
	}
	return c.Commit(ctx, changes...)
}
