package sqlstore

import (
	"context"
	"slices"

	"github.com/sealpost/sealpost/delivery"
)

// Record implements [delivery.Store].
func (s *Store) Record(ctx context.Context, name string, reports []delivery.Report) error {
	ids := make([]int64, len(reports))
	for i, report := range reports {
		ids[i] = laneID(name, report.Tenant, report.EndpointID)
	}
	return s.write(ctx, func(c *conn) error {
		lanes, err := c.lockLanes(ids)
		if err != nil {
			return err
		}
		var w writes
		for i, report := range reports {
			if l := lanes[ids[i]]; l != nil {
				if accepted := w.accept(l, report.Results); len(accepted) > 0 {
					report.Update(&l.ep.Lane, accepted)
				}
			}
		}
		if len(w.endedInOrder) == 0 {
			return w.apply(c, c.saving(lanes))
		}
		if err := w.apply(c); err != nil {
			return err
		}
		if err := c.releaseAfter(lanes, w.endedInOrder); err != nil {
			return err
		}
		return c.run(c.saving(lanes))
	})
}

// writes gathers what a batch of results does to the tables.
type writes struct {
	attempts, retries, endings [][]any
	dequeued                   []int64
	endedInOrder               []int64 // the dequeued that have an order key
	recounted                  []int64 // overruled, with an attempt
}

// accept ends the leases that the results hold, and returns those results.
func (w *writes) accept(l *lane, results []delivery.Result) []delivery.Result {
	accepted := make([]delivery.Result, 0, len(results))
	for _, r := range results {
		i := l.leaseOf(r.Delivery)
		if i < 0 || l.leases[i].token != r.Token {
			continue
		}
		lease := l.leases[i]
		l.leases, l.dirty = slices.Delete(l.leases, i, i+1), true
		r.Overruled = lease.flags&overruled != 0
		switch {
		case r.Overruled:
			l.expect(lease.due)
		case r.State == delivery.Pending:
			l.expect(micros(r.At))
		case lease.flags&ordered != 0:
			w.endedInOrder = append(w.endedInOrder, r.Delivery)
		}
		w.add(&r)
		accepted = append(accepted, r)
	}
	return accepted
}

func (w *writes) add(r *delivery.Result) {
	number := 0
	if a := r.Attempt; a != nil {
		number = a.Number
		ended := a.Started.Add(a.Duration)
		if r.State == delivery.Succeeded {
			ended = r.At
		}
		w.attempts = append(w.attempts, []any{
			r.Delivery, a.Number, micros(a.Started), micros(ended), int64(a.Duration), a.Status, string(a.Outcome), a.Error, a.Response,
		})
	}
	switch {
	case r.Overruled:
		w.recounted = append(w.recounted, r.Delivery)
	case r.State == delivery.Pending:
		w.retries = append(w.retries, []any{micros(r.At), number, r.Failures, r.Delivery})
	case r.State == delivery.Succeeded && r.Attempt != nil:
		w.dequeued = append(w.dequeued, r.Delivery)
	default:
		w.end(r.Delivery, r.State, r.Reason, micros(r.At))
	}
}

func (w *writes) end(id int64, state delivery.State, reason delivery.Reason, at int64) {
	w.dequeued = append(w.dequeued, id)
	w.endings = append(w.endings, []any{string(state), string(reason), at, id})
}

// apply makes the writes, and any others that can go with them.
func (w *writes) apply(c *conn, others ...step) error {
	if err := c.run(append(others,
		step{statement: c.dialect.addAttempts, rows: w.attempts},
		step{statement: c.dialect.reschedule, rows: w.retries},
		step{statement: c.dialect.endDeliveries, rows: w.endings},
		step{statement: `DELETE FROM sealpost_queue WHERE delivery = ANY(?)`, ids: w.dequeued},
	)...); err != nil {
		return err
	}
	return c.execFor(w.recounted, `
		UPDATE sealpost_queue AS q
		SET attempts = (SELECT coalesce(max(number), 0) FROM sealpost_attempts WHERE delivery = q.delivery)
		WHERE delivery = ANY(?)`)
}
