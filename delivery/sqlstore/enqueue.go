package sqlstore

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/sealpost/sealpost/delivery"
)

// Enqueue implements [delivery.Store].
func (s *Store) Enqueue(ctx context.Context, name string, events []delivery.EventRecord) error {
	run := s.write
	if s.dialect == &postgres && !slices.ContainsFunc(events, isTest) {
		run = s.use // one statement is atomic by itself
	}
	err := run(ctx, func(c *conn) error { return c.enqueue(name, events) })
	s.enqueued.Store(err == nil)
	return err
}

func isTest(ev delivery.EventRecord) bool { return ev.Test != nil }

func (c *conn) enqueue(name string, events []delivery.EventRecord) error {
	if len(events) == 0 {
		return nil
	}
	if err := c.dialect.enqueue(c, name, events); err != nil {
		return err
	}
	// A test event's delivery ends before any other transaction sees it.
	for i := range events {
		ev := &events[i]
		if ev.Test == nil {
			continue
		}
		var ids []int64
		if err := c.query(appending(&ids), `
			SELECT d.id FROM sealpost_events AS e CROSS JOIN sealpost_deliveries AS d
			WHERE e.name = ? AND e.tenant = ? AND e.id = ? AND e.test AND d.event = e.seq
				AND NOT EXISTS (SELECT 1 FROM sealpost_attempts WHERE delivery = d.id)`, name, ev.Tenant, ev.ID); err != nil {
			return err
		}
		var w writes
		for _, id := range ids {
			result := *ev.Test
			result.Delivery = id
			w.add(&result)
		}
		if err := w.apply(c); err != nil {
			return err
		}
	}
	return nil
}

// A wakeup says which lanes a commit added deliveries to, and the earliest that
// is due in each line. It is one row, committed with the deliveries. The next
// claim passes it on to the lanes, under their locks, so a publisher need not
// take those locks, and no wake-up can be lost between the two.
type wakeup map[orderKey]int64

func newWakeup(name string, events []delivery.EventRecord) wakeup {
	w := wakeup{}
	for i := range events {
		for _, t := range events[i].Targets {
			w.add(orderKey{laneID(name, events[i].Tenant, t.EndpointID), t.OrderKey}, micros(events[i].Created))
		}
	}
	return w
}

func (w wakeup) add(k orderKey, due int64) {
	if earliest, ok := w[k]; !ok || due < earliest {
		w[k] = due
	}
}

func (w wakeup) lanes() []int64 {
	lanes := make([]int64, 0, len(w))
	for k := range w {
		lanes = append(lanes, k.lane)
	}
	slices.Sort(lanes)
	return slices.Compact(lanes)
}

// encode writes, for each entry, the lane, the due time and the key's length as
// little-endian 64-bit integers, and then the key.
func (w wakeup) encode() []byte {
	b := make([]byte, 0, 24*len(w))
	for k, due := range w {
		b, _ = binary.Append(b, binary.LittleEndian, []int64{k.lane, due, int64(len(k.key))})
		b = append(b, k.key...)
	}
	return b
}

// decode adds a row's entries.
func (w wakeup) decode(b []byte) error {
	for len(b) > 0 {
		var n [3]int64
		size, err := binary.Decode(b, binary.LittleEndian, n[:])
		if b = b[size:]; err != nil || n[2] < 0 || n[2] > int64(len(b)) {
			return errors.New("sqlstore: a row of the wakeups table is damaged")
		}
		w.add(orderKey{n[0], string(b[:n[2]])}, n[1])
		b = b[n[2]:]
	}
	return nil
}
