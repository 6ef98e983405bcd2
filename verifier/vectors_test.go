package verifier_test

import (
	"cmp"
	"encoding/json"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
)

func TestVectors(t *testing.T) {
	data, err := os.ReadFile("testdata/signature-vectors.json")
	require.NoError(t, err)
	var file struct {
		Cases []struct {
			Name, Scheme, Secret, URL, Want string
			Now                             int64
			Headers                         map[string]string
			Body                            []byte `json:"body_base64"`
		}
	}
	require.NoError(t, json.Unmarshal(data, &file))
	require.Len(t, file.Cases, 77)

	verdicts := map[string]error{
		"ok": nil, "missing_header": verifier.ErrMissingHeader, "malformed_header": verifier.ErrMalformedHeader,
		"mismatch": verifier.ErrMismatch, "too_old": verifier.ErrTooOld, "too_new": verifier.ErrTooNew,
	}
	for _, c := range file.Cases {
		t.Run(c.Name, func(t *testing.T) {
			scheme, ok := signer.Lookup(c.Scheme)
			require.True(t, ok)
			require.Contains(t, verdicts, c.Want)
			handBuilt, canonical := http.Header{}, http.Header{}
			for name, value := range c.Headers {
				handBuilt[name] = []string{value}
				canonical.Set(name, value)
			}
			clock, url := at(time.Unix(c.Now, 0)), cmp.Or(c.URL, address)

			v, err := verifier.New(scheme, c.Secret, clock, verifier.WithPublicURL(url))
			require.NoError(t, err)
			assert.ErrorIs(t, v.Verify(handBuilt, c.Body), verdicts[c.Want])

			v, err = verifier.New(scheme, c.Secret, clock)
			require.NoError(t, err)
			r := post(url, canonical, string(c.Body))
			_, err = v.VerifyRequest(r)
			assert.ErrorIs(t, err, verdicts[c.Want])
			assert.Equal(t, c.Want == "ok", v.DiagnoseRequest(r) == verifier.Diagnosis{})
		})
	}
}
