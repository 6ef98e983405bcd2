package verifier_test

import (
	"encoding/base64"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
)

// diagnosed checks the diagnosis, that it gives no secret away, and that the
// request fails both before and after it.
func diagnosed(t *testing.T, v *verifier.Verifier, r *http.Request, cause string, advice ...string) {
	t.Helper()
	_, err := v.VerifyRequest(r)
	require.Error(t, err)
	d := v.DiagnoseRequest(r)
	assert.Equal(t, cause, d.Cause, d)
	for _, want := range advice {
		assert.Contains(t, d.Advice, want)
	}
	assert.NotRegexp(t, `c2VjcmV0|secretsecret|[0-9a-f]{20}|[\x00-\x1f]`, d.Advice+err.Error())
	_, err = v.VerifyRequest(r)
	assert.Error(t, err)
}

func TestDiagnosisOfAConsumedBody(t *testing.T) {
	for _, declared := range []int64{int64(len(ping)), -1} {
		r := signed(t, signer.Stripe, ping)
		r.ContentLength = declared
		_, _ = io.ReadAll(r.Body)
		diagnosed(t, newVerifier(t, signer.Stripe), r, "body-consumed", "consumed", "Verify first")
	}
	r := signed(t, signer.Twilio, "a=1")
	require.NoError(t, r.ParseForm())
	diagnosed(t, newVerifier(t, signer.Twilio), r, "body-consumed", "3 bytes")
}

func TestDiagnosisOfAChangedBody(t *testing.T) {
	const compact = `{"b":[1.0,{}],"a":"é & /"}`
	for _, c := range []struct{ sent, arrived, advice string }{
		{compact, compact + "\n", "without its final newline"},
		{compact, compact + "\r\n", "without its final newline"},
		{compact + "\n", compact, "final newline added"},
		{"a\nb\n", "a\r\nb\r\n", "LF line endings rather than CRLF"},
		{"a\r\nb", "a\nb", "CRLF line endings rather than LF"},
		{compact, "\ufeff" + compact, "without its byte order mark"},
		{"\ufeff" + compact, compact, "(BOM) added"},
		{compact, "{\n \"b\": [1.0, {}],\n \"a\": \"é & /\"\n}", "compact JSON"},
		{"{\n  \"b\": [\n    1.0,\n    {}\n  ],\n  \"a\": \"é & /\"\n}", compact, "indented by two spaces"},
		{"{\n\t\"a\": \"\\\",:\"\n}\n", `{"a":"\",:"}`, "indented by tabs, with a final newline"},
		{`{"b": [1.0, {}], "a": "\u00e9 & /"}`, compact, "space after each comma and colon with non-ASCII characters escaped"},
		{`{"b":[1.0,{}],"a":"\u00e9 & \/"}`, compact, "slashes and non-ASCII"},
		{`{"b":[1.0,{}],"a":"é \u0026 /"}`, compact, "&, < and > escaped"},
		{compact, `{"b":[1.0,{}],"a":"é \u0026 /"}`, "unescaped"},
		{`{"a":"é & /","b":[1.0,{}]}`, compact, "keys sorted"},
	} {
		r := post(address, signed(t, signer.Shopify, c.sent).Header, c.arrived)
		diagnosed(t, newVerifier(t, signer.Shopify), r, "body-changed", c.advice)
	}
	r := post(address, signed(t, signer.Shopify, compact).Header, `{"a":"é & /","b":[1,{}]}`)
	diagnosed(t, newVerifier(t, signer.Shopify), r, "mismatch", "parsed and written again")
}

func TestDiagnosisOfABase64Body(t *testing.T) {
	const body = `{"a":"???>>>"}`
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
		r := post(address, signed(t, signer.Standard, body).Header, encoding.EncodeToString([]byte(body)))
		diagnosed(t, newVerifier(t, signer.Standard), r, "body-base64", "decoded body matches")
	}
}

func TestDiagnosisOfASecret(t *testing.T) {
	bare := strings.TrimPrefix(secret, "whsec_")
	for _, c := range []struct {
		scheme                          signer.Scheme
		sender, receiver, cause, advice string
	}{
		{signer.Stripe, secret, secret + "\n", "secret-padded", "has a newline around it"},
		{signer.Stripe, secret, ` "` + secret + `"`, "secret-padded", "has spaces and quotes around it"},
		{signer.Stripe, secret, "\ufeff" + secret, "secret-padded", "byte order mark"},
		{signer.GitHub, secret + "\n", secret, "secret-padded", "the sender's copy"},
		{signer.Stripe, another, secret + " ", "secret-padded", "not the only fault"},
		{signer.Stripe, secret, " \n", "secret-padded", "spaces and a newline"},
		{signer.Stripe, secret, bare, "secret-prefix", "missing a whsec_ prefix"},
		{signer.Stripe, secret, bare + "\n", "secret-prefix", "also has a newline"},
		{signer.Stripe, secret, "whsec_" + secret, "secret-prefix", "doubled whsec_"},
		{signer.Inwista, bare, secret, "secret-prefix", "without its whsec_"},
		{signer.Stripe, secret, "whsk_" + bare, "secret-prefix", "wrong prefix"},
		{signer.Stripe, secret, "sk_live_abc", "secret-prefix", "sk_live_, which marks an API key"},
		{signer.Standard, "whsec_" + strings.Repeat("A", 43), "whpk_" + strings.Repeat("A", 43), "secret-prefix", "wrong prefix"},
		{signer.Stripe, "secretsecretsecret", secret, "secret-encoding", "decoded from base64"},
		{signer.Standard, base64.StdEncoding.EncodeToString([]byte(secret)), secret, "secret-encoding", "base64 of that text"},
		{signer.Stripe, another, secret, "mismatch", "this endpoint's own"},
	} {
		v, err := verifier.New(c.scheme, c.receiver)
		require.NoError(t, err)
		h := sign(t, c.scheme, signer.Message{ID: "a", Body: []byte(ping)}, c.sender)
		diagnosed(t, v, post(address, h, ping), c.cause, c.advice)
	}

	v, err := verifier.New(signer.Stripe, another, verifier.WithSecrets(secret+" "))
	require.NoError(t, err)
	diagnosed(t, v, signed(t, signer.Stripe, ping), "secret-padded", "secret 2 of 2")
}

func TestDiagnosisOfATimestamp(t *testing.T) {
	for unix, want := range map[int64][]string{
		epoch.UnixMilli() - 2000: {"timestamp-unit", "milliseconds", "2s off"},
		epoch.UnixNano():         {"timestamp-unit", "nanoseconds"},
		epoch.Unix() - 412:       {"clock-skew", "412s old", "WithTolerance"},
		epoch.Unix() + 7201:      {"clock-skew", "7201s ahead", "local time"},
	} {
		h := sign(t, signer.Paddle, signer.Message{Time: time.Unix(unix, 0)}, secret)
		diagnosed(t, newVerifier(t, signer.Paddle, at(epoch)), post(address, h, ""), want[0], want[1:]...)
	}
}

func TestDiagnosisOfAProxy(t *testing.T) {
	v := newVerifier(t, signer.Twilio)
	r := proxied(t, "https://app:8080/in?token=c2VjcmV0", "/in?token=c2VjcmV0")
	diagnosed(t, v, r, "public-url", `"https://app:8080"`, `"http://app:8080"`, "WithPublicURL")
	diagnosed(t, v, proxied(t, address, "/in", "X-Forwarded-Host", "hooks.example.com"), "public-url", "WithTrustedProxy")
	diagnosed(t, v, proxied(t, address, "/in"), "mismatch", `"http://app:8080"`, "WithPublicURL")
	assert.Equal(t, "public-url", v.Diagnose(r.Header, []byte("a=1")).Cause)
}

func TestDiagnosisOfAnotherScheme(t *testing.T) {
	for _, expected := range signer.Schemes() {
		for _, actual := range signer.Schemes() {
			if actual != expected && (expected != signer.Svix || actual != signer.Standard) {
				diagnosed(t, newVerifier(t, expected), signed(t, actual, "a=1"), "other-scheme", "the "+actual.Name()+" scheme")
			}
		}
	}
	diagnosed(t, newVerifier(t, signer.Stripe), signed(t, signer.Stripe.WithHeader("Acme-Signature"), ping), "other-scheme", "Acme-Signature", "WithHeader")
	diagnosed(t, newVerifier(t, signer.GitHub), post(address, http.Header{"X-Hub-Signature": {"sha1=00"}}, ping), "missing-header", "SHA-1")
	diagnosed(t, newVerifier(t, signer.Stripe), post(address, nil, ping), "missing-header", "Stripe-Signature")
	diagnosed(t, newVerifier(t, signer.Stripe), post(address, http.Header{"Stripe-Signature": {"t=\x1b"}}, ping), "malformed-header", "Unix seconds")
}

func TestDiagnosisOfTheSizeLimit(t *testing.T) {
	for _, declared := range []int64{int64(len(ping)), -1} {
		r := signed(t, signer.GitHub, ping)
		r.ContentLength = declared
		diagnosed(t, newVerifier(t, signer.GitHub, verifier.WithMaxBody(10)), r, "body-too-large", "10 bytes", "WithMaxBody")
	}
}

func TestDiagnosisOfDeepJSONTakesLittleMemory(t *testing.T) {
	body := []byte(strings.Repeat("[", 9000) + strings.Repeat("]", 9000)) // 324 MB if indented by four
	v, h := newVerifier(t, signer.GitHub), signed(t, signer.GitHub, "").Header
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	assert.Equal(t, "mismatch", v.Diagnose(h, body).Cause)
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(32<<20))
}
