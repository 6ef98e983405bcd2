package sqlstore

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
)

//go:embed migrations
var migrationFiles embed.FS

// A Migration is one step of the schema.
type Migration struct {
	Version int // from 1
	// SQL is several statements, to be run in one transaction. They record the
	// version too, so Migrate later finds nothing to do.
	SQL string
}

// Migrations returns what [Store.Migrate] runs, for this store's database and
// prefix, for hosts that have a migration tool of their own.
func (s *Store) Migrations() []Migration {
	// Reading what is embedded cannot fail.
	files, _ := fs.Glob(migrationFiles, "migrations/"+s.dialect.name+"/*.sql")
	migrations := make([]Migration, len(files))
	for i, file := range files {
		text, _ := migrationFiles.ReadFile(file)
		migrations[i] = Migration{Version: i + 1, SQL: s.prefixed(string(text))}
	}
	return migrations
}

// Migrate creates the tables or brings them up to date, all at once or not at
// all. Replicas may call it at the same time. It refuses a schema that is newer
// than this release knows.
func (s *Store) Migrate(ctx context.Context) error {
	migrations := s.Migrations()
	return s.write(ctx, func(c *conn) error {
		if s.dialect == &sqlite {
			if err := c.checkMemory(); err != nil {
				return err
			}
		}
		version, err := c.schemaVersion()
		if err != nil {
			return err
		}
		if version < 0 || version > len(migrations) {
			return fmt.Errorf("sqlstore: the database has schema version %d, and this release knows up to %d; upgrade sealpost", version, len(migrations))
		}
		for _, m := range migrations[version:] {
			if _, err := c.raw.ExecContext(c.ctx, m.SQL); err != nil {
				return fmt.Errorf("sqlstore: migrating to version %d: %w", m.Version, err)
			}
		}
		return nil
	})
}

// schemaVersion waits for any other migration, and returns 0 for a new database.
func (c *conn) schemaVersion() (version int, err error) {
	if err := c.dialect.lock(c, hash(c.prefix)); err != nil {
		return 0, err
	}
	var tables int
	if err := c.query(into(&tables), c.dialect.hasTable, c.prefix+"schema"); err != nil || tables == 0 {
		return 0, err
	}
	err = c.query(into(&version), `SELECT version FROM sealpost_schema`)
	return version, err
}
