package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// A trial is one contender's turn at a workload, with a database and a receiver
// of its own.
type trial struct {
	workload
	db       *database // nil for the ceiling
	receiver *receiver
	pad      string
}

func newTrial(load workload) (*trial, error) {
	r, err := newReceiver(load)
	return &trial{workload: load, receiver: r, pad: load.padding()}, err
}

func withTrial(ctx context.Context, e engine, load workload, f func(*trial) error) error {
	return withDatabase(ctx, e, func(db *database) error {
		t, err := newTrial(load)
		if err != nil {
			return err
		}
		defer t.receiver.server.Close()
		t.db = db
		return f(t)
	})
}

// A queue is a contender, set up for a trial.
type queue interface {
	// publish stores one event durably.
	publish(ctx context.Context, seq int) error
	// fill stores all of the trial's events, as quickly as it can.
	fill(ctx context.Context) error
	// start begins sending. Stop returns once the outcomes of all the requests
	// made are stored.
	start(ctx context.Context) (stop func() error, err error)
	// pending counts the stored deliveries that have not succeeded.
	pending(ctx context.Context) (int, error)
	close()
}

// A contender is a way to send webhooks from a database.
type contender struct {
	name string
	ours bool
	open func(context.Context, *trial) (queue, error)
}

// try sets a contender up for f.
func (c contender) try(ctx context.Context, e engine, load workload, f func(*trial, queue) error) error {
	err := withTrial(ctx, e, load, func(t *trial) error {
		q, err := c.open(ctx, t)
		if err != nil {
			return err
		}
		defer q.close()
		return f(t, q)
	})
	if err != nil {
		return fmt.Errorf("%s on %s: %w", c.name, e, err)
	}
	return nil
}

// sending runs f while q sends.
func sending(ctx context.Context, q queue, f func() error) error {
	stop, err := q.start(ctx)
	if err != nil {
		return err
	}
	err = f()
	return errors.Join(err, stop())
}

func expectPending(ctx context.Context, q queue, want int) error {
	got, err := q.pending(ctx)
	if err == nil && got != want {
		err = fmt.Errorf("the database holds %d deliveries that have not succeeded, not %d", got, want)
	}
	return err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// each calls f for 0 to n-1, from several goroutines, until one fails.
func each(ctx context.Context, n, goroutines int, f func(ctx context.Context, i int) error) error {
	g, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range goroutines {
		g.Go(func() error {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				if err := f(ctx, i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return g.Wait()
}
