package config

import (
	"errors"
	"strings"
	"time"
)

// DefaultLease outlasts a long pause of a process, and is short enough that a dead replica's work is soon taken over.
const DefaultLease = 10 * time.Second

// IsDatabase says whether a store's name is a PostgreSQL URL.
func IsDatabase(store string) bool {
	return strings.HasPrefix(store, "postgres://") || strings.HasPrefix(store, "postgresql://")
}

func (c *Config) readStore(v value) {
	private(&c.Store, func(text string) (string, error) {
		if IsDatabase(text) {
			c.Database = Secret(text)
			return DefaultStore, nil
		}
		if strings.Contains(text, "://") {
			return "", errors.New("must be a directory, or a URL that starts with postgres://")
		}
		return v.in.resolve(text)
	})(v)
}

// readStoreSettings reads the keys that only one kind of store has.
func (c *Config) readStoreSettings(root value) {
	shared := c.Database != ""
	for _, setting := range []struct {
		key    string
		shared bool
		rule   rule
	}{
		{"run_dir", true, localPath(&c.Store)},
		{"lease", true, one(&c.Lease, durationIn(time.Second, 10*time.Minute))},
		{"min_free", false, one(&c.MinFree, ParseSize)},
	} {
		switch v, given := root.find(setting.key); {
		case !given:
		case setting.shared == shared:
			setting.rule.read(v)
		case shared:
			v.failf("is only for a store in a directory; remove it, and watch the database's disk")
		default:
			v.failf("is only for a postgres:// store; remove it")
		}
	}
}
