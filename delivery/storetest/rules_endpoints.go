package storetest

import (
	"time"

	"github.com/sealpost/sealpost/delivery"
)

// basicRules are those that all the others lean on.
var basicRules = []rule{
	{says: "a new name holds nothing", run: func(t *trial) {
		t.audit()
		t.lease()
		t.detail("acme", 1)
		t.retry(1)
		t.purge(t.now)
		t.deleteTenant("acme")
	}},
	{says: "an event is stored, leased and recorded", run: func(t *trial) {
		t.add(8, acmeA)
		id := t.publish(1, acmeA)[0]
		t.wantState("acme", id, delivery.Pending, 0)
		t.record(t.lease(id)[0].succeeded())
		t.wantState("acme", id, delivery.Succeeded, 1)
	}},
}

var endpointRules = []rule{
	{says: "AddEndpoint keeps every field", run: func(t *trial) {
		ep := endpoint(acmeA, 3)
		ep.Lane = delivery.Lane{Paused: true, NotBefore: t.now, Cap: 3, Slow: true, Notes: []byte("notes")}
		t.addEndpoint(ep, 10)
		t.add(1, acmeB)
	}},
	{says: "AddEndpoint returns ErrExists for a taken id, or else ErrTooManyEndpoints at the tenant's limit", run: func(t *trial) {
		t.addEndpoint(endpoint(acmeA, 1), 2)
		t.addEndpoint(endpoint(acmeA, 2), 2)
		t.addEndpoint(endpoint(acmeB, 1), 1)
		t.addEndpoint(endpoint(acmeA, 2), 1)
		t.addEndpoint(endpoint(globexA, 1), 1)
		t.deleteEndpoint(acmeA)
		t.addEndpoint(endpoint(acmeB, 1), 1)
		same("the number of endpoints", len(t.endpoints(delivery.EndpointQuery{})), 2)
	}},
	{says: "UpdateEndpoint stores the Settings and Lane that update leaves", run: func(t *trial) {
		t.add(8, acmeA, acmeB)
		t.endpoints(delivery.EndpointQuery{})
		t.updateEndpoint(acmeA, func(ep *delivery.EndpointRecord) { ep.Settings = []byte("new") }, nil)
		t.setLane(acmeA, delivery.Lane{Paused: true, NotBefore: t.now, Cap: 2, Slow: true, Notes: []byte("notes")})
		t.setLane(acmeA, delivery.Lane{Cap: 1})
	}},
	{says: "UpdateEndpoint stores nothing if update fails, and returns its error", run: func(t *trial) {
		t.add(8, acmeA)
		t.updateEndpoint(acmeA, func(ep *delivery.EndpointRecord) { ep.Settings, ep.Lane.Paused = []byte("new"), true }, errRefused)
	}},
	{says: "UpdateEndpoint and DeleteEndpoint return ErrNotFound if there is no such endpoint", run: func(t *trial) {
		t.add(8, acmeA)
		for _, k := range []key{acmeB, globexA} {
			t.setLane(k, delivery.Lane{Cap: 1})
			t.deleteEndpoint(k)
		}
		t.deleteEndpoint(acmeA)
		t.deleteEndpoint(acmeA)
	}},
	{says: "DeleteEndpoint cancels the pending deliveries, and keeps the history", run: func(t *trial) {
		t.add(3, acmeA, acmeB)
		ids := t.publish(4, acmeA)
		jobs := t.lease(ids[:3]...)
		t.record(jobs[0].succeeded(), jobs[1].retried(time.Hour))
		other := t.publish(1, acmeB)
		t.advance(time.Second)
		t.deleteEndpoint(acmeA)
		t.wantState("acme", ids[0], delivery.Succeeded, 1)
		t.wantState("acme", ids[1], delivery.Canceled, 1)
		t.advance(2 * time.Hour)
		t.lease(other...)
	}},
	{says: "DeleteEndpoint removes the leases, so a new endpoint with that id starts afresh", run: func(t *trial) {
		t.add(2, acmeA)
		old := t.publish(2, acmeA)
		jobs := t.lease(old...)
		t.deleteEndpoint(acmeA)
		same("the number of results accepted", t.record(jobs[0].succeeded()), 0)
		t.add(2, acmeA)
		same("the number of results accepted", t.record(jobs[1].succeeded()), 0)
		t.retry(old[0])
		t.lease(old[0], t.publish(1, acmeA)[0])
	}},
	{says: "Endpoints selects by tenants, id and Paused", run: func(t *trial) {
		t.add(8, globexA, acmeB, acmeA, key{"initech", "b"})
		t.setLane(acmeB, delivery.Lane{Paused: true, Cap: 8})
		for _, tenants := range [][]string{nil, {"acme"}, {"initech", "nobody", "acme"}, {"nobody"}} {
			for _, id := range []string{"", "b", "none"} {
				t.endpoints(delivery.EndpointQuery{Tenants: tenants, ID: id})
				t.endpoints(delivery.EndpointQuery{Tenants: tenants, ID: id, Paused: true, Limit: 1})
			}
		}
	}},
	{says: "Endpoints pages in bytewise order of tenant, then id", run: func(t *trial) {
		for _, tenant := range []string{"a b", "é", "a", "B"} {
			for _, id := range []string{"a", "_", "B", "9", "10"} {
				t.add(1, key{tenant, id})
			}
		}
		for q := (delivery.EndpointQuery{Limit: 3}); ; {
			got := t.endpoints(q)
			if len(got) == 0 {
				break
			}
			q.AfterTenant, q.AfterID = got[len(got)-1].Tenant, got[len(got)-1].ID
		}
		t.endpoints(delivery.EndpointQuery{AfterTenant: "a", AfterID: "Deleted"})
		t.endpoints(delivery.EndpointQuery{Tenants: []string{"é", "B", "a"}, AfterTenant: "a", AfterID: "9", Limit: 4})
	}},
}

var enqueueRules = []rule{
	{says: "Enqueue makes one pending delivery per target, due at Created, with ids rising in the order given", run: func(t *trial) {
		t.add(8, acmeA, acmeB, globexA)
		first, last := t.event("z", acmeB, acmeA), t.event("a", acmeA)
		first.Sandbox, first.Expires, first.Type = true, t.now.Add(time.Hour), "invoice.voided"
		last.Created, last.Trace = t.now.Add(-time.Second), ""
		ids := t.enqueue(first, t.event("m", globexA), last)
		same("the number of deliveries", len(ids), 4)
		t.lease(ids...)
	}},
	{says: "Enqueue skips whole an event that is stored, or comes earlier in the batch", run: func(t *trial) {
		t.add(8, acmeA, acmeB)
		repeat := t.event("one", acmeA, acmeB)
		repeat.Body, repeat.Type = []byte("second body"), "other.type"
		ids := t.enqueue(t.event("one", acmeA), repeat)
		ids = append(ids, t.enqueue(repeat, t.event("two", acmeA))...)
		same("the number of deliveries", len(ids), 2)
		t.record(each(t.lease(ids...), job.succeeded)...)
		t.enqueue(repeat)
	}},
	{says: "Enqueue skips a target whose endpoint does not exist, and stores an event that has no delivery", run: func(t *trial) {
		t.add(8, acmeA)
		unwanted := t.event("unwanted", acmeA)
		unwanted.Targets = nil
		ids := t.enqueue(t.event("half", acmeB, acmeA), t.event("lost", globexA), unwanted)
		t.add(8, acmeB, globexA)
		t.enqueue(t.event("lost", globexA), t.event("unwanted", acmeA))
		t.lease(ids[0])
	}},
	{says: "a test event is stored with its result, and is never pending", run: func(t *trial) {
		t.add(8, acmeA)
		ids := t.enqueue(t.testEvent("good", acmeA, job.succeeded), t.testEvent("bad", acmeA, job.failed), t.testEvent("lost", acmeB, job.failed))
		t.wantState("acme", ids[0], delivery.Succeeded, 1)
		t.wantState("acme", ids[1], delivery.Failed, 1)
		t.advance(time.Hour)
		t.lease()
		t.purge(t.now)
	}},
	{says: "a delivery's id is never used again", run: func(t *trial) {
		t.add(8, acmeA)
		t.cancel(t.publish(2, acmeA)...)
		t.purge(t.now.Add(time.Hour))
		t.publish(1, acmeA)
		t.deleteTenant("acme")
		t.add(8, acmeA)
		t.publish(1, acmeA)
	}},
	{says: "an empty batch is no error", run: func(t *trial) {
		t.enqueue()
		t.record()
		t.retry()
		if t.outbox != nil {
			t.relay()
		}
	}},
}
