package storetest

import (
	"fmt"
	"slices"
	"time"

	"github.com/sealpost/sealpost/delivery"
)

var claimRules = []rule{
	{says: "a delivery is ready once it is due, and Next is no later", run: func(t *trial) {
		t.add(8, acmeA)
		ev := t.event("soon", acmeA)
		ev.Created = t.now.Add(time.Millisecond)
		ids := t.enqueue(ev)
		t.advance(time.Millisecond - tick)
		t.lease()
		t.advance(tick)
		t.lease(ids...)
	}},
	{says: "an expired delivery is leased like any other, for the dispatcher to fail", run: func(t *trial) {
		t.add(8, acmeA)
		ev := t.event("brief", acmeA)
		ev.Expires = t.now.Add(time.Second)
		ids := t.enqueue(ev)
		t.advance(time.Hour)
		t.record(t.lease(ids...)[0].expired())
		t.wantState("acme", ids[0], delivery.Failed, 0)
	}},
	{says: "a lease is live until Now reaches its Until, and then the delivery is leased again", run: func(t *trial) {
		t.add(8, acmeA)
		ids := t.publish(2, acmeA)
		t.lease(ids...)
		t.advance(term - tick)
		t.lease()
		t.advance(tick)
		t.lease(ids...)
	}},
	{says: "a lease carries the endpoint as it is now", run: func(t *trial) {
		t.add(1, acmeA)
		ids := t.publish(2, acmeA)
		t.lease(ids[0])
		t.updateEndpoint(acmeA, func(ep *delivery.EndpointRecord) {
			ep.Settings, ep.Lane = []byte("rotated"), delivery.Lane{Cap: 2, Slow: true, NotBefore: t.now, Notes: []byte("notes")}
		}, nil)
		t.lease(ids[1])
	}},
	{says: "a paused endpoint leases nothing, and loses nothing", run: func(t *trial) {
		t.add(8, acmeA, acmeB)
		ids := t.publish(1, acmeA)
		t.lease(ids...)
		t.setLane(acmeA, delivery.Lane{Paused: true, Cap: 8})
		ids = append(ids, t.publish(1, acmeA)...)
		t.advance(time.Hour)
		t.lease(t.publish(1, acmeB)...)
		t.setLane(acmeA, delivery.Lane{Cap: 8})
		t.lease(ids...)
	}},
	{says: "an endpoint leases nothing before its NotBefore", run: func(t *trial) {
		t.add(8, acmeA, acmeB)
		t.setLane(acmeA, delivery.Lane{NotBefore: t.now.Add(time.Millisecond), Cap: 8})
		ids := t.publish(1, acmeA, acmeB)
		t.setLane(acmeB, delivery.Lane{NotBefore: t.now.Add(time.Hour), Cap: 8})
		t.advance(time.Millisecond - tick)
		t.lease()
		t.advance(tick)
		t.lease(ids[0])
		t.setLane(acmeB, delivery.Lane{Cap: 8})
		t.lease(ids[1])
	}},
	{says: "an endpoint has no more live leases than its Cap", run: func(t *trial) {
		t.add(2, acmeA)
		ids := t.publish(7, acmeA)
		jobs := t.lease(ids[:2]...)
		t.record(jobs[0].succeeded())
		jobs = append(jobs, t.lease(ids[2])...)
		t.setLane(acmeA, delivery.Lane{Cap: 1})
		t.record(jobs[1].succeeded())
		t.lease()
		t.setLane(acmeA, delivery.Lane{Cap: 3})
		t.advance(time.Second)
		t.lease(ids[3:5]...)
		t.advance(term - time.Second)
		t.lease(ids[2])
	}},
	{says: "an endpoint offers the earliest due first, and then the lowest id", run: func(t *trial) {
		t.add(1, acmeA)
		events := t.events("e", 4, acmeA)
		events[2].Created = t.now.Add(-tick)
		ids := t.enqueue(events...)
		t.record(t.lease(ids[2])[0].retried(time.Second))
		t.advance(time.Hour)
		t.record(t.lease(ids[0])[0].returned())
		for _, i := range []int{0, 1, 3, 2} {
			t.record(t.lease(ids[i])[0].succeeded())
		}
	}},
	{says: "a claim keeps within its Limit, its Turn and what Grant allows, and says when there is more", run: func(t *trial) {
		t.add(8, acmeA, acmeB, globexA)
		t.setLane(acmeB, delivery.Lane{Cap: 8, Slow: true})
		ids := slices.Concat(t.publish(4, acmeA, acmeB), t.publish(4, globexA))
		for _, a := range []ask{{limit: 5}, {turn: 1}, {perTenant: 3}, {limit: 3, turn: 2}} {
			t.record(each(t.leaseWith(a, ids...), job.returned)...)
		}
	}},
	{says: "skipped endpoints are not leased from, keep no other waiting, and do not count toward Next", run: func(t *trial) {
		t.add(8, acmeA, acmeB, globexA)
		t.setLane(acmeA, delivery.Lane{Cap: 8, Slow: true})
		slow, busy := t.publish(2, acmeA), t.publish(2, globexA)
		t.advance(time.Second)
		t.leaseWith(ask{limit: 1, skipSlow: true, skip: []string{"nobody", "globex"}}, t.publish(2, acmeB)...)
		t.leaseWith(ask{skipSlow: true}, busy...)
		t.lease(slow...)
	}},
	{says: "endpoints take turns: one that is served goes behind those that were waiting", run: func(t *trial) {
		keys := []key{acmeA, acmeB, globexA}
		t.add(8, keys...)
		for _, k := range keys { // the first has the oldest backlog
			t.publish(5, k)
			t.advance(time.Second)
		}
		var served []key
		for round := range 4 * len(keys) {
			t.advance(time.Millisecond)
			jobs := t.claim(ask{limit: 1})
			same("the number of leases", len(jobs), 1)
			k := endpointOf(&jobs[0].Delivery)
			if slices.Contains(served[max(len(served)-2, 0):], k) {
				failf("endpoint %s was served again while another was waiting; before it came %s", show(k), show(served))
			}
			served = append(served, k)
			switch round / len(keys) { // no other write may move it forward
			case 1:
				t.record(jobs[0].succeeded())
			case 2:
				t.publish(1, k)
				t.setLane(k, delivery.Lane{Cap: 9})
			}
		}
	}},
	{says: "endpoints that have nothing ready do not hide one that has", run: func(t *trial) {
		var events []delivery.EventRecord
		for i := range 12 {
			ep := endpoint(key{"acme", fmt.Sprint("idle", i)}, 1)
			ep.Lane.Paused = i%3 == 0
			if i%3 == 1 {
				ep.Lane.NotBefore = t.now.Add(time.Hour)
			}
			t.addEndpoint(ep, page)
			events = append(events, t.events(ep.ID+"-", 2, key{"acme", ep.ID})...)
		}
		t.enqueue(events...)
		same("the number of leases", len(t.drain(ask{})), 4)
		t.advance(time.Second)
		t.add(8, globexA)
		t.leaseWith(ask{limit: 1}, t.publish(1, globexA)...)
	}},
	{says: "a clock that goes back between calls loses nothing, and ends no lease", run: func(t *trial) {
		t.add(1, acmeA, acmeB)
		ids := t.publish(2, acmeA)
		j := t.lease(ids[0])[0]
		t.advance(-time.Hour)
		t.record(t.lease(t.publish(1, acmeB)...)[0].succeeded())
		same("the number of results accepted", t.record(j.returned()), 1)
		t.lease()
		t.advance(time.Hour)
		t.record(t.lease(ids[0])[0].succeeded())
		t.lease(ids[1])
	}},
	{says: "Changed, if not nil, is closed when there is new work and open when there is none", run: func(t *trial) {
		t.add(8, acmeA)
		for _, write := range []func(){
			func() { t.publish(1, acmeA) },
			func() { t.retry(t.model.ids()...) },
		} {
			changed := t.idle()
			if changed == nil {
				return
			}
			write()
			select {
			case <-changed:
			case <-t.ctx.Done():
				failf("a delivery became ready, and Changed was not closed")
			}
			t.record(each(t.drain(ask{}), job.failed)...)
		}
	}},
}

// idle claims until the store would let a dispatcher sleep, and returns Changed.
func (t *trial) idle() <-chan struct{} {
	for range patience {
		_, claimed := t.claimOnce(ask{})
		select {
		case <-claimed.Changed:
		default:
			if quiet(claimed, t.now) {
				return claimed.Changed
			}
		}
	}
	failf("%d claims in a row leased nothing and asked for another at once, so a dispatcher would spin", patience)
	return nil
}

var recordRules = []rule{
	{says: "an accepted result ends its lease, adds its attempt if it has one, and sets the state", run: func(t *trial) {
		t.add(8, acmeA, acmeB)
		ids := t.publish(3, acmeA, acmeB)
		j := t.lease(ids...)
		accepted := t.record(j[4].expired(), j[1].failed(), j[2].retried(time.Second), j[3].returned(), j[0].succeeded())
		same("the number of results accepted", accepted, 5)
		t.lease(ids[3])
		t.advance(time.Second)
		t.lease(ids[2])
	}},
	{says: "attempts are kept oldest first, and a lease has the Failures of the last result", run: func(t *trial) {
		t.add(8, acmeA)
		id := t.publish(1, acmeA)[0]
		const failures = 10 // so that the last attempts do not sort as text
		for i := range failures {
			j := t.lease(id)[0]
			same("Lease.Failures", j.Failures, i)
			t.record(j.retried(time.Second))
			t.advance(time.Second)
		}
		t.record(t.lease(id)[0].returned())
		t.record(t.lease(id)[0].succeeded())
		t.wantState("acme", id, delivery.Succeeded, failures+1)
	}},
	{says: "a result is dropped if its lease was recorded", run: func(t *trial) {
		t.add(8, acmeA)
		j := t.lease(t.publish(2, acmeA)...)
		t.record(j[0].succeeded(), j[1].retried(time.Hour))
		same("the number of results accepted", t.record(j[0].failed(), j[1].retried(time.Hour)), 0)
	}},
	{says: "a result is dropped if its lease was replaced: a late worker cannot overwrite a newer one", run: func(t *trial) {
		t.add(8, acmeA)
		ids := t.publish(3, acmeA)
		late := t.lease(ids...)
		t.advance(term)
		current := t.lease(ids...)
		same("the number of results accepted", t.record(late[0].retried(0)), 0)
		t.lease()
		same("the number of results accepted", t.record(late[1].failed(), current[1].succeeded(), current[2].succeeded(), late[2].failed()), 2)
		t.record(current[0].succeeded())
		same("the number of results accepted", t.record(each(late, job.failed)...), 0)
	}},
	{says: "the result of a lapsed lease is accepted whole or dropped whole", run: func(t *trial) {
		t.add(8, acmeA)
		j := t.lease(t.publish(2, acmeA)...)
		t.setLane(acmeA, delivery.Lane{Cap: 1})
		t.advance(term)
		t.lease(j[0].Delivery.ID)
		t.record(j[1].succeeded())
		t.advance(term)
		t.drain(ask{})
	}},
	{says: "Update gets the lane as it is, and its changes are stored with the results", run: func(t *trial) {
		t.add(1, acmeA)
		ids := t.publish(3, acmeA)
		j := t.lease(ids[0])[0]
		t.setLane(acmeA, delivery.Lane{Cap: 1, Notes: []byte("changed in flight")})
		next := delivery.Lane{NotBefore: t.now.Add(time.Second), Cap: 2, Slow: true, Notes: []byte("slow")}
		t.recordWith(func(lane *delivery.Lane) { *lane = next }, j.succeeded())
		t.lease()
		t.advance(time.Second)
		jobs := t.lease(ids[1:]...)
		t.recordWith(func(lane *delivery.Lane) { lane.Paused = true }, jobs[0].returned())
		t.lease()
		t.record(jobs[1].succeeded())
	}},
	{says: "a move overrules a lease: the attempt is added, and the move stands", run: func(t *trial) {
		t.add(8, acmeA)
		ids := t.publish(3, acmeA)
		j := t.lease(ids...)
		t.advance(time.Second)
		t.cancel(ids[0], ids[2])
		t.retry(ids[1], ids[2])
		t.lease()
		same("the number of results accepted", t.record(j[0].succeeded(), j[1].failed(), j[2].retried(time.Hour)), 3)
		t.wantState("acme", ids[0], delivery.Canceled, 1)
		t.record(each(t.lease(ids[1:]...), job.succeeded)...)
		t.wantState("acme", ids[1], delivery.Succeeded, 2)
	}},
	{says: "an overruled lease counts toward the Cap until it is recorded or lapses", run: func(t *trial) {
		t.add(1, acmeA)
		ids := t.publish(3, acmeA)
		j := t.lease(ids[0])[0]
		t.cancel(ids[0])
		t.lease()
		t.record(j.returned())
		t.lease(ids[1])
		t.cancel(ids[1])
		t.advance(term)
		t.lease(ids[2])
		t.retry(ids[2])
		t.advance(term)
		t.record(t.lease(ids[2])[0].succeeded())
		t.wantState("acme", ids[2], delivery.Succeeded, 1)
	}},
	{says: "a result does not bring back a delivery that was purged in flight", run: func(t *trial) {
		t.add(1, acmeA)
		ids := t.publish(2, acmeA)
		j := t.lease(ids[0])[0]
		t.cancel(ids[0])
		t.purge(t.now.Add(time.Second))
		t.record(j.retried(0))
		t.detail("acme", ids[0])
		t.advance(term)
		t.lease(ids[1])
	}},
}
