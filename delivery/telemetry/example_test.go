package telemetry_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/memstore"
	"github.com/sealpost/sealpost/delivery/telemetry"
)

func Example() {
	// The host sets up OpenTelemetry as it always does.
	recorded := tracetest.NewSpanRecorder()
	otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorded)))

	ctx, delivered := context.WithCancel(context.Background())
	defer delivered()
	config := delivery.Config{
		Store: memstore.New(), Profile: delivery.Standard(), InsecureAllowLocal: true,
		Observe: func(context.Context, delivery.Notice) { delivered() },
	}

	config.Trace, config.Observe = telemetry.Trace, telemetry.Observe(config.Observe)
	d, err := delivery.New(config)
	if err != nil {
		log.Panic(err)
	}
	stop, err := telemetry.Watch(d)
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = stop() }()

	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()
	if _, _, err := d.Tenant("acme").AddEndpoint(ctx, delivery.EndpointSpec{URL: receiver.URL}); err != nil {
		log.Panic(err)
	}
	inCheckout, checkout := otel.Tracer("shop").Start(ctx, "checkout")
	defer checkout.End()
	if _, err := d.Tenant("acme").Publish(inCheckout, delivery.Message{Type: "invoice.paid"}); err != nil {
		log.Panic(err)
	}
	_ = d.Run(ctx)

	attempt := recorded.Ended()[0]
	fmt.Println(attempt.Name(), "links to checkout:", attempt.Links()[0].SpanContext.SpanID() == checkout.SpanContext().SpanID())
	// Output: sealpost.attempt links to checkout: true
}
