package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// patience bounds the wait for a connection or for SQLite's lock. The host owns
// the pool, and may be holding either while it calls the store.
const patience = 10 * time.Second

// A conn is one connection for the length of one call.
//
// Transactions are begun with SQL and not with [sql.Conn.BeginTx], which can
// neither take SQLite's write lock at the start nor carry PostgreSQL's settings
// in the same round trip.
type conn struct {
	*Store
	ctx context.Context
	raw *sql.Conn
}

// A scanFunc reads the current row.
type scanFunc func(*sql.Rows) error

// into scans a row into variables.
func into(dest ...any) scanFunc { return func(r *sql.Rows) error { return r.Scan(dest...) } }

// appending scans a row's one column onto a list.
func appending[T any](list *[]T) scanFunc {
	return func(r *sql.Rows) error {
		*list = append(*list, *new(T))
		return r.Scan(&(*list)[len(*list)-1])
	}
}

// use runs f on a connection, outside any transaction. Like read and write, it
// runs f again after an error that is sure to have changed nothing.
func (s *Store) use(ctx context.Context, f func(*conn) error) error {
	return explain(retry(ctx, patience, func() error {
		waiting, cancel := context.WithTimeout(ctx, patience)
		raw, err := s.db.Conn(waiting)
		cancel()
		if err != nil {
			if stats := s.db.Stats(); ctx.Err() == nil && stats.MaxOpenConnections > 0 && stats.InUse >= stats.MaxOpenConnections {
				return fmt.Errorf("sqlstore: none of the pool's %d connections came free; raise SetMaxOpenConns, or use PublishIn inside a transaction: %w",
					stats.MaxOpenConnections, err)
			}
			return err
		}
		defer raw.Close()
		c := &conn{Store: s, ctx: ctx, raw: raw}
		if s.writer != nil {
			// To interrupt SQLite costs a goroutine per statement, and can cost the
			// connection, which for :memory: is the database.
			c.ctx = context.WithoutCancel(ctx)
		}
		return f(c)
	}))
}

// read runs f on one snapshot.
func (s *Store) read(ctx context.Context, f func(*conn) error) error {
	return s.use(ctx, func(c *conn) error { return c.transact(ctx, s.dialect.beginRead, f) })
}

// write runs f in a transaction, and commits if it returns nil.
func (s *Store) write(ctx context.Context, f func(*conn) error) error {
	if s.writer != nil {
		select {
		case s.writer <- struct{}{}:
			defer func() { <-s.writer }()
		case <-time.After(patience):
			return explain(errors.New("database is locked"))
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return s.use(ctx, func(c *conn) error { return c.transact(ctx, s.dialect.beginWrite, f) })
}

func (c *conn) transact(ctx context.Context, begin string, f func(*conn) error) (err error) {
	committed := false
	defer func() {
		if !committed {
			c.rollback()
		}
	}()
	if err := c.exec(begin); err != nil {
		return err
	}
	if err := f(c); err != nil {
		return err
	}
	// Without WAL, SQLite's commit waits for readers. It does so briefly, before
	// all is undone and tried again, since a reader may be waiting to write.
	_ = retry(ctx, 100*time.Millisecond, func() error {
		if err = c.exec("COMMIT"); isBusy(err) {
			return err
		}
		return nil
	})
	if errors.Is(err, driver.ErrBadConn) {
		// pgx says this, which invites a retry, also when only the answer was lost.
		return errors.New("sqlstore: the connection broke during a commit, which may have gone through")
	}
	committed = err == nil
	return err
}

// rollback makes sure that no transaction goes back into the host's pool.
func (c *conn) rollback() {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), patience)
	defer cancel()
	if _, err := c.raw.ExecContext(ctx, "ROLLBACK"); err != nil && !strings.Contains(err.Error(), "no transaction is active") {
		_ = c.raw.Raw(func(any) error { return driver.ErrBadConn })
	}
}

func (c *conn) exec(statement string, args ...any) error {
	_, err := c.raw.ExecContext(c.ctx, c.sql(statement), args...)
	return err
}

// query calls scan for each row.
func (c *conn) query(scan scanFunc, statement string, args ...any) error {
	rows, err := c.raw.QueryContext(c.ctx, c.sql(statement), args...)
	if err != nil {
		return err
	}
	return scanAll(rows, scan)
}

func scanAll(rows *sql.Rows, scan scanFunc) error {
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// execFor runs a statement whose one parameter is a list of ids, if there are any.
func (c *conn) execFor(ids []int64, statement string) error {
	if len(ids) == 0 {
		return nil
	}
	return c.exec(statement, c.dialect.ints(ids))
}

// retry calls f until it succeeds, fails for a lasting reason, or limit has passed.
func retry(ctx context.Context, limit time.Duration, f func() error) error {
	start := time.Now()
	for wait := time.Millisecond; ; wait = min(2*wait, 32*time.Millisecond) {
		err := f()
		if err == nil || !isTransient(err) || time.Since(start) >= limit {
			return err
		}
		select {
		case <-time.After(wait/2 + rand.N(wait)):
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		}
	}
}
