// Package trail reads the audit log back: it lists, verifies and ships it.
package trail

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/outrigger-sidecar/outrigger/sidecar/audit"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/stream"
)

// Record is an entry as it is listed and shipped. It carries all that its hash covers, so a copy can be verified anywhere.
type Record struct {
	Seq uint64 `json:"seq"`
	audit.Act
	Log  string `json:"log" doc:"Names the store's log: the start of its first entry's hash."`
	Prev string `json:"prev" doc:"The hash of the entry before."`
	Hash string `json:"hash"`
}

// logID names a log by its first entry, so that the entries of several stores can share a sink.
func logID(first store.LogHead) string { return hex.EncodeToString(first.Hash[:6]) }

// records yields the stored entries that follow a head.
func records(ctx context.Context, r store.Reader, after store.LogHead) iter.Seq2[Record, error] {
	return stream.Of(func(send func(Record) bool) error {
		var id string
		for first, err := range r.Log(ctx, 0) {
			if err != nil {
				return unreadable(1, err)
			}
			id = logID(first.Head)
			break
		}
		for entry, err := range r.Log(ctx, after.Seq) {
			record := Record{Seq: entry.Head.Seq, Log: id, Prev: hex.EncodeToString(after.Hash[:]), Hash: hex.EncodeToString(entry.Head.Hash[:])}
			if err == nil {
				err = json.Unmarshal(entry.Body, &record.Act)
			}
			if err != nil {
				return unreadable(after.Seq+1, err)
			}
			if after = entry.Head; !send(record) {
				return nil
			}
		}
		return nil
	})
}

func unreadable(seq uint64, err error) error {
	return fmt.Errorf("cannot read entry %d of the audit log: %w", seq, err)
}

// encode returns v as audit.Act.Entry would write it.
func encode[T audit.Act | Record](v T) []byte {
	text, err := json.Marshal(v, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err) // every field has a JSON form
	}
	return text
}

// Head is the end of the log at some moment. Kept elsewhere, it vouches for every entry up to it.
type Head struct {
	Seq  uint64 `json:"seq"`
	Hash string `json:"hash"`
}

func headOf(h store.LogHead) Head { return Head{h.Seq, hex.EncodeToString(h.Hash[:])} }

func (h Head) String() string { return fmt.Sprintf("%d:%s", h.Seq, h.Hash) }

// parseHead reads what String wrote, as the value of a flag. Empty is the start of the log.
func parseHead(flag, text string) (store.LogHead, error) {
	if text == "" {
		return store.LogHead{}, nil
	}
	number, digits, _ := strings.Cut(strings.Trim(text, "\ufeff \t\r\n"), ":")
	seq, err := strconv.ParseUint(number, 10, 64)
	hash, ok := parseHash(digits)
	if err != nil || !ok || seq == 0 && hash != [sha256.Size]byte{} {
		return store.LogHead{}, problem.Invalid.Errorf("--%s is not a head; give all that outrigger audit head printed: a number, a colon and 64 hex digits", flag)
	}
	return store.LogHead{Seq: seq, Hash: hash}, nil
}

func parseHash(digits string) (hash [sha256.Size]byte, ok bool) {
	raw, err := hex.DecodeString(digits)
	copy(hash[:], raw)
	return hash, err == nil && len(raw) == len(hash)
}
