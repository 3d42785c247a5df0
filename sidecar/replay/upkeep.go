package replay

import (
	"context"
	"errors"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/await"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// keepEnded is how long a batch is kept after it has ended. Its audit entries stay.
const keepEnded = 30 * 24 * time.Hour

// purges says when each batch that has ended, or whose plan was abandoned, may go.
const purges store.Table[purge] = "replay_purges"

type purge struct {
	Batch string    `cbor:"1,keyasint"`
	After time.Time `cbor:"2,keyasint"`
}

func purgeAfter(batch string, at time.Time) store.Record { return purges.Put(batch, &purge{batch, at}) }

func (s *Service) keepPurging(ctx context.Context) {
	for {
		if err := s.purge(ctx); err != nil && ctx.Err() == nil {
			s.log.Error("cannot purge the records of old replays", "error", err)
		}
		if !await.Sleep(ctx, time.Hour) {
			return
		}
	}
}

func (s *Service) purge(ctx context.Context) error {
	// A plan under way looks just like one that was abandoned.
	select {
	case s.planning <- struct{}{}:
		defer func() { <-s.planning }()
	default:
		return nil
	}
	for p, err := range purges.All(ctx, s.store, "") {
		if err == nil && !time.Now().Before(p.After) {
			err = s.purgeBatch(ctx, p.Batch)
		}
		if err != nil && !errors.Is(err, store.ErrDamaged) {
			return err
		}
	}
	return nil
}

func (s *Service) purgeBatch(ctx context.Context, id string) error {
	// The record goes first, so that nobody finds half a batch.
	change := store.Change{Records: []store.Record{records.Delete(id), progresses.Delete(id), openIDs.Delete(id), activities.Delete(id)}}
	for _, table := range []string{string(chunks), string(setbacks), string(stoppedKeys)} {
		for r, err := range s.store.Records(ctx, table, id+"/") {
			if err != nil && !errors.Is(err, store.ErrDamaged) {
				return err
			}
			if change.Records = append(change.Records, store.Record{Table: r.Table, Key: r.Key}); len(change.Records) < perChunk {
				continue
			}
			if err := s.committer.Commit(ctx, change); err != nil {
				return err
			}
			change = store.Change{}
		}
	}
	change.Records = append(change.Records, purges.Delete(id))
	return s.committer.Commit(ctx, change)
}

// putBackStrays finds the letters that a crash left as replaying. It runs before any batch does.
func (s *Service) putBackStrays(ctx context.Context) error {
	var ids []message.ID
	for l, err := range s.store.Letters(ctx, store.Selection{States: []message.State{message.Replaying}}) {
		if err != nil {
			return err
		}
		ids = append(ids, l.ID)
	}
	for len(ids) > 0 {
		letters, busy, err := s.store.Claim(ctx, ids)
		if err != nil {
			return err
		}
		for _, l := range letters {
			if l.State == message.Replaying {
				if l.State = message.Dead; l.Batch != "" {
					l.State = message.ReplayFailed
				}
			}
			s.committer.Submit(putBack(l), nil)
		}
		if err := s.sync(ctx); err != nil {
			return err
		}
		if ids = busy; len(busy) > 0 {
			time.Sleep(lookEvery)
		}
	}
	return nil
}

// putBack writes a claimed letter as it was before a batch took it.
func putBack(l message.Letter) store.Change {
	return store.Change{Route: l.Route, Op: store.Update, Letter: &l}
}
