package sqlstore

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
)

// Drivers share no error types. Those for PostgreSQL have a SQLState method, and
// those for SQLite pass on its own words.

func sqlState(err error) string {
	var coded interface{ SQLState() string }
	if errors.As(err, &coded) {
		return coded.SQLState()
	}
	return ""
}

func isBusy(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "database is locked") || strings.Contains(err.Error(), "database table is locked"))
}

func isTransient(err error) bool {
	state := sqlState(err)
	return state == "40001" || state == "40P01" || // a serialization failure, a deadlock
		errors.Is(err, driver.ErrBadConn) || isBusy(err)
}

// explain adds the fix to the errors that a host's set-up causes.
func explain(err error) error {
	if err == nil {
		return nil
	}
	var fix string
	switch state := sqlState(err); {
	case state == "42P01" || strings.Contains(err.Error(), "no such table"):
		fix = "a table is missing; call Migrate"
	case state == "42P05" || state == "26000":
		fix = "a pooler is mixing up prepared statements; set PgBouncer's max_prepared_statements, or add default_query_exec_mode=exec to pgx's URL"
	case isBusy(err):
		fix = "another transaction holds SQLite's lock; inside one of your own use PublishIn, and open the database with a busy timeout and _txlock=immediate"
	default:
		return err
	}
	return fmt.Errorf("sqlstore: %s: %w", fix, err)
}
