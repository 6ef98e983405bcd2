package delivery_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/memstore"
)

var errDisk = errors.New("the disk is full")

// A faultyStore counts calls, and fails or stalls the ones that it is told to.
type faultyStore struct {
	delivery.Store
	enqueue func(context.Context, []delivery.EventRecord) error

	mu     sync.Mutex
	faults map[string]func(context.Context) error
	calls  map[string]int
}

func newFaultyStore() *faultyStore {
	return &faultyStore{Store: memstore.New(), calls: map[string]int{}}
}

func full(context.Context) error { return errDisk }

func silent(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

// fail puts a fault in those methods, and takes it out of all others.
func (s *faultyStore) fail(fault func(context.Context) error, methods ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = map[string]func(context.Context) error{}
	for _, method := range methods {
		s.faults[method] = fault
	}
}

func (s *faultyStore) mend() { s.fail(nil) }

func (s *faultyStore) called(method string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls[method]
}

func (s *faultyStore) enter(ctx context.Context, method string) error {
	s.mu.Lock()
	s.calls[method]++
	fault := s.faults[method]
	s.mu.Unlock()
	if fault == nil {
		return nil
	}
	return fault(ctx)
}

func (s *faultyStore) Endpoints(ctx context.Context, name string, q delivery.EndpointQuery) ([]delivery.EndpointRecord, error) {
	if err := s.enter(ctx, "Endpoints"); err != nil {
		return nil, err
	}
	return s.Store.Endpoints(ctx, name, q)
}

func (s *faultyStore) Enqueue(ctx context.Context, name string, events []delivery.EventRecord) error {
	err := s.enter(ctx, "Enqueue")
	if err == nil && s.enqueue != nil {
		err = s.enqueue(ctx, events)
	}
	if err != nil {
		return err
	}
	return s.Store.Enqueue(ctx, name, events)
}

// Claim also drops Changed, so a dispatcher has to wake itself.
func (s *faultyStore) Claim(ctx context.Context, name string, c delivery.Claim) (delivery.Claimed, error) {
	if err := s.enter(ctx, "Claim"); err != nil {
		return delivery.Claimed{}, err
	}
	claimed, err := s.Store.Claim(ctx, name, c)
	claimed.Changed = nil
	return claimed, err
}

func (s *faultyStore) Record(ctx context.Context, name string, reports []delivery.Report) error {
	if err := s.enter(ctx, "Record"); err != nil {
		return err
	}
	return s.Store.Record(ctx, name, reports)
}

func (s *faultyStore) Purge(ctx context.Context, name string, before time.Time) error {
	if err := s.enter(ctx, "Purge"); err != nil {
		return err
	}
	return s.Store.Purge(ctx, name, before)
}

func TestADispatcherRunsOnceAtATimeAndCanRunAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := running(t, delivery.Config{})
		r.add("a", spec{})
		pass(0)
		assert.ErrorContains(t, r.Run(r.ctx), "already running")
		r.stop()
		id := r.publish(message{})
		pass(time.Hour)
		assert.Equal(t, "pending after 0", r.status(id))
		r.start()
		pass(0)
		assert.Equal(t, "succeeded after 1", r.status(id))
	})
}

func TestRunSleepsUntilItsOwnWritesWakeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newFaultyStore()
		r := running(t, delivery.Config{Store: store})
		ep := r.add("a", spec{})
		pass(day)
		assert.Equal(t, 1, store.called("Claim"))

		id := r.publish(message{})
		pass(0)
		assert.Equal(t, "succeeded after 1", r.status(id))
		require.NoError(t, r.acme.Retry(r.ctx, r.delivery(id).ID))
		pass(0)
		assert.Equal(t, "succeeded after 2", r.status(id))

		require.NoError(t, r.acme.Pause(r.ctx, ep, ""))
		id = r.publish(message{})
		pass(time.Hour)
		require.NoError(t, r.acme.Resume(r.ctx, ep))
		pass(0)
		assert.Equal(t, "succeeded after 1", r.status(id))
	})
}

func TestClaimsAndOutcomesGoInBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newFaultyStore()
		store.fail(func(context.Context) error { time.Sleep(time.Millisecond); return nil }, "Claim", "Record")
		r := idle(t, delivery.Config{Store: store})
		for range 10 {
			r.add("a", spec{})
		}
		r.flood(r.acme, 80)
		r.start()
		pass(time.Second)
		assert.Equal(t, 800, r.count(delivery.Succeeded))
		assert.Less(t, store.called("Claim")+store.called("Record"), 80)
	})
}

func TestShuttingDown(t *testing.T) {
	stopping := func(r *rig) time.Duration {
		pass(0)
		start := time.Now()
		r.stop()
		return time.Since(start)
	}
	virtual(t, "is at once when nothing is in flight", func(t *testing.T) {
		assert.Zero(t, stopping(running(t, delivery.Config{})))
	})
	virtual(t, "finishes what is in flight and starts no more", func(t *testing.T) {
		r := running(t, delivery.Config{})
		r.add("a", spec{})
		r.wire.on("a", after(2*time.Second, status(200)))
		r.flood(r.acme, 20)
		assert.Equal(t, 2*time.Second, stopping(r))
		assert.Equal(t, 8, r.count(delivery.Succeeded))
		assert.Len(t, r.wire.at("a"), 8)
		assert.Len(t, r.noticed(delivery.AttemptMade), 8)
	})
	for drain, want := range map[time.Duration]time.Duration{0: 5 * time.Second, time.Second: time.Second} {
		virtual(t, "uses no attempt and pauses nothing when it cuts off after "+want.String(), func(t *testing.T) {
			profile := delivery.Standard()
			profile.PauseAfterFailing = time.Nanosecond
			r := running(t, delivery.Config{Profile: profile, DrainTimeout: drain})
			ep := r.add("a", spec{})
			r.wire.on("a", hang, status(200))
			id := r.publish(message{})
			assert.Equal(t, want, stopping(r))
			assert.Equal(t, "pending after 0", r.status(id))
			assert.Zero(t, r.endpoint(ep).Last)
			assert.Empty(t, r.notices)
			assert.Empty(t, r.log.String())

			r.start()
			pass(0)
			assert.Equal(t, "succeeded after 1", r.status(id), "it waits for no lease")
		})
	}
	virtual(t, "gives up on a store that is silent", func(t *testing.T) {
		store := newFaultyStore()
		store.fail(silent, "Record")
		r := running(t, delivery.Config{Store: store})
		r.add("a", spec{})
		r.publish(message{})
		assert.Equal(t, 10*time.Second, stopping(r))
	})
}

// stalled is a replica that has sent an event, got a final 404, and cannot record it.
func stalled(t *testing.T) (r *rig, store *faultyStore, id string) {
	store = newFaultyStore()
	store.fail(full, "Record")
	r = running(t, delivery.Config{Store: store, Profile: delivery.Inwista()})
	r.add("a", spec{})
	r.wire.on("a", status(404))
	id = r.publish(message{})
	pass(0)
	return r, store, id
}

func TestALapsedLeaseIsTakenAgainAndItsLateOutcomeIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		late, store, id := stalled(t)
		other := running(t, delivery.Config{Store: store.Store, Profile: delivery.Inwista()})
		other.wire.on("a", after(9*time.Second, status(200)))
		pass(10 * time.Second)
		assert.Empty(t, other.wire.at("a"), "a lease outlasts the timeout")
		pass(20 * time.Second)
		assert.Len(t, other.wire.at("a"), 1, "by at most 20 seconds")

		store.mend()
		pass(time.Hour)
		assert.Equal(t, "succeeded after 1", other.status(id))
		assert.Len(t, other.delivery(id).History, 1)
		assert.Empty(t, late.notices)
	})
}

func TestAnAttemptAndWhatFollowsAreStoredTogetherOrNotAtAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, store, id := stalled(t)
		pass(5 * time.Second)
		assert.Equal(t, "pending after 0", r.status(id))
		assert.Empty(t, r.delivery(id).History)

		failed := store.called("Record")
		store.mend()
		pass(5 * time.Second)
		assert.Equal(t, "failed (refused) after 1", r.status(id))
		assert.Equal(t, failed+1, store.called("Record"))
		assert.Len(t, r.wire.at("a"), 1, "the outcome was kept for the store")
	})
}

func TestNoAttemptStartsThatCouldOutlastItsLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := idle(t, delivery.Config{Store: &lateClaim{Store: memstore.New()}})
		r.add("a", spec{})
		r.wire.on("a", after(9*time.Second, status(200)))
		id := r.publish(message{})
		r.start()
		pass(time.Minute)
		assert.Equal(t, "succeeded after 1", r.status(id))
		assert.Len(t, r.wire.at("a"), 1)
	})
}

// A lateClaim takes 20 seconds to hand over its first answer.
type lateClaim struct {
	delivery.Store
	once sync.Once
}

func (s *lateClaim) Claim(ctx context.Context, name string, c delivery.Claim) (delivery.Claimed, error) {
	defer s.once.Do(func() { time.Sleep(20 * time.Second) })
	return s.Store.Claim(ctx, name, c)
}

func TestPublishFailsWhileTheStoreDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newFaultyStore()
		r := idle(t, delivery.Config{Store: store})
		r.add("a", spec{})
		for _, method := range []string{"Endpoints", "Enqueue"} {
			store.fail(full, method)
			assert.ErrorIs(t, second(r.acme.Publish(r.ctx, message{Type: "a"})), errDisk)
			store.fail(silent, method)
			assert.ErrorIs(t, second(r.acme.Publish(r.ctx, message{Type: "a"})), context.DeadlineExceeded)
		}
		store.fail(full, "Endpoints")
		assert.ErrorIs(t, r.Health(r.ctx), errDisk)
		store.mend()
		r.publish(message{})
		assert.Len(t, r.list(delivery.Filter{}), 1)
	})
}

func TestRunReportsAFaultAndCarriesOnOnceItEnds(t *testing.T) {
	for name, c := range map[string]struct {
		method string
		fault  func(context.Context) error
		want   error
		lag    time.Duration
	}{
		"a claim fails":    {"Claim", full, errDisk, 4 * time.Second},
		"a record fails":   {"Record", full, errDisk, 30 * time.Second},
		"a purge fails":    {"Purge", full, errDisk, 4 * time.Second},
		"a claim is mute":  {"Claim", silent, context.DeadlineExceeded, 20 * time.Second},
		"a record is mute": {"Record", silent, context.DeadlineExceeded, time.Minute},
	} {
		virtual(t, name, func(t *testing.T) {
			store := newFaultyStore()
			store.fail(c.fault, c.method)
			r := running(t, delivery.Config{Store: store})
			r.add("a", spec{})
			id := r.publish(message{})
			pass(10*time.Minute + time.Second)
			assert.ErrorIs(t, r.Health(r.ctx), c.want)
			assert.Less(t, store.called(c.method), 250, "it backs off")
			assert.Equal(t, strings.Count(r.log.String(), "\n"), strings.Count(r.log.String(), c.want.Error()))
			assert.NotEmpty(t, r.log.String())

			store.mend()
			pass(c.lag)
			assert.NoError(t, r.Health(r.ctx))
			assert.Equal(t, "succeeded after 1", r.status(id))
		})
	}
}

func TestAFailingReceiverIsNotIllHealth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := running(t, delivery.Config{})
		r.add("a", spec{})
		r.wire.on("a", hang)
		r.publish(message{})
		pass(time.Hour)
		assert.NoError(t, r.Health(r.ctx))
	})
}

func TestATestEventThatCannotBeLoggedStillShowsItsAttempt(t *testing.T) {
	store := newFaultyStore()
	r := idle(t, delivery.Config{Store: store})
	store.fail(full, "Enqueue")
	attempt, err := r.acme.SendTest(r.ctx, r.add("a", spec{}))
	assert.ErrorIs(t, err, errDisk)
	assert.ErrorContains(t, err, "sent, but not logged")
	assert.Equal(t, delivery.OutcomeSuccess, attempt.Outcome)
}

func TestHealthGivesUpOnASilentStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newFaultyStore()
		store.fail(silent, "Endpoints")
		start := time.Now()
		assert.ErrorIs(t, idle(t, delivery.Config{Store: store}).Health(t.Context()), context.DeadlineExceeded)
		assert.Equal(t, 5*time.Second, time.Since(start))
	})
}

// laggingStore takes a millisecond to claim, as a database does. Attempts then
// start on few goroutines, and not all at once.
type laggingStore struct{ delivery.Store }

func (s laggingStore) Claim(ctx context.Context, name string, c delivery.Claim) (delivery.Claimed, error) {
	time.Sleep(time.Millisecond)
	return s.Store.Claim(ctx, name, c)
}

func TestRequestsThatHangHoldUpTheRestOfTheirClaimOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := running(t, delivery.Config{Store: laggingStore{newFaultyStore()}})
		r.add("a", spec{MaxInFlight: 128})
		r.wire.on("a", after(time.Hour, status(200)))
		r.flood(r.acme, 128)
		pass(20 * time.Millisecond)
		now, _ := r.wire.inFlight("a")
		assert.Equal(t, 128, now)
	})
}

// forgetfulStore works out its first record and then fails. By the next, the
// leases have gone to another replica.
type forgetfulStore struct {
	delivery.Store
	calls atomic.Int32
}

func (s *forgetfulStore) Record(_ context.Context, _ string, reports []delivery.Report) error {
	if s.calls.Add(1) > 1 {
		return nil
	}
	reports[0].Update(&delivery.Lane{}, reports[0].Results)
	return errDisk
}

func TestAnOutcomeThatWasNotStoredIsNotAnnounced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &forgetfulStore{Store: newFaultyStore()}
		r := running(t, delivery.Config{Store: store})
		r.add("a", spec{})
		r.publish(message{})
		pass(time.Second)
		assert.EqualValues(t, 2, store.calls.Load())
		assert.Empty(t, r.noticed(delivery.AttemptMade))
	})
}
