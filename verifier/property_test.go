package verifier_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
)

func TestWhateverIsSignedVerifiesAndAnyChangeFails(t *testing.T) {
	type variant struct {
		scheme signer.Scheme
		prefix string
	}
	variants := []variant{{signer.Standard, "whsk_"}, {signer.Kennmarq.WithHeader("Acme"), ""}, {acme, ""}}
	for _, scheme := range signer.Schemes() {
		variants = append(variants, variant{scheme, "whsec_"})
	}
	for _, c := range variants {
		t.Run(c.scheme.Name()+" "+c.prefix, rapid.MakeCheck(func(t *rapid.T) {
			key := c.prefix + base64.StdEncoding.EncodeToString(rapid.SliceOfN(rapid.Byte(), 32, 32).Draw(t, "key"))
			m := signer.Message{
				ID:   rapid.StringMatching(`[!-\-/-~]{1,40}`).Draw(t, "id"),
				Time: time.Unix(rapid.Int64Range(0, 1<<40).Draw(t, "time"), 0),
				Body: rapid.SliceOfN(rapid.Byte(), 0, 300).Draw(t, "body"),
			}
			m.URL = fmt.Sprintf("%s?bodySHA256=%x", address, sha256.Sum256(m.Body))
			s, err := signer.New(c.scheme, key)
			require.NoError(t, err)
			h := http.Header{}
			require.NoError(t, s.Sign(h, m))
			v, err := verifier.New(c.scheme, key, at(m.Time), verifier.WithPublicURL(m.URL))
			require.NoError(t, err)
			require.NoError(t, v.Verify(h, m.Body))

			require.ErrorIs(t, v.Verify(h, append(slices.Clone(m.Body), rapid.Byte().Draw(t, "extra"))), verifier.ErrMismatch)
			if len(m.Body) > 0 {
				require.ErrorIs(t, v.Verify(h, change(t, m.Body)), verifier.ErrMismatch)
			}
			for _, name := range c.scheme.Headers() {
				changed := h.Clone()
				changed.Set(name, string(change(t, []byte(h.Get(name)))))
				sameHex := strings.EqualFold(changed.Get(name), h.Get(name)) && hexSignature.MatchString(h.Get(name))
				if !sameHex {
					require.Error(t, v.Verify(changed, m.Body))
				}
			}
		}))
	}
}

func TestAnyChangeToATwilioFormOrURLFails(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		text := rapid.StringMatching(`[a-zA-Z0-9]{1,20}`)
		path, name, value := text.Draw(rt, "path"), text.Draw(rt, "name"), text.Draw(rt, "value")
		h := sign(t, signer.Twilio, signer.Message{URL: address + path, Body: []byte(name + "=" + value)}, secret)
		verify := func(path, name, value string) error {
			r := post(address, h, name+"="+value)
			r.RequestURI = "/in" + path
			_, err := newVerifier(t, signer.Twilio).VerifyRequest(r)
			return err
		}
		changed := func(s string) string { return string(change(rt, []byte(s))) }
		require.NoError(rt, verify(path, name, value))
		require.Error(rt, verify(changed(path), name, value))
		require.Error(rt, verify(path, changed(name), value))
		require.Error(rt, verify(path, name, changed(value)))
	})
}

// change returns a copy of b that differs in one byte.
func change(t *rapid.T, b []byte) []byte {
	b = slices.Clone(b)
	b[rapid.IntRange(0, len(b)-1).Draw(t, "where")] ^= rapid.ByteMin(1).Draw(t, "how")
	return b
}
