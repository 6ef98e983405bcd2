package inbox_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/inbox"
	"github.com/sealpost/sealpost/delivery/memstore"
	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	secret  = "whsec_c2VhbHBvc3QgaW5ib3ggdGVzdCBzZWNyZXQ="
	address = "https://example.com/webhooks"
)

// A fixture is an inbox that remembers each call of its handler.
type fixture struct {
	*inbox.Inbox
	t      *testing.T
	scheme signer.Scheme

	mu    sync.Mutex
	calls []*verifier.Webhook
	log   bytes.Buffer
}

func newVerifier(t *testing.T, scheme signer.Scheme, opts ...verifier.Option) *verifier.Verifier {
	v, err := verifier.New(scheme, secret, opts...)
	require.NoError(t, err)
	return v
}

// newFixture fills in what c leaves out: Stripe's scheme, a store in memory,
// and a handler that succeeds.
func newFixture(t *testing.T, c inbox.Config) *fixture {
	if c.Store == nil {
		c.Store = memstore.New()
	}
	if c.Verifier == nil {
		c.Verifier = newVerifier(t, signer.Stripe)
	}
	if c.Name == "" {
		c.Name = "test"
	}
	f := &fixture{t: t, scheme: c.Verifier.Scheme()}
	c.Logger = slog.New(slog.NewTextHandler(f, nil))
	handle := c.Handle
	c.Handle = func(ctx context.Context, w *verifier.Webhook) error {
		f.mu.Lock()
		f.calls = append(f.calls, w)
		f.mu.Unlock()
		if handle == nil {
			return nil
		}
		return handle(ctx, w)
	}
	var err error
	f.Inbox, err = inbox.New(c)
	require.NoError(t, err)
	return f
}

// start runs the inbox until the test ends or stop is called.
func (f *fixture) start() (stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	var wg sync.WaitGroup
	wg.Go(func() { assert.NoError(f.t, f.Run(ctx)) })
	stop = func() { cancel(); wg.Wait() }
	f.t.Cleanup(stop)
	return stop
}

func (f *fixture) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.log.Write(p)
}

func (f *fixture) logged() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.log.String()
}

func (f *fixture) handled() []*verifier.Webhook {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.calls)
}

func (f *fixture) handledIDs() []string {
	var ids []string
	for _, w := range f.handled() {
		ids = append(ids, w.ID())
	}
	return ids
}

func (f *fixture) list(state delivery.State) []delivery.Delivery {
	list, _, err := f.Deliveries(f.t.Context(), delivery.Filter{State: state}, delivery.Page{Size: 1000})
	require.NoError(f.t, err)
	return list
}

// post sends a signed request.
func (f *fixture) post(body string, header http.Header) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodPost, address, strings.NewReader(body))
	r.RequestURI = r.URL.RequestURI() // as a server sets it
	s, err := signer.New(f.scheme, secret)
	if assert.NoError(f.t, err) {
		assert.NoError(f.t, s.Sign(r.Header, signer.Message{ID: "msg_1", Time: time.Now(), URL: address, Body: []byte(body)}))
	}
	maps.Copy(r.Header, header)
	w := httptest.NewRecorder()
	f.ServeHTTP(w, r)
	return w
}

// receive sends an event that must be accepted.
func (f *fixture) receive(id string) {
	assert.Equal(f.t, http.StatusOK, f.post(invoicePaid(id), nil).Code)
}

func invoicePaid(id string) string {
	return fmt.Sprintf(`{"id":%q,"type":"invoice.paid","data":{"object":{"total":4200}}}`, id)
}

func TestNewNamesWhatIsWrong(t *testing.T) {
	for field, spoil := range map[string]func(*inbox.Config){
		"Store":        func(c *inbox.Config) { c.Store = nil },
		"Name is":      func(c *inbox.Config) { c.Name = " " },
		"Name:":        func(c *inbox.Config) { c.Name = "a\nb" },
		"Verifier":     func(c *inbox.Config) { c.Verifier = nil },
		"Handle":       func(c *inbox.Config) { c.Handle = nil },
		"Timeout":      func(c *inbox.Config) { c.Timeout = -1 },
		"Concurrency":  func(c *inbox.Config) { c.Concurrency = -1 },
		"Retention":    func(c *inbox.Config) { c.Retention = -1 },
		"DrainTimeout": func(c *inbox.Config) { c.DrainTimeout = -1 },
	} {
		c := inbox.Config{Store: memstore.New(), Name: "stripe", Verifier: newVerifier(t, signer.Stripe), Handle: new(verifier.Router).Route}
		spoil(&c)
		_, err := inbox.New(c)
		assert.ErrorContains(t, err, "Config."+field)
	}
}
