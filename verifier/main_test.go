package verifier_test

import (
	"context"
	"flag"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
)

func TestMain(m *testing.M) {
	// A default: -rapid.seed on the command line is parsed later, and wins.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

const (
	secret  = "whsec_c2VjcmV0c2VjcmV0c2VjcmV0" // suits every scheme
	another = "whsec_YW5vdGhlcmFub3RoZXJhbm90"
	address = "https://hooks.example.com/in"
)

var epoch = time.Unix(1790000000, 0)

func at(now time.Time) verifier.Option { return verifier.WithClock(func() time.Time { return now }) }

func newVerifier(t testing.TB, scheme signer.Scheme, opts ...verifier.Option) *verifier.Verifier {
	t.Helper()
	v, err := verifier.New(scheme, secret, opts...)
	require.NoError(t, err)
	return v
}

func sign(t testing.TB, scheme signer.Scheme, m signer.Message, secrets ...string) http.Header {
	t.Helper()
	s, err := signer.New(scheme, secrets...)
	require.NoError(t, err)
	h := http.Header{}
	require.NoError(t, s.Sign(h, m))
	return h
}

// signed returns a request to address, signed now with secret.
func signed(t testing.TB, scheme signer.Scheme, body string) *http.Request {
	t.Helper()
	return post(address, sign(t, scheme, signer.Message{ID: "msg_1", URL: address, Body: []byte(body)}, secret), body)
}

func post(target string, h http.Header, body string) *http.Request {
	r := httptest.NewRequestWithContext(context.Background(), http.MethodPost, target, strings.NewReader(body))
	r.Header = h
	return r
}

func serve(h http.Handler, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

// reasons collects what the error hook is told.
func reasons() (chan error, verifier.Option) {
	errs := make(chan error, 100)
	return errs, verifier.WithErrorHook(func(_ *http.Request, err error) { errs <- err })
}

func unreachable(t *testing.T) http.Handler {
	return http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the handler ran") })
}
