package sqlstore

import (
	"regexp"
	"strconv"

	"github.com/sealpost/sealpost/delivery"
)

// A queue goes from empty to huge faster than its statistics do, and a plan made
// for the empty one would read it whole. Every statement has an index that
// suits it, so in a transaction the planner is left no other choice. The timeout
// frees the locks of a replica that froze or was cut off.
const postgresSettings = `
	SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;
	SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off;
	SET LOCAL jit = off; SET LOCAL idle_in_transaction_session_timeout = '10s';`

var postgres = dialect{
	name:    "postgres",
	writers: 2, // one commit is prepared while the server works on the other
	rewrite: func(statement string) string {
		n := 0
		return placeholder.ReplaceAllStringFunc(indexHint.ReplaceAllString(statement, ""), func(string) string {
			n++
			return "$" + strconv.Itoa(n)
		})
	},
	ints:    arrayOf[int64],
	strings: arrayOf[string],

	beginRead:  "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;" + postgresSettings + "SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL max_parallel_workers_per_gather = 0",
	beginWrite: "BEGIN ISOLATION LEVEL READ COMMITTED;" + postgresSettings + "SET LOCAL plan_cache_mode = force_generic_plan; SET LOCAL enable_sort = off",
	avoidSort:  "SET LOCAL enable_sort = off",
	lock:       func(c *conn, key int64) error { return c.exec(`SELECT pg_advisory_xact_lock(?)`, key) },
	hasTable:   `SELECT count(*) FROM pg_tables WHERE schemaname = current_schema() AND tablename = ?`,
	takeWakeups: `
		DELETE FROM sealpost_wakeups
		WHERE name = ? AND id = ANY(ARRAY(SELECT id FROM sealpost_wakeups WHERE name = ? ORDER BY id LIMIT ? FOR UPDATE SKIP LOCKED))`,
	enqueue: enqueuePostgres,
	run:     runPostgres,

	readHeads: `
		SELECT b.lane, q.delivery, q.event, q.due, q.attempts, q.failures, q.order_key <> ''
		FROM unnest(?::bigint[], ?::bigint[], ?::bigint[]) AS b (lane, head, n), LATERAL (
			SELECT * FROM sealpost_queue
			WHERE lane = b.lane AND held = 0 AND due >= b.head
			ORDER BY due, delivery + 0 LIMIT b.n) AS q`,
	releaseKeys: `
		UPDATE sealpost_queue SET held = 0
		WHERE delivery = ANY(ARRAY(
			SELECT q.delivery
			FROM unnest(?::bigint[], ?::text[]) AS b (lane, order_key), LATERAL (
				SELECT delivery, held FROM sealpost_queue
				WHERE lane = b.lane AND order_key = b.order_key AND order_key <> ''
				ORDER BY held, delivery LIMIT 1) AS q
			WHERE q.held = 1))`,
	saveLanes: `
		UPDATE sealpost_lanes AS l
		SET paused = b.paused, slow = b.slow, cap = b.cap, not_before = b.not_before,
			head = b.head, turn = b.turn, due = b.due, leases = b.leases, notes = b.notes
		FROM unnest(?::boolean[], ?::boolean[], ?::bigint[], ?::bigint[], ?::bigint[], ?::bigint[], ?::bigint[], ?::bytea[], ?::bytea[], ?::bigint[])
			AS b (paused, slow, cap, not_before, head, turn, due, leases, notes, id)
		WHERE l.id = b.id`,
	addAttempts: `
		INSERT INTO sealpost_attempts (delivery, number, started, ended, duration, status, outcome, error, response)
		SELECT unnest(?::bigint[]), unnest(?::integer[]), unnest(?::bigint[]), unnest(?::bigint[]), unnest(?::bigint[]),
			unnest(?::integer[]), unnest(?::text[]), unnest(?::text[]), unnest(?::bytea[])`,
	reschedule: `
		UPDATE sealpost_queue AS q SET due = b.due, attempts = greatest(q.attempts, b.attempts), failures = b.failures
		FROM unnest(?::bigint[], ?::integer[], ?::integer[], ?::bigint[]) AS b (due, attempts, failures, delivery)
		WHERE q.delivery = b.delivery`,
	endDeliveries: `
		UPDATE sealpost_deliveries AS d SET state = b.state, reason = b.reason, ended = b.ended
		FROM unnest(?::text[], ?::text[], ?::bigint[], ?::bigint[]) AS b (state, reason, ended, id)
		WHERE d.id = b.id`,
}

var (
	placeholder = regexp.MustCompile(`\?`)
	indexHint   = regexp.MustCompile(` INDEXED BY \w+`)
)

// enqueuePostgres is a single statement, so it needs no transaction and takes
// one round trip. Its only lock is the one that keeps an endpoint from being
// deleted under it, so publishers wait neither for claims nor for each other.
//
// Events go in by key, so that two commits with the same ones cannot deadlock.
// The bodies travel joined in one parameter, since an array would double them.
// "IS TRUE" turns a join, whose plan could be quadratic, into a hash look-up.
func enqueuePostgres(c *conn, name string, events []delivery.EventRecord) error {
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
	w := newWakeup(name, events)
	args := append([]any{name, len(events), bodies, arrayOf(w.lanes()), w.encode()}, texts(ev[:])...)
	return c.exec(`
		WITH ids AS MATERIALIZED (
			SELECT ARRAY(SELECT nextval('sealpost_ids') FROM generate_series(1, $2::integer)) AS seq
		), added AS (
			INSERT INTO sealpost_events (seq, created, expires, name, tenant, id, type, sandbox, test, trace, body)
			SELECT (SELECT seq FROM ids)[n], created, expires, $1::text, tenant, id, type, sandbox, test, trace,
				substring($3::bytea FROM start FOR length)
			FROM unnest($6::bigint[], $7::bigint[], $8::text[], $9::text[], $10::text[], $11::boolean[], $12::boolean[], $13::text[], $14::integer[], $15::integer[])
				WITH ORDINALITY AS e (created, expires, tenant, id, type, sandbox, test, trace, start, length, n)
			ORDER BY tenant COLLATE "C", id COLLATE "C", n
			ON CONFLICT (name, tenant, id) DO NOTHING
			RETURNING seq
		), targets AS MATERIALIZED (
			SELECT nextval('sealpost_ids') AS id, (SELECT seq FROM ids)[n] AS event, t.*
			FROM unnest($16::integer[], $17::bigint[], $18::bigint[], $19::bigint[], $20::text[], $21::text[], $22::text[], $23::text[])
				AS t (n, lane, created, expires, tenant, endpoint, type, order_key)
			WHERE ((SELECT seq FROM ids)[n] IN (SELECT seq FROM added)) IS TRUE
				AND (lane IN (SELECT lane FROM sealpost_endpoints WHERE lane = ANY($4::bigint[]) FOR KEY SHARE)) IS TRUE
		), history AS (
			INSERT INTO sealpost_deliveries (id, event, lane, created, name, tenant, endpoint, type, order_key)
			SELECT id, event, lane, created, $1, tenant, endpoint, type, order_key FROM targets
		), queue AS (
			INSERT INTO sealpost_queue (delivery, event, lane, due, expires, attempts, failures, held, order_key)
			SELECT id, event, lane, created, expires, 0, 0, (order_key <> '')::integer, order_key FROM targets
		)
		INSERT INTO sealpost_wakeups (name, lanes) SELECT $1, $5::bytea FROM targets LIMIT 1`,
		append(args, texts(target[:])...)...)
}
