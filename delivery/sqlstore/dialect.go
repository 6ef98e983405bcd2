package sqlstore

import (
	"strings"

	"github.com/sealpost/sealpost/delivery"
)

// A dialect is where the two databases differ.
//
// Most statements are written once, with ? for a parameter, "= ANY(?)" for a
// list, and both PostgreSQL's locking clauses and SQLite's INDEXED BY. Each
// dialect rewrites them to what its database reads.
type dialect struct {
	name    string
	writers int
	rewrite func(statement string) string
	ints    func([]int64) string // a list parameter
	strings func([]string) string

	beginRead, beginWrite string
	// avoidSort, if the database needs it, has the rest of a read take its order from an index.
	avoidSort string
	// lock keeps out other transactions that lock the same number.
	lock func(c *conn, key int64) error
	// hasTable counts the tables of a name.
	hasTable string
	// takeWakeups deletes a name's first rows: name, name, limit.
	takeWakeups string
	enqueue     func(c *conn, name string, events []delivery.EventRecord) error

	// The rest are the statements of steps, and take these columns.
	run func(c *conn, steps []step) error

	readHeads     string // lane, from due, limit → lane, delivery, event, due, attempts, failures, ordered
	releaseKeys   string // lane, order key
	saveLanes     string // paused, slow, cap, not_before, head, turn, due, leases, notes, id
	addAttempts   string // delivery, number, started, ended, duration, status, outcome, error, response
	reschedule    string // due, attempts, failures, delivery
	endDeliveries string // state, reason, ended, id
}

// sql returns a statement as this store's database takes it.
func (s *Store) sql(statement string) string {
	cached, _ := s.statements.Load(statement)
	text, ok := cached.(string)
	if !ok {
		text = s.dialect.rewrite(s.prefixed(statement))
		s.statements.Store(statement, text)
	}
	return text
}

func (s *Store) prefixed(statement string) string {
	return strings.ReplaceAll(statement, defaultPrefix, s.prefix)
}

// A where gathers a statement's conditions and their parameters.
type where struct {
	conditions []string
	args       []any
}

// and adds a condition if it applies.
func (w *where) and(applies bool, condition string, args ...any) {
	if applies {
		w.conditions, w.args = append(w.conditions, condition), append(w.args, args...)
	}
}

func (w *where) String() string { return " WHERE " + strings.Join(w.conditions, " AND ") }
