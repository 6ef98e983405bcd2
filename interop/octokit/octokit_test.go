// Package octokit_test sends real payloads from end to end: GitHub's examples,
// as the npm package @octokit/webhooks-examples (MIT) collects them, go through
// SQLite and a loopback socket to a verifier that others wrote.
package octokit_test

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-github/v93/github"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/stripe/stripe-go/v85/webhook"
	_ "modernc.org/sqlite"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/sqlstore"
	"github.com/sealpost/sealpost/retry"
	"github.com/sealpost/sealpost/signer"
)

type payload struct {
	eventType string
	data      json.RawMessage // pretty-printed, as in the package
}

// payloads reads the examples for github.com and for each Enterprise Server release.
func payloads(t *testing.T) (all []payload) {
	files, err := filepath.Glob("../node_modules/@octokit/webhooks-examples/*/index.json")
	require.NoError(t, err)
	if len(files) == 0 {
		const fix = "needs the payloads; run `npm ci` in interop/"
		require.Empty(t, os.Getenv("SEALPOST_TEST_REQUIRE"), fix)
		t.Skip(fix)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		var types []struct {
			Name     string
			Examples []json.RawMessage
		}
		require.NoError(t, json.Unmarshal(text, &types))
		for _, eventType := range types {
			for _, example := range eventType.Examples {
				all = append(all, payload{eventType.Name, example})
			}
		}
	}
	require.Len(t, all, 726, "all that the locked version has")
	return all
}

type peer struct {
	profile  delivery.Profile
	idHeader string
	verify   func(secret string, h http.Header, body []byte) error
}

var peers = map[string]peer{
	"Inwista to go-github": {delivery.Inwista(), "X-Inwista-Delivery", func(secret string, h http.Header, body []byte) error {
		return github.ValidateSignature(h.Get("X-Inwista-Signature"), body, []byte(secret))
	}},
	"Kennmarq to stripe-go": {delivery.Kennmarq(), "Kennmarq-Event-Id", func(secret string, h http.Header, body []byte) error {
		return webhook.ValidatePayload(body, h.Get("Kennmarq-Signature"), secret)
	}},
	"Standard to standard-webhooks": {delivery.Standard(), "Webhook-Id", func(secret string, h http.Header, body []byte) error {
		v, err := standardwebhooks.NewWebhook(secret)
		if err != nil {
			return err
		}
		return v.Verify(body, h)
	}},
}

func TestEveryPayloadArrivesWholeAndIsAccepted(t *testing.T) {
	all := payloads(t)
	for name, p := range peers {
		t.Run(name, func(t *testing.T) {
			ctx, stop := context.WithTimeout(t.Context(), 3*time.Minute)
			defer stop()
			secret := signer.NewSecret()
			var bodies sync.Map // by event id
			receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, err := io.ReadAll(r.Body)
				if !assert.NoError(t, err) || !assert.NoError(t, p.verify(secret, r.Header, body)) {
					w.WriteHeader(http.StatusUnauthorized)
					return
				}
				assert.Error(t, p.verify(secret, r.Header, append(slices.Clip(body), ' ')), "the verifier does check")
				bodies.Store(r.Header.Get(p.idHeader), body)
			}))
			defer receiver.Close()

			ended := make(chan delivery.State, len(all))
			p.profile.Retry, p.profile.PauseAfterFailures = retry.Schedule(), 0 // so that a refusal shows at once
			d, err := delivery.New(delivery.Config{
				Store: newStore(t), Profile: p.profile, InsecureAllowLocal: true,
				Observe: func(_ context.Context, n delivery.Notice) {
					if n.Kind == delivery.AttemptMade {
						ended <- n.Delivery.State
					}
				},
			})
			require.NoError(t, err)
			var running sync.WaitGroup
			running.Go(func() { assert.NoError(t, d.Run(ctx)) })
			defer running.Wait()
			defer stop()

			acme := d.Tenant("acme")
			_, err = acme.ImportEndpoint(ctx, "receiver", secret, delivery.EndpointSpec{URL: receiver.URL})
			require.NoError(t, err)
			sent := map[string]payload{}
			for _, example := range all {
				m := delivery.Message{Type: example.eventType, Data: example.data}
				ev, err := acme.Publish(ctx, m)
				if err != nil && p.profile.Scheme == signer.Inwista {
					// A few payloads have an "id", which the flat envelope keeps for itself.
					require.ErrorContains(t, err, `member "id"`)
					example.data = slices.Concat([]byte(`{"payload":`), example.data, []byte(`}`))
					m.Data = example.data
					ev, err = acme.Publish(ctx, m)
				}
				require.NoError(t, err)
				sent[ev.ID] = example
			}
			for range all {
				select {
				case state := <-ended:
					require.Equal(t, delivery.Succeeded, state)
				case <-ctx.Done():
					require.FailNow(t, "not every event was attempted")
				}
			}

			require.Len(t, sent, len(all))
			for id, example := range sent {
				body, ok := bodies.Load(id)
				require.True(t, ok, id)
				ev, err := p.profile.Envelope.Parse(body.([]byte))
				require.NoError(t, err)
				var want bytes.Buffer
				require.NoError(t, json.Compact(&want, example.data))
				require.Equal(t, example.eventType, ev.Type)
				require.Equal(t, want.String(), string(ev.Data), "only white space is dropped")
			}
		})
	}
}

func newStore(t *testing.T) *sqlstore.Store {
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "test.db")+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_txlock=immediate")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	store, err := sqlstore.NewSQLite(db)
	require.NoError(t, err)
	require.NoError(t, store.Migrate(t.Context()))
	return store
}
