package inbox_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/inbox"
	"github.com/sealpost/sealpost/delivery/memstore"
	"github.com/sealpost/sealpost/event"
	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
)

func TestTheAnswerComesBeforeTheWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, inbox.Config{})
		signed := time.Now()
		f.receive("evt_1")
		assert.Len(t, f.list(delivery.Pending), 1)
		assert.Empty(t, f.handled())

		time.Sleep(time.Hour) // long past the signature's window
		f.start()
		synctest.Wait()
		require.Equal(t, []string{"evt_1"}, f.handledIDs())
		assert.Equal(t, invoicePaid("evt_1"), string(f.handled()[0].Body))
		assert.True(t, signed.Equal(f.handled()[0].Time))
		assert.Len(t, f.list(delivery.Succeeded), 1)
	})
}

func TestEverySchemesEventReadsAsItDidOnArrival(t *testing.T) {
	const body = `{"id":"evt_1","event_id":"evt_1","event":"paid","type":"paid","data":{"n":1}}`
	for _, scheme := range signer.Schemes() {
		t.Run(scheme.Name(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				v := newVerifier(t, scheme)
				f := newFixture(t, inbox.Config{Verifier: v})
				f.start()
				body := body
				if scheme == signer.Twilio {
					body = "MessageSid=SM1&Body=caf%C3%A9"
				}
				header := http.Header{"X-Github-Event": {"push"}, "X-Shopify-Topic": {"orders/paid"}, "Cookie": {"a=b"}}
				require.Equal(t, http.StatusOK, f.post(body, header).Code)
				synctest.Wait()

				require.Len(t, f.handled(), 1)
				got, err := f.handled()[0].Event()
				require.NoError(t, err)
				want, err := v.Restore("", got.ID, header, []byte(body)).Event()
				require.NoError(t, err)
				assert.Equal(t, want, got)
				assert.Equal(t, scheme == signer.Twilio, got.ID == "")
				assert.Empty(t, f.handled()[0].Header.Get(scheme.Headers()[0]), "the signature is not stored")
			})
		})
	}
}

func TestARepeatIsKnownForTheRetentionPeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, inbox.Config{Retention: 10 * time.Hour})
		f.start()
		var wg sync.WaitGroup
		for range 100 {
			wg.Go(func() { f.receive("evt_1") })
		}
		wg.Wait()
		time.Sleep(9 * time.Hour)
		f.receive("evt_1")
		synctest.Wait()
		assert.Len(t, f.handled(), 1)
		assert.Len(t, f.list(""), 1)

		time.Sleep(3 * time.Hour)
		f.receive("evt_1")
		synctest.Wait()
		assert.Len(t, f.handled(), 2)
	})
}

func TestAForgedUnsignedIDHidesNoEvent(t *testing.T) {
	f := newFixture(t, inbox.Config{Verifier: newVerifier(t, signer.GitHub)})
	for _, body := range []string{`{"n":1}`, `{"n":2}`, `{"n":2}`} {
		assert.Equal(t, http.StatusOK, f.post(body, http.Header{"X-Github-Delivery": {"same"}}).Code)
	}
	assert.Len(t, f.list(""), 2)
}

func TestRequestsWithoutAnIDAreAllStored(t *testing.T) {
	f := newFixture(t, inbox.Config{Verifier: newVerifier(t, signer.Slack)})
	for range 2 {
		assert.Equal(t, http.StatusOK, f.post("command=%2Fdeploy&text=web", nil).Code)
	}
	require.Len(t, f.list(""), 2)
	assert.Equal(t, "/deploy", f.list("")[0].Type)
}

func TestSlacksHandshakeIsAnsweredAndNotStored(t *testing.T) {
	f := newFixture(t, inbox.Config{Verifier: newVerifier(t, signer.Slack)})
	assert.Equal(t, "abc", f.post(`{"type":"url_verification","challenge":"abc"}`, nil).Body.String())
	assert.Empty(t, f.list(""))
}

func TestWhatDoesNotVerifyIsNotStored(t *testing.T) {
	f := newFixture(t, inbox.Config{Verifier: newVerifier(t, signer.GitHub, verifier.WithMaxBody(8))})
	assert.Equal(t, http.StatusUnauthorized, f.post(`{}`, http.Header{"X-Hub-Signature-256": {"sha256=00"}}).Code)
	assert.Equal(t, http.StatusRequestEntityTooLarge, f.post(`{"n":100}`, nil).Code)
	assert.Empty(t, f.list(""))
}

// brokenStore fails whichever write it is told to.
type brokenStore struct {
	delivery.Store
	failing atomic.Value
}

func (s *brokenStore) Enqueue(ctx context.Context, name string, events []delivery.EventRecord) error {
	if s.failing.Load() == "Enqueue" {
		return errors.New("disk full")
	}
	return s.Store.Enqueue(ctx, name, events)
}

func (s *brokenStore) AddEndpoint(ctx context.Context, name string, ep delivery.EndpointRecord, limit int) error {
	if s.failing.Load() == "AddEndpoint" {
		return errors.New("disk full")
	}
	return s.Store.AddEndpoint(ctx, name, ep, limit)
}

func TestAStoreThatFailsAnswers503AndTheSendersRetryIsTaken(t *testing.T) {
	for _, method := range []string{"AddEndpoint", "Enqueue"} {
		store := &brokenStore{Store: memstore.New()}
		f := newFixture(t, inbox.Config{Store: store})
		store.failing.Store(method)
		answer := f.post(invoicePaid("evt_1"), nil)
		assert.Equal(t, http.StatusServiceUnavailable, answer.Code, method)
		assert.NotContains(t, answer.Body.String(), "disk")
		assert.Contains(t, f.logged(), "disk full")

		store.failing.Store("")
		f.receive("evt_1")
		assert.Len(t, f.list(delivery.Pending), 1)
	}
}

func TestBodiesKeepTheirBytes(t *testing.T) {
	for name, body := range map[string]string{
		"empty":           "",
		"binary":          "\x00\xff\n\xfe\r\n",
		"byte order mark": "\ufeff{ \"a\" : 1.0 }\n",
		"XML":             "<a>\n</a>",
		"large":           strings.Repeat("<", 3<<20),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t, inbox.Config{Verifier: newVerifier(t, signer.Standard)})
				f.start()
				require.Equal(t, http.StatusOK, f.post(body, nil).Code)
				synctest.Wait()
				require.Equal(t, []string{"msg_1"}, f.handledIDs())
				assert.Zero(t, strings.Compare(body, string(f.handled()[0].Body)))
			})
		})
	}
}

func TestIDsTypesAndTenantsMayHoldAnything(t *testing.T) {
	texts := []string{
		"a.b", "a b", " a", "a", "A", "*", "\x00", "a\r\nb", "\xff", "\xfe", "événement", "'; --",
		strings.Repeat("\xff", 300), "x" + strings.Repeat("世", 2000), "x" + strings.Repeat("世", 2001),
	}
	synctest.Test(t, func(t *testing.T) {
		v, err := verifier.NewPerRequest(signer.Stripe,
			func(r *http.Request) (string, []string, error) { return r.Header.Get("X-Shop"), []string{secret}, nil },
			verifier.WithParser(func(_ http.Header, body []byte) (event.Event, error) {
				return event.Event{ID: string(body), Type: string(body)}, nil
			}))
		require.NoError(t, err)
		f := newFixture(t, inbox.Config{Verifier: v})
		f.start()
		for _, text := range append(texts, texts...) {
			require.Equal(t, http.StatusOK, f.post(text, http.Header{"X-Shop": {text}}).Code, "%q", text)
			synctest.Wait()
		}

		require.Equal(t, texts, f.handledIDs())
		for i, w := range f.handled() {
			assert.Equal(t, texts[i], w.Tenant)
			assert.Equal(t, texts[i], w.Header.Get("X-Shop"))
		}
		for _, dl := range f.list("") {
			assert.True(t, utf8.ValidString(dl.Type))
		}
	})
}

func TestTheRouterGetsEachTenantsEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v, err := verifier.NewPerRequest(signer.Stripe, func(r *http.Request) (string, []string, error) {
			return r.Header.Get("X-Shop"), []string{"newer", secret}, nil
		})
		require.NoError(t, err)
		got := make(chan string, 8)
		var router verifier.Router
		verifier.OnType(&router, "invoice.paid", func(ctx context.Context, e event.Event, invoice struct{ Total int }) error {
			w, _ := verifier.FromContext(ctx)
			got <- fmt.Sprintf("%s %s %d, secret %d", w.Tenant, e.ID, invoice.Total, w.SecretIndex)
			return nil
		})
		f := newFixture(t, inbox.Config{Verifier: v, Handle: router.Route})
		f.start()
		for _, shop := range []string{"acme", "globex", "acme"} {
			f.post(invoicePaid("evt_1"), http.Header{"X-Shop": {shop}})
		}
		f.post(`{"id":"evt_2","type":"unheard.of"}`, nil)
		synctest.Wait()

		require.Len(t, got, 2)
		assert.ElementsMatch(t, []string{"acme evt_1 4200, secret 1", "globex evt_1 4200, secret 1"}, []string{<-got, <-got})
		assert.Len(t, f.list(delivery.Succeeded), 3)
	})
}

func TestInboxesAndDispatchersShareAStoreAndNoEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memstore.New()
		a, b := newFixture(t, inbox.Config{Store: store, Name: "default"}), newFixture(t, inbox.Config{Store: store, Name: "b"})
		a.start()
		b.start()
		a.receive("evt_1")
		b.receive("evt_1")
		b.receive("evt_2")
		synctest.Wait()
		assert.Equal(t, []string{"evt_1"}, a.handledIDs())
		assert.ElementsMatch(t, []string{"evt_1", "evt_2"}, b.handledIDs())

		_, _, err := a.Delivery(t.Context(), 1<<40)
		assert.ErrorIs(t, err, delivery.ErrNotFound)
		d, err := delivery.New(delivery.Config{Store: store, Profile: delivery.Standard()})
		require.NoError(t, err)
		sent, _, err := d.Deliveries(t.Context(), delivery.Filter{}, delivery.Page{})
		require.NoError(t, err)
		assert.Empty(t, sent)
	})
}

// storedHeader returns what reaches the store of a request's headers.
func storedHeader(f *fixture, header http.Header) http.Header {
	require.Equal(f.t, http.StatusOK, f.post(invoicePaid("evt_1"), header).Code)
	_, w, err := f.Delivery(f.t.Context(), f.list("")[0].ID)
	require.NoError(f.t, err)
	return w.Header
}

func TestCredentialsAreNotStored(t *testing.T) {
	kept := http.Header{
		"Content-Type": {"application/json"}, "X-Forwarded-For": {"192.0.2.1", "192.0.2.2"}, "X-Shopify-Shop-Domain": {"acme"},
		"Idempotency-Key": {"1"}, "I-Twilio-Idempotency-Token": {"1"}, "X-Event-Key": {"repo:push"},
	}
	sent := kept.Clone()
	for _, name := range []string{
		"Authorization", "authorization", "Proxy-Authorization", "Cookie", "X-Api-Key", "Apikey", "X-Gitlab-Token", "X-Hook-Secret",
		"X-Hub-Signature", "Cf-Access-Jwt-Assertion", "X-Amzn-Oidc-Data", "X-Password", "X-Original-Uri", "X-Envoy-Original-Path", "Referer",
	} {
		sent[name] = []string{"private"}
	}
	f := newFixture(t, inbox.Config{Verifier: newVerifier(t, signer.Stripe.WithHeader("X-Acme-Seal"))})
	assert.Equal(t, kept, storedHeader(f, sent))
}

func TestOnlyTheListedHeadersAreStored(t *testing.T) {
	f := newFixture(t, inbox.Config{Headers: []string{" x-routing-key"}})
	assert.Equal(t, http.Header{"X-Routing-Key": {"eu"}}, storedHeader(f, http.Header{"X-Routing-Key": {"eu"}, "X-Acme-Pin": {"1234"}}))
}

func TestAnEventThatWouldLoseItsTypeIsLeftWithTheSender(t *testing.T) {
	f := newFixture(t, inbox.Config{Verifier: newVerifier(t, signer.GitHub), Headers: []string{}})
	assert.Equal(t, http.StatusServiceUnavailable, f.post(`{}`, http.Header{"X-Github-Event": {"push"}}).Code)
	assert.Regexp(t, `X-Github-Event.*Config\.Headers`, f.logged())
	assert.Empty(t, f.list(""))
}
