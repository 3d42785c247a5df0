package pgstore

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
)

// migrations holds one file for each format, in order. With the encodings in package store, they are the stored format.
//
//go:embed migrations/*.sql
var migrations embed.FS

func migrationFiles() []string {
	names, _ := fs.Glob(migrations, "migrations/*.sql")
	return names
}

// migrate is one statement, so a replica that freezes or dies cannot be left holding its lock. Those that
// start together take turns, and all but the first find nothing to do. An existing schema needs no right to make one.
const migrate = `DO $migrate$ BEGIN
	PERFORM pg_advisory_xact_lock(hashtextextended('outrigger.format', 0));
	IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = '%[1]s') THEN
		CREATE SCHEMA "%[1]s";
	END IF;
	CREATE TABLE IF NOT EXISTS outrigger.format (version int PRIMARY KEY, since timestamptz NOT NULL DEFAULT now());
	IF NOT EXISTS (SELECT FROM outrigger.format WHERE version = %[2]d) THEN
		EXECUTE $step$%[3]s$step$;
		INSERT INTO outrigger.format VALUES (%[2]d);
	END IF;
END $migrate$`

// format returns the schema's format, which is 0 if it has no tables, and refuses one newer than this program's.
func (d *database) format(ctx context.Context) (version int, _ error) {
	if err := d.get(ctx, []any{&version}, "SELECT max(version) FROM outrigger.format"); err != nil && codeOf(err) != noTable {
		return 0, err
	}
	if version > len(migrationFiles()) {
		return 0, newerFormat(version)
	}
	return version, nil
}

// upgrade brings the schema to this program's format.
func (d *database) upgrade(ctx context.Context) error {
	version, err := d.format(ctx)
	if err != nil {
		return err
	}
	for files := migrationFiles(); version < len(files); version++ {
		step, err := migrations.ReadFile(files[version])
		if err == nil {
			_, err = d.pool.Exec(ctx, d.sql(fmt.Sprintf(migrate, d.schema, version+1, step)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func newerFormat(version int) error {
	return fmt.Errorf("it has format %d, and this outrigger reads up to %d; run the newer outrigger that wrote it", version, len(migrationFiles()))
}
