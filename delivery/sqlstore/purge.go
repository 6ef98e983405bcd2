package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"time"

	"github.com/sealpost/sealpost/delivery"
)

// stepRows bounds one transaction of a job that may have millions of rows to do.
const stepRows = 500

// Purge implements [delivery.Store]. A delivery cannot end before its event was
// created, so it walks the old events, oldest first.
func (s *Store) Purge(ctx context.Context, name string, before time.Time) error {
	cutoff := ceilMicros(before)
	created, seq := int64(math.MinInt64), int64(0)
	for {
		var events []int64
		lastCreated, lastSeq := created, seq
		if err := s.read(ctx, func(c *conn) error {
			events = nil
			return c.query(func(r *sql.Rows) error {
				err := r.Scan(&lastSeq, &lastCreated)
				events = append(events, lastSeq)
				return err
			}, `SELECT seq, created FROM sealpost_events
				WHERE name = ? AND created >= ? AND created < ? AND (created <> ? OR seq + 0 > CAST(? AS bigint))
				ORDER BY created, seq LIMIT ?`, name, created, cutoff, created, seq, stepRows)
		}); err != nil || len(events) == 0 {
			return err
		}
		if err := s.deleteEvents(ctx, events, cutoff); err != nil {
			return err
		}
		created, seq = lastCreated, lastSeq
	}
}

// deleteEvents deletes, in steps, the events' deliveries that ended before a
// time, and then the events that have none left.
func (s *Store) deleteEvents(ctx context.Context, events []int64, before int64) error {
	const isOld = `(SELECT 1 FROM sealpost_queue WHERE delivery = d.id) IS NULL
		AND coalesce(d.ended, (SELECT ended FROM sealpost_attempts WHERE delivery = d.id ORDER BY number DESC LIMIT 1)) < ?`
	for more := true; more; {
		if err := s.write(ctx, func(c *conn) error {
			var locked, deleted []int64
			if err := c.query(appending(&locked), `SELECT id FROM sealpost_deliveries AS d WHERE event = ANY(?) AND `+isOld+` LIMIT ? FOR UPDATE`,
				c.dialect.ints(events), before, stepRows); err != nil {
				return err
			}
			// One may have been retried while this waited for its lock.
			if err := c.query(appending(&deleted), `DELETE FROM sealpost_deliveries AS d WHERE id = ANY(?) AND `+isOld+` RETURNING id`,
				c.dialect.ints(locked), before); err != nil {
				return err
			}
			if err := c.execFor(deleted, `DELETE FROM sealpost_attempts WHERE delivery = ANY(?)`); err != nil {
				return err
			}
			if more = len(locked) == stepRows; more {
				return nil
			}
			return c.execFor(events, `
				DELETE FROM sealpost_events AS e
				WHERE seq = ANY(?) AND (SELECT 1 FROM sealpost_deliveries WHERE event = e.seq LIMIT 1) IS NULL`)
		}); err != nil {
			return err
		}
	}
	return nil
}

// DeleteTenant implements [delivery.Store].
func (s *Store) DeleteTenant(ctx context.Context, name, tenant string) error {
	if err := s.write(ctx, func(c *conn) error {
		return c.exec(`DELETE FROM sealpost_outbox WHERE name = ? AND tenant = ?`, name, tenant)
	}); err != nil {
		return err
	}
	endpoints, err := s.Endpoints(ctx, name, delivery.EndpointQuery{Tenants: []string{tenant}})
	if err != nil {
		return err
	}
	for _, ep := range endpoints {
		if err := s.DeleteEndpoint(ctx, name, tenant, ep.ID, time.Now()); err != nil && !errors.Is(err, delivery.ErrNotFound) {
			return err
		}
	}
	for after := ""; ; {
		var events []int64
		last := after
		if err := s.read(ctx, func(c *conn) error {
			events = nil
			return c.query(func(r *sql.Rows) error {
				events = append(events, 0)
				return r.Scan(&events[len(events)-1], &last)
			}, `SELECT seq, id FROM sealpost_events WHERE name = ? AND tenant = ? AND id > ? ORDER BY id LIMIT ?`, name, tenant, after, stepRows)
		}); err != nil || len(events) == 0 {
			return err
		}
		if err := s.deleteEvents(ctx, events, never); err != nil {
			return err
		}
		after = last
	}
}
