package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

func idle(ctx context.Context, b *bench) error {
	span := b.span(4 * time.Second)
	sizes := []int{10, b.count(10_000, 20)}
	b.table(fmt.Sprintf("Statements that reach the driver, BEGIN and COMMIT included, in %v from a dispatcher that has just sent all it had.", span),
		"database", "endpoints", "statements a second", "target")
	for _, e := range b.engines {
		var rates [2]series
		var turns []func() error
		for i, n := range sizes {
			load := workload{events: n / 10, bodyBytes: kib, endpoints: n / 10 * 10, tenants: n / 10, fanOut: true}
			turns = append(turns, func() error { return b.idleOnce(ctx, e, load, span, &rates[i]) })
		}
		if err := b.interleave(turns...); err != nil {
			return err
		}
		for i, n := range sizes {
			b.row(string(e), whole(n/10*10), figure("%.1f", rates[i].median()), atMost(rates[i].median(), 5))
		}
	}
	return nil
}

// idleOnce first gives every endpoint one event, so that what the store
// remembers of past work counts too.
func (b *bench) idleOnce(ctx context.Context, e engine, load workload, span time.Duration, rates *series) error {
	return withTrial(ctx, e, load, func(t *trial) error {
		var statements atomic.Int64
		pool, err := t.db.openCounting(&statements)
		if err != nil {
			return err
		}
		q, err := t.dispatcher(ctx, pool, nil)
		if err != nil {
			return err
		}
		defer q.close()
		if err := q.addEndpoints(ctx); err != nil {
			return err
		}
		if statements.Load() < int64(t.endpoints) {
			return errors.New("statements are getting past the counter")
		}
		if err := q.fill(ctx); err != nil {
			return err
		}
		return sending(ctx, q, func() error {
			if err := t.receiver.await(ctx, t.deliveries()); err != nil {
				return err
			}
			if err := sleep(ctx, span/4); err != nil { // for the last outcomes
				return err
			}
			before := statements.Load()
			took, err := b.timed(true, func() error { return sleep(ctx, span) })
			rates.add(float64(statements.Load()-before) / took.Seconds())
			return err
		})
	})
}
