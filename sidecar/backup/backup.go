// Package backup copies a running Badger store into one checked file, and makes a store from such a file.
package backup

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/audit"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/badgerstore"
)

// Summary says what a backup holds. It is never encrypted.
type Summary struct {
	Taken     time.Time `json:"taken_at"`
	Encrypted bool      `json:"encrypted"`
	Letters   int64     `json:"letters"`
	Events    int64     `json:"ledger_entries"`
	// AuditHead is as audit verify --head takes it.
	AuditHead string `json:"audit_head"`
	// Faults are those of the store, which the backup has copied as they are.
	Faults []string `json:"faults,omitempty"`
}

type header struct {
	Format    int       `json:"store_format"`
	Taken     time.Time `json:"taken_at"`
	Encrypted bool      `json:"encrypted"`
	Salt      string    `json:"salt"`
}

func (h *header) summary(c *badgerstore.Census) Summary {
	return Summary{
		Taken: h.Taken, Encrypted: h.Encrypted, Letters: c.Letters, Events: c.Events,
		AuditHead: fmt.Sprintf("%d:%x", c.Log.Seq, c.Log.Hash), Faults: c.Faults(),
	}
}

// Service takes backups.
type Service struct {
	Store         store.Store
	Committer     *store.Committer
	EncryptionKey []byte
}

// Begin checks the caller and audits the backup, and returns the function that writes it.
func (s *Service) Begin(ctx context.Context, c access.Caller, reason string) (func(io.Writer) error, error) {
	if err := c.Need(config.RoleAdmin, "back up the store"); err != nil {
		return nil, err
	}
	if c.Limited() {
		return nil, problem.Forbidden.Errorf("%s is limited to some routes or tenants, and a backup holds all of them; ask an admin without that limit", c.Name)
	}
	if err := selection.CheckReason(reason); err != nil {
		return nil, err
	}
	db, embedded := s.Store.(*badgerstore.Store)
	if !embedded {
		return nil, problem.Conflict.Errorf("this sidecar's store is in PostgreSQL; back it up with pg_dump --schema outrigger, or the database's own backups")
	}
	entry := audit.Act{Who: c.Name, Action: "store.backup", Reason: reason, Result: "began a copy of the whole store"}.Entry()
	if err := s.Committer.Try(ctx, store.Change{Log: [][]byte{entry}}); err != nil {
		return nil, problem.Unavailable.Errorf("the backup cannot be audited: %s; or else stop the sidecar and copy its directory", err)
	}
	return func(w io.Writer) error { return write(ctx, w, db.Snapshot(), s.EncryptionKey) }, nil
}

// frameSize is how many bytes of entries are gathered for a frame.
const frameSize = 256 << 10

func write(ctx context.Context, out io.Writer, entries iter.Seq2[badgerstore.Entry, error], key []byte) error {
	h := header{Format: badgerstore.FormatVersion, Taken: time.Now().UTC(), Encrypted: len(key) > 0, Salt: rand.Text()}
	head := asJSON(&h)
	sealer, err := newSealer(key, head)
	if err != nil {
		return err
	}
	w := newFrameWriter(out)
	w.frame(headerFrame, head)

	var census badgerstore.Census
	var batch bytes.Buffer
	flush := func() {
		w.frame(entriesFrame, sealer.seal(batch.Bytes()))
		batch.Reset()
	}
	for e, err := range entries {
		if err != nil {
			return err
		}
		census.Add(e)
		if err := cbor.MarshalToBuffer(&e, &batch); err != nil {
			return err
		}
		if batch.Len() >= frameSize {
			if flush(); w.err != nil || ctx.Err() != nil {
				return errors.Join(w.err, context.Cause(ctx))
			}
		}
	}
	if batch.Len() > 0 {
		flush()
	}
	flush()
	return w.close(new(h.summary(&census)))
}
