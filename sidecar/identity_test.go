package sidecar

import (
	"log/slog"
	"testing"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

func TestTheReaderKeepsItsNameThroughDamage(t *testing.T) {
	s := &Sidecar{cfg: &config.Config{Store: t.TempDir()}, log: slog.New(slog.DiscardHandler)}
	if err := s.openStore(t.Context()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.close() })
	first, err := s.readerName(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	damage := store.Record{Table: string(identity), Key: first, Value: []byte("\xff")}
	if err := s.committer.Commit(t.Context(), store.Change{Records: []store.Record{damage}}); err != nil {
		t.Fatal(err)
	}
	if again, err := s.readerName(t.Context()); again != first || err != nil {
		t.Errorf("%s became %s (%v)", first, again, err)
	}
}
