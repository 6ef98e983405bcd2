package delivery_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/memstore"
	"github.com/sealpost/sealpost/verifier"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const day = 24 * time.Hour

type (
	spec    = delivery.EndpointSpec
	message = delivery.Message
)

var profiles = map[string]func() delivery.Profile{
	"Inwista": delivery.Inwista, "Kennmarq": delivery.Kennmarq, "Standard": delivery.Standard,
}

// virtual runs a subtest in virtual time.
func virtual(t *testing.T, name string, f func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, f) })
}

func eachProfile(t *testing.T, f func(*testing.T, delivery.Profile)) {
	t.Helper()
	for name, profile := range profiles {
		virtual(t, name, func(t *testing.T) { f(t, profile()) })
	}
}

// pass lets virtual time go by, and all that was due in it happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// A rig is a dispatcher whose transport is a wire, so it reaches no network.
type rig struct {
	*delivery.Dispatcher
	t       *testing.T
	ctx     context.Context
	profile delivery.Profile
	acme    *delivery.Tenant
	wire    *wire
	log     logBuffer
	secrets map[string]string // by the name given to add
	stop    func()

	mu      sync.Mutex
	notices []delivery.Notice
}

// idle makes a rig that is not running. By default it has a memstore and
// Kennmarq's profile, which has no jitter and never pauses.
func idle(t *testing.T, c delivery.Config) *rig {
	t.Helper()
	if c.Store == nil {
		c.Store = memstore.New()
	}
	if c.Profile.Retry == nil {
		c.Profile = delivery.Kennmarq()
	}
	r := &rig{t: t, ctx: t.Context(), profile: c.Profile, wire: newWire(), secrets: map[string]string{}}
	if c.WrapTransport == nil {
		c.WrapTransport = r.wire.replace
	}
	observe := c.Observe
	c.Observe = func(ctx context.Context, n delivery.Notice) {
		r.mu.Lock()
		r.notices = append(r.notices, n)
		r.mu.Unlock()
		if observe != nil {
			observe(ctx, n)
		}
	}
	c.Logger = slog.New(slog.NewTextHandler(&r.log, nil))
	var err error
	r.Dispatcher, err = delivery.New(c)
	require.NoError(t, err)
	r.acme = r.Tenant("acme")
	return r
}

func running(t *testing.T, c delivery.Config) *rig {
	t.Helper()
	return idle(t, c).start()
}

func (r *rig) start() *rig {
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() { assert.NoError(r.t, r.Run(ctx)) })
	r.stop = func() {
		cancel()
		wg.Wait()
	}
	r.t.Cleanup(r.stop)
	return r
}

func urlOf(name string) string { return "https://" + name + ".test/hook" }

// add gives acme an endpoint at the wire's receiver of that name.
func (r *rig) add(name string, s spec) string { return r.addTo(r.acme, name, s) }

func (r *rig) addTo(tenant *delivery.Tenant, name string, s spec) string {
	r.t.Helper()
	s.URL = cmp.Or(s.URL, urlOf(name))
	ep, secret, err := tenant.AddEndpoint(r.ctx, s)
	require.NoError(r.t, err)
	r.secrets[name] = secret
	return ep.ID
}

// publish returns the event's id.
func (r *rig) publish(m message) string { return r.publishTo(r.acme, m) }

func (r *rig) publishTo(tenant *delivery.Tenant, m message) string {
	r.t.Helper()
	m.Type = cmp.Or(m.Type, "order.paid")
	ev, err := tenant.Publish(r.ctx, m)
	require.NoError(r.t, err)
	return ev.ID
}

// flood publishes n events in one batch.
func (r *rig) flood(tenant *delivery.Tenant, n int) {
	r.t.Helper()
	_, err := tenant.PublishBatch(r.ctx, slices.Repeat([]message{{Type: "order.paid"}}, n))
	require.NoError(r.t, err)
}

func (r *rig) endpoint(id string) delivery.Endpoint {
	r.t.Helper()
	ep, err := r.acme.Endpoint(r.ctx, id)
	require.NoError(r.t, err)
	return ep
}

func (r *rig) change(id string, c delivery.EndpointChange) {
	r.t.Helper()
	_, err := r.acme.UpdateEndpoint(r.ctx, id, c)
	require.NoError(r.t, err)
}

func (r *rig) rotate(id string, overlap time.Duration) string {
	r.t.Helper()
	secret, err := r.acme.RotateSecret(r.ctx, id, overlap)
	require.NoError(r.t, err)
	return secret
}

// list returns the deliveries of all tenants.
func (r *rig) list(f delivery.Filter) []delivery.Delivery {
	r.t.Helper()
	deliveries, _, err := r.Deliveries(r.ctx, f, delivery.Page{Size: 1000})
	require.NoError(r.t, err)
	return deliveries
}

func (r *rig) count(state delivery.State) int { return len(r.list(delivery.Filter{State: state})) }

// delivery returns the only delivery of an event.
func (r *rig) delivery(eventID string) delivery.Detail {
	r.t.Helper()
	deliveries := r.list(delivery.Filter{EventID: eventID})
	require.Len(r.t, deliveries, 1)
	detail, err := r.Tenant(deliveries[0].Tenant).Delivery(r.ctx, deliveries[0].ID)
	require.NoError(r.t, err)
	return detail
}

// status sums up an event's only delivery, as in "failed (exhausted) after 3".
func (r *rig) status(eventID string) string {
	r.t.Helper()
	dl := r.delivery(eventID)
	if dl.Reason != "" {
		return fmt.Sprintf("%s (%s) after %d", dl.State, dl.Reason, dl.Attempts)
	}
	return fmt.Sprintf("%s after %d", dl.State, dl.Attempts)
}

func (r *rig) noticed(kind delivery.NoticeKind) []delivery.Notice {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.notices), func(n delivery.Notice) bool { return n.Kind != kind })
}

// signed reports whether a receiver with that secret would have accepted the request.
func (r *rig) signed(a arrival, secret string) bool {
	r.t.Helper()
	v, err := verifier.New(r.profile.Scheme, secret, verifier.WithClock(func() time.Time { return a.at }))
	require.NoError(r.t, err)
	return v.Verify(a.Header, a.body) == nil
}

// refused asserts an InputError about a field.
func refused(t *testing.T, err error, field, problem string) {
	t.Helper()
	var input *delivery.InputError
	if assert.ErrorAs(t, err, &input) {
		assert.Equal(t, field, input.Field)
		assert.Contains(t, input.Problem, problem)
	}
}

// second drops a call's result and keeps its error.
func second[T any](_ T, err error) error { return err }

func third[T, U any](_ T, _ U, err error) error { return err }

type logBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

// A wire stands in for the network. Its receivers are named by the first label
// of their host, and answer 200 unless told otherwise.
type wire struct {
	mu       sync.Mutex
	answers  map[string]answer // by receiver; "*" is for all the others
	arrivals map[string][]arrival
	open     map[string]int // requests in flight, by receiver and under "*"
	peaks    map[string]int
}

type answer func(*http.Request) (*http.Response, error)

type arrival struct {
	*http.Request
	at   time.Time
	body []byte
}

func newWire() *wire {
	return &wire{
		answers: map[string]answer{"*": status(http.StatusOK)}, arrivals: map[string][]arrival{},
		open: map[string]int{}, peaks: map[string]int{},
	}
}

func (w *wire) replace(http.RoundTripper) http.RoundTripper { return w }

func (w *wire) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}
	name, _, _ := strings.Cut(req.URL.Hostname(), ".")
	w.mu.Lock()
	reply := w.answers["*"]
	for _, key := range []string{"*", name} {
		w.arrivals[key] = append(w.arrivals[key], arrival{req, time.Now(), body})
		w.open[key]++
		w.peaks[key] = max(w.peaks[key], w.open[key])
		if a := w.answers[key]; a != nil {
			reply = a
		}
	}
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.open["*"]--
		w.open[name]--
	}()
	return reply(req)
}

// on has a receiver give these answers in turn, and the last from then on.
func (w *wire) on(name string, script ...answer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.answers[name] = func(req *http.Request) (*http.Response, error) {
		w.mu.Lock()
		next := script[0]
		if len(script) > 1 {
			script = script[1:]
		}
		w.mu.Unlock()
		return next(req)
	}
}

func (w *wire) at(name string) []arrival {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.arrivals[name])
}

func (w *wire) last(name string) arrival {
	arrivals := w.at(name)
	return arrivals[len(arrivals)-1]
}

// ids lists the events that reached a receiver under Kennmarq's profile.
func (w *wire) ids(name string) (ids []string) {
	for _, a := range w.at(name) {
		ids = append(ids, eventID(a.Request))
	}
	return ids
}

func eventID(req *http.Request) string { return req.Header.Get("Kennmarq-Event-Id") }

// gaps lists the times between a receiver's requests.
func (w *wire) gaps(name string) (gaps []time.Duration) {
	arrivals := w.at(name)
	for i := 1; i < len(arrivals); i++ {
		gaps = append(gaps, arrivals[i].at.Sub(arrivals[i-1].at))
	}
	return gaps
}

func (w *wire) inFlight(name string) (now, peak int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.open[name], w.peaks[name]
}

// status answers with a code, and with headers given as name and value.
func status(code int, header ...string) answer {
	return func(*http.Request) (*http.Response, error) {
		h := http.Header{}
		for pair := range slices.Chunk(header, 2) {
			h.Set(pair[0], pair[1])
		}
		return &http.Response{StatusCode: code, Header: h, Body: http.NoBody}, nil
	}
}

func says(code int, body string) answer {
	return func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: code, Body: io.NopCloser(strings.NewReader(body))}, nil
	}
}

func breaks(err error) answer {
	return func(*http.Request) (*http.Response, error) { return nil, err }
}

func hang(req *http.Request) (*http.Response, error) {
	<-req.Context().Done()
	return nil, req.Context().Err()
}

func after(d time.Duration, then answer) answer {
	return func(req *http.Request) (*http.Response, error) {
		select {
		case <-time.After(d):
			return then(req)
		case <-req.Context().Done():
			return nil, req.Context().Err()
		}
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
