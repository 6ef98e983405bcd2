package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"github.com/sealpost/sealpost/delivery"
)

// Tx lets [delivery.Tenant.PublishIn] write in a transaction on the store's
// database.
func (s *Store) Tx(tx *sql.Tx) delivery.Outbox {
	if tx == nil {
		return nil
	}
	return outbox{s, func(ctx context.Context, statement string, args ...any) error {
		_, err := tx.ExecContext(ctx, statement, args...)
		return err
	}}
}

// PgxTx is [Store.Tx] for a pgx.Tx, which it takes by its shape so as to import
// no driver:
//
//	tenant.PublishIn(ctx, sqlstore.PgxTx(store, tx), message)
func PgxTx[Tag any](s *Store, tx interface {
	Exec(ctx context.Context, sql string, args ...any) (Tag, error)
	Commit(ctx context.Context) error
},
) delivery.Outbox {
	if tx == nil {
		return nil
	}
	return outbox{s, func(ctx context.Context, statement string, args ...any) error {
		_, err := tx.Exec(ctx, statement, args...)
		return err
	}}
}

type outbox struct {
	store *Store
	exec  func(ctx context.Context, statement string, args ...any) error
}

func (o outbox) Put(ctx context.Context, name, tenant string, payload []byte) error {
	var err error
	// A host without a busy timeout gets SQLite's refusal at once, and may try
	// again. Not so if its transaction has read what is now out of date
	// (SQLITE_BUSY_SNAPSHOT), nor on PostgreSQL, where any error ends it.
	_ = retry(ctx, patience/3, func() error {
		err = o.exec(ctx, o.store.sql(`INSERT INTO sealpost_outbox (name, tenant, payload) VALUES (?, ?, ?)`), name, tenant, payload)
		var coded interface{ Code() int }
		if !isBusy(err) || errors.As(err, &coded) && coded.Code() == 517 {
			return nil
		}
		return err
	})
	return explain(err)
}

// Outboxed implements [delivery.OutboxStore].
func (s *Store) Outboxed(ctx context.Context, name string, now time.Time, limit int) (rows []delivery.OutboxRow, err error) {
	err = s.use(ctx, func(c *conn) error {
		rows = nil
		return c.query(func(r *sql.Rows) error {
			var row delivery.OutboxRow
			err := r.Scan(&row.ID, &row.Tenant, &row.Problem, &row.Payload)
			rows = append(rows, row)
			return err
		}, `SELECT id, tenant, problem, payload FROM sealpost_outbox WHERE name = ? AND aside_until <= ? ORDER BY id LIMIT ?`, name, micros(now), limit)
	})
	return rows, err
}

// Relay implements [delivery.OutboxStore].
func (s *Store) Relay(ctx context.Context, name string, rows []delivery.Relayed) error {
	ids := make([]int64, len(rows))
	for i := range rows {
		ids[i] = rows[i].Row
	}
	return s.write(ctx, func(c *conn) error {
		// This waits for a replica that has the same rows, which keeps their order.
		var taken []int64
		if err := c.query(appending(&taken), `DELETE FROM sealpost_outbox WHERE name = ? AND id = ANY(?) RETURNING id`, name, c.dialect.ints(ids)); err != nil {
			return err
		}
		var events []delivery.EventRecord
		for i := range rows {
			if slices.Contains(taken, rows[i].Row) {
				events = append(events, rows[i].Event)
			}
		}
		return c.enqueue(name, events)
	})
}

// SetAside implements [delivery.OutboxStore].
func (s *Store) SetAside(ctx context.Context, name string, row int64, problem string, until time.Time) error {
	return s.write(ctx, func(c *conn) error {
		return c.exec(`UPDATE sealpost_outbox SET problem = ?, aside_until = ? WHERE name = ? AND id = ?`, problem, micros(until), name, row)
	})
}
