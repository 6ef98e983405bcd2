package delivery

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"
)

const (
	// leaseMargin is how long a lease outlasts the profile's timeout: time to
	// claim before the attempt, and to record after it.
	leaseMargin = 15 * time.Second
	// lastWrite is how long a drained Run keeps trying to record.
	lastWrite = 5 * time.Second
	// noticeBacklog is how many batches of notices may wait for Config.Observe.
	noticeBacklog = 64
)

// Run delivers events until ctx is canceled. It then waits up to
// Config.DrainTimeout for the attempts in flight, stores their outcomes and
// returns nil. It also relays the outbox and applies the retention period.
//
// A store's error does not end it: the error is logged, shows in
// [Dispatcher.Health], and the work is tried again. Any number of processes may
// run on one store, but a Dispatcher runs once at a time.
func (d *Dispatcher) Run(ctx context.Context) error {
	if !d.running.CompareAndSwap(false, true) {
		return errors.New("delivery: this dispatcher is already running")
	}
	defer d.running.Store(false)
	defer d.faults.clear()
	defer d.sender.CloseIdleConnections()

	// Sending and storing outlive ctx, so that they can finish in order.
	sending, cutOff := context.WithCancel(context.WithoutCancel(ctx))
	defer cutOff()
	storing, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()

	r := &runner{
		Dispatcher: d,
		slots:      newSlots(d.limits.InFlight),
		finished:   make(chan *job, d.limits.InFlight),
		notices:    make(chan []Notice, noticeBacklog),
	}
	var wg sync.WaitGroup
	wg.Go(func() { d.upkeep(ctx) })
	if outbox, ok := d.store.(OutboxStore); ok {
		wg.Go(func() { d.relayOutbox(ctx, outbox) })
	}
	stopped := make(chan struct{})
	wg.Go(func() {
		defer close(stopped)
		for batch := range r.notices {
			for _, n := range batch {
				d.notify(storing, n)
			}
		}
	})
	wg.Go(func() {
		<-ctx.Done()
		sleep(stopped, d.drain)
		cutOff()
		sleep(stopped, lastWrite)
		giveUp()
	})

	r.dispatch(ctx, sending, storing)
	r.finish(storing)
	r.workers.Wait()
	close(r.notices)
	wg.Wait()
	return nil
}

// A runner is the state of one Run. Its loop alone claims and records, each
// time for whatever gathered while it last did, and starts a worker per lease.
type runner struct {
	*Dispatcher
	slots      *slots
	workers    sync.WaitGroup
	finished   chan *job // has room for every slot, so a worker never waits
	unrecorded []*job
	notices    chan []Notice
}

// dispatch records and claims until ctx ends, and sleeps when it can do neither.
func (r *runner) dispatch(ctx, sending, storing context.Context) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for failures := 0; ctx.Err() == nil; {
		var claimed Claimed
		err := r.record(storing)
		if err == nil && ctx.Err() == nil {
			claimed, err = r.claim(sending)
		}
		if r.report(storing, taskDispatch, err) {
			failures++
			sleep(ctx.Done(), backOff(failures))
			continue
		}
		failures = 0

		timer.Stop()
		if !claimed.Next.IsZero() {
			timer.Reset(time.Until(claimed.Next))
		}
		select {
		case j := <-r.finished:
			r.unrecorded = append(r.unrecorded, j)
		case <-r.work:
		case <-claimed.Changed:
		case <-timer.C:
		case <-ctx.Done():
		}
	}
}

// finish records the attempts still in flight. What it cannot record is sent
// again when its lease lapses.
func (r *runner) finish(storing context.Context) {
	for failures := 0; r.slots.used > 0 && storing.Err() == nil; {
		if len(r.unrecorded) == 0 {
			r.unrecorded = append(r.unrecorded, <-r.finished)
		}
		if r.report(storing, taskDispatch, r.record(storing)) {
			failures++
			sleep(storing.Done(), backOff(failures))
		}
	}
}

// claim leases as much as the free slots allow, and starts on it.
func (r *runner) claim(sending context.Context) (Claimed, error) {
	select {
	case <-r.work: // this claim answers it
	default:
	}
	c := r.slots.claim(time.Now())
	if c.Limit == 0 {
		return Claimed{}, nil
	}
	c.Until, c.Token = c.Now.Add(r.profile.Timeout+leaseMargin), rand.Int64()
	ctx, cancel := context.WithTimeout(sending, leaseMargin)
	defer cancel()
	claimed, err := r.store.Claim(ctx, r.name, c)
	if err != nil {
		return Claimed{}, err
	}
	jobs := make([]job, len(claimed.Leases))
	for i := range jobs {
		j := &jobs[i]
		j.lease, j.until, j.result.Token = &claimed.Leases[i], c.Until, c.Token
		r.slots.add(&j.lease.Endpoint, 1)
		r.workers.Go(func() {
			r.attempt(sending, j)
			r.finished <- j
		})
	}
	return claimed, nil
}

// A job is a lease and what came of it.
type job struct {
	lease  *Lease
	until  time.Time
	result Result
	unfit  error // the endpoint's record could not be opened
}

// attempt sends a leased delivery, and sets its result. Where the receiver is
// not at fault, the delivery goes back as it was, with no attempt used.
func (d *Dispatcher) attempt(ctx context.Context, j *job) {
	dl, res, start := &j.lease.Delivery, &j.result, time.Now()
	res.Delivery, res.State, res.At, res.Failures = dl.ID, Pending, dl.Due, j.lease.Failures

	if dl.expired(start) {
		res.State, res.Reason, res.At = Failed, ReasonExpired, start
		return
	}
	if start.Add(d.profile.Timeout).After(j.until) {
		return // the lease could lapse mid-request
	}
	var to *destination
	if to, j.unfit = d.destination(&j.lease.Endpoint, start); j.unfit != nil {
		return
	}
	v, err := d.sender.send(ctx, to, Payload{EventID: dl.EventID, Type: dl.Type, Body: j.lease.Body}, res.Failures)
	if err != nil {
		return // shutting down
	}
	v.Attempt.Number = dl.Attempts + 1
	res.Attempt, res.State, res.Reason, res.At = &v.Attempt, v.State, v.Reason, v.Attempt.ended().Add(v.Wait)
	if v.State != Succeeded {
		res.Failures++
	}
	if v.State == Pending && !dl.Expires.IsZero() && res.At.After(dl.Expires) {
		res.At = dl.Expires // to fail on time
	}
}

// sleep waits for d, and reports false if done is closed first.
func sleep(done <-chan struct{}, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-done:
		return false
	}
}
