package storetest

import (
	"time"

	"github.com/sealpost/sealpost/delivery"
)

// keyed gives the events' targets an order key.
func keyed(orderKey string, events ...delivery.EventRecord) []delivery.EventRecord {
	for _, ev := range events {
		for i := range ev.Targets {
			ev.Targets[i].OrderKey = orderKey
		}
	}
	return events
}

var optionalRules = []rule{
	{says: "of the deliveries with one order key, one at a time is leased, lowest id first", needs: ordering, run: func(t *trial) {
		t.add(8, acmeA)
		events := keyed("k", t.events("e", 3, acmeA)...)
		events[2].Created = t.now.Add(-time.Second)
		ids := t.enqueue(events...)
		t.lease(ids[0])
		t.advance(term)
		t.record(t.lease(ids[0])[0].succeeded())
		t.record(t.lease(ids[1])[0].failed())
		j := t.lease(ids[2])[0]
		later := t.enqueue(keyed("k", t.event("later", acmeA))...)
		t.lease()
		t.record(j.expired())
		t.record(t.lease(later...)[0].succeeded())
		t.lease(t.enqueue(keyed("k", t.event("last", acmeA))...)...)
	}},
	{says: "a failing delivery holds back only its own order key, at its own endpoint", needs: ordering, run: func(t *trial) {
		t.add(8, acmeA, acmeB, globexA)
		ids := t.enqueue(keyed("k", t.events("e", 2, acmeA)...)...)
		t.record(t.lease(ids[0])[0].retried(time.Second))
		t.lease(t.enqueue(keyed("K", t.event("other key", acmeA))...)...)
		t.lease(t.enqueue(keyed("k", t.event("other endpoint", acmeB), t.event("other tenant", globexA))...)...)
		t.lease(t.publish(2, acmeA)...)
		other := t.beside("2")
		other.add(8, acmeA)
		other.record(other.lease(other.enqueue(keyed("k", other.event("e0", acmeA))...)...)[0].succeeded())
		t.wantListed(delivery.DeliveryQuery{Filter: delivery.Filter{EventID: "e1", State: delivery.Pending}}, ids[1])
		t.advance(time.Second)
		t.lease(ids[0])
	}},
	{says: "a move that ends a delivery lets the next of its order key go", needs: ordering, run: func(t *trial) {
		t.add(8, acmeA)
		ids := t.enqueue(keyed("k", t.events("e", 5, acmeA)...)...)
		t.cancel(ids[0], ids[1], ids[3])
		j := t.lease(ids[2])[0]
		t.cancel(ids[2])
		t.lease(ids[4])
		t.record(j.succeeded())
		t.lease()
	}},
	{says: "a delivery that is moved to Pending keeps its order key, and waits for the one whose turn it is", needs: ordering, run: func(t *trial) {
		t.add(8, acmeA)
		ids := t.enqueue(keyed("k", t.events("e", 4, acmeA)...)...)
		t.record(t.lease(ids[0])[0].failed())
		t.record(t.lease(ids[1])[0].failed())
		j := t.lease(ids[2])[0]
		t.retry(ids[0], ids[1], ids[3])
		t.lease()
		t.record(j.succeeded())
		for _, i := range []int{0, 1, 3} {
			t.record(t.lease(ids[i])[0].failed())
		}
		t.retry(ids[1:]...)
		t.lease(ids[1])
		t.deleteEndpoint(acmeA)
		t.add(8, acmeA)
		t.retry(ids[2:]...)
		t.lease(ids[2])
	}},

	{says: "Stats counts what is pending, what is due at endpoints that are not paused, and its oldest wait", needs: statistics, run: func(t *trial) {
		t.add(8, acmeA, acmeB, globexA)
		t.setLane(acmeB, delivery.Lane{Paused: true, Cap: 8})
		t.publish(2, acmeB)
		t.advance(time.Second)
		t.everyState(acmeA)
		t.lease(t.publish(1, globexA)...)
		t.advance(time.Second)
		t.publish(1, acmeA)
		got, err := t.stats.Stats(t.ctx, t.name, t.now)
		must("Stats", err)
		same("Stats", got, delivery.Stats{Name: got.Name, Pending: 5, Due: 2, OldestWait: time.Second, PausedEndpoints: 1})
	}},

	{says: "the outbox has the rows of transactions that commit, lowest id first, and no others", needs: outbox, run: func(t *trial) {
		t.put(errRefused, "acme", []byte("rolled back"))
		t.put(nil, "globex", []byte("twice"), []byte("twice"))
		t.put(errRefused, "acme", []byte("rolled back"), []byte("with it"))
		t.put(nil, `"a\b", {ü}`, everyByte())
		same("the number of rows", len(t.outboxed(page)), 3)
		t.outboxed(2)
	}},
	{says: "Relay deletes rows and enqueues their events in order, and skips a row that is gone", needs: outbox, run: func(t *trial) {
		t.add(8, acmeA)
		rows := t.put(nil, "acme", []byte("1"), []byte("2"), []byte("3"), []byte("4"))
		ids := t.relay(
			delivery.Relayed{Row: rows[1], Event: t.event("z", acmeA)},
			delivery.Relayed{Row: rows[2], Event: t.event("z", acmeA)},
			delivery.Relayed{Row: rows[3], Event: t.event("a", acmeA)},
		)
		t.put(nil, "acme", []byte("5")) // it must not take the id of a row that is gone
		ids = append(ids, t.relay(
			delivery.Relayed{Row: rows[0], Event: t.event("first", acmeA)},
			delivery.Relayed{Row: rows[1], Event: t.event("gone", acmeA)},
		)...)
		same("the number of deliveries", len(ids), 3)
		t.lease(ids...)
	}},
	{says: "SetAside hides a row until a time and notes why, and a row that is gone is no error", needs: outbox, run: func(t *trial) {
		rows := t.put(nil, "acme", []byte("1"), []byte("2"))
		t.setAside(rows[0], "first problem", time.Second)
		t.advance(time.Second - tick)
		same("the row's ID", t.outboxed(1)[0].ID, rows[1])
		t.advance(tick)
		same("the row's Problem", t.outboxed(1)[0].Problem, "first problem")
		t.setAside(rows[0], `it's "another" \ problem`, time.Hour)
		t.relay(delivery.Relayed{Row: rows[1], Event: t.event("e", acmeA)})
		t.setAside(rows[1], "gone", time.Second)
		t.advance(time.Hour)
		t.outboxed(page)
	}},
	{says: "outbox rows belong to one name and one tenant, and only DeleteTenant and Relay remove them", needs: outbox, run: func(t *trial) {
		other := t.beside("2")
		theirs := other.put(nil, "acme", []byte("theirs"))
		t.add(8, acmeA)
		t.setAside(theirs[0], "not ours", time.Hour)
		t.relay(delivery.Relayed{Row: theirs[0], Event: t.event("e", acmeA)})
		t.setAside(t.put(nil, "acme", []byte("1"), []byte("2"))[0], "problem", 0)
		t.put(nil, "globex", []byte("3"))
		t.purge(farFuture)
		t.deleteTenant("acme")
		same("the number of rows", len(t.outboxed(page)), 1)
		same("the number of rows", len(other.outboxed(page)), 1)
	}},
}
