package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"maps"
	"slices"
	"time"

	"github.com/sealpost/sealpost/delivery"
)

const (
	wakeupBatch = 256
	// contendedWait is how soon to claim again when all that was due was locked
	// by another replica.
	contendedWait = 5 * time.Millisecond
)

// Claim implements [delivery.Store]. With nothing to do, it is one read.
func (s *Store) Claim(ctx context.Context, name string, req delivery.Claim) (delivery.Claimed, error) {
	var eligible where
	eligible.and(true, "l.name = ?", name)
	eligible.and(req.SkipSlow, "NOT l.slow")
	eligible.and(len(req.SkipTenants) > 0, "NOT (l.tenant = ANY(?))", s.dialect.strings(req.SkipTenants))

	// Right after a publish there is work, so looking first would only delay it.
	now, anyDue, woken := micros(req.Now), true, true
	if !s.enqueued.Swap(false) {
		next := req.Now.Add(s.poll)
		var due, wakeup sql.NullInt64
		if err := s.use(ctx, func(c *conn) error {
			return c.query(into(&due, &wakeup), `SELECT `+firstDue(eligible)+`, (SELECT id FROM sealpost_wakeups WHERE name = ? ORDER BY id LIMIT 1)`,
				slices.Concat(eligible.args, []any{micros(next), name})...)
		}); err != nil {
			return delivery.Claimed{}, err
		}
		if anyDue, woken = due.Valid && due.Int64 <= now, wakeup.Valid; !anyDue && !woken {
			if due.Valid {
				next = time.UnixMicro(due.Int64)
			}
			return delivery.Claimed{Next: next}, nil
		}
	}

	var cl *claim
	if err := s.write(ctx, func(c *conn) error {
		cl = &claim{conn: c, name: name, req: &req, now: now, eligible: eligible, more: anyDue, lanes: map[int64]*lane{}}
		if woken {
			if err := cl.wake(); err != nil {
				return err
			}
		}
		return cl.lease()
	}); err != nil {
		return delivery.Claimed{}, err
	}
	claimed := delivery.Claimed{Leases: cl.leases, Next: req.Now}
	if len(cl.lanes) == 0 && !cl.discarded {
		claimed.Next = req.Now.Add(contendedWait)
	}
	return claimed, nil
}

// firstDue selects when the first eligible lane is due, if that is by a last parameter.
func firstDue(eligible where) string {
	return `(SELECT l.due FROM sealpost_lanes AS l` + eligible.String() + ` AND l.due <= ? ORDER BY l.due LIMIT 1)`
}

// A claim is the transaction of one call to Claim. It never waits for a row.
type claim struct {
	*conn
	name     string
	req      *delivery.Claim
	now      int64
	eligible where

	lanes     map[int64]*lane // all that it has locked
	ready     []*lane         // those of them that await their turn
	more      bool            // the table may hold more that are due
	refused   bool            // Grant has run short
	discarded bool            // it dropped wake-ups for deleted endpoints
	leases    []delivery.Lease
	events    []int64 // of each lease
}

// wake passes wake-ups on to their lanes.
func (c *claim) wake() error {
	w := wakeup{}
	if err := c.query(func(r *sql.Rows) error {
		var entries sql.RawBytes
		if err := r.Scan(&entries, &c.more); err != nil {
			return err
		}
		return w.decode(entries)
	}, c.dialect.takeWakeups+` RETURNING lanes, `+firstDue(c.eligible)+` IS NOT NULL`,
		slices.Concat([]any{c.name, c.name, wakeupBatch}, c.eligible.args, []any{c.now})...); err != nil || len(w) == 0 {
		return err
	}
	lanes, err := c.lock(` WHERE l.id = ANY(?) AND e.lane = l.id`, c.dialect.ints(w.lanes()))
	if err != nil {
		return err
	}
	keys := map[orderKey]bool{}
	for k, due := range w {
		if l := c.lanes[k.lane]; l != nil {
			if l.expect(due); k.key != "" {
				keys[k] = true
			}
			delete(w, k)
		}
	}
	if err := c.release(c.lanes, keys); err != nil {
		return err
	}
	c.admit(lanes)
	if len(w) == 0 {
		return nil
	}

	// The rest are deleted, or locked by another replica and left for later.
	var locked []int64
	if err := c.query(appending(&locked), `SELECT id FROM sealpost_lanes WHERE id = ANY(?)`, c.dialect.ints(w.lanes())); err != nil {
		return err
	}
	if c.discarded = len(locked) == 0; c.discarded {
		return nil
	}
	maps.DeleteFunc(w, func(k orderKey, _ int64) bool { return !slices.Contains(locked, k.lane) })
	return c.exec(`INSERT INTO sealpost_wakeups (name, lanes) VALUES (?, ?)`, c.name, w.encode())
}

// lock takes the selected lanes that no other transaction has, with their endpoints.
func (c *claim) lock(selection string, args ...any) (lanes []*lane, err error) {
	err = c.query(scanLanes(&lanes, true), `SELECT `+laneColumns+`, e.id, e.settings
		FROM sealpost_lanes AS l CROSS JOIN sealpost_endpoints AS e`+selection+` FOR UPDATE OF l SKIP LOCKED`, args...)
	for _, l := range lanes {
		c.lanes[l.id] = l
	}
	return lanes, err
}

// admit lines up those of some newly locked lanes that can be served.
func (c *claim) admit(lanes []*lane) {
	for _, l := range lanes {
		l.catchUp(c.now)
		if l.due() <= c.now && (!c.req.SkipSlow || !l.ep.Lane.Slow) && !slices.Contains(c.req.SkipTenants, l.ep.Tenant) {
			c.ready = append(c.ready, l)
		}
	}
	slices.SortStableFunc(c.ready, func(a, b *lane) int { return cmp.Compare(a.due(), b.due()) })
}

// lease serves lanes in two rounds. How many it takes to fill the claim is a
// guess, and the second round corrects it by what the first yielded.
func (c *claim) lease() error {
	n := min(c.req.Limit, max(c.req.Limit/min(8, max(c.req.Turn, 1)), 16))
	if err := c.round(n); err != nil {
		return err
	}
	if got := len(c.leases); got < c.req.Limit*3/4 && !c.refused {
		if err := c.round(min((c.req.Limit-got)*n/max(got, 1)+1, c.req.Limit-got)); err != nil {
			return err
		}
	}
	return c.complete()
}

// A head is a row at the front of a lane's queue.
type head struct {
	delivery, event, due int64
	attempts, failures   int
	ordered              bool
}

// round gives a turn to the n lanes that have waited longest.
func (c *claim) round(n int) error {
	if c.more {
		w := where{slices.Clone(c.eligible.conditions), slices.Clone(c.eligible.args)}
		w.and(true, "l.due <= ? AND e.lane = l.id", c.now)
		w.and(len(c.lanes) > 0, "NOT (l.id = ANY(?))", c.dialect.ints(slices.Collect(maps.Keys(c.lanes))))
		lanes, err := c.lock(w.String()+` ORDER BY l.due LIMIT ? + 0`, append(w.args, n)...)
		if err != nil {
			return err
		}
		c.more = len(lanes) == n
		c.admit(lanes)
	}
	n = min(n, len(c.ready))
	serving := c.ready[:n]
	c.ready = c.ready[n:]

	wanted := make([][]any, len(serving))
	for i, l := range serving {
		rows := c.room(l) + 1 // the one more tells when the lane is next due
		for _, lease := range l.leases {
			if lease.due >= l.head {
				rows++
			}
		}
		wanted[i] = []any{l.id, l.head, rows}
	}
	c.leases = slices.Grow(c.leases, min(c.req.Limit, 8*n))
	heads := make(map[int64][]head, len(serving))
	var (
		id int64
		h  head
	)
	dest := []any{&id, &h.delivery, &h.event, &h.due, &h.attempts, &h.failures, &h.ordered}
	if err := c.run(step{statement: c.dialect.readHeads, rows: wanted, scan: func(r *sql.Rows) error {
		err := r.Scan(dest...)
		if err == nil && c.lanes[id].leaseOf(h.delivery) < 0 {
			heads[id] = append(heads[id], h)
		}
		return err
	}}); err != nil {
		return err
	}
	for _, l := range serving {
		c.serve(l, heads[l.id])
	}
	return nil
}

func (c *claim) room(l *lane) int {
	return max(min(l.ep.Lane.Cap-len(l.leases), c.req.Turn, c.req.Limit), 0)
}

// serve leases what is granted of a lane's first unleased rows.
func (c *claim) serve(l *lane, heads []head) {
	offered := 0
	for offered < min(c.room(l), len(heads)) && heads[offered].due <= c.now {
		offered++
	}
	granted := 0
	if offered > 0 {
		granted = c.req.Grant(l.ep.Tenant, l.ep.Lane.Slow, offered)
		c.refused = c.refused || granted < offered
	}
	for _, h := range heads[:granted] {
		x := lease{delivery: h.delivery, token: c.req.Token, until: micros(c.req.Until), due: h.due}
		if h.ordered {
			x.flags = ordered
		}
		l.leases, l.turn, l.dirty = append(l.leases, x), c.now, true
		c.events = append(c.events, h.event)
		c.leases = append(c.leases, delivery.Lease{Failures: h.failures, Endpoint: l.ep, Delivery: delivery.Delivery{
			ID: h.delivery, Tenant: l.ep.Tenant, EndpointID: l.ep.ID,
			State: delivery.Pending, Due: fromMicros(h.due), Attempts: h.attempts,
		}})
	}
	next := never
	if granted < len(heads) {
		next = heads[granted].due
	}
	l.head, l.dirty = next, l.dirty || next != l.head
}

// complete stores the leases, and reads their events. Deliveries of one event
// share its body.
func (c *claim) complete() error {
	type event struct {
		id, kind, trace  string
		sandbox          bool
		created, expires int64
		body             []byte
	}
	var (
		seq int64
		ev  event
	)
	events := make(map[int64]event, len(c.events))
	dest := []any{&seq, &ev.id, &ev.kind, &ev.sandbox, &ev.created, &ev.expires, &ev.trace, &ev.body}
	if err := c.run(c.saving(c.lanes), step{
		statement: `SELECT seq, id, type, sandbox, created, expires, trace, body FROM sealpost_events WHERE seq = ANY(?)`,
		ids:       c.events,
		scan: func(r *sql.Rows) error {
			err := r.Scan(dest...)
			events[seq] = ev
			return err
		},
	}); err != nil {
		return err
	}
	for i := range c.leases {
		l, ev := &c.leases[i], events[c.events[i]]
		d := &l.Delivery
		d.EventID, d.Type, d.Sandbox, d.Created, d.Expires = ev.id, ev.kind, ev.sandbox, fromMicros(ev.created), fromMicros(ev.expires)
		l.Body, l.Trace = ev.body, ev.trace
	}
	return nil
}
