package main

import (
	"context"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

func publish(ctx context.Context, b *bench) error {
	span := b.span(time.Second)
	b.table(fmt.Sprintf("Events stored a second, one to a call, for %v, with nothing being sent. The ratio is to the faster River.", span),
		"database", "goroutines", "sealpost", tunedRiver.name, defaultRiver.name, "÷ River", "target")
	contenders := append([]contender{sealpost}, b.rivers(tunedRiver, defaultRiver)...)
	for _, e := range b.engines {
		var alone, together [3]series
		var turns []func() error
		for i, c := range contenders {
			turns = append(turns, func() error { return b.publishOnce(ctx, c, e, span, &alone[i], &together[i]) })
		}
		if err := b.interleave(turns...); err != nil {
			return err
		}
		row := func(goroutines int, rates [3]series, target float64) {
			ours, tuned, plain := rates[0].median(), rates[1].median(), rates[2].median()
			ratio := ours / math.Max(tuned, plain)
			b.row(string(e), whole(goroutines), whole(ours), whole(tuned), whole(plain), times(ratio), atLeast(ratio, target))
		}
		row(1, alone, 1)
		row(poolSize, together, 5)
	}
	return nil
}

func (b *bench) publishOnce(ctx context.Context, c contender, e engine, span time.Duration, alone, together *series) error {
	return c.try(ctx, e, hundred(b.count(drainEvents, 8)), func(_ *trial, q queue) error {
		var published atomic.Int64
		publishFor := func(span time.Duration, goroutines int) error {
			var g errgroup.Group
			end := time.Now().Add(span)
			for range goroutines {
				g.Go(func() (err error) {
					for more := true; more; more = err == nil && time.Now().Before(end) {
						err = q.publish(ctx, int(published.Add(1)))
					}
					return err
				})
			}
			return g.Wait()
		}
		rate := func(goroutines int, rates *series) error {
			// The warm-up opens connections and prepares statements.
			if err := publishFor(span/4, goroutines); err != nil {
				return err
			}
			before := published.Load()
			took, err := b.timed(c.ours, func() error { return publishFor(span, goroutines) })
			rates.add(float64(published.Load()-before) / took.Seconds())
			return err
		}
		if err := rate(1, alone); err != nil {
			return err
		}
		if err := rate(poolSize, together); err != nil {
			return err
		}
		return expectPending(ctx, q, int(published.Load()))
	})
}
