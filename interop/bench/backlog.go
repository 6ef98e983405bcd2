package main

import (
	"context"
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync"
	"time"
)

// backlogWidth is how many endpoints a tenant has. Each event goes to them all,
// which makes a million deliveries quick to set up.
const backlogWidth = 10

func backlog(ctx context.Context, b *bench) error {
	tenants := b.count(1000, 1)
	small := workload{events: 10 * tenants, bodyBytes: kib, endpoints: backlogWidth * tenants, tenants: tenants, fanOut: true}
	large := small
	large.events *= 10
	loads := []workload{small, large}
	b.table(fmt.Sprintf("Deliveries a second over %s endpoints, %d to a tenant, each event going to all %[2]d. "+
		"The heap is the most that was live after any collection, less what was live before the dispatcher was made.", whole(small.endpoints), backlogWidth),
		"database", "queued", "timed", "rate", "live heap", "times slower", "target", "heap target, MB", "heap ÷ first row", "target")
	for _, e := range b.engines {
		var rates, heaps [2]series
		var timed [2]int
		var turns []func() error
		for i, load := range loads {
			if timed[i] = small.deliveries(); b.wholeBacklog {
				timed[i] = load.deliveries()
			}
			turns = append(turns, func() error { return b.backlogOnce(ctx, e, load, timed[i], &rates[i], &heaps[i]) })
		}
		if err := b.interleave(turns...); err != nil {
			return err
		}
		for i, load := range loads {
			rate, heap := rates[i].median(), heaps[i].median()
			cells := []string{string(e), whole(load.deliveries()), whole(timed[i]), whole(rate), megabytes(heap), "", "", atMost(heap/1e6, 100), "", ""}
			if i > 0 {
				slower, growth := rates[0].median()/rate, heap/heaps[0].median()
				cells[5], cells[6] = times(slower), atMost(slower, 1.5)
				cells[8], cells[9] = times(growth), atMost(growth, 1.25) // "not growing", with room for a peak's noise
			}
			b.row(cells...)
		}
	}
	return nil
}

// backlogOnce times the first n deliveries of a backlog, on a dispatcher and a
// pool that took no part in filling it.
func (b *bench) backlogOnce(ctx context.Context, e engine, load workload, n int, rates, heaps *series) error {
	return withTrial(ctx, e, load, func(t *trial) error {
		filler, err := sealpost.open(ctx, t)
		if err != nil {
			return err
		}
		err = filler.fill(ctx)
		if filler.close(); err != nil {
			return err
		}

		runtime.GC()
		runtime.GC() // the second empties the sync.Pools
		harness := liveHeap()
		q, err := t.dispatcher(ctx, nil, nil)
		if err != nil {
			return err
		}
		defer q.close()
		var peak float64
		took, err := b.timed(true, func() (err error) {
			peak = peakHeap(func() {
				err = sending(ctx, q, func() error { return t.receiver.await(ctx, n) })
			})
			return err
		})
		if err != nil {
			return err
		}
		arrived := int(t.receiver.arrived.Load())
		rates.add(float64(arrived) / took.Seconds())
		heaps.add(peak - harness)
		return expectPending(ctx, q, t.deliveries()-arrived)
	})
}

// liveHeap is the bytes that the latest collection found in use.
func liveHeap() float64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return float64(sample[0].Value.Uint64())
}

// peakHeap watches the live heap while f runs. It forces no collection.
func peakHeap(f func()) (peak float64) {
	watching, stop := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() {
		for ok := true; ok; ok = sleep(watching, 10*time.Millisecond) == nil {
			peak = max(peak, liveHeap())
		}
	})
	f()
	stop()
	wg.Wait()
	return peak
}
