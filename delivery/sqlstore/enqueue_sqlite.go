package sqlstore

import (
	"database/sql"

	"github.com/sealpost/sealpost/delivery"
)

func enqueueSQLite(c *conn, name string, events []delivery.EventRecord) error {
	w := newWakeup(name, events)
	exists := map[int64]bool{}
	if err := c.query(func(r *sql.Rows) error {
		var lane int64
		err := r.Scan(&lane)
		exists[lane] = true
		return err
	}, `SELECT lane FROM sealpost_endpoints WHERE lane = ANY(?)`, jsonList(w.lanes())); err != nil {
		return err
	}
	var id int64
	if err := c.query(into(&id), `SELECT last FROM sealpost_ids`); err != nil {
		return err
	}

	insert, err := c.raw.PrepareContext(c.ctx, c.sql(`
		INSERT INTO sealpost_events (seq, created, expires, name, tenant, id, type, sandbox, test, trace, body)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (name, tenant, id) DO NOTHING`))
	if err != nil {
		return err
	}
	defer insert.Close()
	var deliveries, queue [][]any
	for i := range events {
		ev := &events[i]
		id++
		seq, created, expires := id, micros(ev.Created), micros(ev.Expires)
		result, err := insert.ExecContext(c.ctx, seq, created, expires, name, ev.Tenant, ev.ID, ev.Type, ev.Sandbox, ev.Test != nil, ev.Trace, ev.Body)
		if err != nil {
			return err
		}
		added, err := result.RowsAffected()
		if err != nil {
			return err
		}
		for _, t := range ev.Targets {
			if lane := laneID(name, ev.Tenant, t.EndpointID); added > 0 && exists[lane] {
				id++
				deliveries = append(deliveries, []any{id, seq, lane, created, name, ev.Tenant, t.EndpointID, ev.Type, t.OrderKey})
				queue = append(queue, []any{id, seq, lane, created, expires, t.OrderKey != "", t.OrderKey})
			}
		}
	}

	if err := c.run(step{rows: deliveries, statement: `
		INSERT INTO sealpost_deliveries (id, event, lane, created, name, tenant, endpoint, type, order_key)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`,
	}, step{rows: queue, statement: `
		INSERT INTO sealpost_queue (delivery, event, lane, due, expires, attempts, failures, held, order_key)
		VALUES (?, ?, ?, ?, ?, 0, 0, ?, ?)`,
	}); err != nil {
		return err
	}
	if len(queue) > 0 {
		if err := c.exec(`INSERT INTO sealpost_wakeups (name, id, lanes) VALUES (?, ?, ?)`, name, id, w.encode()); err != nil {
			return err
		}
	}
	return c.exec(`UPDATE sealpost_ids SET last = ?`, id)
}
