package pgstore

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// Try logs in, and says why Open would refuse the server or the store. It writes nothing.
func Try(ctx context.Context, opts Options) error {
	t, err := parse(opts.URL)
	if err != nil {
		return err
	}
	s := &Store{opts: opts}
	if s.sealer, err = newSealer(opts.EncryptionKey); err != nil {
		return err
	}
	if s.db, err = s.connect(ctx, t.config, t.schema); err != nil {
		return err
	}
	defer s.db.pool.Close()
	if err = s.checkServer(ctx); err == nil {
		err = s.checkTables(ctx)
	}
	if err != nil {
		return t.cannotOpen(err)
	}
	return nil
}

// checkTables looks at the store's format and key or, if there is no store yet, at the right to make one.
func (s *Store) checkTables(ctx context.Context) error {
	version, err := s.db.format(ctx)
	if err != nil {
		return err
	}
	if version > 0 {
		if err := s.matchKey(ctx, readKey); !errors.Is(err, store.ErrNotFound) {
			return err
		}
		return nil
	}
	var allowed bool
	err = s.db.get(ctx, []any{&allowed}, `SELECT coalesce((SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = $1),
		has_database_privilege(current_database(), 'CREATE'))`, s.db.schema)
	if err == nil && !allowed {
		return &pgconn.PgError{Severity: "ERROR", Code: noPrivilege, Message: "the user may not make the store's tables"}
	}
	return err
}
