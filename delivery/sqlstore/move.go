package sqlstore

import (
	"context"
	"database/sql"

	"github.com/sealpost/sealpost/delivery"
)

// Move implements [delivery.Store].
func (s *Store) Move(ctx context.Context, name string, m delivery.Move) (moved []int64, err error) {
	err = s.write(ctx, func(c *conn) error {
		moved, err = c.move(name, m)
		return err
	})
	if err != nil {
		return nil, err
	}
	return moved, nil
}

func (c *conn) move(name string, m delivery.Move) ([]int64, error) {
	ids, at := c.dialect.ints(m.IDs), micros(m.At)
	var laneIDs []int64
	// The name is compared in a way that no index serves, which leaves the primary key.
	if err := c.query(appending(&laneIDs), `SELECT lane FROM sealpost_deliveries WHERE id = ANY(?) AND name || '' = ?`, ids, name); err != nil {
		return nil, err
	}
	lanes, err := c.lockLanes(laneIDs)
	if err != nil {
		return nil, err
	}

	var (
		w               writes
		moved, requeued []int64
	)
	// The lock keeps Purge from deleting what is going back into the queue.
	if err := c.query(func(r *sql.Rows) error {
		var (
			id, lane int64
			state    delivery.State
		)
		if err := r.Scan(&id, &lane, &state); err != nil {
			return err
		}
		l := lanes[lane]
		if l == nil || m.From != "" && m.From != state {
			return nil
		}
		moved = append(moved, id)
		if i := l.leaseOf(id); i >= 0 {
			l.leases[i].flags |= overruled
			l.leases[i].due, l.dirty = at, true
		}
		switch {
		case m.To != delivery.Pending:
			w.end(id, m.To, m.Reason, at)
		case state == delivery.Pending:
			w.retries = append(w.retries, []any{at, 0, 0, id})
			l.expect(at)
		default:
			requeued = append(requeued, id)
			l.expect(at)
		}
		return nil
	}, `SELECT d.id, d.lane, `+stateOf+` FROM sealpost_deliveries AS d LEFT JOIN sealpost_queue AS q ON q.delivery = d.id
		WHERE d.id = ANY(?) ORDER BY d.id FOR UPDATE OF d`, ids); err != nil {
		return nil, err
	}

	if err := w.apply(c); err != nil {
		return nil, err
	}
	if err := c.requeue(requeued, at); err != nil {
		return nil, err
	}
	if err := c.releaseAfter(lanes, moved); err != nil {
		return nil, err
	}
	return moved, c.run(c.saving(lanes))
}

// requeue makes deliveries that have ended pending again.
func (c *conn) requeue(ids []int64, due int64) error {
	if len(ids) == 0 {
		return nil
	}
	if err := c.exec(`
		INSERT INTO sealpost_queue (delivery, event, lane, due, expires, attempts, failures, held, order_key)
		SELECT d.id, d.event, d.lane, CAST(? AS bigint), (SELECT expires FROM sealpost_events WHERE seq = d.event),
			(SELECT coalesce(max(number), 0) FROM sealpost_attempts WHERE delivery = d.id), 0,
			CASE d.order_key WHEN '' THEN 0 ELSE 1 END, d.order_key
		FROM sealpost_deliveries AS d WHERE d.id = ANY(?)`, due, c.dialect.ints(ids)); err != nil {
		return err
	}
	return c.execFor(ids, `UPDATE sealpost_deliveries SET state = NULL, reason = NULL, ended = NULL WHERE id = ANY(?)`)
}
