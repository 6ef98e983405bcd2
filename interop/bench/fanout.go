package main

import (
	"context"
	"fmt"
	"math"
)

// fanOut finds how many copies of a body are kept from how much more the
// database grows for large bodies than for small ones. The rows' own size is the
// same for both, and cancels out.
func fanOut(ctx context.Context, b *bench) error {
	small := workload{events: b.count(30, 1), bodyBytes: kib, endpoints: 100, tenants: 1, fanOut: true}
	large := small
	large.bodyBytes = 256 * kib
	b.table(fmt.Sprintf("How much the database grows when %d events each go to %d endpoints, and are delivered. "+
		"Copies are the extra growth over the bodies' extra bytes.", small.events, small.endpoints),
		"database", "1 KiB bodies", "256 KiB bodies", "copies of a body", "target")
	for _, e := range b.engines {
		var less, more series
		err := b.interleave(
			func() error { return growth(ctx, e, small, &less) },
			func() error { return growth(ctx, e, large, &more) },
		)
		if err != nil {
			return err
		}
		copies := (more.median() - less.median()) / float64(small.events*(large.bodyBytes-small.bodyBytes))
		b.row(string(e), megabytes(less.median()), megabytes(more.median()), figure("%.2f", copies),
			verdict(copies, math.Round(copies) == 1, "%g", 1))
	}
	return nil
}

func growth(ctx context.Context, e engine, load workload, bytes *series) error {
	return sealpost.try(ctx, e, load, func(t *trial, q queue) error {
		before, err := t.db.size(ctx)
		if err != nil {
			return err
		}
		if err := q.fill(ctx); err != nil {
			return err
		}
		if err := sending(ctx, q, func() error { return t.receiver.await(ctx, t.deliveries()) }); err != nil {
			return err
		}
		after, err := t.db.size(ctx)
		if err != nil {
			return err
		}
		bytes.add(after - before)
		return expectPending(ctx, q, 0)
	})
}
