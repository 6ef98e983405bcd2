package signer_test

import (
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/signer"
)

var message = signer.Message{ID: "msg_1", Time: time.Unix(1790000000, 0), URL: "https://example.com/hook", Body: []byte("a=1")}

func sign(t testing.TB, scheme signer.Scheme, m signer.Message, secrets ...string) http.Header {
	t.Helper()
	s, err := signer.New(scheme, secrets...)
	require.NoError(t, err)
	h := http.Header{}
	require.NoError(t, s.Sign(h, m))
	return h
}

func verify(t testing.TB, scheme signer.Scheme, h http.Header, m signer.Message, secret string) error {
	t.Helper()
	keys, err := scheme.Keyring(secret)
	require.NoError(t, err)
	_, err = keys.Verify(signer.Request{Header: h, URL: m.URL, Body: m.Body})
	return err
}

// The expected values come from Python's hmac module.
func TestEachSchemeWritesExactlyItsHeaders(t *testing.T) {
	const secret = "whsec_c2VjcmV0"
	for scheme, want := range map[signer.Scheme]http.Header{
		signer.Inwista:  {"X-Inwista-Signature": {"sha256=31da6ca0226204764092eda07af96cbeb9076d74d0326ce859f7763d6c195325"}},
		signer.Kennmarq: {"Kennmarq-Signature": {"t=1790000000,v1=1e306e37c922f73fe0c1a3fa1e60aa397053bd051c4604287d462f44e418033b"}},
		signer.Stripe:   {"Stripe-Signature": {"t=1790000000,v1=1e306e37c922f73fe0c1a3fa1e60aa397053bd051c4604287d462f44e418033b"}},
		signer.Standard: {"Webhook-Id": {"msg_1"}, "Webhook-Timestamp": {"1790000000"}, "Webhook-Signature": {"v1,oYSbh0NSkeJBejH0Fc7cLe8SMn2+GDgPq9pTgpRQ4E0="}},
		signer.Svix:     {"Svix-Id": {"msg_1"}, "Svix-Timestamp": {"1790000000"}, "Svix-Signature": {"v1,oYSbh0NSkeJBejH0Fc7cLe8SMn2+GDgPq9pTgpRQ4E0="}},
		signer.GitHub:   {"X-Github-Delivery": {"msg_1"}, "X-Hub-Signature-256": {"sha256=31da6ca0226204764092eda07af96cbeb9076d74d0326ce859f7763d6c195325"}},
		signer.Slack:    {"X-Slack-Request-Timestamp": {"1790000000"}, "X-Slack-Signature": {"v0=baf2a6986df406f77d9bdb4664594059bce172cceb7b29b86f767752cd8e07d1"}},
		signer.Shopify:  {"X-Shopify-Webhook-Id": {"msg_1"}, "X-Shopify-Hmac-Sha256": {"MdpsoCJiBHZAku2gevlsvrkHbXTQMmzoWfd2PWwZUyU="}},
		signer.Twilio:   {"Content-Type": {"application/x-www-form-urlencoded"}, "X-Twilio-Signature": {"UzmZBHE2E1z6RehxrTxq21Uwrhg="}},
		signer.Paddle:   {"Paddle-Signature": {"ts=1790000000;h1=40372a5567409c0c82cdb9a2edddc79e882e7493980d3065437ab21dba76f77b"}},
	} {
		assert.Equal(t, want, sign(t, scheme, message, secret), scheme)
		assert.Contains(t, want, scheme.Headers()[0], scheme)
	}
}

func TestLookupIgnoresLetterCase(t *testing.T) {
	require.Len(t, signer.Schemes(), 10)
	for _, want := range signer.Schemes() {
		got, ok := signer.Lookup(strings.ToUpper(want.Name()))
		assert.True(t, ok && got == want, want)
	}
	_, ok := signer.Lookup("")
	assert.False(t, ok)
}

func TestSchemesSayWhatTheyCarry(t *testing.T) {
	var timed, overlaps, signsID []string
	for _, s := range signer.Schemes() {
		for list, has := range map[*[]string]bool{&timed: s.Timed(), &overlaps: s.Overlaps(), &signsID: s.SignsID()} {
			if has {
				*list = append(*list, s.Name())
			}
		}
	}
	assert.Equal(t, []string{"kennmarq", "stripe", "standard", "svix", "slack", "paddle"}, timed)
	assert.Equal(t, []string{"kennmarq", "stripe", "standard", "svix", "paddle"}, overlaps)
	assert.Equal(t, []string{"standard", "svix"}, signsID)
}

func TestSeveralSecretsAllSignOrElseTheNewestDoes(t *testing.T) {
	newest, old := signer.NewSecret(), signer.NewSecret()
	for _, scheme := range signer.Schemes() {
		h := sign(t, scheme, message, newest, old)
		assert.NoError(t, verify(t, scheme, h, message, newest), scheme)
		assert.Equal(t, scheme.Overlaps(), verify(t, scheme, h, message, old) == nil, scheme)
	}
}

func TestNewSecretIsLettersAndDigitsAndBase64(t *testing.T) {
	seen := map[string]bool{}
	for range 200 {
		secret := signer.NewSecret()
		require.Regexp(t, `^whsec_[A-Za-z0-9]{40}$`, secret)
		key, err := base64.StdEncoding.DecodeString(secret[len("whsec_"):])
		require.NoError(t, err)
		require.Len(t, key, 30)
		seen[secret] = true
	}
	assert.Len(t, seen, 200)
}

func TestEd25519(t *testing.T) {
	private, public := signer.NewKeyPair()
	_, stranger := signer.NewKeyPair()
	h := sign(t, signer.Standard, message, private)
	assert.Regexp(t, `^v1a,\S{88}$`, h.Get("Webhook-Signature"))
	assert.NoError(t, verify(t, signer.Standard, h, message, public))
	assert.NoError(t, verify(t, signer.Standard, h, message, private))
	assert.Error(t, verify(t, signer.Standard, h, message, stranger))

	raw, err := base64.StdEncoding.DecodeString(private[len("whsk_"):])
	require.NoError(t, err)
	assert.Equal(t, h, sign(t, signer.Standard, message, "whsk_"+base64.StdEncoding.EncodeToString(raw[:32])), "a bare seed is the same key")

	forged := sign(t, signer.Standard, message, "whsec_"+public[len("whpk_"):])
	assert.Error(t, verify(t, signer.Standard, forged, message, public), "a public key is never an HMAC key")
}

func TestNewNamesTheFaultWithoutQuotingTheSecret(t *testing.T) {
	const key = "c2VjcmV0c2VjcmV0"
	_, public := signer.NewKeyPair()
	for secret, want := range map[string]string{
		"":                                "is empty",
		"whsec_":                          "has no key",
		"whsec_" + key + "!":              "not base64",
		" whsec_" + key:                   "spaces, quotes",
		"whsec_" + key + " \n":            "spaces, quotes",
		`"whsec_` + key + `"`:             "spaces, quotes",
		"\ufeffwhsec_" + key:              "byte order mark",
		"whsec_whsec_" + key:              "doubled prefix, whsec_whsec_",
		"v1,whsec_" + key:                 `starts with "v1,"`,
		"sk_live_" + key:                  "prefix other than whsec_",
		"whpk_" + key:                     "public key has 32",
		"whsk_" + key:                     "32 or 64",
		"whsk_" + strings.Repeat("A", 86): "does not fit",
		public:                            "can only verify",
	} {
		_, err := signer.New(signer.Standard, secret)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), key)
	}

	_, err := signer.New(signer.Scheme{}, "secret")
	assert.ErrorContains(t, err, "no scheme")
	_, err = signer.New(signer.Stripe)
	assert.ErrorContains(t, err, "no secret")
	_, err = signer.New(signer.Stripe, "secret", "")
	assert.ErrorContains(t, err, "secret 2 of 2 is empty")
}

func TestOnlyStandardSecretsHaveSeveralSpellings(t *testing.T) {
	want := sign(t, signer.Standard, message, "whsec_YQ==")
	for _, secret := range []string{"YQ==", "whsec_YQ", "whsec_YQ==\r\n"} {
		assert.Equal(t, want, sign(t, signer.Standard, message, secret))
	}
	assert.NotEqual(t, sign(t, signer.Stripe, message, "whsec_a"), sign(t, signer.Stripe, message, "whsec_a\n"))
}

func TestSignRefusesWhatWouldNotVerifyAndSetsNothing(t *testing.T) {
	for _, c := range []struct {
		scheme signer.Scheme
		header http.Header
		m      signer.Message
		want   string
	}{
		{signer.Standard, http.Header{}, signer.Message{}, "set Message.ID"},
		{signer.Standard, http.Header{}, signer.Message{ID: "a.1"}, "dot"},
		{signer.Svix, http.Header{}, signer.Message{ID: "a "}, "space"},
		{signer.GitHub, http.Header{}, signer.Message{ID: "a\r\nX: y"}, "control character"},
		{signer.Stripe, nil, signer.Message{}, "nil"},
		{signer.Twilio, http.Header{}, signer.Message{URL: "/sms"}, "set Message.URL"},
		{signer.Twilio, http.Header{"Content-Type": {"application/json"}}, message, "bodySHA256"},
		{signer.Twilio, http.Header{}, signer.Message{URL: message.URL + "?bodySHA256=00"}, "not the hex SHA-256"},
		{signer.Twilio, http.Header{}, signer.Message{URL: message.URL, Body: []byte("a=%")}, "cannot be read"},
	} {
		s, err := signer.New(c.scheme, signer.NewSecret())
		require.NoError(t, err)
		before := c.header.Clone()
		assert.ErrorContains(t, s.Sign(c.header, c.m), c.want)
		assert.Equal(t, before, c.header)
	}
}

func TestSigningAgainReplacesTheSignatureInAnyLetterCase(t *testing.T) {
	s, err := signer.New(signer.Stripe, "secret")
	require.NoError(t, err)
	h := http.Header{"stripe-signature": {"old"}, "Stripe-Signature": {"older", "oldest"}}
	require.NoError(t, s.Sign(h, message))
	assert.Equal(t, sign(t, signer.Stripe, message, "secret"), h)
}

func TestTheZeroTimeIsNow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := sign(t, signer.Slack, signer.Message{}, "secret")
		assert.Equal(t, fmt.Sprint(time.Now().Unix()), h.Get("X-Slack-Request-Timestamp"))
	})
}

func TestWithHeaderMovesTheSignatureAndNothingElse(t *testing.T) {
	for _, scheme := range []signer.Scheme{signer.Inwista, signer.GitHub, signer.Kennmarq, signer.Stripe} {
		moved := scheme.WithHeader("x-acme-signature")
		want := sign(t, scheme, message, "secret").Get(scheme.Headers()[0])
		assert.Equal(t, http.Header{"X-Acme-Signature": {want}}, sign(t, moved, message, "secret"))
		assert.Equal(t, scheme.Name(), moved.Name())
	}
	assert.ErrorContains(t, signer.Stripe.WithHeader("Acme Signature").Validate(), "not a header name")
	assert.ErrorContains(t, signer.Stripe.WithHeader("").Validate(), "no Header")
	assert.ErrorContains(t, signer.Standard.WithHeader("Acme").Validate(), "single header")
	assert.ErrorContains(t, signer.Scheme{}.WithHeader("Acme").Validate(), "no scheme")
}

func TestAUsersSchemeCanChooseItsHashAndSignAfterTheBody(t *testing.T) {
	scheme := signer.HMAC(signer.HMACSpec{
		Name: "acme", Header: "Sig", TimestampHeader: "Ts", IDHeader: "Id", Signed: "{body}|{id}|{timestamp}", Hash: sha512.New,
	})
	assert.Equal(t, http.Header{
		"Sig": {"b89346df4e69cf16005b0143363446107798338a042d7ad9b9827251ff5332aaab3b823798c4e20981230efe32ea532a958473043a1657942e5e5fad264a78a1"},
		"Ts":  {"1790000000"}, "Id": {"msg_1"},
	}, sign(t, scheme, message, "secret"))
}

func TestAFaultyDescriptionIsReportedByNew(t *testing.T) {
	type spec = signer.HMACSpec
	for want, s := range map[string]spec{
		"no Header":             {Signed: "{body}"},
		"{body} once":           {Header: "S", Signed: "body"},
		"unknown field":         {Header: "S", Signed: "{ts}.{body}"},
		"to carry it":           {Header: "S", Signed: "{timestamp}.{body}"},
		"proves nothing":        {Header: "S", Signed: "{body}", TimestampHeader: "T"},
		"set IDHeader":          {Header: "S", Signed: "{id}.{body}"},
		"not both":              {Header: "S", Signed: "{timestamp}{body}", TimestampHeader: "T", TimestampPrefix: "t="},
		"set Separator":         {Header: "S", Signed: "{timestamp}{body}", TimestampPrefix: "t="},
		"two jobs":              {Header: "S", Signed: "{timestamp}{body}", TimestampHeader: "s"},
		"read as the timestamp": {Header: "S", Signed: "{timestamp}{body}", Separator: ",", TimestampPrefix: "t", Prefix: "tag="},
		"can occur inside":      {Header: "S", Signed: "{body}", Separator: ",", Prefix: "v1,"},
		"control character":     {Header: "S", Signed: "{body}", Prefix: "\n"},
		"starts with a space":   {Header: "S", Signed: "{body}", Prefix: " v1="},
	} {
		s.Name = "acme"
		_, err := signer.New(signer.HMAC(s), "secret")
		assert.ErrorContains(t, err, want)
	}
	assert.ErrorContains(t, signer.HMAC(spec{Header: "S", Signed: "{body}"}).Validate(), "no Name")
	assert.ErrorContains(t, signer.Define(signer.Definition{Name: "acme"}).Validate(), "no Keyring")
}

func TestNoSecretShowsWhenPrintedOrMarshalled(t *testing.T) {
	const secret = "c2VjcmV0c2VjcmV0"
	for _, scheme := range signer.Schemes() {
		s, err := signer.New(scheme, secret)
		require.NoError(t, err)
		require.NoError(t, s.Sign(http.Header{}, message))
		keys, err := scheme.Keyring(secret)
		require.NoError(t, err)

		for _, value := range []any{s, *s, keys} {
			marshalled, _ := json.Marshal(value)
			shown := fmt.Sprintf("%v %+[1]v %#[1]v %[1]s %[1]x %[1]d %[2]s", value, marshalled)
			for _, leak := range []string{secret, "secretsecret", fmt.Sprintf("%x", secret), "99 50 86 106", "115 101 99 114"} {
				assert.NotContains(t, shown, leak)
			}
		}
	}
}

func TestSignIsSafeForConcurrentUse(t *testing.T) {
	secret := signer.NewSecret()
	s, err := signer.New(signer.Standard, secret)
	require.NoError(t, err)
	var wg sync.WaitGroup
	for i := range 16 {
		m := signer.Message{ID: fmt.Sprint("msg_", i), Time: message.Time, Body: []byte(strings.Repeat("x", 100*i))}
		want := sign(t, signer.Standard, m, secret)
		wg.Go(func() {
			for range 50 {
				h := http.Header{}
				assert.NoError(t, s.Sign(h, m))
				assert.Equal(t, want, h)
			}
		})
	}
	wg.Wait()
}

// Whatever description is accepted, what it signs verifies.
func FuzzHMACSpec(f *testing.F) {
	f.Add("v1=", ",", "t=", "{timestamp}.{body}", false)
	f.Add("", ",", "0", "{timestamp}{body}", false)
	f.Add("sha256=", "", "", "{body}", true)
	f.Add("", "; ", "ts=", "{id}:{body}:{timestamp}", true)
	f.Fuzz(func(t *testing.T, prefix, separator, timestampPrefix, signed string, base64 bool) {
		scheme := signer.HMAC(signer.HMACSpec{
			Name: "acme", Header: "Sig", IDHeader: "Id", Base64: base64,
			Prefix: prefix, Separator: separator, TimestampPrefix: timestampPrefix, Signed: signed,
		})
		if scheme.Validate() != nil {
			return
		}
		h := sign(t, scheme, message, "new", "old")
		require.NoError(t, verify(t, scheme, h, message, "new"))
		require.Error(t, verify(t, scheme, h, signer.Message{Body: []byte("other")}, "new"))
	})
}
