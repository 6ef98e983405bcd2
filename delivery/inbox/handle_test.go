package inbox_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/inbox"
	"github.com/sealpost/sealpost/delivery/memstore"
	"github.com/sealpost/sealpost/retry"
	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
)

func TestByDefaultThereAreTwentyAttemptsInAboutTwoDays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, inbox.Config{Handle: func(context.Context, *verifier.Webhook) error { return errors.New("no") }})
		f.start()
		f.receive("evt_1")
		time.Sleep(60 * time.Hour)

		require.Len(t, f.list(delivery.Failed), 1)
		dl := f.list(delivery.Failed)[0]
		assert.Equal(t, 20, dl.Attempts)
		assert.InDelta(t, 48, dl.Ended.Sub(dl.Created).Hours(), 6)
	})
}

func TestEveryWayToFailCountsAsAnAttempt(t *testing.T) {
	for want, handle := range map[string]func(context.Context){
		"the handler panicked: boom":        func(context.Context) { panic("boom") },
		"the handler called runtime.Goexit": func(context.Context) { runtime.Goexit() },
		"ledger: lookup db: no such host":   func(context.Context) {},
		"did not finish within 30s":         func(ctx context.Context) { <-ctx.Done() },
		"ignores its context":               func(context.Context) { time.Sleep(time.Hour) },
	} {
		t.Run(want, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t, inbox.Config{Retry: retry.Schedule(time.Minute), Handle: func(ctx context.Context, _ *verifier.Webhook) error {
					handle(ctx)
					return fmt.Errorf("ledger: %w", &net.DNSError{Name: "db", Err: "no such host"})
				}})
				f.start()
				f.receive("evt_1")
				time.Sleep(10 * time.Minute)

				failed := f.list(delivery.Failed)
				require.Len(t, failed, 1)
				assert.Len(t, f.handled(), 2)
				assert.Equal(t, 2, failed[0].Attempts)
				assert.Contains(t, failed[0].Last.Error, want)
				assert.Regexp(t, "WARN.*will be tried again.*"+want, f.logged())
				assert.Regexp(t, "ERROR.*will not be tried again.*"+want, f.logged())
			})
		})
	}
}

func TestAPanicIsLoggedWithItsStack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, inbox.Config{Handle: func(context.Context, *verifier.Webhook) error { panic("boom") }})
		f.start()
		f.receive("evt_1")
		synctest.Wait()
		assert.Contains(t, f.logged(), "handle_test.go")
	})
}

func TestWorkThatEndsJustPastTheTimeoutIsNotRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, inbox.Config{Timeout: time.Minute, Handle: func(context.Context, *verifier.Webhook) error {
			time.Sleep(time.Minute + time.Second)
			return nil
		}})
		f.start()
		f.receive("evt_1")
		time.Sleep(time.Hour)
		assert.Len(t, f.handled(), 1)
	})
}

func TestFailedEventsCanBeListedReadAndRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fixed atomic.Bool
		v := newVerifier(t, signer.Stripe)
		f := newFixture(t, inbox.Config{Verifier: v, Retry: retry.Schedule(), Handle: func(_ context.Context, w *verifier.Webhook) error {
			if fixed.Load() {
				return nil
			}
			clear(w.Body)
			return errors.New("the ledger is closed")
		}})
		f.start()
		start := time.Now()
		for i := range 50 { // however many fail in a row, the inbox never pauses
			f.receive("evt_" + strconv.Itoa(i))
		}
		synctest.Wait()
		require.Len(t, f.list(delivery.Failed), 50)
		require.NoError(t, f.Health(t.Context()))

		found, _, err := f.Deliveries(t.Context(), delivery.Filter{EventID: v.Restore("", "evt_7", nil, nil).Key()}, delivery.Page{})
		require.NoError(t, err)
		require.Len(t, found, 1)
		detail, webhook, err := f.Delivery(t.Context(), found[0].ID)
		require.NoError(t, err)
		assert.Equal(t, "evt_7", webhook.ID())
		assert.Equal(t, "invoice.paid", detail.Type)
		assert.Equal(t, invoicePaid("evt_7"), string(detail.Body))
		assert.Equal(t, "the ledger is closed", detail.History[0].Error)

		fixed.Store(true)
		require.NoError(t, f.Retry(t.Context(), detail.ID))
		synctest.Wait()
		assert.Len(t, f.list(delivery.Succeeded), 1)

		n, err := f.Recover(t.Context(), start)
		require.NoError(t, err)
		assert.Equal(t, 49, n)
		synctest.Wait()
		assert.Len(t, f.list(delivery.Succeeded), 50)
	})
}

func hang(ctx context.Context, _ *verifier.Webhook) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestEachReplicaHandlesConcurrencyEventsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memstore.New()
		var replicas []*fixture
		for range 6 {
			replicas = append(replicas, newFixture(t, inbox.Config{Store: store, Concurrency: 3, Handle: hang}))
		}
		for i := range 30 {
			replicas[0].receive("evt_" + strconv.Itoa(i))
		}
		for _, f := range replicas {
			f.start()
			synctest.Wait()
			assert.Len(t, f.handled(), 3)
		}
		stats, err := replicas[0].Stats(t.Context())
		require.NoError(t, err)
		assert.Equal(t, "inbox:test", stats.Name)
		assert.Equal(t, 30, stats.Pending)
	})
}

func TestAnEventThatHangsDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, inbox.Config{Retry: retry.Schedule(0, 0, 0), Handle: func(_ context.Context, w *verifier.Webhook) error {
			if w.ID() == "evt_hangs" {
				time.Sleep(time.Hour)
			}
			return nil
		}})
		f.start()
		f.receive("evt_hangs")
		time.Sleep(45 * time.Second) // one attempt has timed out, and the next is running
		f.receive("evt_2")
		synctest.Wait()
		assert.Len(t, f.list(delivery.Succeeded), 1)
	})
}

func TestShuttingDownWaitsForHandlersAndUsesNoAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var returned atomic.Int32
		f := newFixture(t, inbox.Config{Handle: func(ctx context.Context, w *verifier.Webhook) error {
			defer returned.Add(1)
			switch w.ID() {
			case "evt_quick":
				time.Sleep(time.Second)
				return nil
			case "evt_deaf":
				time.Sleep(time.Minute)
			}
			return hang(ctx, w)
		}})
		stop := f.start()
		for _, id := range []string{"evt_quick", "evt_slow", "evt_deaf"} {
			f.receive(id)
		}
		synctest.Wait()
		assert.ErrorContains(t, f.Run(t.Context()), "already running")
		stop()

		assert.EqualValues(t, 3, returned.Load())
		assert.Len(t, f.list(delivery.Succeeded), 1)
		require.Len(t, f.list(delivery.Pending), 2)
		for _, dl := range f.list(delivery.Pending) {
			assert.Zero(t, dl.Attempts)
		}
	})
}

func TestObserveHearsOfEachAttemptWithItsTrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		notices := make(chan delivery.Notice, 1)
		f := newFixture(t, inbox.Config{
			Trace:   func(context.Context) string { return "request 7" },
			Observe: func(_ context.Context, n delivery.Notice) { notices <- n },
		})
		f.start()
		f.receive("evt_1")
		n := <-notices
		assert.Equal(t, delivery.OutcomeSuccess, n.Delivery.Last.Outcome)
		assert.Equal(t, "request 7", n.Trace)
	})
}
