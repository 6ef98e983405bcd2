package storetest

import (
	"slices"
	"time"

	"github.com/sealpost/sealpost/delivery"
)

// everyState leaves a delivery in each of them: succeeded, failed, canceled and
// pending, in that order.
func (t *trial) everyState(k key) []int64 {
	ids := t.publish(4, k)
	j := t.lease(ids...)
	t.record(j[0].succeeded(), j[1].failed(), j[2].retried(time.Hour), j[3].retried(time.Hour))
	t.cancel(ids[2])
	return ids
}

var (
	states      = []delivery.State{delivery.Succeeded, delivery.Failed, delivery.Canceled, delivery.Pending}
	pendingOnly = delivery.Filter{State: delivery.Pending}
	failedOnly  = delivery.Filter{State: delivery.Failed}
)

var historyRules = []rule{
	{says: "Deliveries pages newest first: by Created, then by ID", run: func(t *trial) {
		t.add(8, acmeA, acmeB)
		events := t.events("e", 3, acmeA, acmeB)
		events[0].Created, events[2].Created = t.now.Add(tick), t.now.Add(-tick)
		ids := t.enqueue(events...)
		t.cancel(ids[0], ids[3]) // a store may keep these apart from the pending ones
		for _, tenant := range []string{"", "acme"} {
			q := delivery.DeliveryQuery{Tenant: tenant, Limit: 1}
			for _, i := range []int{1, 0, 3, 2, 5, 4} {
				t.wantListed(q, ids[i])
				q.BeforeCreated, q.BeforeID = events[i/2].Created, ids[i]
			}
			t.wantListed(q)
		}
	}},
	{says: "Deliveries selects by tenant, endpoint, event, type and state, in any combination", run: func(t *trial) {
		t.add(8, acmeA, acmeB, globexA)
		t.everyState(acmeA)
		t.everyState(globexA)
		other := t.event("shared", acmeA, acmeB)
		other.Type = "invoice.voided"
		t.enqueue(other, t.event("shared", globexA))
		for _, tenant := range []string{"", "acme"} {
			for _, state := range append([]delivery.State{""}, states...) {
				for _, f := range []delivery.Filter{
					{}, {EndpointID: "a"}, {EventID: "shared"}, {Type: "invoice.paid"}, {Type: "invoice"},
					{EndpointID: "b", EventID: "shared", Type: "invoice.voided"},
				} {
					f.State = state
					t.deliveries(delivery.DeliveryQuery{Tenant: tenant, Filter: f, Limit: 3})
				}
			}
		}
	}},
	{says: "Since is included and Until is not", run: func(t *trial) {
		t.add(8, acmeA)
		var ids []int64
		for range 3 {
			ids = append(ids, t.publish(1, acmeA)...)
			t.advance(tick)
		}
		middle := start.Add(tick)
		t.wantListed(delivery.DeliveryQuery{Filter: delivery.Filter{Since: middle}}, ids[2], ids[1])
		t.wantListed(delivery.DeliveryQuery{Filter: delivery.Filter{Until: middle}}, ids[0])
		t.wantListed(delivery.DeliveryQuery{Tenant: "acme", Filter: delivery.Filter{Since: middle, Until: middle.Add(tick)}}, ids[1])
	}},
	{says: "EndedSince selects by when a delivery ended, not when it was created", run: func(t *trial) {
		t.add(8, acmeA)
		ids := t.publish(3, acmeA)
		for _, id := range slices.Backward(ids) {
			t.advance(tick)
			t.move(delivery.Move{IDs: []int64{id}, From: delivery.Pending, To: delivery.Failed, Reason: delivery.ReasonStale})
		}
		t.wantListed(delivery.DeliveryQuery{Filter: failedOnly, EndedSince: t.now.Add(-tick)}, ids[1], ids[0])
		t.wantListed(delivery.DeliveryQuery{Filter: failedOnly, Tenant: "acme", EndedSince: t.now}, ids[0])
	}},
	{says: "DueBy and ExpiresBy select what is at or before that time, at paused endpoints too", run: func(t *trial) {
		t.add(8, acmeA)
		t.setLane(acmeA, delivery.Lane{Paused: true, Cap: 8})
		events := t.events("e", 4, acmeA)
		events[0].Expires, events[1].Expires, events[3].Expires = t.now.Add(time.Hour+tick), t.now.Add(time.Hour), t.now.Add(tick)
		events[1].Created = t.now.Add(tick)
		ids := t.enqueue(events...)
		t.cancel(ids[3])
		t.wantListed(delivery.DeliveryQuery{Filter: pendingOnly, DueBy: t.now}, ids[2], ids[0])
		t.wantListed(delivery.DeliveryQuery{Filter: pendingOnly, ExpiresBy: t.now.Add(time.Hour)}, ids[1])
		t.deliveries(delivery.DeliveryQuery{Filter: pendingOnly, DueBy: t.now, Limit: 1})
		t.deliveries(delivery.DeliveryQuery{Filter: pendingOnly, ExpiresBy: farFuture, Limit: 1})
	}},
	{says: "a move to Pending makes a delivery due, clears its Reason, Ended and failures, and keeps its attempts", run: func(t *trial) {
		t.add(8, acmeA)
		ids := t.everyState(acmeA)
		t.advance(time.Second)
		same("the number of deliveries moved", t.retry(ids...), 4)
		t.record(each(t.lease(ids...), job.failed)...)
		t.wantState("acme", ids[0], delivery.Failed, 2)
	}},
	{says: "Move skips deliveries that do not exist, are not in state From, or whose endpoint is gone", run: func(t *trial) {
		t.add(8, acmeA, acmeB)
		ids := t.everyState(acmeA)
		gone := t.everyState(acmeB)
		t.deleteEndpoint(acmeB)
		all := slices.Concat(ids, gone, []int64{-1, 0, 1 << 62})
		t.advance(time.Second)
		same("the number of deliveries moved", t.cancel(all...), 1)
		same("the number of deliveries moved", t.move(delivery.Move{IDs: all, From: delivery.Failed, To: delivery.Pending}), 1)
		same("the number of deliveries moved", t.retry(gone...), 0)
		t.lease(ids[1])
	}},
	{says: "Purge deletes the deliveries that ended before a time, and no pending one", run: func(t *trial) {
		t.add(8, acmeA)
		ids := t.everyState(acmeA)
		t.purge(t.now)
		t.wantListed(delivery.DeliveryQuery{}, ids[3], ids[2], ids[1], ids[0])
		t.purge(t.now.Add(tick))
		t.wantListed(delivery.DeliveryQuery{}, ids[3], ids[1], ids[0])
		t.retry(ids[1])
		t.advance(1000 * time.Hour)
		t.purge(t.now)
		t.purge(t.now)
		t.lease(ids[1], ids[3])
	}},
	{says: "Purge deletes an event only when it is old and has no delivery left", run: func(t *trial) {
		t.add(8, acmeA, acmeB)
		ids := t.enqueue(t.event("done", acmeA), t.event("half done", acmeA, acmeB), t.event("unwanted", globexA))
		t.cancel(ids[0], ids[1])
		t.advance(time.Second)
		t.enqueue(t.event("recent", globexA))
		t.purge(t.now)
		t.lease(ids[2])
		t.add(8, globexA)
		same("the number of deliveries of kept events", len(t.enqueue(t.event("half done", acmeA), t.event("recent", globexA))), 0)
		same("the number of deliveries of purged events", len(t.enqueue(t.event("done", acmeA), t.event("unwanted", globexA))), 2)
	}},
	{says: "DeleteTenant deletes endpoints, events, deliveries and leases, and is safe to repeat", run: func(t *trial) {
		t.add(8, acmeA, acmeB)
		t.everyState(acmeB)
		t.deleteEndpoint(acmeB)
		t.setLane(acmeA, delivery.Lane{Cap: 1})
		j := t.lease(t.enqueue(t.event("one", acmeA), t.event("unwanted", acmeB))...)[0]
		t.deleteTenant("acme")
		t.deleteTenant("acme")
		t.lease()
		t.add(1, acmeA, acmeB)
		ids := t.enqueue(t.event("one", acmeA), t.event("unwanted", acmeB))
		same("the number of results accepted", t.record(j.succeeded()), 0)
		t.lease(ids[0], ids[1])
	}},
}

var isolationRules = []rule{
	{says: "one tenant cannot see another's endpoints and deliveries, though their ids are the same", run: func(t *trial) {
		t.add(8, acmeA, globexA)
		ids := t.enqueue(t.event("same", acmeA), t.event("same", globexA))
		same("the number of deliveries", len(ids), 2)
		t.detail("globex", ids[0])
		t.detail("nobody", ids[0])
		t.endpoints(delivery.EndpointQuery{Tenants: []string{"globex"}, ID: "a"})
		t.wantListed(delivery.DeliveryQuery{Tenant: "acme"}, ids[0])
		t.wantListed(delivery.DeliveryQuery{Tenant: "acme", Filter: delivery.Filter{EventID: "same"}}, ids[0])
		t.wantListed(delivery.DeliveryQuery{Tenant: "globex", Filter: delivery.Filter{EndpointID: "a"}}, ids[1])
		t.wantListed(delivery.DeliveryQuery{Tenant: "nobody"})
	}},
	{says: "a write for one tenant leaves another alone, though their ids are the same", run: func(t *trial) {
		t.add(1, acmeA, globexA)
		ids := t.enqueue(t.event("same", acmeA), t.event("same", globexA))
		j := t.lease(ids...)
		misfiled := j[1].failed()
		misfiled.endpoint = acmeA
		same("the number of results accepted for the wrong tenant", t.record(misfiled), 0)
		t.setLane(acmeA, delivery.Lane{Paused: true, Cap: 1})
		t.record(j[0].succeeded())
		t.purge(t.now.Add(time.Hour))
		t.deleteEndpoint(acmeA)
		t.deleteTenant("acme")
		t.enqueue(t.event("same", globexA))
		same("the number of results accepted", t.record(j[1].retried(0)), 1)
		t.lease(ids[1])
	}},
	{says: "every call is confined to one dispatcher's name", run: func(t *trial) {
		other := t.beside("2")
		other.add(1, acmeA)
		theirs := other.enqueue(other.event("done", acmeA), other.event("leased", acmeA), other.event("waiting", acmeA))
		other.record(other.lease(theirs[0])[0].failed())
		j := other.lease(theirs[1])[0]
		other.enqueue(other.event("unwanted", acmeB))
		other.add(1, acmeB)
		waiting := other.publish(1, acmeB)
		t.advance(time.Second)

		for _, step := range []func(){
			func() { t.setLane(acmeA, delivery.Lane{Paused: true, Cap: 1}); t.deleteEndpoint(acmeA) },
			func() { t.enqueue(t.event("orphan", acmeA)); t.lease() },
			func() { t.addEndpoint(endpoint(acmeA, 1), 1) },
			func() { t.detail("acme", theirs[0]); t.retry(theirs...); t.cancel(theirs...) },
			func() { t.record(j.succeeded()) },
			func() { t.record(t.lease(t.enqueue(t.event("done", acmeA))[0])[0].succeeded()) },
			func() { t.setLane(acmeA, delivery.Lane{Paused: true, Cap: 1}) },
			func() { t.purge(t.now.Add(time.Hour)) },
			func() { t.deleteEndpoint(acmeA) },
			func() { t.deleteTenant("acme") },
		} {
			step()
			other.audit(theirs...)
		}
		other.enqueue(other.event("unwanted", acmeB))
		same("the number of results accepted", other.record(j.succeeded()), 1)
		other.lease(theirs[2], waiting[0])
	}},
	{says: "names, tenants and ids that are alike, or alike when joined, are kept apart", run: func(t *trial) {
		keys := []key{{"a", "b"}, {"A", "b"}, {"a", "B"}, {"a ", "b"}, {"ab", "c"}, {"a", "bc"}, {"a%", "b"}, {"a_", "b"}, {"\u00e9", "b"}, {"e\u0301", "b"}}
		for _, sep := range []string{"/", ":", "|"} {
			keys = append(keys, key{"a" + sep + "b", "c"}, key{"a", "b" + sep + "c"})
		}
		t.add(1, keys...)
		var events []delivery.EventRecord
		for _, k := range keys {
			events = append(events, t.event(k.id, k))
		}
		t.lease(t.enqueue(events...)...)
		for _, suffix := range []string{"a", "/a", " ", "%"} {
			other := t.beside(suffix)
			other.add(1, key{"b", "c"})
			other.enqueue(other.event("c", key{"b", "c"}))
		}
		for _, tenant := range []string{"a%", "a_", "a"} {
			t.deliveries(delivery.DeliveryQuery{Tenant: tenant})
			t.endpoints(delivery.EndpointQuery{Tenants: []string{tenant}})
			t.deleteTenant(tenant)
		}
	}},
}
