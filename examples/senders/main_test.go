package main

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/signer"
)

func TestEachSenderReachesItsOwnFunction(t *testing.T) {
	var logged strings.Builder
	handler, err := newHandler(strings.ToLower, slog.New(slog.NewTextHandler(&logged, nil)))
	require.NoError(t, err)

	for scheme, c := range map[signer.Scheme]struct{ body, want string }{
		signer.Stripe:  {`{"id":"1","type":"invoice.paid","data":{"object":{"amount_paid":900}}}`, "amount=900"},
		signer.GitHub:  {`{"ref":"main"}`, "ref=main"},
		signer.Slack:   {`{"type":"event_callback","event_id":"1","event":{"type":"app_mention","text":"hi"}}`, "text=hi"},
		signer.Shopify: {`{"name":"1001"}`, "order=1001"},
		acme:           {`{"id":"1","type":"parcel.sent","data":{"tracking":"JJ1"}}`, "tracking=JJ1"},
	} {
		s, err := signer.New(scheme, scheme.Name()+"_secret")
		require.NoError(t, err)
		r := httptest.NewRequest(http.MethodPost, "/webhooks/"+scheme.Name(), strings.NewReader(c.body))
		r.Header.Set("X-GitHub-Event", "push")
		r.Header.Set("X-Shopify-Topic", "orders/create")
		require.NoError(t, s.Sign(r.Header, signer.Message{ID: "1", Body: []byte(c.body)}))
		handler.ServeHTTP(httptest.NewRecorder(), r)
		assert.Contains(t, logged.String(), c.want)
	}
}
