package verifier_test

import (
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
)

// proxied is a form signed for public, as it reaches a server behind a proxy.
func proxied(t *testing.T, public, target string, extra ...string) *http.Request {
	r := post(target, sign(t, signer.Twilio, signer.Message{URL: public, Body: []byte("a=1")}, secret), "a=1")
	r.Host = "app:8080"
	for i := 0; i < len(extra); i += 2 {
		r.Header.Set(extra[i], extra[i+1])
	}
	return r
}

func TestTwiliosURLComesFromTheRawRequest(t *testing.T) {
	const target = "/hooks/a%2fb|c?x=%7e&y"
	r := proxied(t, "https://app:8080"+target, target)
	r.TLS = &tls.ConnectionState{}
	r.URL.Path, r.URL.RawPath = "/a/b|c", "" // as http.StripPrefix leaves it
	_, err := newVerifier(t, signer.Twilio).VerifyRequest(r)
	assert.NoError(t, err)
}

func TestTwiliosPublicURL(t *testing.T) {
	for configured, public := range map[string]string{
		"https://example.com":            "https://example.com/sms?n=1",
		" HTTPS://example.com/ ":         "https://example.com/sms?n=1",
		"https://example.com:443":        "https://example.com/sms?n=1",
		"https://me:pw@example.com":      "https://example.com/sms?n=1",
		"https://[2001:db8::1]":          "https://[2001:db8::1]:443/sms?n=1",
		"https://example.com/app/sms":    "https://example.com/app/sms?n=1",
		"https://example.com/app/sms?to": "https://example.com/app/sms?to",
	} {
		_, err := newVerifier(t, signer.Twilio, verifier.WithPublicURL(configured)).VerifyRequest(proxied(t, public, "/sms?n=1"))
		assert.NoError(t, err, configured)
	}

	err := newVerifier(t, signer.Twilio).Verify(proxied(t, address, "/").Header, []byte("a=1"))
	assert.ErrorIs(t, err, verifier.ErrMismatch)
	assert.ErrorContains(t, err, "WithPublicURL")
}

func TestForwardedHeadersAreTrustedOnlyWhenTold(t *testing.T) {
	for _, headers := range [][]string{
		{"X-Forwarded-Proto", "https, http", "X-Forwarded-Host", "hooks.example.com, edge"},
		{"Forwarded", `for=192.0.2.1; Proto=HTTPS;host="hooks.example.com", proto=http`},
	} {
		_, err := newVerifier(t, signer.Twilio).VerifyRequest(proxied(t, address, "/in", headers...))
		assert.ErrorIs(t, err, verifier.ErrMismatch)
		_, err = newVerifier(t, signer.Twilio, verifier.WithTrustedProxy()).VerifyRequest(proxied(t, address, "/in", headers...))
		assert.NoError(t, err)
	}
}

func TestTwilioSignsTheFormNotItsSpelling(t *testing.T) {
	h := sign(t, signer.Twilio, signer.Message{URL: address, Body: []byte("b=x+y&a=2&a=1")}, secret)
	h.Set("Content-Type", "Application/X-WWW-Form-Urlencoded; charset=utf-8")
	v := newVerifier(t, signer.Twilio, verifier.WithPublicURL(address))
	assert.NoError(t, v.Verify(h, []byte("a=1&a=2&a=1&b=x%20y")))
	assert.ErrorIs(t, v.Verify(h, []byte("a=1&a=2&b=x+y&c=%")), verifier.ErrMismatch, "a field that cannot be read is not skipped")
}

func TestTwiliosSignatureOfAURLAloneDoesNotCoverAnotherBody(t *testing.T) {
	get := sign(t, signer.Twilio, signer.Message{URL: address}, secret)
	v := newVerifier(t, signer.Twilio, verifier.WithPublicURL(address))
	require.NoError(t, v.Verify(get, nil))
	assert.ErrorIs(t, v.Verify(get, []byte("{}")), verifier.ErrMismatch)

	withDigest := fmt.Sprintf("%s?bodySHA256=%x", address, sha256.Sum256([]byte("{}")))
	h := sign(t, signer.Twilio, signer.Message{URL: withDigest, Body: []byte("{}")}, secret)
	v = newVerifier(t, signer.Twilio, verifier.WithPublicURL(withDigest))
	require.NoError(t, v.Verify(h, []byte("{}")))
	h.Set("Content-Type", "application/x-www-form-urlencoded")
	assert.ErrorIs(t, v.Verify(h, nil), verifier.ErrMismatch)
}
