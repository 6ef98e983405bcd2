package sqlstore

import (
	"regexp"
	"strconv"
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
