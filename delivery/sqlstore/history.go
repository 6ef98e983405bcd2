package sqlstore

import (
	"context"
	"database/sql"
	"time"

	"github.com/sealpost/sealpost/delivery"
)

// stateOf is the state of the delivery d, with its queue row q joined.
const stateOf = `CASE WHEN q.delivery IS NOT NULL THEN 'pending' ELSE coalesce(d.state, 'succeeded') END`

// Deliveries implements [delivery.Store].
func (s *Store) Deliveries(ctx context.Context, name string, q delivery.DeliveryQuery) (found []delivery.Delivery, err error) {
	err = s.read(ctx, func(c *conn) error {
		ids, err := c.findDeliveries(name, &q)
		if err == nil {
			found, err = c.readDeliveries(ids)
		}
		return err
	})
	return found, err
}

// readDeliveries returns deliveries newest first.
func (c *conn) readDeliveries(ids []int64) (deliveries []delivery.Delivery, err error) {
	if len(ids) == 0 {
		return nil, nil
	}
	err = c.query(func(r *sql.Rows) error {
		var (
			d                                     delivery.Delivery
			created, expires, due, ended, started int64
		)
		err := r.Scan(&d.ID, &d.Tenant, &d.EndpointID, &d.EventID, &d.Type, &d.Sandbox, &d.Test, &created, &expires,
			&d.State, &d.Reason, &due, &ended,
			&d.Attempts, &started, &d.Last.Duration, &d.Last.Outcome, &d.Last.Status, &d.Last.Error)
		d.Created, d.Expires, d.Due, d.Ended = fromMicros(created), fromMicros(expires), fromMicros(due), fromMicros(ended)
		d.Last.Number, d.Last.Started = d.Attempts, fromMicros(started)
		deliveries = append(deliveries, d)
		return err
	}, `SELECT d.id, d.tenant, d.endpoint, e.id, d.type, e.sandbox, e.test, d.created, e.expires,
			`+stateOf+`, coalesce(d.reason, ''), coalesce(q.due, 0),
			CASE WHEN q.delivery IS NULL THEN coalesce(d.ended, a.ended) ELSE 0 END,
			coalesce(a.number, 0), coalesce(a.started, 0), coalesce(a.duration, 0),
			coalesce(a.outcome, ''), coalesce(a.status, 0), coalesce(a.error, '')
		FROM sealpost_deliveries AS d
		LEFT JOIN sealpost_events AS e ON e.seq = d.event
		LEFT JOIN sealpost_queue AS q ON q.delivery = d.id
		LEFT JOIN sealpost_attempts AS a ON a.delivery = d.id
			AND a.number = (SELECT max(number) FROM sealpost_attempts WHERE delivery = d.id)
		WHERE d.id = ANY(?) ORDER BY d.created DESC, d.id DESC`, c.dialect.ints(ids))
	return deliveries, err
}

// Delivery implements [delivery.Store].
func (s *Store) Delivery(ctx context.Context, name, tenant string, id int64) (delivery.Detail, error) {
	var detail delivery.Detail
	err := s.read(ctx, func(c *conn) error {
		var owner string
		detail = delivery.Detail{}
		if err := c.query(into(&owner, &detail.Body), `
			SELECT name, (SELECT body FROM sealpost_events WHERE seq = d.event) FROM sealpost_deliveries AS d WHERE id = ?`, id); err != nil {
			return err
		}
		found, err := c.readDeliveries([]int64{id})
		if err != nil {
			return err
		}
		if len(found) == 0 || owner != name || found[0].Tenant != tenant {
			return delivery.ErrNotFound
		}
		detail.Delivery = found[0]
		return c.query(func(r *sql.Rows) error {
			var (
				a       delivery.Attempt
				started int64
			)
			err := r.Scan(&a.Number, &started, &a.Duration, &a.Outcome, &a.Status, &a.Error, &a.Response)
			a.Started = fromMicros(started)
			detail.History = append(detail.History, a)
			return err
		}, `SELECT number, started, duration, outcome, status, error, response FROM sealpost_attempts WHERE delivery = ? ORDER BY number`, id)
	})
	if err != nil {
		return delivery.Detail{}, err
	}
	return detail, nil
}

// Stats implements [delivery.StatsStore].
func (s *Store) Stats(ctx context.Context, name string, now time.Time) (stats delivery.Stats, err error) {
	var oldest int64
	err = s.read(ctx, func(c *conn) error {
		// The first of a line may still be held, if no claim has seen it yet.
		return c.query(into(&stats.Due, &oldest, &stats.Pending, &stats.PausedEndpoints, &stats.Outbox, &stats.SetAside), `
			SELECT count(*), coalesce(min(q.due), 0),
				(SELECT count(*) FROM sealpost_lanes AS l CROSS JOIN sealpost_queue AS q WHERE l.name = ? AND q.lane = l.id),
				(SELECT count(*) FROM sealpost_lanes WHERE name = ? AND paused),
				(SELECT count(*) FROM sealpost_outbox WHERE name = ?),
				(SELECT count(*) FROM sealpost_outbox WHERE name = ? AND aside_until <> 0)
			FROM sealpost_lanes AS l CROSS JOIN sealpost_queue AS q
			WHERE l.name = ? AND NOT l.paused AND q.lane = l.id AND q.due <= ? AND (q.held = 0 OR q.delivery = (
				SELECT delivery FROM sealpost_queue INDEXED BY sealpost_queue_order
				WHERE lane = q.lane AND order_key = q.order_key AND order_key <> ''
				ORDER BY held, delivery LIMIT 1))`, name, name, name, name, name, micros(now))
	})
	if stats.Due > 0 {
		stats.OldestWait = now.Sub(time.UnixMicro(oldest))
	}
	return stats, err
}
