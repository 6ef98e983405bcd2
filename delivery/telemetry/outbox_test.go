package telemetry_test

import (
	"context"
	"database/sql"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/sqlstore"
	"github.com/sealpost/sealpost/delivery/telemetry"
	"github.com/sealpost/sealpost/internal/testdb"
)

func TestTheLinkHoldsThroughTheOutboxToAnotherReplica(t *testing.T) {
	for name, database := range map[string]struct {
		open     func(testing.TB) *sql.DB
		newStore func(*sql.DB, ...sqlstore.Option) (*sqlstore.Store, error)
	}{
		"SQLite":     {testdb.SQLite, sqlstore.NewSQLite},
		"PostgreSQL": {testdb.Postgres, sqlstore.NewPostgres},
	} {
		t.Run(name, func(t *testing.T) {
			db := database.open(t)
			newStore := func() *sqlstore.Store {
				store, err := database.newStore(db)
				require.NoError(t, err)
				require.NoError(t, store.Migrate(t.Context()))
				return store
			}
			store := newStore()
			web := newHost(t, store, nil)
			web.endpoint("acme", "now")
			_, err := telemetry.Watch(web, web.opts...)
			require.NoError(t, err)

			ctx, checkout := web.tracers.Tracer("host").Start(t.Context(), "checkout")
			tx, err := db.BeginTx(ctx, nil)
			require.NoError(t, err)
			_, err = web.Tenant("acme").PublishIn(ctx, store.Tx(tx), delivery.Message{Type: "invoice.paid"})
			require.NoError(t, err)
			require.NoError(t, tx.Commit())
			checkout.End()
			assert.Equal(t, 1.0, web.metrics()["sealpost.outbox.depth{sealpost.dispatcher=default}"])

			// It shares nothing with the publisher but the database.
			running, stop := context.WithCancel(t.Context())
			defer stop()
			worker := newHost(t, newStore(), func(context.Context, delivery.Notice) { stop() })
			require.NoError(t, worker.Run(running))

			require.Len(t, worker.attempts(), 1)
			assertLinked(t, worker.attempts()[0], checkout)
		})
	}
}
