package webhooktest_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/event/inwista"
	"github.com/sealpost/sealpost/event/kennmarq"
	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
	"github.com/sealpost/sealpost/webhooktest"
)

const secret = "whsec_c2VhbHBvc3QgdGVzdCBzZWNyZXQgMDAx"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func forScheme(t *testing.T, scheme signer.Scheme) *webhooktest.Sender {
	t.Helper()
	s, err := webhooktest.ForScheme(scheme, secret)
	require.NoError(t, err)
	return s
}

func forProfile(t *testing.T, p delivery.Profile) *webhooktest.Sender {
	t.Helper()
	s, err := webhooktest.ForProfile(p, secret)
	require.NoError(t, err)
	return s
}

func newVerifier(t *testing.T, scheme signer.Scheme, opts ...verifier.Option) *verifier.Verifier {
	t.Helper()
	v, err := verifier.New(scheme, secret, opts...)
	require.NoError(t, err)
	return v
}

func bodyOf(t *testing.T, req *http.Request) string {
	t.Helper()
	body, err := io.ReadAll(req.Body)
	require.NoError(t, err)
	return string(body)
}

func everyScheme() []signer.Scheme {
	return append(signer.Schemes(), signer.HMAC(signer.HMACSpec{
		Name: "own", Header: "Own-Signature", TimestampHeader: "Own-Time", Signed: "{timestamp}|{body}",
	}))
}

func TestEachKindOfRequestGetsItsVerdict(t *testing.T) {
	requests := map[string]webhooktest.Request{
		"test event": {},
		"JSON":       {Body: []byte("{ \"a\": 1.50 }\r\n"), URL: "/hooks?tenant=a"},
		"form":       {Body: []byte("b=2&a=1"), URL: "http://receiver.test:8080#top"},
		"empty":      {Body: []byte{}},
	}
	for _, scheme := range everyScheme() {
		for name, r := range requests {
			t.Run(scheme.Name()+"/"+name, func(t *testing.T) {
				s, v := forScheme(t, scheme), newVerifier(t, scheme)
				verdict := func(req *http.Request) error {
					_, err := v.VerifyRequest(req)
					return err
				}
				assert.NoError(t, verdict(s.Signed(r)))
				assert.ErrorIs(t, verdict(s.Tampered(r)), verifier.ErrMismatch)
				assert.ErrorIs(t, verdict(s.Unsigned(r)), verifier.ErrMissingHeader)
				if scheme.Timed() {
					assert.ErrorIs(t, verdict(s.Stale(r)), verifier.ErrTooOld)
				} else {
					assert.NoError(t, verdict(s.Stale(r)))
				}
				if r.Body != nil {
					assert.Equal(t, string(r.Body), bodyOf(t, s.Signed(r)))
				}
			})
		}
	}
}

func TestEventsAreWhereEachVendorPutsThem(t *testing.T) {
	for _, scheme := range signer.Schemes() {
		t.Run(scheme.Name(), func(t *testing.T) {
			r := webhooktest.Request{ID: "evt_1", Type: "order.paid", Data: map[string]string{"link": "a&b"}}
			webhook, err := newVerifier(t, scheme).Open(forScheme(t, scheme).Signed(r))
			require.NoError(t, err)
			e, err := webhook.Event()
			require.NoError(t, err)
			var data struct{ Link string }
			require.NoError(t, json.Unmarshal(e.Data, &data))
			assert.Equal(t, "a&b", data.Link)
			if scheme != signer.Twilio { // which sends neither
				assert.Equal(t, "evt_1", e.ID)
				assert.Equal(t, "order.paid", e.Type)
			}
		})
	}
}

func TestAProfilesRequestIsWhatARealSenderSends(t *testing.T) {
	own := delivery.Kennmarq()
	own.Scheme, own.IDHeader = signer.Stripe.WithHeader("Acme-Signature"), "Acme-Id"
	for _, p := range []delivery.Profile{delivery.Inwista(), delivery.Kennmarq(), delivery.Standard(), own} {
		synctest.Test(t, func(t *testing.T) {
			receiver := newReceiver(t, p.Scheme)
			sender, err := delivery.NewSender(delivery.SenderConfig{Profile: p, WrapTransport: receiver.WrapTransport})
			require.NoError(t, err)
			sign, err := signer.New(p.Scheme, secret)
			require.NoError(t, err)
			for i, m := range webhooktest.Samples(p) {
				m.ID, m.Sandbox = "evt_1", true
				encoded, err := sender.Encode("acme", m)
				require.NoError(t, err)
				_, err = sender.Send(t.Context(), delivery.Request{URL: webhooktest.URL, Signer: sign, Event: encoded})
				require.NoError(t, err)

				want := receiver.Attempts()[i]
				got := forProfile(t, p).Signed(webhooktest.Request{Type: m.Type, ID: "evt_1", Tenant: "acme", Sandbox: true})
				assert.Equal(t, want.Header, got.Header)
				assert.Equal(t, string(want.Body), bodyOf(t, got))
			}
		})
	}
}

func TestAStaleInwistaEventIsPastAMaximumAge(t *testing.T) {
	s, v := forProfile(t, delivery.Inwista()), newVerifier(t, signer.Inwista, verifier.WithMaxAge(30*time.Minute))
	_, err := v.VerifyRequest(s.Stale(webhooktest.Request{}))
	assert.ErrorIs(t, err, verifier.ErrTooOld)
}

func TestARequestTakesItsTimeAndHeaders(t *testing.T) {
	req := forProfile(t, delivery.Kennmarq()).Signed(webhooktest.Request{
		Time: time.Unix(1790000000, 0), Header: http.Header{"user-agent": {"mine"}},
	})
	assert.Regexp(t, `^t=1790000000,v1=`, req.Header.Get("Kennmarq-Signature"))
	assert.Equal(t, []string{"mine"}, req.Header["User-Agent"])
	assert.Contains(t, bodyOf(t, req), `"created":1790000000`)
}

func TestARequestCanGoThroughAClient(t *testing.T) {
	server := httptest.NewServer(newReceiver(t, signer.Twilio, webhooktest.Status(204)))
	defer server.Close()
	resp, err := server.Client().Do(forScheme(t, signer.Twilio).Signed(webhooktest.Request{URL: server.URL}))
	require.NoError(t, err)
	assert.Equal(t, 204, resp.StatusCode)
}

func TestMistakesInATestAreNamed(t *testing.T) {
	_, err := webhooktest.ForScheme(signer.Stripe, "")
	assert.ErrorContains(t, err, "the secret is empty")
	_, err = webhooktest.ForScheme(signer.Scheme{}, secret)
	assert.ErrorContains(t, err, "no scheme")
	_, err = webhooktest.ForProfile(delivery.Profile{}, secret)
	assert.ErrorContains(t, err, "Profile.Scheme")
	assert.PanicsWithError(t, "webhooktest: encoding Request.Data: event: data is an array, but the Inwista envelope is flat and needs an object",
		func() { forProfile(t, delivery.Inwista()).Signed(webhooktest.Request{Data: []int{1}}) })
}

func TestThereIsASampleOfEveryType(t *testing.T) {
	for _, c := range []struct {
		profile  delivery.Profile
		payloads map[string]any
	}{
		{delivery.Inwista(), map[string]any{
			"transcript.completed": new(inwista.TranscriptCompleted),
			"export.completed":     new(inwista.ExportCompleted),
			"webhook.test":         new(inwista.WebhookTest),
		}},
		{delivery.Kennmarq(), map[string]any{
			"mark.completed": new(kennmarq.MarkCompleted),
			"mark.failed":    new(kennmarq.MarkFailed),
			"check.blocked":  new(kennmarq.CheckBlocked),
			"ping":           new(kennmarq.Ping),
		}},
	} {
		samples := webhooktest.Samples(c.profile)
		assert.Len(t, samples, len(c.payloads))
		for _, m := range samples {
			e, err := c.profile.Envelope.Parse([]byte(bodyOf(t, forProfile(t, c.profile).Signed(webhooktest.Request{Type: m.Type}))))
			require.NoError(t, err)
			dec := json.NewDecoder(strings.NewReader(string(e.Data)))
			dec.DisallowUnknownFields()
			require.NoError(t, dec.Decode(c.payloads[m.Type]), m.Type)
		}
		for eventType, payload := range c.payloads {
			assert.NotZero(t, reflect.ValueOf(payload).Elem().Interface(), eventType)
		}
	}
}

func TestASamplesLinksLastADay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		export, ok := webhooktest.Sample(delivery.Inwista(), inwista.TypeExportCompleted).Data.(inwista.ExportCompleted)
		require.True(t, ok)
		assert.Equal(t, 24*time.Hour, time.Until(export.Expires()))
	})
}
