// Package boltstore is a delivery.Store on bbolt, written against sealpost's
// public API alone. It shows what a store of one's own takes.
//
//	db, err := bolt.Open("webhooks.db", 0o600, nil)
//	store, err := boltstore.New(db)
//	d, err := delivery.New(delivery.Config{Store: store, Profile: delivery.Standard()})
//
// It is written to be read. Only the queue has an index: a claim visits every
// endpoint, and a list reads every delivery. It has none of the
// optional interfaces. It does not wake one dispatcher for another's writes, so
// publish through the one that runs.
package boltstore

import (
	"cmp"
	"context"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/sealpost/sealpost/delivery"
)

// A Store keeps deliveries in a bbolt file. bbolt runs one write at a time, so
// a transaction per call is all the locking that it needs.
type Store struct{ db *bolt.DB }

var _ delivery.Store = (*Store)(nil)

// New returns a store in db, which stays the caller's to close.
func New(db *bolt.DB) (*Store, error) {
	return &Store{db}, db.Update(func(tx *bolt.Tx) error {
		_, err := tx.CreateBucketIfNotExists([]byte(bucketName))
		return err
	})
}

// AddEndpoint implements [delivery.Store].
func (s *Store) AddEndpoint(ctx context.Context, name string, ep delivery.EndpointRecord, limit int) error {
	return s.write(ctx, name, func(tx *txn) error {
		if tx.endpoints.get(key(ep.Tenant, ep.ID)) != nil {
			return delivery.ErrExists
		}
		if len(tx.endpoints.all(key(ep.Tenant))) >= limit {
			return delivery.ErrTooManyEndpoints
		}
		tx.saveEndpoint(&endpoint{EndpointRecord: ep, Leases: map[int64]lease{}})
		return nil
	})
}

// UpdateEndpoint implements [delivery.Store].
func (s *Store) UpdateEndpoint(ctx context.Context, name, tenant, id string, update func(*delivery.EndpointRecord) error) error {
	return s.write(ctx, name, func(tx *txn) error {
		ep := tx.endpoints.get(key(tenant, id))
		if ep == nil {
			return delivery.ErrNotFound
		}
		if err := update(&ep.EndpointRecord); err != nil {
			return err
		}
		tx.saveEndpoint(ep)
		return nil
	})
}

// DeleteEndpoint implements [delivery.Store].
func (s *Store) DeleteEndpoint(ctx context.Context, name, tenant, id string, now time.Time) error {
	return s.write(ctx, name, func(tx *txn) error {
		if tx.endpoints.get(key(tenant, id)) == nil {
			return delivery.ErrNotFound
		}
		for _, w := range tx.queue.all(key(tenant, id)) {
			tx.setState(tx.items.get(number(w.ID)), delivery.Canceled, delivery.ReasonDeleted, now)
		}
		tx.endpoints.delete(key(tenant, id))
		return nil
	})
}

// Endpoints implements [delivery.Store].
func (s *Store) Endpoints(ctx context.Context, name string, q delivery.EndpointQuery) (found []delivery.EndpointRecord, err error) {
	prefixes := []string{""}
	if len(q.Tenants) > 0 {
		prefixes = nil
		for _, tenant := range slices.Sorted(slices.Values(q.Tenants)) {
			prefixes = append(prefixes, key(tenant))
		}
	}
	err = s.read(ctx, name, func(tx *txn) error {
		for _, prefix := range prefixes {
			for k, ep := range tx.endpoints.scan(prefix) {
				if k > key(q.AfterTenant, q.AfterID) && matches(q.ID, ep.ID) && matches(q.Paused, ep.Lane.Paused) {
					if found = append(found, ep.EndpointRecord); len(found) == q.Limit {
						return nil
					}
				}
			}
		}
		return nil
	})
	return found, err
}

// Enqueue implements [delivery.Store].
func (s *Store) Enqueue(ctx context.Context, name string, events []delivery.EventRecord) error {
	return s.write(ctx, name, func(tx *txn) error {
		for _, ev := range events {
			if tx.events.get(key(ev.Tenant, ev.ID)) != nil {
				continue
			}
			stored := event{Created: ev.Created, Body: ev.Body, Trace: ev.Trace}
			for _, target := range ev.Targets {
				if tx.endpoints.get(key(ev.Tenant, target.EndpointID)) == nil {
					continue
				}
				it := &item{Delivery: delivery.Delivery{
					ID: tx.next(), Tenant: ev.Tenant, EndpointID: target.EndpointID, EventID: ev.ID, Type: ev.Type,
					Sandbox: ev.Sandbox, Test: ev.Test != nil, Created: ev.Created, Expires: ev.Expires,
				}}
				result := cmp.Or(ev.Test, &delivery.Result{State: delivery.Pending, At: ev.Created})
				it.add(result.Attempt)
				tx.setState(it, result.State, result.Reason, result.At)
				stored.Deliveries = append(stored.Deliveries, it.ID)
			}
			tx.events.put(key(ev.Tenant, ev.ID), &stored)
		}
		return nil
	})
}

// Claim implements [delivery.Store].
func (s *Store) Claim(ctx context.Context, name string, c delivery.Claim) (claimed delivery.Claimed, err error) {
	err = s.write(ctx, name, func(tx *txn) error {
		endpoints := tx.endpoints.all("")
		slices.SortStableFunc(endpoints, func(a, b *endpoint) int { return cmp.Compare(a.Turn, b.Turn) })
		for _, ep := range endpoints {
			if ep.Lane.Paused || c.SkipSlow && ep.Lane.Slow || slices.Contains(c.SkipTenants, ep.Tenant) {
				continue
			}
			ready, next := tx.ready(ep, c.Now, c.Turn)
			if len(ready) > 0 {
				next = c.Now // an early Next is allowed, and the next claim finds the true one
				claimed.Leases = append(claimed.Leases, tx.lease(ep, &c, ready[:c.Grant(ep.Tenant, ep.Lane.Slow, len(ready))])...)
			}
			claimed.Next = earliest(claimed.Next, next)
		}
		return nil
	})
	return claimed, err
}

// ready returns up to n deliveries that an endpoint may lease now. If there are
// none, next is when to look again, or zero for never.
func (tx *txn) ready(ep *endpoint, now time.Time, n int) (ids []int64, next time.Time) {
	if ep.Lane.NotBefore.After(now) {
		return nil, ep.Lane.NotBefore
	}
	for id, l := range ep.Leases {
		if l.Until.After(now) {
			next = earliest(next, l.Until)
		} else {
			delete(ep.Leases, id)
		}
	}
	for _, w := range tx.queue.scan(key(ep.Tenant, ep.ID)) {
		if len(ids) >= min(n, ep.Lane.Cap-len(ep.Leases)) {
			break
		}
		if w.Due.After(now) {
			return ids, earliest(next, w.Due)
		}
		if _, leased := ep.Leases[w.ID]; !leased {
			ids = append(ids, w.ID)
		}
	}
	return ids, next
}

// lease gives an endpoint its turn.
func (tx *txn) lease(ep *endpoint, c *delivery.Claim, ids []int64) (leases []delivery.Lease) {
	for _, id := range ids {
		it := tx.items.get(number(id))
		ev := tx.events.get(key(it.Tenant, it.EventID))
		ep.Leases[id] = lease{Token: c.Token, Until: c.Until}
		leases = append(leases, delivery.Lease{
			Delivery: it.Delivery, Failures: it.Failures, Body: ev.Body, Trace: ev.Trace, Endpoint: ep.EndpointRecord,
		})
	}
	if len(ids) > 0 {
		ep.Turn = tx.next()
		tx.saveEndpoint(ep)
	}
	return leases
}

// Record implements [delivery.Store].
func (s *Store) Record(ctx context.Context, name string, reports []delivery.Report) error {
	return s.write(ctx, name, func(tx *txn) error {
		for _, report := range reports {
			ep := tx.endpoints.get(key(report.Tenant, report.EndpointID))
			if ep == nil {
				continue
			}
			var accepted []delivery.Result
			for _, r := range report.Results {
				if l, ok := ep.Leases[r.Delivery]; ok && l.Token == r.Token {
					delete(ep.Leases, r.Delivery)
					r.Overruled = l.Overruled
					accepted = append(accepted, r)
					tx.apply(&r)
				}
			}
			if len(accepted) > 0 {
				report.Update(&ep.Lane, accepted)
				tx.saveEndpoint(ep)
			}
		}
		return nil
	})
}

func (tx *txn) apply(r *delivery.Result) {
	it := tx.items.get(number(r.Delivery))
	if it == nil {
		return // canceled and purged in flight
	}
	if it.add(r.Attempt); r.Overruled {
		tx.items.put(number(it.ID), it)
		return
	}
	it.Failures = r.Failures
	tx.setState(it, r.State, r.Reason, r.At)
}

// Move implements [delivery.Store].
func (s *Store) Move(ctx context.Context, name string, m delivery.Move) (moved []int64, err error) {
	err = s.write(ctx, name, func(tx *txn) error {
		for _, id := range m.IDs {
			it := tx.items.get(number(id))
			if it == nil || !matches(m.From, it.State) {
				continue
			}
			ep := tx.endpoints.get(key(it.Tenant, it.EndpointID))
			if ep == nil {
				continue
			}
			if l, ok := ep.Leases[id]; ok {
				ep.Leases[id] = lease{Token: l.Token, Until: l.Until, Overruled: true}
				tx.saveEndpoint(ep)
			}
			it.Failures = 0
			tx.setState(it, m.To, m.Reason, m.At)
			moved = append(moved, id)
		}
		return nil
	})
	return moved, err
}

// Deliveries implements [delivery.Store].
func (s *Store) Deliveries(ctx context.Context, name string, q delivery.DeliveryQuery) (found []delivery.Delivery, err error) {
	err = s.read(ctx, name, func(tx *txn) error {
		for _, it := range tx.items.scan("") {
			if selects(&q, &it.Delivery) {
				found = append(found, it.Delivery)
			}
		}
		return nil
	})
	slices.SortFunc(found, func(a, b delivery.Delivery) int { return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(b.ID, a.ID)) })
	return found[:min(len(found), q.Limit)], err
}

func selects(q *delivery.DeliveryQuery, d *delivery.Delivery) bool {
	return matches(q.Tenant, d.Tenant) && matches(q.EndpointID, d.EndpointID) && matches(q.EventID, d.EventID) &&
		matches(q.Type, d.Type) && matches(q.State, d.State) &&
		!d.Created.Before(q.Since) && !d.Ended.Before(q.EndedSince) &&
		(q.Until.IsZero() || d.Created.Before(q.Until)) &&
		(q.BeforeCreated.IsZero() || cmp.Or(d.Created.Compare(q.BeforeCreated), cmp.Compare(d.ID, q.BeforeID)) < 0) &&
		(q.DueBy.IsZero() || !d.Due.After(q.DueBy)) &&
		(q.ExpiresBy.IsZero() || !d.Expires.IsZero() && !d.Expires.After(q.ExpiresBy))
}

// Delivery implements [delivery.Store].
func (s *Store) Delivery(ctx context.Context, name, tenant string, id int64) (detail delivery.Detail, err error) {
	err = s.read(ctx, name, func(tx *txn) error {
		it := tx.items.get(number(id))
		if it == nil || it.Tenant != tenant {
			return delivery.ErrNotFound
		}
		detail = delivery.Detail{Delivery: it.Delivery, Body: tx.events.get(key(tenant, it.EventID)).Body, History: it.History}
		return nil
	})
	return detail, err
}

// Purge implements [delivery.Store], with a transaction for every 500 events.
func (s *Store) Purge(ctx context.Context, name string, before time.Time) error {
	var old []string
	err := s.read(ctx, name, func(tx *txn) error {
		for k, ev := range tx.events.scan("") {
			if ev.Created.Before(before) {
				old = append(old, k)
			}
		}
		return nil
	})
	for step := range slices.Chunk(old, 500) {
		if err = s.write(ctx, name, func(tx *txn) error {
			for _, k := range step {
				tx.purge(k, before)
			}
			return nil
		}); err != nil {
			break
		}
	}
	return err
}

func (tx *txn) purge(eventKey string, before time.Time) {
	ev := tx.events.get(eventKey)
	if ev == nil || !ev.Created.Before(before) {
		return // it has been deleted, or published anew, since it was listed
	}
	kept := false
	for _, id := range ev.Deliveries {
		if it := tx.items.get(number(id)); it != nil && (it.State == delivery.Pending || !it.Ended.Before(before)) {
			kept = true
		} else {
			tx.items.delete(number(id))
		}
	}
	if !kept {
		tx.events.delete(eventKey)
	}
}

// DeleteTenant implements [delivery.Store].
func (s *Store) DeleteTenant(ctx context.Context, name, tenant string) error {
	return s.write(ctx, name, func(tx *txn) error {
		for _, ev := range tx.events.scan(key(tenant)) {
			for _, id := range ev.Deliveries {
				tx.items.delete(number(id))
			}
		}
		tx.events.delete(key(tenant))
		tx.queue.delete(key(tenant))
		tx.endpoints.delete(key(tenant))
		return nil
	})
}

// matches reports whether a value passes a query's field, whose zero selects all.
func matches[T comparable](want, have T) bool {
	var all T
	return want == all || want == have
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
