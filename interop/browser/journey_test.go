package browser

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/portal"
	"github.com/sealpost/sealpost/retry"
	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
)

var catalogue = portal.WithEventTypes(
	portal.EventType{Name: "invoice.created", Description: "An invoice was issued to a customer."},
	portal.EventType{Name: "invoice.paid", Description: "An invoice was paid in full."},
	portal.EventType{Name: "invoice.overdue", Description: "An invoice passed its due date unpaid."},
	portal.EventType{Name: "payment.refunded", Description: "All or part of a payment was returned."},
)

// A receiver is the customer's server. It knows only the secret that was
// copied from the page.
type receiver struct {
	mu     sync.Mutex
	secret string
	down   bool
}

func (rc *receiver) set(secret string, down bool) {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	rc.secret, rc.down = secret, down
}

func (rc *receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	v, err := verifier.New(signer.Standard, rc.secret)
	if err == nil {
		_, err = v.VerifyRequest(r)
	}
	switch {
	case err != nil:
		w.WriteHeader(http.StatusUnauthorized)
	case rc.down:
		w.WriteHeader(http.StatusServiceUnavailable)
		_, _ = io.WriteString(w, `<img src=x onerror="console.error('ran')">down for repairs`)
	}
}

func startHost(t *testing.T) (tenant *delivery.Tenant, address string) {
	profile := delivery.Standard()
	profile.Retry, profile.PauseAfterFailures = retry.Schedule(time.Millisecond), 2
	d := newDispatcher(t, delivery.Config{Profile: profile, InsecureAllowLocal: true})
	run(t, d)
	tenant = d.Tenant("acme")
	return tenant, serve(t, portal.New(func(*http.Request) (*delivery.Tenant, error) { return tenant, nil }, catalogue))
}

func copySecret(b *tab) string {
	b.t.Helper()
	for _, name := range []string{"clipboard-read", "clipboard-write"} {
		_, err := chromedp.CallBrowser(b.ctx, browser.SetPermission, browser.SetPermissionParams{
			Permission: &browser.PermissionDescriptor{Name: name}, Setting: browser.PermissionSettingGranted,
		})
		require.NoError(b.t, err)
	}
	b.click("Copy")
	b.do(chromedp.WaitVisible(chromedp.Search(`//button[text()="Copied"]`)))
	secret := eval[string](b, "navigator.clipboard.readText()")
	require.Regexp(b.t, `^whsec_\w+$`, secret)
	return secret
}

func TestACustomerSetsUpRepairsAndRotates(t *testing.T) {
	b := openTab(t)
	tenant, address := startHost(t)
	rc := &receiver{}
	server := httptest.NewServer(rc)
	defer server.Close()
	await := func(state delivery.State, n int) {
		t.Helper()
		require.Eventually(t, func() bool {
			found, _, err := tenant.Deliveries(t.Context(), delivery.Filter{State: state, Type: "invoice.paid"}, delivery.Page{})
			return err == nil && len(found) == n
		}, time.Minute, 5*time.Millisecond)
	}
	publish := func() {
		_, err := tenant.Publish(t.Context(), delivery.Message{Type: "invoice.paid"})
		require.NoError(t, err)
	}

	// Add an endpoint, and copy its secret.
	b.load(chromedp.Navigate(address))
	b.follow("Add your first endpoint")
	b.do(chromedp.SendKeys("#url", server.URL))
	b.click("invoice.overdue")
	b.follow("Add endpoint")
	secret := copySecret(b)
	rc.set(secret, false)
	b.click("Python")
	b.sees("hmac.compare_digest")

	// Reloading adds nothing, and does not show the secret again.
	b.load(chromedp.Reload())
	b.sees("already added this endpoint")
	assert.NotContains(t, b.text("main"), secret)
	endpoints, err := tenant.Endpoints(t.Context())
	require.NoError(t, err)
	require.Len(t, endpoints, 1)
	assert.Equal(t, []string{"invoice.created", "invoice.paid", "payment.refunded"}, endpoints[0].Types)

	b.follow("Send test event")
	b.sees("The test event was accepted")

	// Fail until paused, and read why.
	rc.set(secret, true)
	publish()
	publish()
	await(delivery.Failed, 2)
	publish()
	b.follow("Endpoints")
	b.sees("503 Service Unavailable")
	b.follow(server.URL)
	b.sees("This endpoint is paused")
	b.sees("2 deliveries in a row failed.")

	// Resume, which sends what waited.
	rc.set(secret, false)
	b.follow("Resume")
	await(delivery.Succeeded, 1)

	// Retry one failure, and recover the other.
	b.follow("See all")
	b.do(chromedp.SetValue("#state", "failed"))
	b.follow("Filter")
	b.follow("invoice.paid")
	b.sees(`<img src=x onerror="console.error('ran')">down for repairs`)
	b.follow("Retry now")
	await(delivery.Succeeded, 2)
	b.load(chromedp.Reload())
	b.sees("200 OK")
	b.follow("Deliveries")
	b.follow("Recover failed")
	b.follow("Recover deliveries")
	b.sees("1 failed delivery is queued")
	await(delivery.Succeeded, 3)

	// Rotate: the old secret stops, and the new one works.
	b.follow("Endpoints")
	b.follow(server.URL)
	b.follow("Rotate secret")
	b.click("Now")
	b.follow("Rotate secret")
	rotated := copySecret(b)
	b.follow("Continue")
	b.follow("Send test event")
	b.sees("401 Unauthorized after")
	rc.set(rotated, false)
	b.follow("Send test event")
	b.sees("The test event was accepted")

	assert.Empty(t, b.consoleMessages())

	// Reloading the page of a new secret does not replace that secret.
	b.follow("Rotate secret")
	b.click("Now")
	b.follow("Rotate secret")
	rc.set(copySecret(b), false)
	b.load(chromedp.Reload())
	b.sees("it was not rotated again")
	b.follow("Cancel")
	b.follow("Send test event")
	b.sees("The test event was accepted")
}

func TestAKeyboardIsEnoughWithScriptsOff(t *testing.T) {
	b := openTab(t)
	tenant, address := startHost(t)
	_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	require.NoError(t, err)
	tabTo := func(selector string) {
		t.Helper()
		for presses := 0; !eval[bool](b, "document.activeElement.matches('"+selector+"')"); presses++ {
			require.Less(t, presses, 30, "Tab never reaches %s", selector)
			b.do(chromedp.KeyEvent(kb.Tab))
		}
	}

	b.load(chromedp.Navigate(address + "/"))
	tabTo("a.primary")
	b.load(chromedp.KeyEvent(kb.Enter))
	tabTo("#url")
	b.do(chromedp.KeyEvent("127.0.0.1/hooks"))
	tabTo("[name=mode]")
	b.do(chromedp.KeyEvent(kb.ArrowDown))
	tabTo("[role=switch]")
	b.do(chromedp.KeyEvent(" "))
	tabTo("button.primary")
	b.load(chromedp.KeyEvent(kb.Enter))

	b.sees("The URL must start with https://")
	tabTo("#url")
	b.do(chromedp.KeyEvent(kb.Home + "https://"))
	b.load(chromedp.KeyEvent(kb.Enter))
	b.sees("whsec_")

	endpoints, err := tenant.Endpoints(t.Context())
	require.NoError(t, err)
	require.Len(t, endpoints, 1)
	assert.Equal(t, "https://127.0.0.1/hooks", endpoints[0].URL)
	assert.True(t, endpoints[0].Sandbox)
	assert.Equal(t, []string{"invoice.paid", "invoice.overdue", "payment.refunded"}, endpoints[0].Types)
}
