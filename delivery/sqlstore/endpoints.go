package sqlstore

import (
	"context"
	"database/sql"
	"time"

	"github.com/sealpost/sealpost/delivery"
)

// AddEndpoint implements [delivery.Store].
func (s *Store) AddEndpoint(ctx context.Context, name string, ep delivery.EndpointRecord, limit int) error {
	id := laneID(name, ep.Tenant, ep.ID)
	return s.write(ctx, func(c *conn) error {
		if err := c.dialect.lock(c, hash(c.prefix, name, ep.Tenant)); err != nil {
			return err
		}
		var all, same int
		if err := c.query(into(&all, &same), `
			SELECT count(*), count(*) FILTER (WHERE id = ?) FROM sealpost_endpoints WHERE name = ? AND tenant = ?`,
			ep.ID, name, ep.Tenant); err != nil {
			return err
		}
		if same > 0 {
			return delivery.ErrExists
		}
		if all >= limit {
			return delivery.ErrTooManyEndpoints
		}
		if err := c.exec(`INSERT INTO sealpost_endpoints (lane, name, tenant, id, settings) VALUES (?, ?, ?, ?, ?)`,
			id, name, ep.Tenant, ep.ID, []byte(ep.Settings)); err != nil {
			return err
		}
		return c.exec(`
			INSERT INTO sealpost_lanes (id, name, tenant, paused, slow, cap, not_before, head, turn, due, notes)
			VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, ?, ?)`,
			id, name, ep.Tenant, ep.Lane.Paused, ep.Lane.Slow, ep.Lane.Cap, micros(ep.Lane.NotBefore), never, never, []byte(ep.Lane.Notes))
	})
}

// UpdateEndpoint implements [delivery.Store].
func (s *Store) UpdateEndpoint(ctx context.Context, name, tenant, id string, update func(*delivery.EndpointRecord) error) error {
	key := laneID(name, tenant, id)
	return s.write(ctx, func(c *conn) error {
		// As in DeleteEndpoint, the endpoint's lock comes before the lane's.
		var settings [][]byte
		if err := c.query(appending(&settings), `SELECT settings FROM sealpost_endpoints WHERE name = ? AND tenant = ? AND id = ? FOR NO KEY UPDATE`,
			name, tenant, id); err != nil {
			return err
		}
		lanes, err := c.lockLanes([]int64{key})
		if err != nil {
			return err
		}
		l := lanes[key]
		if l == nil || len(settings) == 0 {
			return delivery.ErrNotFound
		}
		l.ep.ID, l.ep.Settings, l.dirty = id, settings[0], true
		if err := update(&l.ep); err != nil {
			return err
		}
		if err := c.exec(`UPDATE sealpost_endpoints SET settings = ? WHERE lane = ?`, []byte(l.ep.Settings), key); err != nil {
			return err
		}
		return c.run(c.saving(lanes))
	})
}

// DeleteEndpoint implements [delivery.Store]. It cancels a long queue in steps,
// and removes the endpoint with the last.
func (s *Store) DeleteEndpoint(ctx context.Context, name, tenant, id string, now time.Time) error {
	for deleted := false; !deleted; {
		if err := s.write(ctx, func(c *conn) error {
			// This lock waits for the publishers who have seen the endpoint.
			var found, pending []int64
			if err := c.query(appending(&found), `SELECT lane FROM sealpost_endpoints WHERE name = ? AND tenant = ? AND id = ? FOR UPDATE`,
				name, tenant, id); err != nil {
				return err
			}
			if len(found) == 0 {
				return delivery.ErrNotFound
			}
			if _, err := c.lockLanes(found); err != nil {
				return err
			}
			if err := c.query(appending(&pending), `SELECT delivery FROM sealpost_queue WHERE lane = ? LIMIT ?`, found[0], stepRows); err != nil {
				return err
			}
			cancel := delivery.Move{IDs: pending, From: delivery.Pending, To: delivery.Canceled, Reason: delivery.ReasonDeleted, At: now}
			if _, err := c.move(name, cancel); err != nil {
				return err
			}
			if deleted = len(pending) < stepRows; !deleted {
				return nil
			}
			if err := c.execFor(found, `DELETE FROM sealpost_lanes WHERE id = ANY(?)`); err != nil {
				return err
			}
			return c.execFor(found, `DELETE FROM sealpost_endpoints WHERE lane = ANY(?)`)
		}); err != nil {
			return err
		}
	}
	return nil
}

// Endpoints implements [delivery.Store].
func (s *Store) Endpoints(ctx context.Context, name string, q delivery.EndpointQuery) ([]delivery.EndpointRecord, error) {
	var w where
	w.and(true, "e.name = ?", name)
	if len(q.Tenants) == 1 {
		w.and(true, "e.tenant = ?", q.Tenants[0])
	}
	w.and(len(q.Tenants) > 1, "e.tenant = ANY(?)", s.dialect.strings(q.Tenants))
	w.and(q.ID != "", "e.id = ?", q.ID)
	w.and(q.AfterTenant != "" || q.AfterID != "", "(e.tenant, e.id) > (?, ?)", q.AfterTenant, q.AfterID)

	var lanes []*lane
	statement, scan := `SELECT e.tenant, e.id, e.settings FROM sealpost_endpoints AS e`, func(r *sql.Rows) error {
		l := new(lane)
		lanes = append(lanes, l)
		return r.Scan(&l.ep.Tenant, &l.ep.ID, (*[]byte)(&l.ep.Settings))
	}
	if !q.SettingsOnly || q.Paused {
		statement = `SELECT ` + laneColumns + `, e.id, e.settings FROM sealpost_endpoints AS e CROSS JOIN sealpost_lanes AS l`
		scan = scanLanes(&lanes, true)
		w.and(true, "l.id = e.lane")
		w.and(q.Paused, "l.paused")
	}
	statement += w.String() + ` ORDER BY e.tenant, e.id`
	if q.Limit > 0 {
		statement, w.args = statement+` LIMIT ?`, append(w.args, q.Limit)
	}
	if err := s.use(ctx, func(c *conn) error {
		lanes = nil
		return c.query(scan, statement, w.args...)
	}); err != nil {
		return nil, err
	}
	endpoints := make([]delivery.EndpointRecord, len(lanes))
	for i, l := range lanes {
		endpoints[i] = l.ep
	}
	return endpoints, nil
}
