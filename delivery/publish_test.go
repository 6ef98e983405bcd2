package delivery_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/event"
)

func bare() delivery.Profile {
	p := delivery.Kennmarq()
	p.Envelope = event.Bare
	return p
}

// text is a JSON string of n bytes in all.
func text(n int) []byte { return []byte(`"` + strings.Repeat("x", n-2) + `"`) }

func TestDataKeepsItsBytes(t *testing.T) {
	const exact = `{"z":1.0,"a":12345678901234567890,"z":"\u0000<&>ä"}`
	r := idle(t, delivery.Config{Profile: bare()})
	r.add("a", spec{})
	for _, c := range []struct {
		data any
		want string
	}{
		{nil, `{}`},
		{json.RawMessage(exact), exact},
		{[]byte(exact), exact},
		{[]byte("\uFEFF" + exact), exact},
		{map[string]string{"url": "a?b=<c>&d"}, `{"url":"a?b=<c>&d"}`},
		{`{"a":1}`, `"{\"a\":1}"`},
	} {
		id := r.publish(message{Data: c.data})
		if buffer, ok := c.data.([]byte); ok {
			clear(buffer) // the caller's to reuse
		}
		clear(r.delivery(id).Body) // and so is this
		assert.Equal(t, c.want, string(r.delivery(id).Body))
	}
}

func TestABadMessageIsRefusedAndStoresNothing(t *testing.T) {
	r := idle(t, delivery.Config{})
	r.add("a", spec{})
	long := strings.Repeat("x", 256)
	for _, c := range []struct {
		m              message
		field, problem string
	}{
		{message{}, "Type", "empty"},
		{message{Type: long}, "Type", "255"},
		{message{Type: "a\r\nX-B: c"}, "Type", "control"},
		{message{Type: "\xff"}, "Type", "UTF-8"},
		{message{Type: "a.*"}, "Type", "subscriptions"},
		{message{Type: "a", Key: long}, "Key", "255"},
		{message{Type: "a", Key: "\x00"}, "Key", "control"},
		{message{Type: "a", OrderKey: long}, "OrderKey", "255"},
		{message{Type: "a", ID: "a.b"}, "ID", "no dot"},
		{message{Type: "a", ID: "a b"}, "ID", "visible"},
		{message{Type: "a", ID: "a", Key: "b"}, "ID", "Key"},
		{message{Type: "a", Expires: time.Now().Add(-time.Second)}, "Expires", "passed"},
		{message{Type: "a", Expires: time.Unix(1<<60, 0)}, "Expires", "9999"},
		{message{Type: "a", Data: []byte(`{"a":`)}, "Data", "JSON"},
		{message{Type: "a", Data: []byte(`{} {}`)}, "Data", "JSON"},
		{message{Type: "a", Data: []byte{}}, "Data", "empty"},
		{message{Type: "a", Data: []byte("\"\xff\"")}, "Data", "UTF-8"},
		{message{Type: "a", Data: math.NaN()}, "Data", "NaN"},
		{message{Type: "a", Data: text(1 << 20)}, "Data", "1048576 (Limits.EventBytes)"},
	} {
		refused(t, second(r.acme.Publish(r.ctx, c.m)), c.field, c.problem)
		err := second(r.acme.PublishBatch(r.ctx, []message{{Type: "fine"}, c.m}))
		refused(t, err, c.field, c.problem)
		assert.ErrorContains(t, err, "message 1")
	}
	assert.Empty(t, r.list(delivery.Filter{}))
}

func TestTheLimitsOnPublishingAreExactAndCanBeChanged(t *testing.T) {
	for _, c := range []struct {
		limits             delivery.Limits
		bytes, name, batch int
	}{
		{delivery.Limits{}, 1 << 20, 255, 1000},
		{delivery.Limits{EventBytes: 100, NameBytes: 30, Batch: 3}, 100, 30, 3},
	} {
		r := idle(t, delivery.Config{Profile: bare(), Limits: c.limits})
		name := strings.Repeat("x", c.name)
		r.publishTo(r.Tenant(name), message{Type: name, Key: name, Data: text(c.bytes)})
		r.flood(r.acme, c.batch)
		refused(t, second(r.acme.Publish(r.ctx, message{Type: name + "x"})), "Type", fmt.Sprint(c.name))
		refused(t, second(r.acme.Publish(r.ctx, message{Type: "a", Data: text(c.bytes + 1)})), "Data", "Limits.EventBytes")
		refused(t, second(r.acme.PublishBatch(r.ctx, make([]message, c.batch+1))), "messages", "Limits.Batch")
	}
	r := idle(t, delivery.Config{Profile: bare(), Limits: delivery.Limits{EventBytes: 100}})
	refused(t, second(r.acme.PublishBatch(r.ctx, slices.Repeat([]message{{Type: "a", Data: text(100)}}, 65))), "messages", "6400 bytes")

	r = idle(t, delivery.Config{Limits: delivery.Limits{EventBytes: math.MaxInt}})
	r.flood(r.acme, 2)
}

func TestAKey(t *testing.T) {
	virtual(t, "makes one event, whose first body wins while it is retained", func(t *testing.T) {
		profile := bare()
		profile.Retention = time.Hour
		r := running(t, delivery.Config{Profile: profile})
		r.add("a", spec{})
		id := r.publish(message{Key: "k", Data: 1})
		pass(59 * time.Minute)
		assert.Equal(t, id, r.publish(message{Key: "k", Data: 2}))
		pass(time.Hour)
		assert.Len(t, r.wire.at("a"), 1)
		assert.Equal(t, "1", string(r.wire.last("a").body))

		r.publish(message{Key: "k", Data: 3})
		pass(0)
		assert.Equal(t, "3", string(r.wire.last("a").body))
	})
	virtual(t, "is scoped by mode, type and endpoint", func(t *testing.T) {
		r := idle(t, delivery.Config{})
		ids := map[string]bool{}
		for _, m := range []message{{}, {Sandbox: true}, {Type: "other"}, {EndpointID: r.add("a", spec{})}} {
			m.Key = "k"
			ids[r.publish(m)] = true
		}
		assert.Len(t, ids, 4)
	})
	virtual(t, "is remembered although no endpoint wanted the event", func(t *testing.T) {
		r := idle(t, delivery.Config{})
		r.publish(message{Key: "k"})
		r.add("a", spec{})
		r.publish(message{Key: "k"})
		assert.Empty(t, r.list(delivery.Filter{}))
	})
}

func TestConcurrentPublishesWithOneKeyMakeOneEvent(t *testing.T) {
	eachStore(t, func(t *testing.T, store delivery.Store) {
		replicas := []*rig{idle(t, delivery.Config{Store: store}), idle(t, delivery.Config{Store: store})}
		replicas[0].add("a", spec{})
		ids := make([]string, 50)
		var wg sync.WaitGroup
		for i := range ids {
			wg.Go(func() {
				ev, err := replicas[i%2].acme.Publish(t.Context(), message{Type: "a", Key: "k", Data: i})
				assert.NoError(t, err)
				ids[i] = ev.ID
			})
		}
		wg.Wait()
		assert.Len(t, slices.Compact(ids), 1)
		assert.Len(t, replicas[0].list(delivery.Filter{}), 1)
	})
}

func TestTheHostsOwnIDIsSentAndIsIdempotent(t *testing.T) {
	eachProfile(t, func(t *testing.T, p delivery.Profile) {
		r := running(t, delivery.Config{Profile: p})
		r.add("a", spec{})
		for range 2 {
			assert.Equal(t, "order:7/paid", r.publish(message{ID: "order:7/paid"}))
			pass(0)
		}
		assert.Equal(t, "succeeded after 1", r.status("order:7/paid"))
		assert.Contains(t, fmt.Sprint(r.wire.last("a").Header), "[order:7/paid]")
	})
}

func TestPublishingToOneEndpoint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := running(t, delivery.Config{})
		a, picky := r.add("a", spec{}), r.add("picky", spec{Types: []string{"other"}})
		r.add("b", spec{})
		id := r.publish(message{EndpointID: a})
		refused(t, second(r.acme.Publish(r.ctx, message{Type: "x", EndpointID: picky})), "EndpointID", "does not want")
		refused(t, second(r.acme.Publish(r.ctx, message{Type: "x", EndpointID: a, Sandbox: true})), "EndpointID", "does not want")
		pass(0)
		assert.Equal(t, []string{id}, r.wire.ids("a"))
		assert.Len(t, r.wire.at("*"), 1)
	})
}

func TestABatchIsPublishedInOrderOrNotAtAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := running(t, delivery.Config{})
		r.add("a", spec{MaxInFlight: 1})
		assert.NoError(t, second(r.acme.PublishBatch(r.ctx, nil)))
		assert.ErrorIs(t, second(r.acme.PublishBatch(r.ctx, []message{{Type: "a"}, {Type: "a", EndpointID: "gone"}})), delivery.ErrNotFound)
		events, err := r.acme.PublishBatch(r.ctx, []message{{Type: "a", ID: "3"}, {Type: "b", ID: "1"}, {Type: "a", ID: "3"}, {Type: "c", ID: "2"}})
		require.NoError(t, err)
		require.Len(t, events, 4)
		assert.Equal(t, "c", events[3].Type)
		pass(0)
		assert.Equal(t, []string{"3", "1", "2"}, r.wire.ids("a"))
	})
}

func TestAnEventThatExpires(t *testing.T) {
	virtual(t, "fails on time between attempts", func(t *testing.T) {
		r := running(t, delivery.Config{})
		r.add("a", spec{})
		r.wire.on("a", status(500))
		id := r.publish(message{Expires: time.Now().Add(2 * time.Minute)})
		pass(2 * time.Minute)
		assert.Equal(t, "failed (expired) after 2", r.status(id))
		assert.Len(t, r.noticed(delivery.DeliveryFailed), 1)

		refused(t, r.acme.Retry(r.ctx, r.delivery(id).ID), "delivery", "expired")
		n, err := r.Recover(r.ctx, time.Time{})
		require.NoError(t, err)
		assert.Zero(t, n)
	})
	for name, pause := range map[string]time.Duration{"is not sent on resuming": time.Minute, "fails during a pause": 3 * time.Minute} {
		virtual(t, name, func(t *testing.T) {
			r := running(t, delivery.Config{Profile: delivery.Inwista()})
			ep := r.add("a", spec{})
			require.NoError(t, r.acme.Pause(r.ctx, ep, ""))
			for range 10 {
				r.publish(message{Expires: time.Now().Add(time.Minute)})
			}
			if pass(pause); pause == time.Minute {
				require.NoError(t, r.acme.Resume(r.ctx, ep))
				pass(0)
				assert.False(t, r.endpoint(ep).Paused, "the receiver has failed nothing")
			}
			failed := r.noticed(delivery.DeliveryFailed)
			require.Len(t, failed, 10)
			assert.Equal(t, "failed (expired) after 0", r.status(failed[0].Delivery.EventID))
			assert.Empty(t, r.wire.at("a"))
		})
	}
	virtual(t, "may still succeed in flight", func(t *testing.T) {
		r := running(t, delivery.Config{})
		r.add("a", spec{})
		r.wire.on("a", after(9*time.Second, status(200)))
		pass(55 * time.Second)
		id := r.publish(message{Expires: time.Now().Add(time.Second)})
		pass(time.Hour)
		assert.Equal(t, "succeeded after 1", r.status(id))
	})
}

type parallelStore struct {
	delivery.Store
	writers int
}

func (s parallelStore) Writers() int { return s.writers }

// slowCommits makes each commit take a second, and fail if it holds the type "poison".
func slowCommits(t *testing.T, writers int) (r *rig, commits *atomic.Int32) {
	commits = new(atomic.Int32)
	store := newFaultyStore()
	store.enqueue = func(ctx context.Context, events []delivery.EventRecord) error {
		commits.Add(1)
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return ctx.Err()
		}
		if slices.ContainsFunc(events, func(ev delivery.EventRecord) bool { return ev.Type == "poison" }) {
			return errDisk
		}
		return nil
	}
	r = idle(t, delivery.Config{Store: parallelStore{store, writers}})
	r.add("a", spec{})
	return r, commits
}

// lineUp publishes each message from a goroutine of its own, in order. Where
// patience has an entry, that publisher gives up after so long.
func (r *rig) lineUp(messages []message, patience map[int]time.Duration) []error {
	errs := make([]error, len(messages))
	var wg sync.WaitGroup
	for i, m := range messages {
		wg.Go(func() {
			ctx, cancel := context.WithTimeout(r.ctx, cmp.Or(patience[i], time.Hour))
			defer cancel()
			var ev event.Event
			if ev, errs[i] = r.acme.Publish(ctx, m); errs[i] == nil {
				stored, _, _ := r.Deliveries(r.ctx, delivery.Filter{EventID: ev.ID}, delivery.Page{})
				assert.Len(r.t, stored, 1, "stored once, before Publish returns")
			}
		})
		synctest.Wait()
	}
	wg.Wait()
	return errs
}

func TestConcurrentPublishers(t *testing.T) {
	fine := func(n int) []message { return slices.Repeat([]message{{Type: "a"}}, n) }
	virtual(t, "share a commit", func(t *testing.T) {
		r, commits := slowCommits(t, 1)
		assert.NoError(t, errors.Join(r.lineUp(fine(100), nil)...))
		assert.EqualValues(t, 2, commits.Load(), "the first alone, and the rest")
	})
	virtual(t, "overlap commits where the store can", func(t *testing.T) {
		r, commits := slowCommits(t, 2)
		assert.NoError(t, errors.Join(r.lineUp(fine(100), nil)...))
		assert.EqualValues(t, 3, commits.Load(), "the first alone, a crowd beside it, and the rest")
	})
	virtual(t, "in groups of bounded size", func(t *testing.T) {
		r, commits := slowCommits(t, 1)
		assert.NoError(t, errors.Join(r.lineUp(fine(300), nil)...))
		assert.EqualValues(t, 3, commits.Load(), "the rest are too many for one")
	})
	// Publisher 0 commits alone during the first second. In the next,
	// publisher 1 leads the others.
	for name, c := range map[string]struct {
		culprit  int
		m        message
		patience time.Duration
		want     error
	}{
		"a missing endpoint":            {2, message{Type: "a", EndpointID: "gone"}, 0, delivery.ErrNotFound},
		"an event that a store refuses": {2, message{Type: "poison"}, 0, errDisk},
		"a leader that fails":           {1, message{Type: "poison"}, 0, errDisk},
		"one who leaves the line":       {1, message{Type: "a"}, time.Second / 2, context.DeadlineExceeded},
		"one who leaves as it is led":   {1, message{Type: "a"}, time.Second, context.DeadlineExceeded},
		"a leader who leaves":           {1, message{Type: "a"}, 3 * time.Second / 2, context.DeadlineExceeded},
		"a follower who leaves":         {2, message{Type: "a"}, 3 * time.Second / 2, context.DeadlineExceeded},
	} {
		virtual(t, "are not harmed by "+name, func(t *testing.T) {
			r, _ := slowCommits(t, 2)
			messages := fine(5)
			messages[c.culprit] = c.m
			errs := r.lineUp(messages, map[int]time.Duration{c.culprit: c.patience})
			assert.ErrorIs(t, errs[c.culprit], c.want)
			assert.NoError(t, errors.Join(slices.Delete(errs, c.culprit, c.culprit+1)...))
			r.publish(message{}) // the line still moves
		})
	}
}

// An impatient context ends just as someone begins to wait on it.
type impatient struct {
	context.Context
	cancel func()
}

func (c impatient) Done() <-chan struct{} {
	c.cancel()
	return c.Context.Done()
}

func TestAPublisherCanceledAsItsTurnComesPassesTheTurnOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := idle(t, delivery.Config{})
		for range 50 { // which of the two it notices first is random
			ctx, cancel := context.WithCancel(r.ctx)
			assert.ErrorIs(t, second(r.acme.Publish(impatient{ctx, cancel}, message{Type: "a"})), context.Canceled)
			r.publish(message{})
		}
	})
}
