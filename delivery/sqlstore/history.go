package sqlstore

import (
	"context"
	"database/sql"
	"time"

	"github.com/sealpost/sealpost/delivery"
)

// stateOf is the state of the delivery d, with its queue row q joined.
const stateOf = `CASE WHEN q.delivery IS NOT NULL THEN 'pending' ELSE coalesce(d.state, 'succeeded') END`

// shortQueue is the most pending deliveries that are sorted to list a page.
const shortQueue = 1000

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

// findDeliveries starts from the index that narrows the query most and is in the
// order of the list, so that a page costs the same however long the history is.
func (c *conn) findDeliveries(name string, q *delivery.DeliveryQuery) (ids []int64, err error) {
	if !q.DueBy.IsZero() || !q.ExpiresBy.IsZero() {
		return c.findOverdue(name, q)
	}
	var w where
	from, created := `sealpost_deliveries AS d INDEXED BY sealpost_deliveries_`, "d.created"
	const byEvent = `sealpost_events AS e CROSS JOIN sealpost_deliveries AS d INDEXED BY sealpost_deliveries_event`

	var queued []int64
	if q.State == delivery.Pending && q.EventID == "" {
		if queued, err = c.findQueued(name, q); err != nil || len(queued) == 0 {
			return nil, err
		}
	}
	ended := q.State == delivery.Failed || q.State == delivery.Canceled
	switch {
	case q.EventID != "":
		from = byEvent
		w.and(true, "d.event = e.seq AND e.name = ? AND e.id = ?", name, q.EventID)
		w.and(q.Tenant != "", "e.tenant = ?", q.Tenant)
	case len(queued) > 0 && len(queued) < shortQueue:
		from = `(SELECT * FROM sealpost_deliveries WHERE id = ANY(?) LIMIT 1000000) AS d` // the limit keeps it a step of its own
		w.args = append(w.args, c.dialect.ints(queued))
	case ended && q.Tenant != "":
		from += "state"
	case ended:
		from += "ended"
	case q.Tenant == "":
		from, created = byEvent, "e.created"
		w.and(true, "d.event = e.seq AND e.name = ?", name)
	case q.EndpointID != "":
		from += "lane"
		w.and(true, "d.lane = ?", laneID(name, q.Tenant, q.EndpointID))
	case q.Type != "":
		from += "type"
	default:
		from += "tenant"
	}

	w.and(true, "d.name = ?", name)
	w.and(q.Tenant != "", "d.tenant = ?", q.Tenant)
	w.and(q.EndpointID != "", "d.endpoint = ?", q.EndpointID)
	w.and(q.Type != "", "d.type = ?", q.Type)
	w.and(ended, "d.state = ?", string(q.State))
	w.and(q.State == delivery.Pending, "(SELECT 1 FROM sealpost_queue WHERE delivery = d.id) = 1")
	w.and(q.State == delivery.Succeeded,
		"coalesce(d.state, 'succeeded') = 'succeeded' AND (SELECT 1 FROM sealpost_queue WHERE delivery = d.id) IS NULL")
	w.and(!q.EndedSince.IsZero(), "d.ended >= ?", ceilMicros(q.EndedSince))
	w.and(!q.Since.IsZero(), created+" >= ?", ceilMicros(q.Since))
	// Given two upper bounds, SQLite would seek by just one of them.
	last := never
	if !q.Until.IsZero() {
		last = ceilMicros(q.Until) - 1
	}
	if before := micros(q.BeforeCreated); before != 0 {
		last = min(last, before)
		w.and(true, "(d.created <> ? OR d.id + 0 < CAST(? AS bigint))", before, q.BeforeID)
	}
	w.and(last != never, created+" <= ?", last)

	err = c.query(appending(&ids), `SELECT d.id FROM `+from+w.String()+` ORDER BY `+created+` DESC, d.id DESC LIMIT ?`, append(w.args, q.Limit)...)
	return ids, err
}

// ceilMicros rounds a bound up, so that it parts stored times as it would exact ones.
func ceilMicros(t time.Time) int64 { return t.Add(time.Microsecond - 1).UnixMicro() }

// findQueued returns up to shortQueue of the pending deliveries that q may select.
func (c *conn) findQueued(name string, q *delivery.DeliveryQuery) (ids []int64, err error) {
	var w where
	w.and(true, "q.lane = e.lane AND e.name = ?", name)
	w.and(q.Tenant != "", "e.tenant = ?", q.Tenant)
	w.and(q.EndpointID != "", "e.id = ?", q.EndpointID)
	err = c.query(appending(&ids), `SELECT q.delivery FROM sealpost_endpoints AS e CROSS JOIN sealpost_queue AS q`+w.String()+` LIMIT ?`,
		append(w.args, shortQueue)...)
	return ids, err
}

func (c *conn) findOverdue(name string, q *delivery.DeliveryQuery) (ids []int64, err error) {
	if q.DueBy.IsZero() {
		err = c.query(appending(&ids), `
			SELECT q.delivery FROM sealpost_queue AS q INDEXED BY sealpost_queue_expires
			WHERE q.expires <> 0 AND q.expires <= ? AND (SELECT name FROM sealpost_lanes WHERE id = q.lane) = ?
			LIMIT ?`, micros(q.ExpiresBy), name, q.Limit)
		return ids, err
	}
	err = c.query(appending(&ids), `
		SELECT q.delivery FROM sealpost_endpoints AS e CROSS JOIN sealpost_queue AS q
		WHERE e.name = ? AND q.lane = e.lane AND q.held IN (0, 1) AND q.due <= ?
		LIMIT ?`, name, micros(q.DueBy), q.Limit)
	return ids, err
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
