package main

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// openCounting returns a pool that counts every statement that it runs.
func (db *database) openCounting(n *atomic.Int64) (*sql.DB, error) {
	if db.engine == sqlite {
		return sized(sql.OpenDB(countingConnector{db, n}), nil)
	}
	config, err := db.postgresConfig()
	if err != nil {
		return nil, err
	}
	config.Tracer = countingTracer{n}
	return sized(stdlib.OpenDB(*config), nil)
}

type countingTracer struct{ n *atomic.Int64 }

func (t countingTracer) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	t.n.Add(1)
	return ctx
}

func (countingTracer) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}

type countingConnector struct {
	db *database
	n  *atomic.Int64
}

func (c countingConnector) Driver() driver.Driver { return c.db.admin.Driver() }

func (c countingConnector) Connect(context.Context) (driver.Conn, error) {
	conn, err := c.Driver().Open(c.db.sqliteDSN())
	return countingConn{conn, c.n}, err
}

// A countingConn hides the driver's shortcuts, so database/sql runs everything
// through a statement.
type countingConn struct {
	driver.Conn
	n *atomic.Int64
}

func (c countingConn) Prepare(query string) (driver.Stmt, error) {
	stmt, err := c.Conn.Prepare(query)
	return countingStmt{stmt, c.n}, err
}

func (c countingConn) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	c.n.Add(2) // and the COMMIT or ROLLBACK that must follow
	return c.Conn.(driver.ConnBeginTx).BeginTx(ctx, opts)
}

type countingStmt struct {
	driver.Stmt
	n *atomic.Int64
}

func (s countingStmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	s.n.Add(1)
	return s.Stmt.(driver.StmtExecContext).ExecContext(ctx, args)
}

func (s countingStmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	s.n.Add(1)
	return s.Stmt.(driver.StmtQueryContext).QueryContext(ctx, args)
}
