package webhooktest_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
	"github.com/sealpost/sealpost/webhooktest"
)

// lines returns the details of the results with that outcome, by name.
func lines(results []webhooktest.Result, outcome webhooktest.Outcome) map[string]string {
	details := map[string]string{}
	for _, r := range results {
		if r.Outcome == outcome {
			details[r.Name] = r.Detail
		}
	}
	return details
}

// judged answers 200 if verify passes the request, and otherwise the status.
func judged(status int, verify func(h http.Header, body []byte) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if verify(r.Header, body) != nil {
			w.WriteHeader(status)
		}
	})
}

func behind(v *verifier.Verifier, h http.HandlerFunc) http.Handler { return v.Middleware(h) }

func TestASoundReceiverPassesUnderEveryScheme(t *testing.T) {
	for _, scheme := range everyScheme() {
		t.Run(scheme.Name(), func(t *testing.T) {
			mux := http.NewServeMux()
			mux.Handle("POST /hooks", newVerifier(t, scheme).Middleware(new(verifier.Router)))
			server := httptest.NewServer(mux)
			defer server.Close()
			s := forScheme(t, scheme)
			s.Timeout = time.Minute

			inMemory, err := s.Check(t.Context(), mux, webhooktest.Request{URL: "/hooks"})
			require.NoError(t, err)
			onLoopback, err := s.CheckURL(t.Context(), webhooktest.Request{URL: server.URL + "/hooks"})
			require.NoError(t, err)
			assert.Equal(t, inMemory, onLoopback)

			skipped := map[string]string{}
			if !scheme.Timed() {
				skipped["refuses a stale request"] = "the " + scheme.Name() + " scheme has no time window"
			}
			if scheme == signer.Twilio {
				skipped["verifies the bytes that arrived"] = "the body is not JSON"
				skipped["accepts an unknown event type"] = "the request has no event type to change"
			}
			assert.Equal(t, skipped, lines(inMemory, webhooktest.Skipped))
			assert.Len(t, lines(inMemory, webhooktest.Passed), 8-len(skipped))
		})
	}
}

func TestTheCheckCatchesEachWrongReceiver(t *testing.T) {
	sorting := func(v *verifier.Verifier) http.Handler {
		return judged(401, func(h http.Header, body []byte) error {
			var parsed any
			_ = json.Unmarshal(body, &parsed)
			body, _ = json.Marshal(parsed)
			return v.Verify(h, body)
		})
	}
	answering := func(status int) func(*verifier.Verifier) http.Handler {
		return func(*verifier.Verifier) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no\x1b[2J", status) })
		}
	}
	for name, c := range map[string]struct {
		profile func() delivery.Profile
		handler func(*verifier.Verifier) http.Handler
		want    map[string]string // every line that fails, and part of its fix
	}{
		"no verification": {
			handler: answering(200),
			want: map[string]string{
				"refuses a tampered request":  "verify the signature against the body",
				"refuses an unsigned request": "treat a missing signature as a wrong one",
				"refuses a stale request":     "can be replayed",
			},
		},
		"verifies only if there is a signature": {
			handler: func(v *verifier.Verifier) http.Handler {
				return judged(401, func(h http.Header, body []byte) error {
					if h.Get("Kennmarq-Signature") == "" {
						return nil
					}
					return v.Verify(h, body)
				})
			},
			want: map[string]string{"refuses an unsigned request": "treat a missing signature as a wrong one"},
		},
		"re-encodes JSON in order, as JavaScript does": {
			handler: func(v *verifier.Verifier) http.Handler {
				return judged(401, func(h http.Header, body []byte) error {
					var compact bytes.Buffer
					_ = json.Compact(&compact, body)
					return v.Verify(h, compact.Bytes())
				})
			},
			want: map[string]string{"verifies the bytes that arrived": "verify the raw body"},
		},
		"re-encodes JSON that happens to be sorted": {
			handler: sorting,
			want:    map[string]string{"verifies the bytes that arrived": "verify the raw body"},
		},
		"re-encodes JSON that is not sorted": {
			profile: delivery.Inwista,
			handler: sorting,
			want:    map[string]string{"accepts a good request": "so it verifies re-encoded JSON"},
		},
		"no time window": {
			handler: func(v *verifier.Verifier) http.Handler {
				return judged(401, func(h http.Header, body []byte) error {
					if err := v.Verify(h, body); !errors.Is(err, verifier.ErrTooOld) {
						return err
					}
					return nil
				})
			},
			want: map[string]string{"refuses a stale request": "more than five minutes from your clock"},
		},
		"too slow": {
			handler: func(v *verifier.Verifier) http.Handler {
				return behind(v, func(http.ResponseWriter, *http.Request) { time.Sleep(11 * time.Second) })
			},
			want: map[string]string{"accepts a good request": "none came within 10s", "answers in time": "answer first, then do the work"},
		},
		"hangs on a refusal": {
			profile: delivery.Inwista,
			handler: func(v *verifier.Verifier) http.Handler {
				return http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
					if _, err := v.VerifyRequest(r); errors.Is(err, verifier.ErrMismatch) {
						<-r.Context().Done()
					} else if err != nil {
						panic("no header")
					}
				})
			},
			want: map[string]string{
				"refuses a tampered request": "none came within 10s", "answers in time": "longer than 10s",
				"refuses an unsigned request": "the handler panicked: no header",
			},
		},
		"refuses a repeat": {
			handler: func(v *verifier.Verifier) http.Handler {
				var seen sync.Map
				return behind(v, func(w http.ResponseWriter, r *http.Request) {
					if _, repeat := seen.LoadOrStore(r.Header.Get("Kennmarq-Event-Id"), true); repeat {
						w.WriteHeader(http.StatusConflict)
					}
				})
			},
			want: map[string]string{"accepts a repeat": "it answered 409; any event can arrive twice"},
		},
		"refuses an unknown type": {
			handler: func(v *verifier.Verifier) http.Handler {
				return behind(v, func(w http.ResponseWriter, r *http.Request) {
					if body, _ := io.ReadAll(r.Body); !bytes.Contains(body, []byte(`"ping"`)) {
						w.WriteHeader(http.StatusBadRequest)
					}
				})
			},
			want: map[string]string{"accepts an unknown event type": "answer 2xx to the types that you ignore"},
		},
		"crashes on a bad signature": {
			profile: delivery.Inwista,
			handler: func(v *verifier.Verifier) http.Handler { return judged(500, v.Verify) },
			want:    map[string]string{"refuses a tampered request": "answer 401", "refuses an unsigned request": "answer 401"},
		},
		"refuses everything": {handler: answering(401), want: map[string]string{"accepts a good request": `401 "no\x1b[2J"; check that it has the same secret`}},
		"redirects":          {handler: answering(308), want: map[string]string{"accepts a good request": "use the final URL"}},
		"is at another path": {handler: answering(404), want: map[string]string{"accepts a good request": "check the URL's path"}},
		"is broken":          {handler: answering(500), want: map[string]string{"accepts a good request": "look in its log"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := delivery.Kennmarq()
				if c.profile != nil {
					p = c.profile()
				}
				results, err := forProfile(t, p).Check(t.Context(), c.handler(newVerifier(t, p.Scheme)), webhooktest.Request{})
				failed := lines(results, webhooktest.Failed)
				assert.Len(t, failed, len(c.want), "%q", failed)
				for line, fix := range c.want {
					assert.Contains(t, failed[line], fix, line)
					assert.ErrorContains(t, err, fix)
				}
				if _, ok := failed["accepts a good request"]; ok {
					assert.Contains(t, lines(results, webhooktest.Skipped), "refuses a tampered request")
				}
			})
		})
	}
}

func TestAReceiverMayUseItsTimeOrAnswerFirst(t *testing.T) {
	for name, h := range map[string]http.HandlerFunc{
		"just in time": func(http.ResponseWriter, *http.Request) { time.Sleep(9 * time.Second) },
		"answers first": func(w http.ResponseWriter, _ *http.Request) {
			_ = http.NewResponseController(w).Flush()
			time.Sleep(30 * time.Second)
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			_, err := forProfile(t, delivery.Kennmarq()).Check(t.Context(), behind(newVerifier(t, signer.Kennmarq), h), webhooktest.Request{})
			assert.NoError(t, err, name)
		})
	}
}

func TestAHandlerThatNeverReturnsIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
		_, err := forScheme(t, signer.Stripe).Check(t.Context(), stuck, webhooktest.Request{})
		assert.ErrorContains(t, err, "answers in time")
	})
}

func TestACheckCanStartFromACapturedBody(t *testing.T) {
	var types []string
	h := behind(newVerifier(t, signer.Stripe), func(w http.ResponseWriter, r *http.Request) {
		var e struct {
			Type       string
			APIVersion string `json:"api_version"`
		}
		if json.NewDecoder(r.Body).Decode(&e) != nil || e.APIVersion != "v9" {
			w.WriteHeader(http.StatusBadRequest)
		}
		types = append(types, e.Type)
	})
	_, err := forScheme(t, signer.Stripe).Check(t.Context(), h, webhooktest.Request{
		Type: "charge.failed", Body: []byte(`{"id":"evt_1","api_version":"v9","type":"charge.failed"}`),
	})
	require.NoError(t, err)
	assert.Equal(t, []string{"charge.failed", "charge.failed", "charge.failed", "webhooktest.unknown"}, types)
}

func TestACheckThatCannotRunHasNoResults(t *testing.T) {
	s, ok := forScheme(t, signer.Standard), http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	refused := func(want string) func([]webhooktest.Result, error) {
		return func(results []webhooktest.Result, err error) {
			assert.Nil(t, results)
			assert.ErrorContains(t, err, want)
		}
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	refused("context canceled")(s.Check(ended, ok, webhooktest.Request{}))
	refused("the handler is nil")(s.Check(t.Context(), nil, webhooktest.Request{}))
	refused("not valid JSON")(s.Check(t.Context(), ok, webhooktest.Request{Data: []byte("{")}))
	refused("cannot contain one")(s.Check(t.Context(), ok, webhooktest.Request{ID: "a.b"}))
	refused("the URL is empty")(s.CheckURL(t.Context(), webhooktest.Request{}))
	s.Timeout = 0
	refused("Timeout must be positive")(s.Check(t.Context(), ok, webhooktest.Request{}))
}
