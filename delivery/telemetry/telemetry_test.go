package telemetry_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.uber.org/goleak"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/inbox"
	"github.com/sealpost/sealpost/delivery/telemetry"
	"github.com/sealpost/sealpost/retry"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var _ telemetry.Queue = (*inbox.Inbox)(nil)

// A host is a dispatcher wired to an SDK of its own, as one process would be.
type host struct {
	*delivery.Dispatcher
	t       *testing.T
	reader  *sdkmetric.ManualReader
	spans   *tracetest.SpanRecorder
	tracers *sdktrace.TracerProvider
	opts    []telemetry.Option
}

// answerTime is how long the receiver takes.
const answerTime = 200 * time.Millisecond

// receiver answers with the status that ends the URL's path, or hangs, or
// refuses the connection.
type receiver struct{}

func (receiver) RoundTrip(r *http.Request) (*http.Response, error) {
	behaviour := path.Base(r.URL.Path)
	if behaviour == "hang" {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	if behaviour == "now" {
		return &http.Response{StatusCode: http.StatusOK}, nil
	}
	time.Sleep(answerTime)
	status, err := strconv.Atoi(behaviour)
	if err != nil {
		return nil, errors.New("connection refused")
	}
	return &http.Response{StatusCode: status}, nil
}

// newHost retries once, after a minute.
func newHost(t *testing.T, store delivery.Store, own func(context.Context, delivery.Notice)) *host {
	h := &host{t: t, reader: sdkmetric.NewManualReader(), spans: tracetest.NewSpanRecorder()}
	h.tracers = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(h.spans))
	h.opts = []telemetry.Option{
		telemetry.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(h.reader))),
		telemetry.WithTracerProvider(h.tracers),
	}
	config := delivery.Config{
		Store: store, Profile: delivery.Standard(), Logger: slog.New(slog.DiscardHandler),
		WrapTransport: func(http.RoundTripper) http.RoundTripper { return receiver{} },
		Trace:         telemetry.Trace, Observe: telemetry.Observe(own, h.opts...),
	}
	config.Profile.Retry = retry.Schedule(time.Minute)
	var err error
	h.Dispatcher, err = delivery.New(config)
	require.NoError(t, err)
	return h
}

func (h *host) run(ctx context.Context) {
	var wg sync.WaitGroup
	wg.Go(func() { assert.NoError(h.t, h.Run(ctx)) })
	h.t.Cleanup(wg.Wait)
}

func (h *host) endpoint(tenant, behaviour string) string {
	ep, _, err := h.Tenant(tenant).AddEndpoint(h.t.Context(), delivery.EndpointSpec{URL: "https://example.com/" + behaviour})
	require.NoError(h.t, err)
	return ep.ID
}

func (h *host) publish(ctx context.Context, tenant string) string {
	ev, err := h.Tenant(tenant).Publish(ctx, delivery.Message{Type: "invoice.paid"})
	require.NoError(h.t, err)
	return ev.ID
}

// metrics collects every series as "name{labels}". A histogram gives two, with
// ".count" and ".sum" after its name.
func (h *host) metrics() map[string]float64 {
	var rm metricdata.ResourceMetrics
	require.NoError(h.t, h.reader.Collect(h.t.Context(), &rm))
	series := map[string]float64{}
	add := func(name string, labels attribute.Set, value float64) {
		series[fmt.Sprintf("%s{%s}", name, labels.Encoded(attribute.DefaultEncoder()))] = value
	}
	for _, scope := range rm.ScopeMetrics {
		for _, m := range scope.Metrics {
			switch data := m.Data.(type) {
			case metricdata.Sum[int64]:
				for _, p := range data.DataPoints {
					add(m.Name, p.Attributes, float64(p.Value))
				}
			case metricdata.Gauge[int64]:
				for _, p := range data.DataPoints {
					add(m.Name, p.Attributes, float64(p.Value))
				}
			case metricdata.Gauge[float64]:
				for _, p := range data.DataPoints {
					add(m.Name, p.Attributes, p.Value)
				}
			case metricdata.Histogram[float64]:
				for _, p := range data.DataPoints {
					add(m.Name+".count", p.Attributes, float64(p.Count))
					add(m.Name+".sum", p.Attributes, p.Sum)
				}
			default:
				require.Failf(h.t, "unexpected kind of metric", "%s is a %T", m.Name, data)
			}
		}
	}
	return series
}

func (h *host) attempts() []sdktrace.ReadOnlySpan {
	var spans []sdktrace.ReadOnlySpan
	for _, span := range h.spans.Ended() {
		if span.Name() == "sealpost.attempt" {
			spans = append(spans, span)
		}
	}
	return spans
}
