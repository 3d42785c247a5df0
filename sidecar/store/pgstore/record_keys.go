package pgstore

import (
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"strings"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// layout says which of a table's keys' bytes an encrypted store may show. The rest is enciphered, and so loses its order.
// A prefix to scan for must end within the clear part, or where the group does.
type layout struct {
	// clear returns how many bytes at the start stay as they are. Nil means none.
	clear func(key string) int
	// group is how many bytes after those are enciphered by themselves, so that the keys which share them stay together.
	group int
}

func whole(key string) int { return len(key) }

func first(n int) func(string) int { return func(key string) int { return min(n, len(key)) } }

func through(end string) func(string) int {
	return func(key string) int {
		_, rest, _ := strings.Cut(key, end)
		return len(key) - len(rest)
	}
}

// layouts has every table. A key that is made from a payload's value or from a secret must not be clear, even
// if it is a hash: whoever has the database could hash a guess and look for it.
var layouts = map[string]layout{
	// An effect's ID is a hash of its key, and an event's key one of its ID.
	"effect": {}, "effect.open": {}, "effect.differs": {},
	"effect.event":  {clear: through("\x00"), group: len(message.EventKey{})},
	"effect.expiry": {clear: first(8)},
	// Hashes of event IDs, bodies and order keys.
	"done_ids": {}, "import_receipts": {},
	"replay_stopped_keys": {clear: through("/")},
	// Hashes of webhooks' URLs, and names that work as passes.
	"alerts": {}, "audit-cursors": {}, "console_passes": {}, "tickets": {},

	// Names from the config, and IDs of our own making.
	"effect.breakers": plain, "effect.handlers": plain, "effect.keys": plain, "effect.running": plain,
	"routes": plain, "route_ledgers": plain, "route_outages": plain, "route_sources": plain, "route_suspects": plain,
	"replays": plain, "replay_activity": plain, "replay_orders": plain, "replay_progress": plain, "replay_purges": plain,
	"replay_open": plain, "replay_replies": plain, "replay_setbacks": plain, "replay_sets": plain,
	"identity": plain, "kafka_places": plain, "moves": plain, "staged_payloads": plain,
}

var plain = layout{clear: whole}

// split returns a key's clear part, and its two others. Each of those is longer by overhead once it is enciphered.
func split(table, key string, overhead int) (open string, hidden [2]string) {
	l, listed := layouts[table]
	if !listed {
		return key, hidden
	}
	if l.clear != nil {
		open = key[:l.clear(key)]
	}
	rest := key[len(open):]
	n := 0
	if l.group > 0 {
		n = min(l.group+overhead, len(rest))
	}
	return open, [2]string{rest[:n], rest[n:]}
}

// tagSize is that of a keyed hash of a part and all that is before it. The hash also starts the part's
// key stream, so one key always has one name, and a scan can read the key back from it.
const tagSize = 16

// recordKey returns the name of a record's row, or the start of the names under a prefix.
func (s sealer) recordKey(table, key string) []byte {
	name := []byte(table + "\x00")
	if s.keys == nil {
		return append(name, key...)
	}
	open, hidden := split(table, key, 0)
	name = append(name, open...)
	for _, part := range hidden {
		if part != "" {
			mac := hmac.New(sha256.New, s.tagKey)
			mac.Write(name)
			mac.Write([]byte(part))
			tag := mac.Sum(nil)[:tagSize]
			name = append(append(name, tag...), s.crypt(tag, part)...)
		}
	}
	return name
}

// keyOf reverses recordKey.
func (s sealer) keyOf(table string, name []byte) string {
	key := string(name[len(table)+1:])
	if s.keys == nil {
		return key
	}
	open, hidden := split(table, key, tagSize)
	plain := []byte(open)
	for _, part := range hidden {
		if len(part) > tagSize {
			plain = append(plain, s.crypt([]byte(part[:tagSize]), part[tagSize:])...)
		}
	}
	return string(plain)
}

func (s sealer) crypt(tag []byte, text string) []byte {
	out := []byte(text)
	cipher.NewCTR(s.keys, tag).XORKeyStream(out, out)
	return out
}
