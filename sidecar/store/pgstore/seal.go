package pgstore

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// sealer encrypts values before they leave the process. The zero sealer leaves them as they are.
type sealer struct {
	aead  cipher.AEAD
	names cipher.Block
	// keys and tagKey hide the keys of records.
	keys   cipher.Block
	tagKey []byte
	// check is stored, to tell a wrong key from damage. It is empty, and not nil, when there is no key.
	check []byte
}

func newSealer(key []byte) (sealer, error) {
	if len(key) == 0 {
		return sealer{check: []byte{}}, nil
	}
	const size = chacha20poly1305.KeySize
	derived, err := hkdf.Key(sha256.New, key, nil, "outrigger postgres", 5*size)
	if err != nil {
		return sealer{}, err
	}
	names, err := aes.NewCipher(derived[size : 2*size])
	if err != nil {
		return sealer{}, err
	}
	keys, err := aes.NewCipher(derived[3*size : 4*size])
	if err != nil {
		return sealer{}, err
	}
	// Its nonces are long enough to be random for any number of writes.
	aead, err := chacha20poly1305.NewX(derived[:size])
	return sealer{aead: aead, names: names, check: derived[2*size : 3*size], keys: keys, tagKey: derived[4*size:]}, err
}

// blind makes a hash depend on the key.
func (s sealer) blind(hash message.ID) message.ID {
	if s.names == nil {
		return hash
	}
	block := hash // only this copy escapes, so a store with no key allocates nothing
	s.names.Encrypt(block[:], block[:])
	return block
}

// mask hides the hash of an event's body, and given its own result shows it again.
func (s sealer) mask(event message.ID, bodyHash uint64) uint64 {
	if s.names == nil {
		return bodyHash
	}
	pad := s.blind(event)
	return bodyHash ^ binary.BigEndian.Uint64(pad[:])
}

// readKey does not wait for a replica that has frozen with the row locked.
const readKey = "SELECT key_check FROM outrigger.meta WHERE key_check IS NOT NULL"

// checkKey lets the first replica's key, or its lack of one, be the store's.
func (s *Store) checkKey(ctx context.Context) error {
	err := s.matchKey(ctx, readKey)
	if errors.Is(err, store.ErrNotFound) {
		err = s.matchKey(ctx, "UPDATE outrigger.meta SET key_check = coalesce(key_check, $1) RETURNING key_check", s.sealer.check)
	}
	return err
}

func (s *Store) matchKey(ctx context.Context, query string, args ...any) error {
	var stored []byte
	err := s.db.get(ctx, []any{&stored}, query, args...)
	if err == nil && !bytes.Equal(stored, s.sealer.check) {
		return errors.New("encryption_key does not match; use the key that it was made with, or none if it was made without")
	}
	return err
}

func (s sealer) seal(plain []byte) []byte {
	if s.aead == nil || plain == nil {
		return plain
	}
	nonce := make([]byte, s.aead.NonceSize(), s.aead.NonceSize()+len(plain)+s.aead.Overhead())
	rand.Read(nonce)
	return s.aead.Seal(nonce, nonce, plain, nil)
}

func (s sealer) open(sealed []byte) ([]byte, error) {
	if s.aead == nil {
		return sealed, nil
	}
	return s.appendOpened([]byte{}, sealed)
}

func (s sealer) appendOpened(to, sealed []byte) ([]byte, error) {
	if s.aead == nil {
		return append(to, sealed...), nil
	}
	if n := s.aead.NonceSize(); len(sealed) >= n {
		if plain, err := s.aead.Open(to, sealed[:n], sealed[n:], nil); err == nil {
			return plain, nil
		}
	}
	return to, store.ErrDamaged
}

func (s sealer) encode[T any](v *T) []byte { return s.seal(store.Encode(v)) }

func (s sealer) decode[T any](sealed []byte, v *T) error {
	plain, err := s.open(sealed)
	if err != nil {
		return err
	}
	return store.Decode(plain, v)
}
