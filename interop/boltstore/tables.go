package boltstore

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/sealpost/sealpost/delivery"
)

const bucketName = "sealpost"

// A txn is one transaction on the tables of one dispatcher's name.
type txn struct {
	bucket *bolt.Bucket
	err    error // the first; it rolls the transaction back

	endpoints table[endpoint] // by tenant and id
	events    table[event]    // by tenant and id
	items     table[item]     // by id
	queue     table[waiting]  // by tenant, endpoint, due time and id
}

type endpoint struct {
	delivery.EndpointRecord
	Turn   int64           // the lowest goes first
	Leases map[int64]lease // by delivery
}

type lease struct {
	Token     int64
	Until     time.Time
	Overruled bool
}

type event struct {
	Created    time.Time
	Body       []byte
	Trace      string
	Deliveries []int64
}

// An item is a delivery.
type item struct {
	delivery.Delivery
	Failures int
	History  []delivery.Attempt
}

// A waiting stands for a pending delivery, leased or not.
type waiting struct {
	ID  int64
	Due time.Time
}

func (it *item) add(a *delivery.Attempt) {
	if a != nil {
		it.History, it.Attempts, it.Last = append(it.History, *a), a.Number, *a
		it.Last.Response = nil
	}
}

// setState saves a delivery, and keeps the queue in step with it.
func (tx *txn) setState(it *item, state delivery.State, reason delivery.Reason, at time.Time) {
	place := func() string { return key(it.Tenant, it.EndpointID) + number(it.Due.UnixMicro()) + number(it.ID) }
	tx.queue.delete(place())
	it.State, it.Reason, it.Due, it.Ended = state, reason, time.Time{}, at
	if state == delivery.Pending {
		it.Due, it.Ended = at, time.Time{}
		tx.queue.put(place(), &waiting{it.ID, at})
	}
	tx.items.put(number(it.ID), it)
}

func (tx *txn) saveEndpoint(ep *endpoint) { tx.endpoints.put(key(ep.Tenant, ep.ID), ep) }

// next numbers deliveries and turns.
func (tx *txn) next() int64 {
	n, err := tx.bucket.NextSequence()
	tx.err = cmp.Or(tx.err, err)
	return int64(n)
}

func (s *Store) write(ctx context.Context, name string, f func(*txn) error) error {
	return s.db.Update(func(tx *bolt.Tx) error { return run(ctx, tx, name, f) })
}

func (s *Store) read(ctx context.Context, name string, f func(*txn) error) error {
	return s.db.View(func(tx *bolt.Tx) error { return run(ctx, tx, name, f) })
}

func run(ctx context.Context, raw *bolt.Tx, name string, f func(*txn) error) error {
	tx := &txn{bucket: raw.Bucket([]byte(bucketName))}
	tx.endpoints, tx.events = table[endpoint]{tx, key(name, "endpoints")}, table[event]{tx, key(name, "events")}
	tx.items, tx.queue = table[item]{tx, key(name, "items")}, table[waiting]{tx, key(name, "queue")}
	err := f(tx)
	return cmp.Or(tx.err, err, ctx.Err())
}

// key ends each part with a NUL, which no name or id holds. Keys then sort as
// their parts do, and one is a prefix only of those that add whole parts to it.
func key(parts ...string) string { return strings.Join(parts, "\x00") + "\x00" }

// number is a key that sorts as n does, if n is not negative.
func number(n int64) string { return fmt.Sprintf("%016x\x00", n) }

// A table is the JSON values under a prefix of the bucket's keys.
type table[T any] struct {
	tx     *txn
	prefix string
}

// scan yields the keys that start with a prefix, in order, and their values.
func (t table[T]) scan(prefix string) iter.Seq2[string, *T] {
	return func(yield func(string, *T) bool) {
		c, start := t.tx.bucket.Cursor(), []byte(t.prefix+prefix)
		for k, text := c.Seek(start); bytes.HasPrefix(k, start); k, text = c.Next() {
			v := new(T)
			if t.tx.err = cmp.Or(t.tx.err, json.Unmarshal(text, v)); !yield(string(k[len(t.prefix):]), v) {
				return
			}
		}
	}
}

// all is scan for a caller that writes as it goes, which would upset a cursor.
func (t table[T]) all(prefix string) (values []*T) {
	for _, v := range t.scan(prefix) {
		values = append(values, v)
	}
	return values
}

// get returns nil if there is no such key.
func (t table[T]) get(key string) *T {
	for _, v := range t.scan(key) {
		return v
	}
	return nil
}

func (t table[T]) put(key string, v *T) {
	text, err := json.Marshal(v)
	t.tx.err = cmp.Or(t.tx.err, err, t.tx.bucket.Put([]byte(t.prefix+key), text))
}

// delete removes the keys that start with a prefix.
func (t table[T]) delete(prefix string) {
	c, start := t.tx.bucket.Cursor(), []byte(t.prefix+prefix)
	for k, _ := c.Seek(start); t.tx.err == nil && bytes.HasPrefix(k, start); k, _ = c.Seek(start) {
		t.tx.err = c.Delete()
	}
}
