package telemetry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"github.com/sealpost/sealpost/delivery"
)

// statsTimeout keeps a silent store from using up a collection's whole
// deadline, which would lose the host's other metrics with it.
const statsTimeout = 5 * time.Second

// A Queue is a [delivery.Dispatcher] or an inbox.
type Queue interface {
	Stats(context.Context) (delivery.Stats, error)
}

// Watch reports q's depth, oldest wait, paused endpoints and outbox as gauges,
// until stop is called. Each collection asks the store once. While the store
// fails the gauges are absent, and the error goes to [otel.Handle].
//
// The gauges cover all replicas, so take their maximum and not their sum. For a
// store that keeps no statistics, the error is [errors.ErrUnsupported].
func Watch(q Queue, opts ...Option) (stop func() error, err error) {
	// A context that has ended asks whether there are statistics, and costs no query.
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	if _, err := q.Stats(ended); errors.Is(err, errors.ErrUnsupported) {
		return nil, fmt.Errorf("telemetry: %w", err)
	}

	meter, _ := configure(opts)
	var errs []error
	count := func(name, unit, description string) metric.Int64ObservableGauge {
		gauge, err := meter.Int64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(description))
		errs = append(errs, err)
		return gauge
	}
	var (
		depth    = count("sealpost.queue.depth", "{delivery}", "Pending deliveries, those in flight and those waiting to retry included.")
		due      = count("sealpost.queue.due", "{delivery}", "Pending deliveries whose time has come, at endpoints that are not paused.")
		paused   = count("sealpost.endpoints.paused", "{endpoint}", "Endpoints that are paused.")
		outbox   = count("sealpost.outbox.depth", "{event}", "Events in the outbox, those set aside included.")
		setAside = count("sealpost.outbox.set_aside", "{event}", "Events in the outbox that could not be relayed.")
	)
	oldest, err := meter.Float64ObservableGauge("sealpost.queue.oldest_wait", metric.WithUnit("s"),
		metric.WithDescription("How long the first of the due deliveries has been due."))
	if err := errors.Join(append(errs, err)...); err != nil {
		return nil, fmt.Errorf("telemetry: making gauges: %w", err)
	}

	registration, err := meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		ctx, cancel := context.WithTimeout(ctx, statsTimeout)
		defer cancel()
		stats, err := q.Stats(ctx)
		if err != nil {
			// Returned, it would make the SDK drop the whole export.
			otel.Handle(fmt.Errorf("telemetry: measuring the queue: %w", err))
			return nil
		}
		name := labels(dispatcherKey.String(stats.Name))
		o.ObserveInt64(depth, int64(stats.Pending), name)
		o.ObserveInt64(due, int64(stats.Due), name)
		o.ObserveInt64(paused, int64(stats.PausedEndpoints), name)
		o.ObserveInt64(outbox, int64(stats.Outbox), name)
		o.ObserveInt64(setAside, int64(stats.SetAside), name)
		o.ObserveFloat64(oldest, stats.OldestWait.Seconds(), name)
		return nil
	}, depth, due, paused, outbox, setAside, oldest)
	if err != nil {
		return nil, fmt.Errorf("telemetry: registering gauges: %w", err)
	}
	return registration.Unregister, nil
}
