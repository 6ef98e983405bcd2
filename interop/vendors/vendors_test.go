// Package vendors_test checks each scheme against its vendor's Go library, in
// both directions where that library can sign. Shopify, Inwista and Kennmarq
// publish none, so theirs are checked against a plain HMAC, and against the
// library of the scheme that has the same form.
package vendors_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	paddle "github.com/PaddleHQ/paddle-go-sdk/v4"
	"github.com/google/go-github/v93/github"
	"github.com/slack-go/slack"
	"github.com/slack-go/slack/slackevents"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/stripe/stripe-go/v85/webhook"
	svix "github.com/svix/svix-webhooks/go"
	twilio "github.com/twilio/twilio-go/client"

	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
)

const id = "msg_2KWPBgLlAfxdpx2AI54pPJ85f4W"

var bodies = map[string][]byte{
	"json":          []byte(`{"id":"evt_1","type":"invoice.paid","data":{"url":"https://example.com/?a=1&b=<2>"}}`),
	"non-ASCII":     []byte(`{"name":"Kesäilta – osa 3 🎬"}`),
	"empty":         {},
	"BOM and CRLF":  []byte("\ufeff{\r\n  \"a\": 1\r\n}\r\n"),
	"invalid UTF-8": {0xff, 0xfe, 0x00, '%', 's'},
	"1 MiB":         bytes.Repeat([]byte("0123456789abcdef"), 1<<16),
}

type peer struct {
	name   string
	scheme signer.Scheme
	verify func(secret string, h http.Header, body []byte) error
	sign   func(secret string, body []byte) (http.Header, error) // nil if it cannot
	// several says that it finds its signature among others.
	several bool
}

var peers = []peer{
	stripePeer(signer.Stripe, "Stripe-Signature"),
	stripePeer(signer.Kennmarq, "Kennmarq-Signature"),
	stripePeer(signer.Stripe.WithHeader("Acme-Signature"), "Acme-Signature"),
	githubPeer(signer.GitHub, "X-Hub-Signature-256"),
	githubPeer(signer.Inwista, "X-Inwista-Signature"),
	plainPeer(signer.GitHub, "X-Hub-Signature-256", "sha256=", hex.EncodeToString),
	plainPeer(signer.Inwista, "X-Inwista-Signature", "sha256=", hex.EncodeToString),
	plainPeer(signer.Shopify, "X-Shopify-Hmac-Sha256", "", base64.StdEncoding.EncodeToString),
	standardPeer("standard-webhooks", signer.Standard, "webhook", standardwebhooks.NewWebhook),
	standardPeer("svix", signer.Svix, "svix", svix.NewWebhook),
	standardPeer("svix", signer.Standard, "webhook", svix.NewWebhook),
	{name: "slack-go", scheme: signer.Slack, verify: func(secret string, h http.Header, body []byte) error {
		v, err := slack.NewSecretsVerifier(h, secret)
		if err != nil {
			return err
		}
		if _, err := v.Write(body); err != nil {
			return err
		}
		return v.Ensure()
	}},
	{name: "paddle-go-sdk", scheme: signer.Paddle, verify: func(secret string, h http.Header, body []byte) error {
		v := paddle.NewWebhookVerifier(secret, paddle.VerifierWithTimestampTolerance(time.Minute))
		ok, err := v.Verify(request("/", h, body))
		return errors.Join(err, unless(ok))
	}},
}

func stripePeer(scheme signer.Scheme, header string) peer {
	return peer{
		name: "stripe-go", scheme: scheme, several: true,
		verify: func(secret string, h http.Header, body []byte) error {
			return webhook.ValidatePayload(body, h.Get(header), secret)
		},
		sign: func(secret string, body []byte) (http.Header, error) {
			signed := webhook.GenerateTestSignedPayload(&webhook.UnsignedPayload{Payload: body, Secret: secret})
			return http.Header{header: {signed.Header}}, nil
		},
	}
}

func githubPeer(scheme signer.Scheme, header string) peer {
	return peer{name: "go-github", scheme: scheme, verify: func(secret string, h http.Header, body []byte) error {
		return github.ValidateSignature(h.Get(header), body, []byte(secret))
	}}
}

func plainPeer(scheme signer.Scheme, header, prefix string, encode func([]byte) string) peer {
	signature := func(secret string, body []byte) string {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write(body)
		return prefix + encode(mac.Sum(nil))
	}
	return peer{
		name: "plain HMAC", scheme: scheme,
		verify: func(secret string, h http.Header, body []byte) error {
			return unless(h.Get(header) == signature(secret, body))
		},
		sign: func(secret string, body []byte) (http.Header, error) {
			return http.Header{header: {signature(secret, body)}}, nil
		},
	}
}

type standardLibrary interface {
	Verify(body []byte, h http.Header) error
	Sign(id string, t time.Time, body []byte) (string, error)
}

func standardPeer[L standardLibrary](name string, scheme signer.Scheme, brand string, open func(string) (L, error)) peer {
	return peer{
		name: name, scheme: scheme, several: true,
		verify: func(secret string, h http.Header, body []byte) error {
			library, err := open(secret)
			if err != nil {
				return err
			}
			return library.Verify(body, h)
		},
		sign: func(secret string, body []byte) (http.Header, error) {
			library, err := open(secret)
			if err != nil {
				return nil, err
			}
			now := time.Now()
			signature, err := library.Sign(id, now, body)
			return http.Header{
				brand + "-id": {id}, brand + "-signature": {signature},
				brand + "-timestamp": {strconv.FormatInt(now.Unix(), 10)},
			}, err
		},
	}
}

func TestVendorsAcceptWhatWeSign(t *testing.T) {
	for _, p := range peers {
		t.Run(p.scheme.Name()+"/"+p.name, func(t *testing.T) {
			secret, old := signer.NewSecret(), signer.NewSecret()
			for name, body := range bodies {
				h := sign(t, p.scheme, signer.Message{ID: id, Body: body}, secret)
				assert.NoError(t, p.verify(secret, h, body), name)
				assert.Error(t, p.verify(secret, h, tampered(body)), name)
				assert.Error(t, p.verify(old, h, body), name)
			}
			if p.several {
				h := sign(t, p.scheme, signer.Message{ID: id, Body: bodies["json"]}, secret, old)
				assert.NoError(t, p.verify(secret, h, bodies["json"]), "the new secret, during an overlap")
				assert.NoError(t, p.verify(old, h, bodies["json"]), "the old secret, during an overlap")
			}
		})
	}
}

func TestWeAcceptWhatVendorsSign(t *testing.T) {
	for _, p := range peers {
		if p.sign == nil {
			continue
		}
		t.Run(p.scheme.Name()+"/"+p.name, func(t *testing.T) {
			secret := signer.NewSecret()
			v, err := verifier.New(p.scheme, secret)
			require.NoError(t, err)
			for name, body := range bodies {
				h, err := p.sign(secret, body)
				require.NoError(t, err)
				assert.NoError(t, v.Verify(h, body), name)
				assert.ErrorIs(t, v.Verify(h, tampered(body)), verifier.ErrMismatch, name)
			}
		})
	}
}

func TestTwilioAcceptsWhatWeSign(t *testing.T) {
	const token = "12345678901234567890123456789012"
	validator := twilio.NewRequestValidator(token)
	form := []byte(url.Values{"To": {"+15555550100"}, "Body": {"hyvää päivää & 100%"}, "Empty": {""}, "apiVersion": {"2010"}}.Encode())
	digest := sha256.Sum256(bodies["json"])
	for address, body := range map[string][]byte{
		"https://example.com/sms":                                 form,
		"https://example.com:443/sms?tenant=a%20b":                form,
		"http://example.com:8080/sms":                             form,
		"https://example.com/voice?CallSid=CA1":                   nil,
		fmt.Sprintf("https://example.com/?bodySHA256=%x", digest): bodies["json"],
	} {
		signature := sign(t, signer.Twilio, signer.Message{URL: address, Body: body}, token).Get("X-Twilio-Signature")
		assert.True(t, validator.ValidateBody(address, body, signature), address)
		assert.False(t, validator.ValidateBody(address, tampered(body), signature), address)
	}
}

// Neither Go library has v1a, so the peer is crypto/ed25519 on the text that
// the specification describes.
func TestV1aIsPlainEd25519(t *testing.T) {
	private, public := signer.NewKeyPair()
	body := bodies["json"]
	h := sign(t, signer.Standard, signer.Message{ID: id, Body: body}, private)

	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(public, "whpk_"))
	require.NoError(t, err)
	signature, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(h.Get("webhook-signature"), "v1a,"))
	require.NoError(t, err)
	assert.True(t, ed25519.Verify(key, fmt.Appendf(nil, "%s.%s.%s", id, h.Get("webhook-timestamp"), body), signature))

	secret := signer.NewSecret()
	library, err := standardwebhooks.NewWebhook(secret)
	require.NoError(t, err)
	assert.NoError(t, library.Verify(body, sign(t, signer.Standard, signer.Message{ID: id, Body: body}, private, secret)),
		"a library without v1a skips it and finds v1")
}

func TestWeReadEventsAsVendorsDo(t *testing.T) {
	secret := signer.NewSecret()
	open := func(scheme signer.Scheme, body string, extra http.Header) (*http.Request, *verifier.Webhook) {
		h := sign(t, scheme, signer.Message{ID: id, Body: []byte(body)}, secret)
		for name, values := range extra {
			h[name] = values
		}
		v, err := verifier.New(scheme, secret)
		require.NoError(t, err)
		r := request("/", h, []byte(body))
		w, err := v.Open(r)
		require.NoError(t, err)
		return r, w
	}

	t.Run("stripe", func(t *testing.T) {
		r, w := open(signer.Stripe, `{"id":"evt_1","object":"event","type":"invoice.paid","created":1790000000,"livemode":false,`+
			`"data":{"object":{"id":"in_1","object":"invoice"}}}`, nil)
		want, err := webhook.ConstructEventWithOptions(w.Body, r.Header.Get("Stripe-Signature"), secret,
			webhook.ConstructEventOptions{IgnoreAPIVersionMismatch: true})
		require.NoError(t, err)
		got, err := w.Event()
		require.NoError(t, err)
		assert.Equal(t, []any{want.ID, string(want.Type), want.Created, !want.Livemode, want.Data.Raw},
			[]any{got.ID, got.Type, got.Time.Unix(), got.Sandbox, got.Data})
	})

	t.Run("github form", func(t *testing.T) {
		r, w := open(signer.GitHub, url.Values{"payload": {`{"zen":"a & b"}`}}.Encode(),
			http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "X-Github-Event": {"ping"}})
		want, err := github.ValidatePayload(r, []byte(secret))
		require.NoError(t, err)
		got, err := w.Event()
		require.NoError(t, err)
		assert.Equal(t, []string{github.DeliveryID(r), github.WebHookType(r), string(want)}, []string{got.ID, got.Type, string(got.Data)})
	})

	t.Run("slack", func(t *testing.T) {
		_, w := open(signer.Slack, `{"type":"event_callback","event_id":"Ev1","event_time":1790000000,"event":{"type":"app_mention","text":"hi"}}`, nil)
		want, err := slackevents.ParseEvent(w.Body, slackevents.OptionNoVerifyToken())
		require.NoError(t, err)
		callback, ok := want.Data.(*slackevents.EventsAPICallbackEvent)
		require.True(t, ok)
		got, err := w.Event()
		require.NoError(t, err)
		assert.Equal(t, []any{callback.EventID, want.InnerEvent.Type, *callback.InnerEvent}, []any{got.ID, got.Type, got.Data})
	})

	t.Run("paddle", func(t *testing.T) {
		_, w := open(signer.Paddle, `{"event_id":"evt_1","event_type":"address.created","occurred_at":"2026-09-21T14:13:20.5Z",`+
			`"notification_id":"ntf_1","data":{"id":"add_1"}}`, nil)
		var want paddle.AddressCreatedEvent
		require.NoError(t, json.Unmarshal(w.Body, &want))
		got, err := w.Event()
		require.NoError(t, err)
		assert.Equal(t, []string{want.EventID, string(want.EventType), want.OccurredAt, `{"id":"` + want.Data.ID + `"}`},
			[]string{got.ID, got.Type, got.Time.Format(time.RFC3339Nano), string(got.Data)})
	})
}

func sign(t *testing.T, scheme signer.Scheme, m signer.Message, secrets ...string) http.Header {
	t.Helper()
	s, err := signer.New(scheme, secrets...)
	require.NoError(t, err)
	h := http.Header{}
	require.NoError(t, s.Sign(h, m))
	return h
}

func request(target string, h http.Header, body []byte) *http.Request {
	r := httptest.NewRequest(http.MethodPost, target, bytes.NewReader(body))
	r.Header = h
	return r
}

func tampered(body []byte) []byte { return slices.Concat(body, []byte("x")) }

func unless(ok bool) error {
	if !ok {
		return errors.New("refused")
	}
	return nil
}
