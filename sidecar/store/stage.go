package store

import (
	"context"
	"errors"
	"uuid"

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
// Only its keys are read, so damage to a value loses nothing.
const staged Table[struct{}] = "staged_payloads"

// Stage gives an Insert its payloads by writing them ahead of it, one at a time, so that only one need be in memory.
// Nothing shows them until the Insert is written. The letter must not exist, and the caller must hold ImportLock from
// finding that out until it has called Unstage. write commits a change.
func Stage(insert *Change, payload func(revision int) (message.Message, error), write func(Change) error) error {
	id := insert.Letter.ID
	// An import that was cut short may have left more revisions than this one has.
	if err := write(Change{Ahead: &Ahead{Letter: id}, Records: []Record{staged.Put(id.String(), &struct{}{})}}); err != nil {
		return err
	}
	for revision := range insert.Letter.Revision + 1 {
		m, err := payload(revision)
		if err == nil {
			err = write(Change{Ahead: &Ahead{id, revision, &m}})
		}
		if err != nil {
			return err
		}
	}
	insert.Records = append(insert.Records, staged.Delete(id.String()))
	return nil
}

// AnyStaged says whether Unstage may have something to do. If so, whoever has taken ImportLock must call that before
// inserting anything, or a letter could inherit revisions that it does not have.
func AnyStaged(ctx context.Context, r Reader) bool {
	for range r.Records(ctx, string(staged), "") { //nolint:errcheck // An error is for Unstage to report.
		return true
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
	for record, err := range c.store.Records(ctx, string(staged), "") {
		if err != nil && !errors.Is(err, ErrDamaged) {
			return err
		}
		change := Change{Records: []Record{staged.Delete(record.Key)}}
		id, _ := uuid.Parse(record.Key) // a damaged key names no payloads
		// A merge brings these records too, and with them maybe the name of a letter that is here.
		if _, err := c.store.Letter(ctx, id); errors.Is(err, ErrNotFound) {
			change.Ahead = &Ahead{Letter: id}
		} else if err != nil && !errors.Is(err, ErrDamaged) {
			return err
		}
		changes = append(changes, change)
	}
	return c.Commit(ctx, changes...)
}
