package storetest

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sealpost/sealpost/delivery"
)

// racers is how many goroutines call the store at once.
const racers = 6

// together runs f in n goroutines at once, on the store and its replica by
// turns. The model cannot follow, so from here on a rule checks for itself.
func (t *trial) together(n int, f func(i int, s delivery.Store)) {
	t.unmodelled = true
	t.logf("%d goroutines call the store at once", n)
	var wg sync.WaitGroup
	begin, errs := make(chan struct{}), make([]error, n)
	for i := range n {
		wg.Go(func() {
			<-begin
			errs[i] = catch(func() { f(i, []delivery.Store{t.store, t.replica}[i%2]) })
		})
	}
	close(begin)
	wg.Wait()
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		panic(failure{errs[i]})
	}
}

// grab makes one claim, with no model.
func (t *trial) grab(s delivery.Store, a ask, now time.Time) ([]job, delivery.Claimed) {
	c, _ := a.claim(now, t.token())
	claimed, err := s.Claim(t.ctx, t.name, c)
	must("Claim", err)
	return jobsOf(&c, claimed.Leases), claimed
}

// sweep claims until the store has no more, with no model.
func (t *trial) sweep(s delivery.Store, now time.Time) (all []job) {
	for range patience {
		jobs, claimed := t.grab(s, ask{}, now)
		if all = append(all, jobs...); len(jobs) == 0 && quiet(claimed, now) {
			return all
		}
	}
	failf("%d claims in a row gave a Next that is not after Now, so a dispatcher would spin", patience)
	return nil
}

func (t *trial) read(id int64) delivery.Detail {
	d, err := t.store.Delivery(t.ctx, t.name, "acme", id)
	must(fmt.Sprintf("Delivery(%d)", id), err)
	return d
}

func (t *trial) count(s delivery.Store, f delivery.Filter) int {
	listed, err := s.Deliveries(t.ctx, t.name, delivery.DeliveryQuery{Filter: f, Limit: page})
	must("Deliveries", err)
	return len(listed)
}

// mark lengthens a lane's Notes, which then count the writes that were kept.
func mark(lane *delivery.Lane) { lane.Notes = slices.Concat(lane.Notes, []byte{'.'}) }

func (t *trial) marks() (n int) {
	endpoints, err := t.store.Endpoints(t.ctx, t.name, delivery.EndpointQuery{})
	must("Endpoints", err)
	for _, ep := range endpoints {
		n += len(ep.Lane.Notes)
	}
	return n
}

func marking(outcomes ...outcome) []delivery.Report {
	reports := reportsOf(outcomes...)
	for i := range reports {
		reports[i].Update = func(lane *delivery.Lane, accepted []delivery.Result) {
			for range accepted {
				mark(lane)
			}
		}
	}
	return reports
}

// shuffled returns a slice in an order that differs from racer to racer, which
// deadlocks a store that locks in the order given.
func shuffled[T any](racer int, s []T) []T {
	s = slices.Concat(s[racer%len(s):], s[:racer%len(s)])
	if racer%2 == 1 {
		slices.Reverse(s)
	}
	return s
}
