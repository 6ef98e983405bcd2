package delivery_test

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/delivery"
)

func eventIDs(deliveries []delivery.Delivery) (ids []string) {
	for _, dl := range deliveries {
		ids = append(ids, dl.EventID)
	}
	return ids
}

func TestOneEventsDeliveriesAreIndependent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := running(t, delivery.Config{Profile: delivery.Inwista()})
		for _, name := range []string{"fine", "shaky", "down"} {
			r.add(name, spec{})
		}
		r.wire.on("shaky", status(500), status(200))
		r.wire.on("down", status(500))
		r.publish(message{})
		pass(time.Hour)
		assert.Len(t, r.wire.at("fine"), 1)
		assert.Len(t, r.wire.at("shaky"), 2)
		assert.Len(t, r.wire.at("down"), 3)

		require.NoError(t, r.acme.Retry(r.ctx, r.list(delivery.Filter{State: delivery.Failed})[0].ID))
		pass(time.Hour)
		assert.Len(t, r.wire.at("down"), 6, "with a fresh schedule")
		assert.Len(t, r.wire.at("*"), 9, "and nothing for the others")
	})
}

func TestEachManualRetryIsSentAndAttemptNumbersOnlyRise(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := running(t, delivery.Config{Profile: delivery.Inwista()})
		r.add("a", spec{})
		r.wire.on("a", status(404), status(500), status(200), after(time.Second, status(200)))
		id := r.publish(message{})
		for _, state := range []string{"failed (refused) after 1", "pending after 2", "succeeded after 3", "pending after 3"} {
			pass(0)
			assert.Equal(t, state, r.status(id))
			require.NoError(t, r.acme.Retry(r.ctx, r.delivery(id).ID))
		}
		pass(time.Hour)
		assert.Equal(t, "succeeded after 5", r.status(id))
		for i, a := range r.delivery(id).History {
			assert.Equal(t, i+1, a.Number)
			assert.Equal(t, r.delivery(id).Body, r.wire.at("a")[i].body)
		}
		_, peak := r.wire.inFlight("a")
		assert.Equal(t, 1, peak, "a retry waits for the attempt in flight")
	})
}

func TestCancel(t *testing.T) {
	for name, c := range map[string]struct {
		wait time.Duration
		code int
	}{"in flight": {0, 500}, "in flight to a final status": {0, 404}, "between attempts": {5 * time.Second, 500}} {
		virtual(t, name, func(t *testing.T) {
			r := running(t, delivery.Config{Profile: delivery.Inwista()})
			r.add("a", spec{})
			r.wire.on("a", after(time.Second, status(c.code)), status(200))
			id := r.publish(message{})
			pass(c.wait)
			dl := r.delivery(id).ID
			require.NoError(t, r.acme.Cancel(r.ctx, dl))
			pass(time.Hour)
			assert.Equal(t, "canceled (requested) after 1", r.status(id))
			assert.Empty(t, r.noticed(delivery.DeliveryFailed))
			refused(t, r.acme.Cancel(r.ctx, dl), "delivery", "already ended")

			require.NoError(t, r.acme.Retry(r.ctx, dl))
			pass(0)
			assert.Equal(t, "succeeded after 2", r.status(id))
		})
	}
}

func TestRecover(t *testing.T) {
	// Each of three endpoints has refused "old" and, an hour later, "1" and "2".
	setUp := func(t *testing.T) (r *rig, a string, since time.Time) {
		r = running(t, delivery.Config{Profile: delivery.Inwista()})
		a = r.add("a", spec{MaxInFlight: 1})
		r.add("b", spec{})
		r.addTo(r.Tenant("other"), "c", spec{})
		r.wire.on("*", status(404))
		for _, ids := range [][]string{{"old"}, {"1", "2"}} {
			pass(time.Hour)
			for _, id := range ids {
				r.publish(message{ID: id})
				r.publishTo(r.Tenant("other"), message{ID: id})
			}
		}
		pass(0)
		r.wire.on("*", status(200))
		return r, a, time.Now()
	}
	for name, c := range map[string]struct {
		recover func(r *rig, a string, since time.Time) (int, error)
		want    int
	}{
		"one endpoint": {func(r *rig, a string, since time.Time) (int, error) { return r.acme.Recover(r.ctx, a, since) }, 2},
		"one tenant":   {func(r *rig, _ string, since time.Time) (int, error) { return r.acme.Recover(r.ctx, "", since) }, 4},
		"all tenants":  {func(r *rig, _ string, since time.Time) (int, error) { return r.Recover(r.ctx, since) }, 6},
	} {
		virtual(t, name, func(t *testing.T) {
			r, a, since := setUp(t)
			n, err := c.recover(r, a, since)
			require.NoError(t, err)
			pass(0)
			assert.Equal(t, c.want, n)
			assert.Len(t, r.wire.at("*"), 9+c.want)
			again := r.wire.at("a")[3:]
			require.Len(t, again, 2)
			assert.Equal(t, "1", again[0].Header.Get("X-Inwista-Delivery"), "oldest first")
		})
	}
	virtual(t, "more than a page, which fail again at once", func(t *testing.T) {
		profile := delivery.Inwista()
		profile.PauseAfterFailures = 0
		r := running(t, delivery.Config{Profile: profile})
		r.add("a", spec{})
		r.wire.on("a", status(404))
		r.flood(r.acme, 1000)
		r.flood(r.acme, 10)
		pass(0)
		n, err := r.Recover(r.ctx, time.Time{})
		require.NoError(t, err)
		pass(0)
		assert.Equal(t, 1010, n)
		assert.Len(t, r.wire.at("a"), 2020)
	})
}

func TestDeliveriesAreFiltered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := running(t, delivery.Config{})
		a, b, start := r.add("a", spec{}), r.add("b", spec{}), time.Now()
		r.wire.on("b", status(500))
		for _, m := range []message{{ID: "0", EndpointID: a}, {ID: "1", EndpointID: b}, {ID: "2", EndpointID: a, Type: "other"}} {
			r.publish(m)
			pass(time.Second)
		}
		type filter = delivery.Filter
		for f, want := range map[filter][]string{
			{}:                                       {"2", "1", "0"},
			{EndpointID: a}:                          {"2", "0"},
			{EventID: " 1\n"}:                        {"1"},
			{Type: "other"}:                          {"2"},
			{State: delivery.Pending}:                {"1"},
			{Since: start.Add(time.Second)}:          {"2", "1"},
			{Until: start.Add(time.Second)}:          {"0"},
			{EndpointID: a, State: delivery.Pending}: nil,
		} {
			deliveries, next, err := r.acme.Deliveries(r.ctx, f, delivery.Page{})
			require.NoError(t, err)
			assert.Equal(t, want, eventIDs(deliveries), "%+v", f)
			assert.Empty(t, next)
		}
	})
}

func TestPagesMissAndRepeatNothingWhileEventsArrive(t *testing.T) {
	eachStore(t, func(t *testing.T, store delivery.Store) {
		r := idle(t, delivery.Config{Store: store})
		r.add("a", spec{})
		r.flood(r.acme, 150)
		want := eventIDs(r.list(delivery.Filter{}))
		var got []string
		var page delivery.Page
		for range 3 {
			deliveries, next, err := r.acme.Deliveries(r.ctx, delivery.Filter{}, page)
			require.NoError(t, err)
			got, page.Cursor = append(got, eventIDs(deliveries)...), next
			r.publish(message{})
		}
		assert.Equal(t, want, got)
		assert.Empty(t, page.Cursor)
	})
}

func TestABadQueryIsRefused(t *testing.T) {
	r := idle(t, delivery.Config{})
	milliseconds := time.Unix(time.Now().UnixMilli(), 0)
	for field, f := range map[string]delivery.Filter{
		"State": {State: "done"}, "Type": {Type: "a\x00b"}, "Since": {Since: milliseconds}, "Until": {Until: milliseconds},
	} {
		refused(t, third(r.acme.Deliveries(r.ctx, f, delivery.Page{})), field, "")
	}
	for p, field := range map[delivery.Page]string{{Size: -1}: "Size", {Size: 1001}: "Size", {Cursor: "x"}: "Cursor", {Cursor: "1-2-3"}: "Cursor"} {
		refused(t, third(r.acme.Deliveries(r.ctx, delivery.Filter{}, p)), field, "")
	}
	refused(t, second(r.Recover(r.ctx, milliseconds)), "since", "milliseconds")
	refused(t, second(r.ResumeSince(r.ctx, milliseconds)), "since", "milliseconds")
}

func TestEveryProfileKeepsDeliveriesFor30Days(t *testing.T) {
	for name, profile := range profiles {
		assert.Equal(t, 30*day, profile().Retention, name)
	}
}

func TestRetentionCountsFromTheEndOfADelivery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		profile := delivery.Kennmarq()
		profile.Retention = time.Hour
		r := running(t, delivery.Config{Profile: profile})
		paused := r.add("paused", spec{})
		require.NoError(t, r.acme.Pause(r.ctx, paused, ""))
		sent, stale := r.publish(message{EndpointID: r.add("a", spec{})}), r.publish(message{EndpointID: paused})
		// With these, there are more than fail in one write.
		require.NoError(t, second(r.acme.PublishBatch(r.ctx, slices.Repeat([]message{{Type: "a", EndpointID: paused}}, 500))))

		pass(59 * time.Minute)
		assert.Equal(t, "succeeded after 1", r.status(sent))
		assert.Equal(t, "pending after 0", r.status(stale))
		pass(3 * time.Minute)
		assert.Len(t, r.noticed(delivery.DeliveryFailed), 501)
		pass(10 * time.Minute)
		assert.Empty(t, r.list(delivery.Filter{EventID: sent}))
		pass(45 * time.Minute)
		assert.Equal(t, "failed (stale) after 0", r.status(stale))
		pass(15 * time.Minute)
		assert.Empty(t, r.list(delivery.Filter{}))
	})
}

func TestStats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := running(t, delivery.Config{})
		r.add("retrying", spec{})
		r.wire.on("retrying", status(500))
		require.NoError(t, r.acme.Pause(r.ctx, r.add("paused", spec{}), ""))
		r.flood(r.acme, 2)
		pass(0)
		r.stop()
		r.addTo(r.Tenant("other"), "due", spec{})
		r.publishTo(r.Tenant("other"), message{})
		pass(30 * time.Second)

		stats, err := r.Stats(r.ctx)
		require.NoError(t, err)
		assert.Equal(t, delivery.Stats{Name: "default", Pending: 5, Due: 1, OldestWait: 30 * time.Second, PausedEndpoints: 1}, stats)
	})
}

func TestDeletingATenantDeletesAllThatIsItsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := running(t, delivery.Config{})
		ep := r.add("a", spec{})
		r.addTo(r.Tenant("other"), "b", spec{})
		r.wire.on("*", after(time.Second, status(500)), after(time.Second, status(500)), status(200))
		r.publish(message{ID: "gone"})
		r.publishTo(r.Tenant("other"), message{ID: "kept"})
		pass(0)
		require.NoError(t, r.acme.Delete(r.ctx))
		pass(time.Hour)

		assert.ErrorIs(t, second(r.acme.Endpoint(r.ctx, ep)), delivery.ErrNotFound)
		assert.Equal(t, []string{"kept"}, eventIDs(r.list(delivery.Filter{})))
		assert.Equal(t, "succeeded after 2", r.status("kept"))
		assert.Len(t, r.wire.at("a"), 1)
		assert.Empty(t, r.log.String())

		r.add("a", spec{})
		assert.Equal(t, "gone", r.delivery(r.publish(message{ID: "gone"})).EventID, "its events are forgotten too")
	})
}

func (r *rig) tenantsWith(f delivery.EndpointFilter) (tenants []string) {
	for ep, err := range r.Endpoints(r.ctx, f) {
		require.NoError(r.t, err)
		tenants = append(tenants, ep.Tenant)
	}
	return tenants
}

func TestAnOperatorListsEveryTenantsEndpoints(t *testing.T) {
	store := newFaultyStore()
	r := idle(t, delivery.Config{Store: store})
	var want []string
	for i := range 1002 { // a page ends within a tenant
		want = append(want, fmt.Sprintf("t%03d", i/3))
		r.addTo(r.Tenant(want[i]), "a", spec{})
	}
	assert.Equal(t, want, r.tenantsWith(delivery.EndpointFilter{}))

	store.fail(full, "Endpoints")
	var errs []error
	for _, err := range r.Endpoints(r.ctx, delivery.EndpointFilter{}) {
		errs = append(errs, err)
	}
	assert.Equal(t, []error{errDisk}, errs)
}

func TestAnOperatorResumesWhatAnOutagePaused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		profile := delivery.Inwista()
		profile.PauseStatuses = []int{410}
		r := running(t, delivery.Config{Profile: profile})
		r.wire.on("*", status(500))
		r.wire.on("gone", status(410))
		fail := func(id string) string {
			ep := r.addTo(r.Tenant(id), id, spec{})
			r.flood(r.Tenant(id), 10)
			pass(time.Hour)
			return ep
		}
		fail("before")
		outage := time.Now()
		fail("during1")
		fail("during2")
		r.addTo(r.Tenant("gone"), "gone", spec{})
		r.flood(r.Tenant("gone"), 1)
		pass(time.Hour)
		require.NoError(t, r.Tenant("on-purpose").Pause(r.ctx, fail("on-purpose"), "unpaid"))
		r.add("running", spec{})
		paused := delivery.EndpointFilter{Paused: true}
		assert.Equal(t, []string{"before", "during1", "during2", "gone", "on-purpose"}, r.tenantsWith(paused))

		r.wire.on("*", status(200))
		n, err := r.ResumeSince(r.ctx, outage)
		require.NoError(t, err)
		assert.Equal(t, 2, n)
		assert.Equal(t, []string{"before", "gone", "on-purpose"}, r.tenantsWith(paused))
		require.NoError(t, second(r.Recover(r.ctx, outage)))
		pass(0)
		assert.Equal(t, 20, r.count(delivery.Succeeded))
		assert.False(t, slices.ContainsFunc(r.list(delivery.Filter{State: delivery.Failed}), func(dl delivery.Delivery) bool { return dl.Tenant != "before" }))
	})
}

func TestWhatIsStaleAtARestartFailsUnsent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := idle(t, delivery.Config{})
		r.add("a", spec{})
		id := r.publish(message{})
		pass(r.acme.Profile().Retention)
		r.start()
		pass(time.Second)
		assert.Equal(t, "failed (stale) after 0", r.status(id))
		assert.Empty(t, r.wire.at("a"))
	})
}
