package delivery_test

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/sqlstore"
	"github.com/sealpost/sealpost/internal/testdb"
)

// A host has a dispatcher, and transactions of its own on the same database.
type host struct {
	*rig
	db    database
	store *sqlstore.Store
}

func newHost(db database, c delivery.Config) host {
	store := db.store()
	if c.Store == nil {
		c.Store = store
	}
	return host{idle(db.t, c), db, store}
}

// begin publishes in a transaction, and leaves it open.
func (h host) begin(messages ...message) *sql.Tx {
	h.t.Helper()
	tx, err := h.db.Begin()
	require.NoError(h.t, err)
	h.t.Cleanup(func() { _ = tx.Rollback() })
	for _, m := range messages {
		m.Type = cmp.Or(m.Type, "order.paid")
		require.NoError(h.t, second(h.acme.PublishIn(h.ctx, h.store.Tx(tx), m)))
	}
	return tx
}

func (h host) commit(messages ...message) {
	h.t.Helper()
	require.NoError(h.t, h.begin(messages...).Commit())
}

// settle waits until the queue is empty, and the outbox holds only so many rows, all set aside.
func (h host) settle(setAside int) {
	h.t.Helper()
	// Twice, since a row may be relayed between the counts of one call.
	for range 2 {
		eventually(h.t, func() bool {
			stats, err := h.Stats(h.ctx)
			require.NoError(h.t, err)
			return stats.Pending == 0 && stats.Outbox == setAside && stats.SetAside == setAside
		})
	}
}

func TestAnEventIsSentIfItsTransactionCommitsAndNeverIfItRollsBack(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db database) {
		h := newHost(db, delivery.Config{})
		h.start().add("a", spec{})
		require.NoError(t, h.begin(message{ID: "undone"}).Rollback())
		h.commit(message{ID: "done"})
		h.settle(0)
		assert.Equal(t, []string{"done"}, h.wire.ids("a"))
		assert.True(t, h.signed(h.wire.last("a"), h.secrets["a"]))
	})
}

func TestTheOutboxCarriesAllOfAMessage(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db database) {
		h := newHost(db, delivery.Config{Profile: bare(), Trace: func(context.Context) string { return "00-abc" }})
		only := h.add("a", spec{Sandbox: true, Ordered: true})
		h.add("b", spec{Sandbox: true})
		h.wire.on("a", status(500))
		const body = "{\n\"a\": 1.0\n}\n"
		expires := time.Now().Add(time.Hour).Truncate(time.Microsecond)
		m := message{ID: "1", Type: "x", Data: []byte(body), Sandbox: true, Expires: expires, EndpointID: only, OrderKey: "k"}
		next := m
		next.ID = "2"
		h.commit(m, next)
		h.start()
		eventually(t, func() bool { return len(h.noticed(delivery.AttemptMade)) > 0 })
		h.stop()

		assert.Equal(t, []string{"1"}, h.wire.ids("*"))
		assert.Equal(t, body, string(h.wire.last("a").body))
		n := h.noticed(delivery.AttemptMade)[0]
		assert.Equal(t, []any{"x", true, "00-abc"}, []any{n.Delivery.Type, n.Delivery.Sandbox, n.Trace})
		assert.True(t, expires.Equal(n.Delivery.Expires))
		assert.Equal(t, "pending after 0", h.status("2"))
	})
}

func TestTheOutboxDropsRepeatsAndChoosesEndpointsAfterTheCommit(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db database) {
		h := newHost(db, delivery.Config{Profile: bare()})
		early := h.add("early", spec{})
		h.publish(message{Key: "direct", Data: 0})
		h.commit(message{Key: "k", Data: 1}, message{Key: "k", Data: 2}, message{Key: "direct", Data: 3})
		h.commit(message{Key: "k", Data: 4})
		require.NoError(t, h.acme.DeleteEndpoint(h.ctx, early))
		h.add("late", spec{})
		h.start()
		h.settle(0)
		require.Len(t, h.wire.at("*"), 1)
		assert.Equal(t, "1", string(h.wire.last("late").body))
	})
}

// SQLite has one writer at a time, so this cannot happen there.
func TestATransactionThatCommitsLateIsNotMissedAndBlocksNoOther(t *testing.T) {
	h := newHost(database{testdb.Postgres(t), t, sqlstore.NewPostgres}, delivery.Config{})
	h.start().add("a", spec{})
	slow := h.begin(message{ID: "slow"}, message{ID: "both"})
	h.commit(message{ID: "both"})
	h.settle(0)
	assert.Equal(t, []string{"both"}, h.wire.ids("a"))
	require.NoError(t, slow.Commit())
	h.settle(0)
	assert.Equal(t, []string{"both", "slow"}, h.wire.ids("a"))
}

func TestABadMessageLeavesTheHostsTransactionUsable(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db database) {
		h := newHost(db, delivery.Config{})
		h.add("a", spec{})
		tx := h.begin(message{ID: "fine"})
		refused(t, second(h.acme.PublishIn(h.ctx, h.store.Tx(tx), message{Type: "a\x00"})), "Type", "control")
		refused(t, second(h.acme.PublishIn(h.ctx, nil, message{Type: "a"})), "tx", "nil")
		require.NoError(t, tx.Commit())
		assert.ErrorIs(t, second(h.acme.PublishIn(h.ctx, h.store.Tx(tx), message{Type: "a"})), sql.ErrTxDone)
		h.start()
		h.settle(0)
		assert.Equal(t, []string{"fine"}, h.wire.ids("a"))
	})
}

func TestTwoDispatchersRelayEachRowOnce(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db database) {
		w := newWire()
		a, b := newHost(db, delivery.Config{WrapTransport: w.replace}), newHost(db, delivery.Config{WrapTransport: w.replace})
		a.add("a", spec{Types: []string{"kind.0"}})
		var messages []message
		var want []string
		for i := range 270 { // more than one batch
			messages = append(messages, message{ID: fmt.Sprint(i), Type: fmt.Sprint("kind.", i%10)})
			if i%10 == 0 {
				want = append(want, fmt.Sprint(i))
			}
		}
		a.commit(messages...)
		a.start()
		b.start()
		a.settle(0)
		assert.ElementsMatch(t, want, w.ids("a"))
		assert.Empty(t, a.log.String()+b.log.String())
	})
}

// A pickyStore cannot relay the event "poison", until it is mended.
type pickyStore struct {
	*sqlstore.Store
	mended atomic.Bool
}

func (s *pickyStore) Relay(ctx context.Context, name string, rows []delivery.Relayed) error {
	if !s.mended.Load() && slices.ContainsFunc(rows, func(r delivery.Relayed) bool { return r.Event.ID == "poison" }) {
		return errDisk
	}
	return s.Store.Relay(ctx, name, rows)
}

func TestARowThatCannotBeRelayedIsSetAsideReportedOnceAndTriedAgain(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db database) {
		store := &pickyStore{Store: db.store()}
		h := newHost(db, delivery.Config{Store: store})
		h.add("a", spec{})
		tx := h.begin(message{ID: "before"}, message{ID: "poison"})
		require.NoError(t, store.Tx(tx).Put(h.ctx, "default", "acme", []byte("not a row")))
		require.NoError(t, tx.Commit())
		h.commit(message{ID: "after"})
		h.start()
		h.settle(2)
		assert.ElementsMatch(t, []string{"before", "after"}, h.wire.ids("a"))

		// again runs as though the wait for the rows were over.
		again := func() {
			h.stop()
			rows, err := store.Outboxed(h.ctx, "default", time.Now().Add(time.Hour), 10)
			require.NoError(t, err)
			for _, row := range rows {
				require.NoError(t, store.SetAside(h.ctx, "default", row.ID, row.Problem, time.Now().Add(-time.Second)))
			}
			h.start()
		}
		failures := strings.Count(h.log.String(), "relaying the outbox failed")
		again()
		h.commit(message{ID: "later"})
		h.settle(2)
		assert.Contains(t, h.wire.ids("a"), "later")
		assert.Equal(t, failures, strings.Count(h.log.String(), "relaying the outbox failed"), "a known row holds nothing up")

		store.mended.Store(true)
		again()
		h.settle(1)
		assert.Contains(t, h.wire.ids("a"), "poison")
		var reasons []string
		for _, n := range h.noticed(delivery.OutboxSetAside) {
			reasons = append(reasons, n.Tenant+": "+n.Reason)
		}
		assert.ElementsMatch(t, []string{"acme: the disk is full", "acme: the row's payload is not one that PublishIn wrote"}, reasons)
	})
}

func TestDeletingATenantEmptiesItsOutbox(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db database) {
		h := newHost(db, delivery.Config{})
		h.commit(message{})
		require.NoError(t, h.acme.Delete(h.ctx))
		stats, err := h.Stats(h.ctx)
		require.NoError(t, err)
		assert.Zero(t, stats.Outbox)
	})
}
