package main

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/event"
	"github.com/sealpost/sealpost/event/inwista"
	"github.com/sealpost/sealpost/signer"
)

func TestTheAnswerDoesNotWaitForTheDownload(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	secret, videos, done := signer.NewSecret(), make(chan string), make(chan error, 1)
	go func() {
		done <- run(ctx, listener, filepath.Join(t.TempDir(), "inbox.db"), secret, func(_ context.Context, _ event.Event, p inwista.ExportCompleted) error {
			videos <- p.Video.Name
			return nil
		})
	}()

	body, err := event.Inwista.Encode(event.Event{ID: "evt_1", Type: "export.completed", Data: []byte(`{"video":{"name":"a.mp4"}}`)})
	require.NoError(t, err)
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+listener.Addr().String()+"/webhooks", bytes.NewReader(body))
	require.NoError(t, err)
	s, err := signer.New(signer.Inwista, secret)
	require.NoError(t, err)
	require.NoError(t, s.Sign(r.Header, signer.Message{Body: body}))
	answer, err := http.DefaultClient.Do(r)
	require.NoError(t, err)
	require.NoError(t, answer.Body.Close())
	require.Equal(t, http.StatusOK, answer.StatusCode)

	assert.Equal(t, "a.mp4", <-videos)
	stop()
	assert.NoError(t, <-done)
}
