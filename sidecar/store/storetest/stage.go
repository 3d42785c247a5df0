package storetest

import (
	"bytes"
	"errors"
	"log/slog"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

func stagedPayloads(s *subject) {
	ctx := s.Context()
	payloads := []*message.Message{{Body: []byte("small")}, {Body: bytes.Repeat([]byte("0123456789"), 900_000), Key: "large"}, {}}
	stage := func(l *message.Letter) store.Change {
		c := insert(l, payloads[0])
		c.Payload = nil
		s.must(store.Stage(&c, func(revision int) (message.Message, error) {
			return *payloads[revision], nil
		}, func(c store.Change) error {
			s.commit(c)
			return nil
		}))
		return c
	}
	kept, abandoned := s.letter(), s.letter()
	kept.Revision, abandoned.Revision = 2, 1
	stage(kept)
	stage(abandoned)
	s.reopen()
	kept.Revision = 1
	s.commit(stage(kept))

	committer := store.NewCommitter(s.db, slog.New(slog.DiscardHandler))
	defer committer.Close()
	before := store.AnyStaged(ctx, s.db)
	if s.must(committer.Unstage(ctx)); !before || store.AnyStaged(ctx, s.db) {
		s.Error("AnyStaged does not follow what is staged")
	}
	for _, from := range []store.Contents{s.db, store.Fetch(s.db, []message.ID{kept.ID, abandoned.ID})} {
		for revision, want := range payloads {
			got, err := from.Payload(ctx, kept.ID, revision)
			if revision <= kept.Revision && (err != nil || !bytes.Equal(store.Encode(&got), store.Encode(want))) ||
				revision > kept.Revision && !errors.Is(err, store.ErrNotFound) {
				s.Errorf("revision %d has %d bytes: %v", revision, len(got.Body), err)
			}
			if _, err := from.Payload(ctx, abandoned.ID, revision); !errors.Is(err, store.ErrNotFound) {
				s.Errorf("revision %d of a letter that never came is still there: %v", revision, err)
			}
		}
	}
}
