// Package sqlstore is a delivery.Store on SQLite or PostgreSQL, through the
// host's own *sql.DB. It imports no driver.
//
//	db, err := sql.Open("sqlite", "app.db?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_txlock=immediate")
//	store, err := sqlstore.NewSQLite(db)
//	err = store.Migrate(ctx)
//	d, err := delivery.New(delivery.Config{Store: store, Profile: delivery.Standard()})
//
// It keeps order and statistics, and has an outbox. Any number of processes may
// share one database.
package sqlstore

import (
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sealpost/sealpost/delivery"
)

// defaultPrefix is also how tables are named in this package's SQL.
const defaultPrefix = "sealpost_"

// A Store keeps deliveries in a SQL database. It is safe for concurrent use,
// and dispatchers with different names may share one.
type Store struct {
	db      *sql.DB
	dialect *dialect
	options

	// writer lines up this process's writes on SQLite, which takes one at a
	// time and makes the others sleep. It is nil on PostgreSQL.
	writer     chan struct{}
	enqueued   atomic.Bool // since the last claim; only a hint
	statements sync.Map    // as written → as sent
}

var (
	_ delivery.OrderingStore = (*Store)(nil)
	_ delivery.OutboxStore   = (*Store)(nil)
	_ delivery.ParallelStore = (*Store)(nil)
	_ delivery.StatsStore    = (*Store)(nil)
)

// An Option changes a default.
type Option func(*options)

type options struct {
	prefix string
	poll   time.Duration
}

// WithPrefix starts every table's name with prefix instead of "sealpost_".
func WithPrefix(prefix string) Option { return func(o *options) { o.prefix = prefix } }

// WithPollInterval sets how often an idle dispatcher looks for what other
// processes have published. The default is 500 ms. Its own process's events
// wake it at once.
func WithPollInterval(d time.Duration) Option { return func(o *options) { o.poll = d } }

// NewSQLite returns a store on SQLite 3.38 or later. It does not touch the
// database; call [Store.Migrate].
func NewSQLite(db *sql.DB, opts ...Option) (*Store, error) {
	return newStore(&Store{db: db, dialect: &sqlite, writer: make(chan struct{}, 1)}, opts)
}

// NewPostgres returns a store on PostgreSQL 13 or later. It does not touch the
// database; call [Store.Migrate].
func NewPostgres(db *sql.DB, opts ...Option) (*Store, error) {
	return newStore(&Store{db: db, dialect: &postgres}, opts)
}

var validPrefix = regexp.MustCompile(`^[a-z][a-z0-9_]{0,31}$`)

func newStore(s *Store, opts []Option) (*Store, error) {
	s.prefix, s.poll = defaultPrefix, 500*time.Millisecond
	for _, opt := range opts {
		opt(&s.options)
	}
	switch {
	case s.db == nil:
		return nil, errors.New("sqlstore: the *sql.DB is nil")
	case !validPrefix.MatchString(s.prefix):
		return nil, fmt.Errorf("sqlstore: the prefix %q must be a lower-case letter and up to 31 more letters, digits or underscores", s.prefix)
	case s.poll <= 0:
		return nil, errors.New("sqlstore: the poll interval must be positive")
	}
	return s, nil
}

// KeepsOrder marks the store as a [delivery.OrderingStore].
func (*Store) KeepsOrder() {}

// Writers implements [delivery.ParallelStore].
func (s *Store) Writers() int { return s.dialect.writers }

// micros and fromMicros keep the zero time as 0.
func micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

func fromMicros(n int64) time.Time {
	if n == 0 {
		return time.Time{}
	}
	return time.UnixMicro(n)
}
