package verifier_test

import (
	"context"
	"encoding/json"
	"log"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/event"
	"github.com/sealpost/sealpost/event/inwista"
	"github.com/sealpost/sealpost/event/kennmarq"
	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
)

func TestEverySendersEventsAreRouted(t *testing.T) {
	const n = `{"n":1}`
	for _, c := range []struct {
		scheme              signer.Scheme
		body, id, typ, data string
	}{
		{signer.Inwista, `{"event":"a","id":"1","type":"x","data":2}`, "1", "a", `{"type":"x","data":2}`},
		{signer.Inwista.WithHeader("Acme"), `{"event":"a","id":"1","type":"x"}`, "1", "a", `{"type":"x"}`},
		{signer.Inwista.WithHeader("Acme"), `{"type":"a","id":"1","data":{"n":1}}`, "1", "a", n},
		{signer.Kennmarq, `{"id":"1","ID":"2","type":"a","data":{"object":{}}}`, "1", "a", `{"object":{}}`},
		{signer.Kennmarq.WithHeader("Acme"), `{"id":"1","type":"a","data":{"n":1}}`, "1", "a", n},
		{signer.Stripe, `{"id":"1","ID":"2","type":"a","data":{"object":{"n":1}}}`, "1", "a", n},
		{signer.Stripe, `{"id":"1","type":"v1.thin"}`, "1", "v1.thin", `{"id":"1","type":"v1.thin"}`},
		{signer.Stripe.WithHeader("Acme"), `{"id":"1","type":"a","data":{"object":{}}}`, "1", "a", `{"object":{}}`},
		{signer.Standard, "\ufeff" + `{"id":"no","type":"a","data":{"n":1}}`, "msg_1", "a", n},
		{signer.Standard, `[1]`, "msg_1", "", `[1]`},
		{signer.Svix, `{"event_type":"a","data":{"n":1}}`, "msg_1", "a", n},
		{signer.GitHub, `{"data":1}`, "msg_1", "push", `{"data":1}`},
		{signer.GitHub, `payload=%7B%22n%22%3A1%7D`, "msg_1", "push", n},
		{signer.GitHub.WithHeader("Acme"), `{"event":"a","id":7,"data":{"n":1}}`, "7", "a", n},
		{signer.Shopify, `{"id":820982911946154508}`, "msg_1", "orders/paid", `{"id":820982911946154508}`},
		{signer.Slack, `{"type":"event_callback","event_id":"1","event":{"type":"a"}}`, "1", "a", `{"type":"a"}`},
		{signer.Slack, `command=%2Fdeploy&text=now`, "", "/deploy", `{"command":"/deploy","text":"now"}`},
		{signer.Slack, `payload={"type":"block_actions"}`, "", "block_actions", `{"type":"block_actions"}`},
		{signer.Paddle, `{"event_id":"1","event_type":"a","notification_id":"2","data":{"n":1}}`, "1", "a", n},
		{signer.Twilio, `Body=hi&Tag=a&Tag=b`, "", "", `{"Body":"hi","Tag":["a","b"]}`},
		{acme, `{"id":"1","type":"a","data":{"n":1}}`, "1", "a", n},
	} {
		var got []string
		router := verifier.Router{Default: func(_ context.Context, e event.Event) error {
			got = append(got, "default", e.ID, e.Type, string(e.Data))
			return nil
		}}
		want := []string{"default", c.id, c.typ, c.data}
		if c.typ != "" {
			want[0] = "typed"
			verifier.OnType(&router, c.typ, func(_ context.Context, e event.Event, data json.RawMessage) error {
				got = append(got, "typed", e.ID, e.Type, string(data))
				return nil
			})
		}
		v, r := newVerifier(t, c.scheme), signed(t, c.scheme, c.body)
		for name, value := range map[string]string{
			"X-GitHub-Event": "push", "X-Shopify-Topic": "orders/paid", "X-Inwista-Event": "forged", "Kennmarq-Event-Type": "forged",
		} {
			r.Header.Set(name, value)
		}
		assert.Equal(t, http.StatusOK, serve(v.Middleware(&router), r).Code, c.body)
		assert.Equal(t, want, got, c.body)

		got = nil
		require.NoError(t, router.Route(t.Context(), v.Restore("", c.id, r.Header, []byte(c.body))))
		assert.Equal(t, want, got, "restored: %s", c.body)
	}
}

func TestTypedPayloadsNameTheirOwnType(t *testing.T) {
	var router verifier.Router
	var got []string
	verifier.On(&router, func(_ context.Context, e event.Event, p inwista.ExportCompleted) error {
		got = append(got, e.Tenant, p.Video.Name)
		return nil
	})
	verifier.On(&router, func(ctx context.Context, _ event.Event, p *kennmarq.Ping) error {
		w, _ := verifier.FromContext(ctx)
		got = append(got, w.Tenant, p.Message)
		return nil
	})
	serve(newVerifier(t, signer.Inwista).Middleware(&router),
		signed(t, signer.Inwista, `{"event":"export.completed","id":"1","workspaceId":"north","video":{"name":"a.mp4"}}`))
	stored := newVerifier(t, signer.Kennmarq).Restore("south", "1", nil, []byte(`{"id":"1","type":"ping","data":{"message":"hi"}}`))
	require.NoError(t, router.Route(t.Context(), stored))
	assert.Equal(t, []string{"north", "a.mp4", "south", "hi"}, got)
}

func failingRouter() *verifier.Router {
	router := new(verifier.Router)
	verifier.On(router, func(context.Context, event.Event, kennmarq.Ping) error { return errDatabase })
	return router
}

func TestRouterStatuses(t *testing.T) {
	errs, hook := reasons()
	handler := newVerifier(t, signer.Kennmarq, hook).Middleware(failingRouter())
	assert.Equal(t, http.StatusOK, serve(handler, signed(t, signer.Kennmarq, `{"id":"1","type":"brand.new"}`)).Code)
	assert.Empty(t, errs)

	for _, c := range []struct {
		body, reason string
		status       int
	}{
		{ping, errDatabase.Error(), http.StatusInternalServerError},
		{`{"id":"1","type":"ping","data":{"message":1}}`, "does not fit kennmarq.Ping", http.StatusInternalServerError},
		{`{"id":"a=b"`, "neither JSON nor a form", http.StatusBadRequest},
	} {
		w := serve(handler, signed(t, signer.Kennmarq, c.body))
		assert.Equal(t, c.status, w.Code)
		assert.Equal(t, http.StatusText(c.status)+"\n", w.Body.String())
		assert.ErrorContains(t, <-errs, c.reason)
	}
}

func captureLog(t *testing.T) *strings.Builder {
	logged := new(strings.Builder)
	log.SetOutput(logged)
	t.Cleanup(func() { log.SetOutput(os.Stderr) })
	return logged
}

func TestWithoutAHookOnlyTheReceiversOwnFailuresAreLogged(t *testing.T) {
	logged := captureLog(t)
	handler := newVerifier(t, signer.Kennmarq).Middleware(failingRouter())
	serve(handler, post(address, nil, ping))
	assert.Empty(t, logged.String())
	serve(handler, signed(t, signer.Kennmarq, ping))
	assert.Contains(t, logged.String(), errDatabase.Error())
}

func TestNothingRunsWithoutTheMiddleware(t *testing.T) {
	logged := captureLog(t)
	for _, handler := range []http.Handler{&verifier.Router{}, verifier.Once{}.Middleware(unreachable(t))} {
		assert.Equal(t, http.StatusInternalServerError, serve(handler, signed(t, signer.Kennmarq, ping)).Code)
	}
	assert.Contains(t, logged.String(), "behind Verifier.Middleware")
}

func TestSlacksHandshakeIsAnsweredAsText(t *testing.T) {
	const body = `{"type":"url_verification","challenge":"<b>abc"}`
	w := serve(newVerifier(t, signer.Slack).Middleware(&verifier.Router{}), signed(t, signer.Slack, body))
	assert.Equal(t, "<b>abc", w.Body.String())
	assert.Equal(t, "text/plain; charset=utf-8", w.Header().Get("Content-Type"))
	assert.Empty(t, serve(newVerifier(t, signer.Stripe).Middleware(&verifier.Router{}), signed(t, signer.Stripe, body)).Body.String())
}

func TestAParserRunsOnceAndOnlyOnDemand(t *testing.T) {
	var calls int
	v := newVerifier(t, signer.Stripe, verifier.WithParser(func(_ http.Header, body []byte) (event.Event, error) {
		calls++
		return event.Event{ID: string(body), Type: "line"}, nil
	}))
	w, err := v.Open(signed(t, signer.Stripe, "42"))
	require.NoError(t, err)
	assert.Zero(t, calls)

	e, err := w.Event()
	require.NoError(t, err)
	assert.Equal(t, []any{"line", "42", 1}, []any{e.Type, w.ID(), calls})
}

func TestAMistakenRegistrationPanics(t *testing.T) {
	handle := func(context.Context, event.Event, any) error { return nil }
	assert.Panics(t, func() { verifier.OnType(failingRouter(), "ping", handle) })
	assert.Panics(t, func() { verifier.OnType(failingRouter(), "", handle) })
	assert.Panics(t, func() { verifier.OnType[any](failingRouter(), "a", nil) })
}
