package verifier_test

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/event"
	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
)

var acme = signer.HMAC(signer.HMACSpec{
	Name: "acme", Header: "Acme-Signature", TimestampHeader: "Acme-Time", Signed: "{body}:{timestamp}", Base64: true,
})

func TestTheWindowIncludesItsEdgesAndNeverOverflows(t *testing.T) {
	now := epoch.Unix()
	for _, scheme := range []signer.Scheme{signer.Kennmarq, signer.Standard, signer.Slack, signer.Paddle, acme} {
		v := newVerifier(t, scheme, at(epoch.Add(999*time.Millisecond)))
		for signedAt, want := range map[int64]error{
			now - 300: nil, now + 300: nil, now - 301: verifier.ErrTooOld, now + 301: verifier.ErrTooNew,
			0: verifier.ErrTooOld, math.MinInt64: verifier.ErrTooOld, math.MinInt64 + now: verifier.ErrTooOld,
			math.MaxInt64: verifier.ErrTooNew, now + 1<<55: verifier.ErrTooNew,
		} {
			h := sign(t, scheme, signer.Message{ID: "a", Time: time.Unix(signedAt, 0)}, secret)
			assert.ErrorIs(t, v.Verify(h, nil), want, "%s at %d", scheme, signedAt)
		}
	}
}

func TestWithTolerance(t *testing.T) {
	h := sign(t, signer.Stripe, signer.Message{Time: epoch.Add(-412 * time.Second)}, secret)
	assert.EqualError(t, newVerifier(t, signer.Stripe, at(epoch)).Verify(h, nil),
		"verifier: timestamp is 412s old, over the 300s limit; check the clock")
	assert.NoError(t, newVerifier(t, signer.Stripe, at(epoch), verifier.WithTolerance(412*time.Second)).Verify(h, nil))
	assert.ErrorIs(t, newVerifier(t, signer.Stripe, at(epoch)).Verify(h, []byte("x")), verifier.ErrMismatch, "the signature is judged first")
}

func TestInwistasMaxAgeIsOptIn(t *testing.T) {
	for _, scheme := range []signer.Scheme{signer.Inwista, signer.Inwista.WithHeader("Acme")} {
		for timestamp, want := range map[any]error{
			epoch.Unix() - 3600: nil, epoch.Unix() - 3601: verifier.ErrTooOld,
			epoch.Unix() + 300: nil, epoch.Unix() + 301: verifier.ErrTooNew,
			"null": verifier.ErrTooOld, `"soon"`: verifier.ErrTooOld, "not JSON": verifier.ErrTooOld,
		} {
			body := fmt.Appendf(nil, `{"event":"webhook.test","id":"evt_1","timestamp":%v}`, timestamp)
			h := sign(t, scheme, signer.Message{Body: body}, secret)
			assert.NoError(t, newVerifier(t, scheme, at(epoch)).Verify(h, body))
			assert.ErrorIs(t, newVerifier(t, scheme, at(epoch), verifier.WithMaxAge(time.Hour)).Verify(h, body), want, timestamp)
		}
	}
}

func TestAnyBytesVerify(t *testing.T) {
	for _, scheme := range signer.Schemes() {
		for _, body := range []string{"", "\xff\xfe\x00", "\ufeff{}\r\n"} {
			got, err := newVerifier(t, scheme).VerifyRequest(signed(t, scheme, body))
			assert.NoError(t, err, scheme)
			assert.Equal(t, body, string(got))
		}
	}
}

func TestHeaderLines(t *testing.T) {
	m := signer.Message{ID: "a", Time: epoch}
	list := sign(t, signer.Stripe, m, secret).Get("Stripe-Signature")
	timestamp, signature, _ := strings.Cut(list, ",")
	stripe := newVerifier(t, signer.Stripe, at(epoch))
	assert.NoError(t, stripe.Verify(http.Header{"Stripe-Signature": {signature, timestamp}}, nil), "a list may span lines")
	assert.NoError(t, stripe.Verify(http.Header{"STRIPE-SIGNATURE": {" " + timestamp + " ,\t" + signature + ","}}, nil))
	assert.ErrorIs(t, stripe.Verify(http.Header{"Stripe-Signature": {list, list}}, nil), verifier.ErrMalformedHeader)
	assert.ErrorIs(t, stripe.Verify(http.Header{"Stripe-Signature": {" "}}, nil), verifier.ErrMissingHeader)
	assert.ErrorIs(t, stripe.Verify(nil, nil), verifier.ErrMissingHeader)

	for _, name := range []string{"Webhook-Id", "Webhook-Timestamp"} {
		h := sign(t, signer.Standard, m, secret)
		h.Add(name, "1")
		assert.ErrorIs(t, newVerifier(t, signer.Standard, at(epoch)).Verify(h, nil), verifier.ErrMalformedHeader, name)
	}

	h := sign(t, signer.Slack, m, secret)
	h.Set("X-Slack-Signature", "v1"+h.Get("X-Slack-Signature")[2:])
	assert.ErrorIs(t, newVerifier(t, signer.Slack, at(epoch)).Verify(h, nil), verifier.ErrMismatch, "an unknown version is a non-match")
}

func TestABase64SignatureHasOneSpelling(t *testing.T) {
	h := sign(t, signer.Shopify, signer.Message{}, secret)
	signature := []byte(h.Get("X-Shopify-Hmac-Sha256"))
	signature[42]++ // two bits of the last digit are spare
	h.Set("X-Shopify-Hmac-Sha256", string(signature))
	assert.ErrorIs(t, newVerifier(t, signer.Shopify).Verify(h, nil), verifier.ErrMismatch)
}

type countingHash struct {
	hash.Hash
	written *int
}

func (h countingHash) Write(p []byte) (int, error) {
	*h.written += len(p)
	return h.Hash.Write(p)
}

func TestSignaturesAreLimitedAndCostOneMACPerSecret(t *testing.T) {
	var written int
	scheme := signer.HMAC(signer.HMACSpec{
		Name: "counted", Header: "Sig", Separator: ",", Signed: "{body}",
		Hash: func() hash.Hash { return countingHash{sha256.New(), &written} },
	})
	body := make([]byte, 10_000)
	good := sign(t, scheme, signer.Message{Body: body}, secret).Get("Sig")
	nth := func(n int) http.Header {
		return http.Header{"Sig": {strings.Repeat(strings.Repeat("0", 64)+",", n-1) + good}}
	}

	written = 0
	assert.NoError(t, newVerifier(t, scheme).Verify(nth(32), body))
	assert.Less(t, written, 2*len(body))

	err := newVerifier(t, scheme).Verify(nth(33), body)
	assert.ErrorIs(t, err, verifier.ErrMalformedHeader)
	assert.ErrorContains(t, err, "limit of 32")
	assert.NoError(t, newVerifier(t, scheme, verifier.WithMaxSignatures(33)).Verify(nth(33), body))
}

func TestAHandlerLearnsTheIDTimeAndSecret(t *testing.T) {
	v := newVerifier(t, signer.Standard, at(epoch), verifier.WithSecrets(signer.NewSecret(), another))
	h := sign(t, signer.Standard, signer.Message{ID: "msg_7", Time: epoch.Add(-time.Minute), Body: []byte("<xml/>")}, another)
	w := serve(v.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		webhook, _ := verifier.FromContext(r.Context())
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %d %d %s %s", webhook.ID(), webhook.Time.Unix(), webhook.SecretIndex, webhook.Body, body)
	})), post(address, h, "<xml/>"))
	assert.Equal(t, "msg_7 1789999940 2 <xml/> <xml/>", w.Body.String())
}

func TestBadConfigurationNamesItsCause(t *testing.T) {
	for _, c := range []struct {
		scheme signer.Scheme
		option verifier.Option
		want   string
	}{
		{signer.Scheme{}, at(epoch), "no scheme"},
		{signer.Stripe, nil, "Option is nil"},
		{signer.Stripe, verifier.WithSecrets(""), "secret 2 of 2 is empty"},
		{signer.Standard, verifier.WithSecrets("not base64"), "not base64"},
		{signer.Stripe, verifier.WithTolerance(300), "300ns; it must be at least 1s"},
		{signer.Inwista, verifier.WithTolerance(time.Minute), "signs no timestamp"},
		{signer.GitHub, verifier.WithTolerance(time.Minute), "signs no timestamp"},
		{signer.Shopify, verifier.WithTolerance(time.Minute), "signs no timestamp"},
		{signer.Twilio, verifier.WithTolerance(time.Minute), "signs no timestamp"},
		{signer.Stripe, verifier.WithMaxAge(time.Hour), "use WithTolerance"},
		{signer.GitHub, verifier.WithMaxAge(time.Hour), "WithParser"},
		{signer.Inwista, verifier.WithMaxAge(0), "at least 1s"},
		{signer.Stripe, verifier.WithMaxBody(0), "WithMaxBody"},
		{signer.Stripe, verifier.WithMaxSignatures(0), "WithMaxSignatures"},
		{signer.Stripe, verifier.WithReadTimeout(10), "WithReadTimeout"},
		{signer.Stripe, verifier.WithClock(nil), "WithClock"},
		{signer.Stripe, verifier.WithParser(nil), "WithParser"},
		{signer.Stripe, verifier.WithSource(""), "WithSource"},
		{signer.Twilio, verifier.WithPublicURL("example.com/sms"), "full address"},
	} {
		_, err := verifier.New(c.scheme, secret, c.option)
		assert.ErrorContains(t, err, c.want)
	}

	_, err := verifier.New(signer.Stripe, "")
	assert.ErrorContains(t, err, "empty")
	_, err = verifier.NewPerRequest(signer.Stripe, nil)
	assert.ErrorContains(t, err, "nil")
	_, err = verifier.NewPerRequest(signer.Stripe, byWorkspace, verifier.WithSecrets(secret))
	assert.ErrorContains(t, err, "every tenant")
}

var errDatabase = errors.New("the database is down")

// byWorkspace reads the body, as a look-up for Inwista would.
func byWorkspace(r *http.Request) (string, []string, error) {
	body, _ := io.ReadAll(r.Body)
	e, _ := event.Inwista.Parse(body)
	if e.Tenant == "down" {
		return "", nil, errDatabase
	}
	return e.Tenant, map[string][]string{"north": {secret}, "south": {another}, "blank": {""}}[e.Tenant], nil
}

func TestASecretPerRequest(t *testing.T) {
	errs, hook := reasons()
	v, err := verifier.NewPerRequest(signer.Inwista, byWorkspace, hook)
	require.NoError(t, err)
	handler := v.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		webhook, _ := verifier.FromContext(r.Context())
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, webhook.Tenant, " ", len(body))
	}))
	request := func(tenant string) *http.Request {
		return signed(t, signer.Inwista, `{"event":"a","id":"1","workspaceId":"`+tenant+`"}`)
	}

	assert.Equal(t, "north 44", serve(handler, request("north")).Body.String())
	for _, c := range []struct {
		tenant string
		status int
		reason error
	}{
		{"south", http.StatusUnauthorized, verifier.ErrMismatch},
		{"nobody", http.StatusUnauthorized, verifier.ErrMismatch},
		{"down", http.StatusServiceUnavailable, errDatabase},
		{"blank", http.StatusServiceUnavailable, verifier.ErrSecretLookup},
	} {
		w := serve(handler, request(c.tenant))
		assert.Equal(t, c.status, w.Code, c.tenant)
		assert.Equal(t, http.StatusText(c.status)+"\n", w.Body.String())
		assert.ErrorIs(t, <-errs, c.reason)
	}
	assert.ErrorIs(t, v.Verify(nil, nil), verifier.ErrSecretLookup)
	assert.Equal(t, "secret-lookup", v.DiagnoseRequest(request("nobody")).Cause)
}

// plainKeys is a scheme of another kind, which holds its secrets in the open.
type plainKeys []string

func (k plainKeys) Sign(h http.Header, m signer.Message) error {
	h.Set("Token", fmt.Sprint(k[0], " ", m.Time.Unix(), " ", m.ID))
	return nil
}

func (k plainKeys) Verify(r signer.Request) (m signer.Match, err error) {
	var token string
	if _, err := fmt.Sscan(r.Header.Get("Token"), &token, &m.Unix, &m.ID); err != nil || token != k[0] {
		return m, errors.New("wrong token")
	}
	return m, nil
}

var plain = signer.Define(signer.Definition{
	Name: "plain", Headers: []string{"token"}, Timed: true, SignsID: true,
	Keyring: func(secrets []string) (signer.Keyring, error) { return plainKeys(secrets), nil },
})

func TestAPluggedInSchemeGetsTheWindowTheIDAndTheVerdicts(t *testing.T) {
	w, err := newVerifier(t, plain).Open(signed(t, plain, "{}"))
	require.NoError(t, err)
	assert.Equal(t, "msg_1", w.ID())

	_, err = newVerifier(t, plain, at(time.Now().Add(time.Hour))).Open(signed(t, plain, "{}"))
	assert.ErrorIs(t, err, verifier.ErrTooOld)
	assert.ErrorIs(t, newVerifier(t, plain).Verify(nil, nil), verifier.ErrMismatch)
}

func TestNoSecretShowsWhenPrintedOrMarshalled(t *testing.T) {
	for _, scheme := range append(signer.Schemes(), plain) {
		v := newVerifier(t, scheme, verifier.WithSecrets(secret))
		w, err := v.Open(signed(t, scheme, "a=1"))
		require.NoError(t, err)
		w.Header = nil
		for _, value := range []any{v, *v, w, verifier.WithSecrets(secret)} {
			marshalled, _ := json.Marshal(value)
			shown := fmt.Sprintf("%v %+[1]v %#[1]v %[1]s %[1]d %[2]s", value, marshalled)
			for _, leak := range []string{"c2VjcmV0", "secretsecret", "99 50 86 106", "115 101 99 114"} {
				assert.NotContains(t, shown, leak)
			}
		}
	}
}
