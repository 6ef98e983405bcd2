package sqlstore

import (
	"database/sql"
	"slices"
	"strconv"
	"strings"
)

// A step is a statement for many rows at once: one of the dialect's, with a row of
// parameters for each, or one whose only parameter is a list of ids.
type step struct {
	statement string
	rows      [][]any
	ids       []int64
	scan      scanFunc // nil if it returns nothing
}

// run runs the steps that have something to do. None may depend on another, and
// only the last may return rows.
func (c *conn) run(steps ...step) error {
	steps = slices.DeleteFunc(steps, func(s step) bool { return len(s.rows)+len(s.ids) == 0 })
	if len(steps) == 0 {
		return nil
	}
	return c.dialect.run(c, steps)
}

// runPostgres makes one statement of all the steps, with an array for each column,
// since a round trip costs more than the rows do.
func runPostgres(c *conn, steps []step) error {
	var (
		with []string
		args []any
	)
	for i, s := range steps {
		with = append(with, "step"+strconv.Itoa(i)+" AS ("+s.statement+")")
		if len(s.ids) > 0 {
			args = append(args, arrayOf(s.ids))
		} else {
			args = append(args, columns(s.rows)...)
		}
	}
	last := steps[len(steps)-1]
	if len(steps) > 1 {
		last.statement = "WITH " + strings.Join(with[:len(with)-1], ", ") + " " + last.statement
	}
	if last.scan == nil {
		return c.exec(last.statement, args...)
	}
	return c.query(last.scan, last.statement, args...)
}

// runSQLite prepares each step once and runs it for each row, as there is no
// round trip to save.
func runSQLite(c *conn, steps []step) error {
	for _, s := range steps {
		if len(s.ids) > 0 {
			s.rows = [][]any{{jsonList(s.ids)}}
		}
		if err := runPrepared(c, s); err != nil {
			return err
		}
	}
	return nil
}

func runPrepared(c *conn, s step) error {
	stmt, err := c.raw.PrepareContext(c.ctx, c.sql(s.statement))
	if err != nil {
		return err
	}
	defer stmt.Close()
	for _, args := range s.rows {
		if s.scan == nil {
			_, err = stmt.ExecContext(c.ctx, args...)
		} else {
			var rows *sql.Rows
			if rows, err = stmt.QueryContext(c.ctx, args...); err == nil {
				err = scanAll(rows, s.scan)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
