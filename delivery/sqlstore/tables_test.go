package sqlstore_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/delivery"
)

// These look in the tables, for what the Store interface cannot show.

// fill publishes more than one step's worth, and delivers what goes to one of two endpoints.
func fill(t *testing.T, d *delivery.Dispatcher) (acme *delivery.Tenant, waiting int) {
	t.Helper()
	acme = d.Tenant("acme")
	for _, id := range []string{"paused", "running"} {
		_, err := acme.ImportEndpoint(t.Context(), id, "whsec_c2VjcmV0", delivery.EndpointSpec{URL: "https://example.com/", MaxInFlight: 128})
		require.NoError(t, err)
	}
	require.NoError(t, acme.Pause(t.Context(), "paused", ""))
	messages := make([]delivery.Message, 520)
	for i := range messages {
		messages[i] = delivery.Message{Type: "a", Key: strconv.Itoa(i)}
	}
	_, err := acme.PublishBatch(t.Context(), messages)
	require.NoError(t, err)
	runUntil(t, d, len(messages))
	return acme, len(messages)
}

func TestDeletingATenantLeavesNoRow(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d database) {
		s := d.migrated(t)
		acme, n := fill(t, dispatcherOn(t, s, accept))
		assert.Equal(t, n, d.count(t, "sealpost_events"), "a body is stored once")
		assert.Equal(t, 2*n, d.count(t, "sealpost_deliveries"))
		tx, err := d.db.BeginTx(t.Context(), nil)
		require.NoError(t, err)
		_, err = acme.PublishIn(t.Context(), s.Tx(tx), delivery.Message{Type: "a"})
		require.NoError(t, err)
		require.NoError(t, tx.Commit())

		require.NoError(t, acme.Delete(t.Context()))
		for _, table := range []string{"endpoints", "lanes", "wakeups", "events", "deliveries", "queue", "attempts", "outbox"} {
			assert.Zero(t, d.count(t, "sealpost_"+table), table)
		}
	})
}

func TestPurgeLeavesOnlyWhatIsPending(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d database) {
		s := d.migrated(t)
		acme, n := fill(t, dispatcherOn(t, s, accept))
		require.NoError(t, s.Purge(t.Context(), "default", time.Now().Add(time.Hour)))
		assert.Equal(t, n, d.count(t, "sealpost_events"))
		assert.Equal(t, n, d.count(t, "sealpost_deliveries"))
		assert.Zero(t, d.count(t, "sealpost_attempts"))

		require.NoError(t, acme.DeleteEndpoint(t.Context(), "paused"))
		require.NoError(t, s.Purge(t.Context(), "default", time.Now().Add(time.Hour)))
		for _, table := range []string{"events", "deliveries", "queue"} {
			assert.Zero(t, d.count(t, "sealpost_"+table), table)
		}
	})
}

func TestALongQueueIsListedLikeAShortOne(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d database) {
		acme, n := fill(t, dispatcherOn(t, d.migrated(t), accept))
		more := make([]delivery.Message, 300)
		for i := range more {
			more[i].Type = "b"
		}
		_, err := acme.PublishBatch(t.Context(), more)
		require.NoError(t, err)

		seen := map[int64]bool{}
		for page := (delivery.Page{Size: 400}); ; {
			var list []delivery.Delivery
			list, page.Cursor, err = acme.Deliveries(t.Context(), delivery.Filter{State: delivery.Pending}, page)
			require.NoError(t, err)
			for _, dl := range list {
				require.Equal(t, delivery.Pending, dl.State)
				seen[dl.ID] = true
			}
			if page.Cursor == "" {
				break
			}
		}
		assert.Len(t, seen, n+2*len(more))
	})
}
