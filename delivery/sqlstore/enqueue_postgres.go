package sqlstore

import "github.com/sealpost/sealpost/delivery"

// enqueuePostgres is a single statement, so it needs no transaction and takes
// one round trip. Its only lock is the one that keeps an endpoint from being
// deleted under it, so publishers wait neither for claims nor for each other.
//
// The statement's first half stores the events, and selects the targets that are
// to get a delivery. In it "IS TRUE" turns a join, whose plan could be quadratic,
// into a hash look-up.
func enqueuePostgres(c *conn, name string, events []delivery.EventRecord) error {
	add := addEvents
	if len(events) == 1 {
		add = addEvent
	}
	firstHalf, args := add(name, events)
	w := newWakeup(name, events)
	return c.exec(firstHalf+`, history AS (
			INSERT INTO sealpost_deliveries (id, event, lane, created, name, tenant, endpoint, type, order_key)
			SELECT id, event, lane, created, $1, tenant, endpoint, type, order_key FROM targets
		), queue AS (
			INSERT INTO sealpost_queue (delivery, event, lane, due, expires, attempts, failures, held, order_key)
			SELECT id, event, lane, created, expires, 0, 0, (order_key <> '')::integer, order_key FROM targets
		)
		INSERT INTO sealpost_wakeups (name, lanes) SELECT $1, $3::bytea FROM targets LIMIT 1`,
		append([]any{name, arrayOf(w.lanes()), w.encode()}, args...)...)
}

// addEvents inserts by key, so that two commits with the same events cannot
// deadlock. The bodies travel joined in one parameter, since an array would
// double them.
func addEvents(name string, events []delivery.EventRecord) (statement string, args []any) {
	size := 0
	for i := range events {
		size += len(events[i].Body)
	}
	bodies := make([]byte, 0, size)
	var ev [10]array
	var target [8]array
	for i := range events {
		e := &events[i]
		created, expires := micros(e.Created), micros(e.Expires)
		addRow(ev[:], created, expires, e.Tenant, e.ID, e.Type, e.Sandbox, e.Test != nil, e.Trace, len(bodies)+1, len(e.Body))
		bodies = append(bodies, e.Body...)
		for _, t := range e.Targets {
			addRow(target[:], i+1, laneID(name, e.Tenant, t.EndpointID), created, expires, e.Tenant, t.EndpointID, e.Type, t.OrderKey)
		}
	}
	return `
		WITH ids AS MATERIALIZED (
			SELECT ARRAY(SELECT nextval('sealpost_ids') FROM generate_series(1, $4::integer)) AS seq
		), added AS (
			INSERT INTO sealpost_events (seq, created, expires, name, tenant, id, type, sandbox, test, trace, body)
			SELECT (SELECT seq FROM ids)[n], created, expires, $1::text, tenant, id, type, sandbox, test, trace,
				substring($5::bytea FROM start FOR length)
			FROM unnest($6::bigint[], $7::bigint[], $8::text[], $9::text[], $10::text[], $11::boolean[], $12::boolean[], $13::text[], $14::integer[], $15::integer[])
				WITH ORDINALITY AS e (created, expires, tenant, id, type, sandbox, test, trace, start, length, n)
			ORDER BY tenant COLLATE "C", id COLLATE "C", n
			ON CONFLICT (name, tenant, id) DO NOTHING
			RETURNING seq
		), targets AS MATERIALIZED (
			SELECT nextval('sealpost_ids') AS id, (SELECT seq FROM ids)[n] AS event, t.*
			FROM unnest($16::integer[], $17::bigint[], $18::bigint[], $19::bigint[], $20::text[], $21::text[], $22::text[], $23::text[])
				AS t (n, lane, created, expires, tenant, endpoint, type, order_key)
			WHERE ((SELECT seq FROM ids)[n] IN (SELECT seq FROM added)) IS TRUE AND ` + endpointIsHeld + `
		)`, append([]any{len(events), bodies}, texts(append(ev[:], target[:]...))...)
}

// addEvent is addEvents for one. A lone publish is the usual case, and spends more
// on starting a statement with that many arrays than on its rows.
func addEvent(name string, events []delivery.EventRecord) (statement string, args []any) {
	e := &events[0]
	var target [3]array
	for _, t := range e.Targets {
		addRow(target[:], laneID(name, e.Tenant, t.EndpointID), t.EndpointID, t.OrderKey)
	}
	return `
		WITH added AS (
			INSERT INTO sealpost_events (seq, name, created, expires, tenant, id, type, sandbox, test, trace, body)
			VALUES (nextval('sealpost_ids'), $1::text, $4, $5, $6, $7, $8, $9, $10, $11, $12)
			ON CONFLICT (name, tenant, id) DO NOTHING
			RETURNING seq AS event, created, expires, tenant, type
		), targets AS MATERIALIZED (
			SELECT nextval('sealpost_ids') AS id, added.*, t.*
			FROM added, unnest($13::bigint[], $14::text[], $15::text[]) AS t (lane, endpoint, order_key)
			WHERE ` + endpointIsHeld + `
		)`, append([]any{micros(e.Created), micros(e.Expires), e.Tenant, e.ID, e.Type, e.Sandbox, e.Test != nil, e.Trace, e.Body}, texts(target[:])...)
}

const endpointIsHeld = `(lane IN (SELECT lane FROM sealpost_endpoints WHERE lane = ANY($2::bigint[]) FOR KEY SHARE)) IS TRUE`
