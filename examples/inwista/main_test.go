package main

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/event"
	"github.com/sealpost/sealpost/signer"
)

func TestAnEventIsHandledOnce(t *testing.T) {
	secret := signer.NewSecret()
	var logged strings.Builder
	handler, err := newHandler(secret, slog.New(slog.NewTextHandler(&logged, nil)))
	require.NoError(t, err)
	s, err := signer.New(signer.Inwista, secret)
	require.NoError(t, err)
	body, err := event.Inwista.Encode(event.Event{ID: "evt_1", Type: "export.completed", Data: []byte(`{"video":{"name":"a.mp4"}}`)})
	require.NoError(t, err)

	for range 2 {
		r, w := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(string(body))), httptest.NewRecorder()
		require.NoError(t, s.Sign(r.Header, signer.Message{Body: body}))
		handler.ServeHTTP(w, r)
		assert.Equal(t, http.StatusOK, w.Code)
	}
	assert.Equal(t, 1, strings.Count(logged.String(), "video=a.mp4"))
}
