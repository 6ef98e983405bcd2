package delivery

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// A task is a part of Run that can fail by itself.
type task int

const (
	taskClaim task = iota
	taskRecord
	taskOpen
	taskOutbox
	taskUpkeep
	taskCount
)

func (t task) String() string {
	return [...]string{"claiming", "recording", "opening an endpoint", "relaying the outbox", "applying retention"}[t]
}

// faults holds each task's error until the task next succeeds.
type faults struct {
	mu     sync.Mutex
	errs   [taskCount]error
	logged [taskCount]time.Time
}

// stands reports whether a task is still failing. No success shows that every
// endpoint opens, and another replica may take over what this one could not
// record, so those two faults stand only while they keep coming back.
func (f *faults) stands(t task) bool {
	switch age := time.Since(f.logged[t]); {
	case t == taskOpen && age >= 3*unfitWait, t == taskRecord && age >= 2*storeTimeout:
		return false
	}
	return f.errs[t] != nil
}

func (f *faults) clear() {
	f.mu.Lock()
	defer f.mu.Unlock()
	clear(f.errs[:])
}

// report notes how a task went, and returns whether it failed. An error that
// comes from stopping is not logged.
func (d *Dispatcher) report(ctx context.Context, t task, err error) (failed bool) {
	if err != nil && ctx.Err() != nil {
		return true
	}
	f := &d.faults
	f.mu.Lock()
	quiet := err == nil || t == taskOpen && time.Since(f.logged[t]) < unfitWait // one wrong key fails every endpoint
	if !quiet {
		f.logged[t] = time.Now()
	}
	f.errs[t] = err
	f.mu.Unlock()
	if !quiet {
		d.log.ErrorContext(ctx, "sealpost: "+t.String()+" failed, and will be tried again", "error", err)
	}
	return err != nil
}

const healthTimeout = 5 * time.Second

// Health returns nil if the store answers within five seconds and nothing in Run
// is failing. A receiver that fails does not count.
func (d *Dispatcher) Health(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	records, err := d.store.Endpoints(ctx, d.name, EndpointQuery{Limit: 1})
	if err != nil {
		return fmt.Errorf("delivery: reading the store: %w", err)
	}
	var errs []error
	for i := range records { // a sample, so that a wrong key shows before any event does
		_, err := d.destination(&records[i], time.Now())
		errs = append(errs, err)
	}
	f := &d.faults
	f.mu.Lock()
	defer f.mu.Unlock()
	for t := range taskCount {
		if f.stands(t) {
			errs = append(errs, fmt.Errorf("delivery: %s: %w", t, f.errs[t]))
		}
	}
	return errors.Join(errs...)
}

// backOff is the wait after a store has failed some times in a row: from 100 ms
// to 3.2 s.
func backOff(failures int) time.Duration {
	return 100 * time.Millisecond << min(failures-1, 5)
}
