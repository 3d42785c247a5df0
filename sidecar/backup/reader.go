package backup

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"errors"
	"io"

	"github.com/fxamacker/cbor/v2"

	"github.com/outrigger-sidecar/outrigger/sidecar/store/badgerstore"
)

var (
	errNewer = errors.New("a newer outrigger wrote this backup; restore it with that one")
	errNoKey = errors.New("the backup is encrypted; give --config, naming a file with the encryption_key of the store that it came from")
	errKey   = errors.New("encryption_key does not open this backup; use the key of the store that it came from")
)

// reader takes the entries out of a backup, and checks them.
type reader struct {
	*frameReader
	header header
	sealer *sealer
	census badgerstore.Census
}

func newReader(in io.Reader, key []byte) (r *reader, err error) {
	r = &reader{}
	if r.frameReader, err = newFrameReader(in); err != nil {
		return nil, err
	}
	k, head, err := r.frame()
	switch {
	case err != nil:
		return nil, err
	case k != headerFrame || json.Unmarshal(head, &r.header) != nil:
		return nil, errBroken
	case r.header.Format > badgerstore.FormatVersion:
		return nil, r.ifWhole(errNewer)
	case !r.header.Encrypted:
		key = nil
	case len(key) == 0:
		return nil, errNoKey
	}
	r.sealer, err = newSealer(key, bytes.Clone(head))
	return r, err
}

// ifWhole returns err, unless damage to the file explains it.
func (r *reader) ifWhole(err error) error {
	if _, broken := r.close(); broken != nil {
		return broken
	}
	return err
}

// each passes on the entries until take says no. Only its nil at the end says that they were sound.
func (r *reader) each(ctx context.Context, take func(badgerstore.Entry) bool) error {
	for ctx.Err() == nil {
		k, batch, err := r.frame()
		if err != nil {
			return err
		}
		if k != entriesFrame {
			return errBroken
		}
		if batch, err = r.sealer.open(batch); err != nil {
			return r.ifWhole(errKey)
		}
		if len(batch) == 0 {
			return r.ifWhole(nil)
		}
		for len(batch) > 0 {
			var e badgerstore.Entry
			if batch, err = cbor.UnmarshalFirst(batch, &e); err != nil || len(e.Key) == 0 {
				return errBroken
			}
			if r.census.Add(e); !take(e) {
				return nil
			}
		}
	}
	return context.Cause(ctx)
}
