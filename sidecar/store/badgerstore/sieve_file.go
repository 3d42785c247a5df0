package badgerstore

import (
	"os"
	"path/filepath"

	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// savedSieve carries a large filter over a clean stop, since a start is when a backlog is waiting.
// It is no part of the store: a file that is missing, damaged or out of date only means another build.
type savedSieve struct {
	_ struct{} `cbor:",toarray"`
	// Version is that of the last commit, so any later one outdates the file.
	Version uint64
	Bloom   bloom
}

func (s *Store) sievePath() string { return filepath.Join(s.disk.dir, "SIEVE") }

// saveSieve leaves out an encrypted store's, against which anyone could check a guess at an event's ID.
func (s *Store) saveSieve() {
	built := s.sieve.built.Load()
	if built == nil || 8*len(*built) <= minBloom || len(s.opts.EncryptionKey) > 0 || s.Space().Low {
		return
	}
	_ = os.WriteFile(s.sievePath(), store.Encode(&savedSieve{Version: s.version, Bloom: *built}), 0o600)
}

// loadSieve removes the file, or older data that someone has copied in could reach its version.
func (s *Store) loadSieve() {
	var saved savedSieve
	raw, err := os.ReadFile(s.sievePath())
	if err == nil && os.Remove(s.sievePath()) == nil && store.Decode(raw, &saved) == nil && saved.Version == s.version {
		s.sieve.built.Store(&saved.Bloom)
	}
}
