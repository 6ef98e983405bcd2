package verifier_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
)

// The header targets compare each parser with a slow, plain reading of its
// scheme's rules. No fuzzer would find a good signature, so "$" stands for one.

var hexSignature = regexp.MustCompile(`[0-9a-fA-F]{64}$`)

func mac(key, text string) []byte {
	h := hmac.New(sha256.New, []byte(key))
	h.Write([]byte(text))
	return h.Sum(nil)
}

func trim(s string) string { return strings.Trim(s, " \t") }

func entries(header, separator string) (list []string) {
	for entry := range strings.SplitSeq(header, separator) {
		if entry = trim(entry); entry != "" {
			list = append(list, entry)
		}
	}
	return list
}

func isHexOf(sum []byte, prefix string) func(string) bool {
	return func(entry string) bool {
		text, ok := strings.CutPrefix(entry, prefix)
		got, err := hex.DecodeString(text)
		return ok && err == nil && hmac.Equal(got, sum)
	}
}

func timedVerdict(timestamp string, signatures []string, good func(string) bool) error {
	unix, err := strconv.ParseInt(timestamp, 10, 64)
	switch {
	case err != nil || len(signatures) > 32:
		return verifier.ErrMalformedHeader
	case !slices.ContainsFunc(signatures, good):
		return verifier.ErrMismatch
	case unix < epoch.Unix()-300:
		return verifier.ErrTooOld
	case unix > epoch.Unix()+300:
		return verifier.ErrTooNew
	}
	return nil
}

func FuzzBodyOnlyHeader(f *testing.F) {
	for _, header := range []string{"sha256=$", "$", " sha256=$\t", "sha256=", "sha1=$", ""} {
		f.Add(header)
	}
	github, shopify, sum := newVerifier(f, signer.GitHub), newVerifier(f, signer.Shopify), mac(secret, "")
	f.Fuzz(func(t *testing.T, template string) {
		header := strings.ReplaceAll(template, "$", hex.EncodeToString(sum))
		var want error
		switch {
		case trim(header) == "":
			want = verifier.ErrMissingHeader
		case !strings.HasPrefix(trim(header), "sha256="):
			want = verifier.ErrMalformedHeader
		case !isHexOf(sum, "sha256=")(trim(header)):
			want = verifier.ErrMismatch
		}
		require.ErrorIs(t, github.Verify(http.Header{"X-Hub-Signature-256": {header}}, nil), want)

		good := base64.StdEncoding.EncodeToString(sum)
		header = strings.ReplaceAll(template, "$", good)
		require.Equal(t, trim(header) == good, shopify.Verify(http.Header{"X-Shopify-Hmac-Sha256": {header}}, nil) == nil)
	})
}

func FuzzListHeader(f *testing.F) {
	f.Add("t=@,v1=$", "1790000000", false)
	f.Add("v0=$, v1=00,v1=$ ,t=@,,", "-9223372036854775808", false)
	f.Add("ts=@;h1=$;ts=@", "1790000301", true)
	f.Add("ts=@;h1=$", "1790000301", true)
	stripe, paddle := newVerifier(f, signer.Stripe, at(epoch)), newVerifier(f, signer.Paddle, at(epoch))
	f.Fuzz(func(t *testing.T, template, timestamp string, isPaddle bool) {
		v, separator, timePrefix, prefix, dot := stripe, ",", "t=", "v1=", "."
		if isPaddle {
			v, separator, timePrefix, prefix, dot = paddle, ";", "ts=", "h1=", ":"
		}
		header := strings.NewReplacer("@", timestamp, "$", hex.EncodeToString(mac(secret, timestamp+dot))).Replace(template)
		var timestamps, signatures []string
		for _, entry := range entries(header, separator) {
			if text, ok := strings.CutPrefix(entry, timePrefix); ok {
				timestamps = append(timestamps, text)
			} else {
				signatures = append(signatures, entry)
			}
		}
		want := verifier.ErrMalformedHeader
		if trim(header) == "" {
			want = verifier.ErrMissingHeader
		} else if len(timestamps) == 1 {
			want = timedVerdict(timestamps[0], signatures, isHexOf(mac(secret, timestamps[0]+dot), prefix))
		}
		require.ErrorIs(t, v.Verify(http.Header{v.Scheme().Headers()[0]: {header}}, nil), want)
	})
}

func FuzzStandardHeaders(f *testing.F) {
	f.Add("v1,$", "msg_1", "1790000000")
	f.Add("v1a,$ v2,$  v1,$", " a.b", "1789999699")
	f.Add("v1,$=", "", "1e9")
	_, public := signer.NewKeyPair()
	v := newVerifier(f, signer.Svix, at(epoch), verifier.WithSecrets(public))
	f.Fuzz(func(t *testing.T, template, id, timestamp string) {
		good := base64.StdEncoding.EncodeToString(mac("secretsecretsecret", trim(id)+"."+trim(timestamp)+"."))
		header := strings.ReplaceAll(template, "$", good)
		want := timedVerdict(trim(timestamp), entries(header, " "), func(entry string) bool { return entry == "v1,"+good })
		if trim(header) == "" || trim(id) == "" || trim(timestamp) == "" {
			want = verifier.ErrMissingHeader
		}
		for _, brand := range []string{"Svix", "webhook"} {
			h := http.Header{brand + "-Signature": {header}, brand + "-Id": {id}, brand + "-Timestamp": {timestamp}}
			require.ErrorIs(t, v.Verify(h, nil), want)
		}
	})
}

func FuzzSlackHeaders(f *testing.F) {
	f.Add("v0=$", "1790000000")
	f.Add("v1=$", "99999999999999999999")
	v := newVerifier(f, signer.Slack, at(epoch))
	f.Fuzz(func(t *testing.T, template, timestamp string) {
		sum := mac(secret, "v0:"+trim(timestamp)+":")
		header := strings.ReplaceAll(template, "$", hex.EncodeToString(sum))
		want := timedVerdict(trim(timestamp), []string{trim(header)}, isHexOf(sum, "v0="))
		if trim(header) == "" || trim(timestamp) == "" {
			want = verifier.ErrMissingHeader
		}
		require.ErrorIs(t, v.Verify(http.Header{"X-Slack-Signature": {header}, "X-Slack-Request-Timestamp": {timestamp}}, nil), want)
	})
}

func FuzzTwilioRequest(f *testing.F) {
	f.Add("example.com:443", "/sms?a=1", "application/x-www-form-urlencoded", "b=2&a=1", `proto=https;host="a"`)
	f.Add("[::1]", "/?bodySHA256=00", "application/json", "{}", "")
	direct, trusting := newVerifier(f, signer.Twilio), newVerifier(f, signer.Twilio, verifier.WithTrustedProxy())
	s, err := signer.New(signer.Twilio, secret)
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, host, target, contentType, body, forwarded string) {
		r := post("/", http.Header{"Content-Type": {contentType}, "Forwarded": {forwarded}, "X-Twilio-Signature": {"forged"}}, body)
		r.Host, r.RequestURI = host, "/"+target
		_, err := trusting.VerifyRequest(r)
		require.ErrorIs(t, err, verifier.ErrMismatch)
		require.NotEmpty(t, trusting.DiagnoseRequest(r).Advice)

		if s.Sign(r.Header, signer.Message{URL: "http://" + host + r.RequestURI, Body: []byte(body)}) == nil {
			_, err = direct.VerifyRequest(r)
			require.NoError(t, err)
		}
	})
}

func FuzzEvent(f *testing.F) {
	for _, body := range []string{
		ping, `payload={"type":"a"}&b=%ff`, `{"type":"event_callback","event":null,"data":{"object":{}},"timestamp":1e99}`, "\ufeff[]",
	} {
		f.Add([]byte(body))
	}
	var verifiers []*verifier.Verifier
	for _, scheme := range signer.Schemes() {
		verifiers = append(verifiers, newVerifier(f, scheme))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, v := range verifiers {
			w := v.Restore("", "", nil, body)
			e, err := w.Event()
			require.True(t, err != nil || json.Valid(e.Data), v.Scheme())
			require.True(t, err == nil || !json.Valid(body), v.Scheme())
			require.Equal(t, e.ID == "", w.Key() == "")
		}
	})
}

func FuzzDiagnose(f *testing.F) {
	f.Add([]byte(`{"a":["\u00e9\"\\",{},[]],"b":"\ud83d"}`), " whsec_whsec_a\n")
	f.Add([]byte("e30=\r\n"), `""`)
	h := sign(f, signer.GitHub, signer.Message{Body: []byte("{}")}, "a")
	f.Fuzz(func(t *testing.T, body []byte, secret string) {
		v, err := verifier.New(signer.GitHub, secret)
		if err != nil {
			return
		}
		before := string(body)
		d := v.Diagnose(h, body)
		require.Equal(t, before, string(body))
		require.Equal(t, errors.Is(v.Verify(h, body), verifier.ErrMismatch), d.Cause != "")
	})
}
