package sqlstore

import (
	"time"

	"github.com/sealpost/sealpost/delivery"
)

// few is how many rows it is cheap to count, or to sort for one page.
const few = 1000

// findDeliveries returns the ids of a page. It walks one index that is in the
// order of the list, so that a page costs the same however long the history is.
//
// The index is chosen here and not by the planner, which knows neither a tenant's
// share of the table nor what was added a minute ago. The other conditions are
// written as expressions, which no index serves.
func (c *conn) findDeliveries(name string, q *delivery.DeliveryQuery) (ids []int64, err error) {
	if !q.DueBy.IsZero() || !q.ExpiresBy.IsZero() {
		return c.findOverdue(name, q)
	}
	p, err := c.choosePath(name, q)
	if err != nil {
		return nil, err
	}
	if !p.sorted && c.dialect.avoidSort != "" {
		if err := c.exec(c.dialect.avoidSort); err != nil {
			return nil, err
		}
	}

	w := p.bounded(q)
	w.and(true, "d.name || '' = ?", name)
	w.and(q.Tenant != "", "d.tenant || '' = ?", q.Tenant)
	w.and(q.EndpointID != "", "d.endpoint = ?", q.EndpointID)
	w.and(q.Type != "", "d.type || '' = ?", q.Type)
	w.and(q.State != "", `
		coalesce((SELECT 'pending' FROM sealpost_queue WHERE delivery = d.id), d.state, 'succeeded') = ?`, string(q.State))
	w.and(!q.EndedSince.IsZero(), "d.ended >= ?", ceilMicros(q.EndedSince))
	w.and(!q.BeforeCreated.IsZero(), "(d.created <> ? OR d.id + 0 < CAST(? AS bigint))", micros(q.BeforeCreated), q.BeforeID)
	err = c.query(appending(&ids), `SELECT d.id FROM `+p.from+w.String()+` ORDER BY `+p.created+` DESC, d.id DESC LIMIT ?`, append(w.args, q.Limit)...)
	return ids, err
}

// A path is a way into the deliveries table, as d.
type path struct {
	from      string
	condition string
	args      []any
	created   string // the column that orders it
	sorted    bool   // it is in no order, but has few rows
}

func byIndex(index, condition string, args ...any) path {
	return path{from: "sealpost_deliveries AS d INDEXED BY sealpost_deliveries_" + index, condition: condition, args: args, created: "d.created"}
}

const throughEvents = "sealpost_events AS e CROSS JOIN sealpost_deliveries AS d INDEXED BY sealpost_deliveries_event"

func (c *conn) choosePath(name string, q *delivery.DeliveryQuery) (path, error) {
	if q.EventID != "" {
		p := path{throughEvents, "d.event = e.seq AND e.name = ? AND e.id = ?", []any{name, q.EventID}, "d.created + 0", true}
		if q.Tenant != "" {
			p.condition, p.args = p.condition+" AND e.tenant = ?", append(p.args, q.Tenant)
		}
		return p, nil
	}
	if q.State == delivery.Pending {
		queued, err := c.findQueued(name, q)
		if err != nil || len(queued) < few {
			return path{"sealpost_deliveries AS d", "d.id = ANY(?)", []any{c.dialect.ints(queued)}, "d.created + 0", true}, err
		}
	}

	var p path
	state, lane := string(q.State), laneID(name, q.Tenant, q.EndpointID)
	switch ended := q.State == delivery.Failed || q.State == delivery.Canceled; {
	case q.Tenant == "" && ended:
		return byIndex("ended", "d.name = ? AND d.state = ?", name, state), nil
	case q.Tenant == "":
		return path{throughEvents, "d.event = e.seq AND e.name = ?", []any{name}, "e.created", false}, nil
	case q.EndpointID != "" && ended:
		p = byIndex("lane_state", "d.lane = ? AND d.state = ?", lane, state)
	case q.EndpointID != "":
		p = byIndex("lane", "d.lane = ?", lane)
	case ended:
		p = byIndex("state", "d.tenant = ? AND d.state = ? AND d.name = ?", q.Tenant, state, name)
	case q.Type == "":
		return byIndex("tenant", "d.tenant = ? AND d.name = ?", q.Tenant, name), nil
	}
	if q.Type == "" {
		return p, nil
	}

	// The type's index is the better start if the type is rare.
	byType := byIndex("type", "d.tenant = ? AND d.type = ? AND d.name = ?", q.Tenant, q.Type, name)
	if p.from == "" {
		return byType, nil
	}
	var n int
	w := byType.bounded(q)
	err := c.query(into(&n), `SELECT count(*) FROM (SELECT 1 FROM `+byType.from+w.String()+` LIMIT ?) AS sample`, append(w.args, few)...)
	if n < few {
		p = byType
	}
	return p, err
}

// bounded returns the path's condition, within the query's span of time.
func (p *path) bounded(q *delivery.DeliveryQuery) where {
	// Given two upper bounds, SQLite would seek by just one of them.
	last := never
	if !q.Until.IsZero() {
		last = ceilMicros(q.Until) - 1
	}
	if !q.BeforeCreated.IsZero() {
		last = min(last, micros(q.BeforeCreated))
	}
	var w where
	w.and(true, p.condition, p.args...)
	w.and(!q.Since.IsZero(), p.created+" >= ?", ceilMicros(q.Since))
	w.and(last != never, p.created+" <= ?", last)
	return w
}

// ceilMicros rounds a bound up, so that it parts stored times as it would exact ones.
func ceilMicros(t time.Time) int64 { return t.Add(time.Microsecond - 1).UnixMicro() }

// findQueued returns the pending deliveries that q may select, up to few.
func (c *conn) findQueued(name string, q *delivery.DeliveryQuery) (ids []int64, err error) {
	var w where
	w.and(true, "q.lane = e.lane AND e.name = ?", name)
	w.and(q.Tenant != "", "e.tenant = ?", q.Tenant)
	w.and(q.EndpointID != "", "e.id = ?", q.EndpointID)
	err = c.query(appending(&ids), `SELECT q.delivery FROM sealpost_endpoints AS e CROSS JOIN sealpost_queue AS q`+w.String()+` LIMIT ?`,
		append(w.args, few)...)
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
