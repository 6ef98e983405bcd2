package sqlstore_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"io"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/sqlstore"
	"github.com/sealpost/sealpost/internal/testdb"
)

// The host owns the pool. However it is set up, the store works or says what to change.

func openSQLite(t *testing.T, dsn string) database {
	t.Helper()
	db, err := sql.Open("sqlite", dsn)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return database{"sqlite", db, sqlstore.NewSQLite}
}

func TestOneConnectionIsEnough(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d database) {
		d.db.SetMaxOpenConns(1)
		requireDelivers(t, d.migrated(t))
	})
}

func TestSQLiteNeedsNeitherABusyTimeoutNorWAL(t *testing.T) {
	path := filepath.Join(t.TempDir(), "plain.db")
	first, second := openSQLite(t, path).migrated(t), openSQLite(t, path).migrated(t, sqlstore.WithPrefix("other_"))
	var wg sync.WaitGroup
	for _, s := range []*sqlstore.Store{first, second} {
		wg.Go(func() { t.Run("pool", func(t *testing.T) { requireDelivers(t, s) }) })
	}
	wg.Wait()
}

func TestSQLiteInMemoryNeedsOneConnection(t *testing.T) {
	d := openSQLite(t, ":memory:")
	require.ErrorContains(t, d.store(t).Migrate(t.Context()), "SetMaxOpenConns(1)")
	d.db.SetMaxOpenConns(1)
	s := d.migrated(t)

	// Neither a failed call nor a canceled one costs the connection.
	canceled, cancel := context.WithCancel(t.Context())
	require.ErrorIs(t, s.DeleteEndpoint(t.Context(), "default", "acme", "none", time.Now()), delivery.ErrNotFound)
	require.NoError(t, s.AddEndpoint(t.Context(), "other", delivery.EndpointRecord{Tenant: "acme", ID: "ep"}, 1))
	require.NoError(t, s.UpdateEndpoint(canceled, "other", "acme", "ep", func(*delivery.EndpointRecord) error { cancel(); return nil }))
	requireDelivers(t, s)
}

func TestPublishInsideATransactionNamesPublishIn(t *testing.T) {
	for name, connections := range map[string]int{"it has the only connection": 1, "it has the write lock": 0} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := openSQLite(t, filepath.Join(t.TempDir(), "app.db")+"?_txlock=immediate")
				d.db.SetMaxOpenConns(connections)
				acme := dispatcherOn(t, d.migrated(t), accept).Tenant("acme")
				tx, err := d.db.BeginTx(t.Context(), nil)
				require.NoError(t, err)

				_, err = acme.Publish(t.Context(), delivery.Message{Type: "a", Key: "k"})
				require.ErrorContains(t, err, "PublishIn")

				require.NoError(t, tx.Rollback())
				_, err = acme.Publish(t.Context(), delivery.Message{Type: "a", Key: "k"})
				require.NoError(t, err)
			})
		})
	}
}

func TestAPanickingCallbackLeavesNoTransactionOpen(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d database) {
		d.db.SetMaxOpenConns(1)
		s := d.migrated(t)
		require.NoError(t, s.AddEndpoint(t.Context(), "other", delivery.EndpointRecord{Tenant: "acme", ID: "ep"}, 1))
		assert.Panics(t, func() {
			_ = s.UpdateEndpoint(t.Context(), "other", "acme", "ep", func(*delivery.EndpointRecord) error { panic("host") })
		})
		requireDelivers(t, s)
	})
}

func TestPostgresWorksHoweverTheSessionIsSetUp(t *testing.T) {
	for name, change := range map[string]func(*pgx.ConnConfig){
		"no prepared statements":  func(c *pgx.ConnConfig) { c.DefaultQueryExecMode = pgx.QueryExecModeExec },
		"the simple protocol":     func(c *pgx.ConnConfig) { c.DefaultQueryExecMode = pgx.QueryExecModeSimpleProtocol },
		"serializable by default": func(c *pgx.ConnConfig) { c.RuntimeParams["default_transaction_isolation"] = "serializable" },
	} {
		t.Run(name, func(t *testing.T) {
			config := testdb.PostgresConfig(t)
			change(config)
			requireDelivers(t, database{"postgres", testdb.Open(t, config), sqlstore.NewPostgres}.migrated(t))
		})
	}
}

func TestPostgresSettingsDoNotOutliveTheCall(t *testing.T) {
	d := database{"postgres", testdb.Postgres(t), sqlstore.NewPostgres}
	d.db.SetMaxOpenConns(1)
	requireDelivers(t, d.migrated(t))
	assert.Zero(t, d.count(t, "pg_settings WHERE source = 'session'"))
}

func TestPublishInTakesAPgxTransaction(t *testing.T) {
	config := testdb.PostgresConfig(t)
	s := database{"postgres", testdb.Open(t, config), sqlstore.NewPostgres}.migrated(t)
	d := dispatcherOn(t, s, accept)
	acme := d.Tenant("acme")
	_, _, err := acme.AddEndpoint(t.Context(), delivery.EndpointSpec{URL: "https://example.com/"})
	require.NoError(t, err)
	conn, err := pgx.ConnectConfig(t.Context(), config)
	require.NoError(t, err)
	defer func() { require.NoError(t, conn.Close(t.Context())) }()

	for kind, end := range map[string]func(pgx.Tx, context.Context) error{"kept": pgx.Tx.Commit, "undone": pgx.Tx.Rollback} {
		tx, err := conn.Begin(t.Context())
		require.NoError(t, err)
		_, err = acme.PublishIn(t.Context(), sqlstore.PgxTx(s, tx), delivery.Message{Type: kind})
		require.NoError(t, err)
		require.NoError(t, end(tx, t.Context()))
	}
	runUntil(t, d, 0)
	sent, _, err := acme.Deliveries(t.Context(), delivery.Filter{}, delivery.Page{})
	require.NoError(t, err)
	require.Len(t, sent, 1)
	assert.Equal(t, "kept", sent[0].Type)
	assert.Equal(t, delivery.Succeeded, sent[0].State)
}

// A cutConn breaks when the answer to a COMMIT arrives, once it is armed.
type cutConn struct {
	net.Conn
	armed      *atomic.Bool
	committing atomic.Bool
}

func (c *cutConn) Write(p []byte) (int, error) {
	c.committing.Store(bytes.Contains(p, []byte("COMMIT\x00")))
	return c.Conn.Write(p)
}

func (c *cutConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.committing.Load() && c.armed.Swap(false) {
		return 0, errors.Join(io.ErrUnexpectedEOF, c.Close())
	}
	return n, err
}

func TestACommitWhoseAnswerIsLostIsNotRunAgain(t *testing.T) {
	var armed atomic.Bool
	config := testdb.PostgresConfig(t)
	config.TLSConfig, config.Fallbacks = nil, nil
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return &cutConn{Conn: conn, armed: &armed}, err
	}
	s := database{"postgres", testdb.Open(t, config), sqlstore.NewPostgres}.migrated(t)
	require.NoError(t, s.AddEndpoint(t.Context(), "default", delivery.EndpointRecord{Tenant: "acme", ID: "ep"}, 1))

	armed.Store(true)
	require.Error(t, s.UpdateEndpoint(t.Context(), "default", "acme", "ep", func(ep *delivery.EndpointRecord) error {
		ep.Lane.Cap++
		return nil
	}))
	endpoints, err := s.Endpoints(t.Context(), "default", delivery.EndpointQuery{})
	require.NoError(t, err)
	assert.Equal(t, 1, endpoints[0].Lane.Cap)
}

func TestWithoutWALAHostThatHasReadCanStillPublish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := openSQLite(t, filepath.Join(t.TempDir(), "plain.db"))
		s := d.migrated(t)
		acme := dispatcherOn(t, s, accept).Tenant("acme")
		tx, err := d.db.BeginTx(t.Context(), nil)
		require.NoError(t, err)
		require.NoError(t, tx.QueryRowContext(t.Context(), "SELECT count(*) FROM sealpost_outbox").Scan(new(int)))

		var wg sync.WaitGroup
		defer wg.Wait()
		wg.Go(func() { // its commit waits for the host's read to end
			_, err := acme.Publish(t.Context(), delivery.Message{Type: "a", Key: "k"})
			assert.NoError(t, err)
		})
		synctest.Wait()
		_, err = acme.PublishIn(t.Context(), s.Tx(tx), delivery.Message{Type: "b"})
		assert.NoError(t, err)
		assert.NoError(t, tx.Commit())
	})
}
