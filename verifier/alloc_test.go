//go:build !race

// The race detector makes sync.Pool drop things on purpose.

package verifier_test

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
)

func TestVerifyAllocatesNothing(t *testing.T) {
	body := bytes.Repeat([]byte("x"), 1024)
	for _, scheme := range append(signer.Schemes(), signer.Stripe.WithHeader("acme-signature"), acme) {
		if scheme == signer.Twilio {
			continue
		}
		h := sign(t, scheme, signer.Message{ID: "msg_1", Body: body}, another, signer.NewSecret())
		lowerCase := http.Header{}
		for name, values := range h {
			lowerCase[strings.ToLower(name)] = values
		}
		v := newVerifier(t, scheme, verifier.WithSecrets(another), verifier.WithPublicURL(address))
		assert.Zero(t, testing.AllocsPerRun(100, func() {
			if v.Verify(h, body) != nil || v.Verify(lowerCase, body) != nil || v.Verify(h, body[1:]) == nil {
				t.Error("wrong verdict")
			}
		}), scheme)
	}
}
