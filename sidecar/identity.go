package sidecar

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// ownerToken takes turns with other replicas, since those that start together in one directory must not each write their own.
func (s *Sidecar) ownerToken(ctx context.Context) (config.Secret, error) {
	host, _ := os.Hostname()
	unlock, err := store.Lock(ctx, s.store, "owner's token on "+host)
	if err != nil {
		return "", err
	}
	defer unlock()
	return access.OwnerToken(s.cfg.Store)
}

// identity has the reader's name as its one key. Its value is never read, so damage to that loses nothing.
const identity store.Table[struct{}] = "identity"

// readerName returns the name by which brokers know this store. Its own
// unacked messages come back to that name after a crash, so it lives in the store.
func (s *Sidecar) readerName(ctx context.Context) (string, error) {
	if s.cfg.Database != "" {
		return s.replicaName()
	}
	for record, err := range s.store.Records(ctx, string(identity), "") {
		return record.Key, err
	}
	name := randomName()
	// Nothing else writes yet, and a store that cannot write must fail the start, not stall it.
	_, err := s.store.Commit(ctx, []store.Change{{Records: []store.Record{identity.Put(name, &struct{}{})}}})
	return name, err
}

func randomName() string { return "outrigger-" + strings.ToLower(rand.Text()[:12]) }

// replicaName lasts as long as the directory with the owner's token. Two that run at once differ in their host or their admin port.
func (s *Sidecar) replicaName() (string, error) {
	if strings.HasSuffix(s.cfg.Listen.Admin, ":0") {
		return s.chanceName, nil
	}
	token, err := access.OwnerToken(s.cfg.Store)
	host, _ := os.Hostname()
	sum := sha256.Sum256(fmt.Appendln(nil, token.Reveal(), host, s.cfg.Listen.Admin))
	return fmt.Sprintf("outrigger-%x", sum[:6]), err
}
