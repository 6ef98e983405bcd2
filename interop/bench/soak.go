package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sealpost/sealpost/delivery"
)

const (
	soakIntervals = 20
	// queueTables matches the tables that change as deliveries flow, as opposed
	// to the history.
	queueTables = `^sealpost_(queue|lanes|wakeups)$`
)

func soak(ctx context.Context, b *bench) error {
	length := cmp.Or(b.soak, b.span(20*time.Minute))
	perInterval := max(int(length.Seconds()*float64(b.soakRate))/soakIntervals, 1)
	load := hundred(soakIntervals * perInterval)
	// Short enough that most of the run also deletes as much as it adds.
	retention := max(length/4, time.Minute)
	c := sealpostWith(func(c *delivery.Config) { c.Profile.Retention = retention })

	b.rounds = 1
	b.table(fmt.Sprintf("%s events a second are published, one to a call, to %d endpoints for %v, with a retention of %v. "+
		"An interval ends when its last event has arrived. Queue rows are the most pending deliveries at any of its %d looks. "+
		"Sizes include indexes and dead rows.", whole(b.soakRate), load.endpoints, length, retention, queueLooks),
		"after", "delivered a second", "p50", "p99", "queue rows", "queue tables", "all tables")
	var rates, sizes series
	err := c.try(ctx, postgres, load, func(t *trial, q queue) error {
		s := newStream(t, q, b.soakRate)
		_, err := b.timed(true, func() error {
			return sending(ctx, q, func() error {
				start := time.Now()
				for range soakIntervals {
					in, err := soakOnce(ctx, s, perInterval, length/soakIntervals)
					if err != nil {
						return err
					}
					rates.add(in.rate)
					sizes.add(in.queueBytes)
					b.row(time.Since(start).Round(time.Second).String(), whole(in.rate), millis(in.waits.median()), millis(in.waits.quantile(0.99)),
						whole(in.rows), megabytes(in.queueBytes), megabytes(in.allBytes))
				}
				return nil
			})
		})
		if err != nil {
			return err
		}
		return expectPending(ctx, q, 0)
	})
	if err != nil {
		return err
	}

	const quarter = soakIntervals / 4
	kept := rates[3*quarter:].median() / rates[:quarter].median()
	grown := slices.Max(sizes[2*quarter:]) / slices.Max(sizes[:2*quarter])
	b.printf("\n")
	b.table("Over the whole run:", "figure", "ratio", "target")
	b.row("median rate, last quarter ÷ first", times(kept), atLeast(kept, 0.98))
	b.row("largest size of the queue tables, second half ÷ first", times(grown), atMost(grown, 1.5))
	return nil
}

const queueLooks = 10

type interval struct {
	rate                 float64
	waits                series
	rows                 int
	queueBytes, allBytes float64
}

func soakOnce(ctx context.Context, s *stream, events int, length time.Duration) (in interval, err error) {
	g, looking := errgroup.WithContext(ctx)
	g.Go(func() error {
		for range queueLooks {
			rows, err := s.queue.pending(looking)
			if err != nil {
				return err
			}
			in.rows = max(in.rows, rows)
			if err := sleep(looking, length/(queueLooks+1)); err != nil {
				return err
			}
		}
		return nil
	})
	g.Go(func() (err error) {
		start := time.Now()
		in.waits, err = s.send(looking, events)
		in.rate = float64(events) / time.Since(start).Seconds()
		return err
	})
	if err := g.Wait(); err != nil {
		return in, err
	}
	if in.queueBytes, err = s.trial.db.tableSize(ctx, queueTables); err != nil {
		return in, err
	}
	in.allBytes, err = s.trial.db.size(ctx)
	return in, err
}
