package sqlstore

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"
)

var sqlite = dialect{
	name:    "sqlite",
	writers: 1,
	rewrite: func(statement string) string {
		statement = strings.ReplaceAll(statement, "= ANY(?)", "IN (SELECT value FROM json_each(?))")
		return lockingClause.ReplaceAllString(statement, "")
	},
	ints:    jsonList[int64],
	strings: jsonList[string],

	beginRead:  "BEGIN",
	beginWrite: "BEGIN IMMEDIATE",
	lock:       func(*conn, int64) error { return nil }, // a writer has the whole database
	hasTable:   `SELECT count(*) FROM sqlite_master WHERE type = 'table' AND name = ?`,
	takeWakeups: `
		DELETE FROM sealpost_wakeups
		WHERE name = ? AND id IN (SELECT id FROM sealpost_wakeups WHERE name = ? ORDER BY id LIMIT ? + 0)`,
	enqueue: enqueueSQLite,
	run:     runSQLite,

	readHeads: `
		SELECT lane, delivery, event, due, attempts, failures, order_key <> ''
		FROM sealpost_queue INDEXED BY sealpost_queue_due
		WHERE lane = ? AND held = 0 AND due >= ?
		ORDER BY due, delivery LIMIT ? + 0`, // a bare parameter here makes SQLite plan again for each value
	releaseKeys: `
		UPDATE sealpost_queue SET held = 0
		WHERE held = 1 AND delivery = (
			SELECT delivery FROM sealpost_queue INDEXED BY sealpost_queue_order
			WHERE lane = ? AND order_key = ? AND order_key <> ''
			ORDER BY held, delivery LIMIT 1)`,
	saveLanes: `
		UPDATE sealpost_lanes
		SET paused = ?, slow = ?, cap = ?, not_before = ?, head = ?, turn = ?, due = ?, leases = ?, notes = ?
		WHERE id = ?`,
	addAttempts: `
		INSERT INTO sealpost_attempts (delivery, number, started, ended, duration, status, outcome, error, response)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`,
	reschedule:    `UPDATE sealpost_queue SET due = ?, attempts = max(attempts, ?), failures = ? WHERE delivery = ?`,
	endDeliveries: `UPDATE sealpost_deliveries SET state = ?, reason = ?, ended = ? WHERE id = ?`,
}

var lockingClause = regexp.MustCompile(`FOR (NO KEY )?UPDATE( OF \w+)?( SKIP LOCKED)?`)

func jsonList[T int64 | string](list []T) string {
	text, _ := json.Marshal(append([]T{}, list...)) // numbers and strings cannot fail
	return string(text)
}

// checkMemory refuses a pool whose connections would each get a database of their own.
func (c *conn) checkMemory() error {
	var file string
	if err := c.query(into(&file), `SELECT file FROM pragma_database_list WHERE name = 'main'`); err != nil {
		return err
	}
	if file == "" && c.db.Stats().MaxOpenConnections != 1 {
		return errors.New("sqlstore: each connection to an in-memory database gets an empty one; call db.SetMaxOpenConns(1), or use a file or package memstore")
	}
	return nil
}
