package storetest

import (
	"fmt"
	"slices"
	"time"

	"github.com/sealpost/sealpost/delivery"
)

// The endpoints of most scenarios. Two tenants have one with the same id.
var (
	acmeA   = key{"acme", "a"}
	acmeB   = key{"acme", "b"}
	globexA = key{"globex", "a"}
)

// farFuture is past what nanoseconds since 1970 can count.
var farFuture = time.Date(9999, time.December, 31, 23, 59, 59, 999999000, time.UTC)

func endpoint(k key, capacity int) delivery.EndpointRecord {
	return delivery.EndpointRecord{
		Tenant: k.tenant, ID: k.id, Settings: fmt.Appendf(nil, "settings of %s/%s", k.tenant, k.id),
		Lane: delivery.Lane{Cap: capacity},
	}
}

// add adds endpoints that have the same Cap.
func (t *trial) add(capacity int, keys ...key) {
	for _, k := range keys {
		t.addEndpoint(endpoint(k, capacity), page)
	}
}

func (t *trial) setLane(k key, lane delivery.Lane) {
	t.updateEndpoint(k, func(ep *delivery.EndpointRecord) { ep.Lane = lane }, nil)
}

// event makes one for endpoints of one tenant.
func (t *trial) event(id string, to ...key) delivery.EventRecord {
	ev := delivery.EventRecord{
		Tenant: to[0].tenant, ID: id, Type: "invoice.paid", Created: t.now,
		Body: fmt.Appendf(nil, `{"id": %q, "tenant": %q, "name": %q}`, id, to[0].tenant, t.name), Trace: "trace",
	}
	for _, k := range to {
		ev.Targets = append(ev.Targets, delivery.Target{EndpointID: k.id})
	}
	return ev
}

// events makes n of them, numbered after a prefix.
func (t *trial) events(prefix string, n int, to ...key) []delivery.EventRecord {
	events := make([]delivery.EventRecord, n)
	for i := range events {
		events[i] = t.event(fmt.Sprint(prefix, i), to...)
	}
	return events
}

// publish enqueues n new events, and returns the ids of their deliveries.
func (t *trial) publish(n int, to ...key) []int64 {
	return t.enqueue(t.events(fmt.Sprintf("e%d-", len(t.calls)), n, to...)...)
}

// testEvent makes an event that has been sent already.
func (t *trial) testEvent(id string, to key, end func(job) outcome) delivery.EventRecord {
	ev, o := t.event(id, to), end(job{at: t.now})
	o.Failures = 0
	ev.Test = &o.Result
	return ev
}

// lease claims all that is ready, which must be exactly these deliveries. It
// returns their leases by id.
func (t *trial) lease(ids ...int64) []job { return t.leaseWith(ask{}, ids...) }

func (t *trial) leaseWith(a ask, ids ...int64) []job {
	jobs := t.drain(a)
	same("the list of leased deliveries", leasedIDs(jobs), slices.Sorted(slices.Values(ids)))
	return jobs
}

func cancellation(ids ...int64) delivery.Move {
	return delivery.Move{IDs: ids, From: delivery.Pending, To: delivery.Canceled, Reason: delivery.ReasonRequested}
}

// cancel and retry return how many deliveries they moved.
func (t *trial) cancel(ids ...int64) int { return t.move(cancellation(ids...)) }
func (t *trial) retry(ids ...int64) int  { return t.move(delivery.Move{IDs: ids, To: delivery.Pending}) }

func (t *trial) wantState(tenant string, id int64, state delivery.State, attempts int) {
	d := t.detail(tenant, id)
	same("the delivery's State", d.State, state)
	same("the number of its attempts", len(d.History), attempts)
}

func (t *trial) wantListed(q delivery.DeliveryQuery, ids ...int64) {
	same("the list of deliveries", idsOf(t.deliveries(q)), ids)
}
