package webhooktest_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/memstore"
	"github.com/sealpost/sealpost/retry"
	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
	"github.com/sealpost/sealpost/webhooktest"
)

func newReceiver(t *testing.T, scheme signer.Scheme, script ...webhooktest.Answer) *webhooktest.Receiver {
	t.Helper()
	r := webhooktest.NewReceiver(scheme, script...)
	require.NoError(t, r.SetSecret(secret))
	return r
}

func statusOf(t *testing.T, r *webhooktest.Receiver, req *http.Request) int {
	t.Helper()
	resp, err := r.RoundTrip(req)
	require.NoError(t, err)
	return resp.StatusCode
}

func TestADispatcherWorksThroughTheScriptInVirtualTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		profile := delivery.Standard()
		profile.Retry = retry.Schedule(time.Minute, time.Minute, time.Minute, time.Minute)
		receiver := newReceiver(t, profile.Scheme,
			webhooktest.Status(500), webhooktest.Hang(), webhooktest.RetryAfter(time.Hour), webhooktest.Drop(), webhooktest.Status(200))
		d, err := delivery.New(delivery.Config{Store: memstore.New(), Profile: profile, WrapTransport: receiver.WrapTransport})
		require.NoError(t, err)
		go func() { assert.NoError(t, d.Run(t.Context())) }()
		acme := d.Tenant("acme")
		_, err = acme.ImportEndpoint(t.Context(), "ep_1", secret, delivery.EndpointSpec{URL: webhooktest.URL + "hooks?a=1"})
		require.NoError(t, err)
		published, err := acme.Publish(t.Context(), delivery.Message{Type: "invoice.paid"})
		require.NoError(t, err)

		time.Sleep(48 * time.Hour)
		var at []string
		for _, a := range receiver.Attempts() {
			assert.NoError(t, a.Err)
			assert.Equal(t, published.ID, a.Event.ID)
			assert.Equal(t, "/hooks?a=1", a.RequestURI)
			at = append(at, a.Time.Sub(published.Time).String())
		}
		assert.Equal(t, []string{"0s", "1m0s", "2m15s", "1h2m15s", "1h3m15s"}, at)

		deliveries, _, err := acme.Deliveries(t.Context(), delivery.Filter{}, delivery.Page{})
		require.NoError(t, err)
		detail, err := acme.Delivery(t.Context(), deliveries[0].ID)
		require.NoError(t, err)
		var outcomes []delivery.Outcome
		for _, a := range detail.History {
			outcomes = append(outcomes, a.Outcome)
		}
		assert.Equal(t, []delivery.Outcome{"status", "timeout", "status", "error", "success"}, outcomes)
	})
}

func TestTheScriptPlaysOnLoopback(t *testing.T) {
	receiver := newReceiver(t, signer.Stripe,
		webhooktest.Answer{Status: 500, Body: "oops"}, webhooktest.Hang(), webhooktest.RetryAfter(1500*time.Millisecond),
		webhooktest.Drop(), webhooktest.Answer{})
	server := httptest.NewServer(receiver)
	defer server.Close()
	post := func(ctx context.Context) (*http.Response, error) {
		return server.Client().Do(forScheme(t, signer.Stripe).Signed(webhooktest.Request{URL: server.URL}).WithContext(ctx))
	}

	resp, err := post(t.Context())
	require.NoError(t, err)
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	assert.Equal(t, 500, resp.StatusCode)
	assert.Equal(t, "oops", string(body))

	hung, giveUp := context.WithCancel(t.Context())
	var waiting sync.WaitGroup
	waiting.Go(func() {
		defer giveUp()
		_, err := receiver.Wait(t.Context(), 2)
		assert.NoError(t, err)
	})
	_, err = post(hung)
	waiting.Wait()
	require.ErrorIs(t, err, context.Canceled)

	resp, err = post(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 429, resp.StatusCode)
	assert.Equal(t, "2", resp.Header.Get("Retry-After"))

	_, err = post(t.Context())
	require.Error(t, err)

	resp, err = post(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 200, resp.StatusCode)
	assert.Len(t, receiver.Attempts(), 5)
}

func TestARefusedRequestIsRecordedAndUsesNoAnswer(t *testing.T) {
	receiver, s := newReceiver(t, signer.GitHub, webhooktest.Status(503), webhooktest.Status(202)), forScheme(t, signer.GitHub)
	r := webhooktest.Request{Body: []byte(`{"a":1}`)}
	assert.Equal(t, 401, statusOf(t, receiver, s.Tampered(r)))
	assert.Equal(t, 401, statusOf(t, receiver, forScheme(t, signer.Stripe).Signed(r)))
	assert.Equal(t, 503, statusOf(t, receiver, s.Signed(r)))

	attempts := receiver.Attempts()
	assert.ErrorIs(t, attempts[0].Err, verifier.ErrMismatch)
	assert.Equal(t, r.Body, attempts[0].Body)
	assert.ErrorContains(t, attempts[1].Err, "signed under the stripe scheme")
	assert.NoError(t, attempts[2].Err)
}

func TestTheLastAnswerRepeatsUntilTheScriptIsReplaced(t *testing.T) {
	receiver, s := newReceiver(t, signer.Twilio, webhooktest.Status(500), webhooktest.Status(503)), forScheme(t, signer.Twilio)
	for _, want := range []int{500, 503, 503} {
		assert.Equal(t, want, statusOf(t, receiver, s.Signed(webhooktest.Request{})))
	}
	receiver.SetScript()
	assert.Equal(t, 200, statusOf(t, receiver, s.Signed(webhooktest.Request{})))
}

func TestAReceiverNeedsTheSecret(t *testing.T) {
	receiver, s := webhooktest.NewReceiver(signer.Standard), forScheme(t, signer.Standard)
	assert.Equal(t, 401, statusOf(t, receiver, s.Signed(webhooktest.Request{})))
	assert.ErrorContains(t, receiver.Attempts()[0].Err, "call SetSecret")
	assert.ErrorContains(t, receiver.SetSecret(""), "empty")

	require.NoError(t, receiver.SetSecret(signer.NewSecret()))
	assert.Equal(t, 401, statusOf(t, receiver, s.Signed(webhooktest.Request{})))
	require.NoError(t, receiver.SetSecret(signer.NewSecret(), verifier.WithSecrets(secret)))
	assert.Equal(t, 200, statusOf(t, receiver, s.Signed(webhooktest.Request{})))
}

func TestDelayedAnswersDoNotHoldEachOtherUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		receiver, s := newReceiver(t, signer.Standard, webhooktest.Answer{Delay: 3 * time.Second}), forScheme(t, signer.Standard)
		start := time.Now()
		var senders sync.WaitGroup
		for range 20 {
			senders.Go(func() {
				_, err := receiver.RoundTrip(s.Signed(webhooktest.Request{}))
				assert.NoError(t, err)
			})
		}
		senders.Wait()
		assert.Equal(t, 3*time.Second, time.Since(start))
		assert.Len(t, receiver.Attempts(), 20)
	})
}

func TestWaitSaysHowManyArrived(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		receiver := newReceiver(t, signer.Standard)
		statusOf(t, receiver, forScheme(t, signer.Standard).Signed(webhooktest.Request{}))
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		attempts, err := receiver.Wait(ctx, 2)
		assert.Len(t, attempts, 1)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorContains(t, err, "1 of 2 attempts arrived")
	})
}
