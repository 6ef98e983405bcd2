package delivery_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/delivery"
)

// delay publishes to the tenant "healthy", whose receiver has the same name, and
// returns how long the event took to arrive.
func (r *rig) delay() time.Duration {
	start, before := time.Now(), len(r.wire.at("healthy"))
	r.publishTo(r.Tenant("healthy"), message{})
	for pass(0); len(r.wire.at("healthy")) == before; pass(time.Second) {
		require.Less(r.t, time.Since(start), time.Hour)
	}
	return r.wire.last("healthy").at.Sub(start)
}

// hanging is a rig where every receiver hangs but "healthy".
func hanging(t *testing.T, limits delivery.Limits) *rig {
	r := running(t, delivery.Config{Limits: limits})
	r.wire.on("*", hang)
	r.wire.on("healthy", status(200))
	r.addTo(r.Tenant("healthy"), "healthy", spec{})
	return r
}

func TestAnEndpointThatHangsDoesNotDelayAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := hanging(t, delivery.Limits{})
		r.add("stuck", spec{})
		r.flood(r.acme, 1000)
		r.add("healthy", spec{}) // of the same tenant
		for i := range 30 {
			pass(time.Second)
			r.publish(message{})
			pass(0)
			require.Len(t, r.wire.at("healthy"), i+1)
		}
	})
}

func TestAThousandEndpointsThatHangShareHalfTheSlots(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := hanging(t, delivery.Limits{})
		r.stop()
		for i := range 100 {
			tenant := r.Tenant(fmt.Sprint("t", i))
			for range 10 {
				r.addTo(tenant, "stuck", spec{})
			}
			r.flood(tenant, 10)
		}
		r.start()
		// Until an endpoint has timed out once, nothing tells it from a healthy one.
		assert.LessOrEqual(t, r.delay(), 20*time.Second)
		pass(20 * time.Second) // for what was sent before its endpoint was found out
		for range 3 {
			pass(7 * time.Second)
			now, _ := r.wire.inFlight("stuck")
			assert.Equal(t, 256, now)
			assert.Zero(t, r.delay())
		}
		_, peak := r.wire.inFlight("*")
		assert.Equal(t, 512, peak)
	})
}

func TestOneTenantHoldsAtMostAQuarterOfTheSlots(t *testing.T) {
	for limit, want := range map[int]int{0: 128, 40: 10, 2: 1} {
		virtual(t, fmt.Sprint(limit), func(t *testing.T) {
			r := hanging(t, delivery.Limits{InFlight: limit})
			for range 100 {
				r.add("stuck", spec{})
			}
			r.flood(r.acme, 10)
			for range 5 {
				assert.Zero(t, r.delay())
				pass(7 * time.Second)
			}
			_, peak := r.wire.inFlight("stuck")
			assert.Equal(t, want, peak)
		})
	}
}

func TestAnEndpointThatTimedOutGetsOneSlotUntilItAnswers(t *testing.T) {
	for name, slow := range map[string]answer{"silence": hang, "a 2xx whose body never ends": drips(200)} {
		virtual(t, name, func(t *testing.T) {
			r := running(t, delivery.Config{})
			r.add("a", spec{})
			r.wire.on("a", slow)
			r.flood(r.acme, 100)
			pass(0)
			assert.Len(t, r.wire.at("a"), 8)
			// The eight may be recorded one by one, and only the last frees a slot.
			pass(10 * time.Second)
			assert.Len(t, r.wire.at("a"), 9)

			r.wire.on("a", after(time.Second, status(500)))
			pass(10 * time.Second)
			assert.Len(t, r.wire.at("a"), 10)
			pass(time.Second)
			assert.Len(t, r.wire.at("a"), 18)
		})
	}
}

func TestEndpointsTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := running(t, delivery.Config{Limits: delivery.Limits{InFlight: 4}}) // one slot for acme
		r.wire.on("*", after(time.Second, status(200)))
		r.add("busy", spec{})
		r.flood(r.acme, 1000)
		pass(10 * time.Second)
		r.publish(message{EndpointID: r.add("quiet", spec{})})
		pass(time.Second)
		assert.Len(t, r.wire.at("quiet"), 1)
	})
}

func TestAnEndpointsCap(t *testing.T) {
	for name, c := range map[string]struct{ limit, own, want int }{
		"is 8": {0, 0, 8}, "or the host's default": {5, 0, 5}, "or its own": {5, 20, 20},
	} {
		virtual(t, name, func(t *testing.T) {
			r := running(t, delivery.Config{Limits: delivery.Limits{EndpointInFlight: c.limit}})
			r.add("a", spec{MaxInFlight: c.own})
			r.wire.on("a", after(time.Second, status(200)))
			r.flood(r.acme, 40)
			pass(time.Duration(40/c.want) * time.Second)
			_, peak := r.wire.inFlight("a")
			assert.Equal(t, c.want, peak)
			assert.Equal(t, 40, r.count(delivery.Succeeded))
		})
	}
}

func TestARateLimit(t *testing.T) {
	for rate, gap := range map[float64]time.Duration{10: 100 * time.Millisecond, 0.01: 100 * time.Second} {
		virtual(t, fmt.Sprint("of ", rate, " spaces attempts evenly and uses none"), func(t *testing.T) {
			r := running(t, delivery.Config{Profile: delivery.Inwista()})
			r.add("a", spec{RateLimit: rate})
			r.add("free", spec{})
			pass(time.Hour) // saves up no burst
			r.flood(r.acme, 30)
			pass(0)
			assert.Len(t, r.wire.at("free"), 30)
			pass(29 * gap)
			assert.Equal(t, slices.Repeat([]time.Duration{gap}, 29), r.wire.gaps("a"))
			assert.Len(t, r.noticed(delivery.AttemptMade), 60)
			assert.Equal(t, 60, r.count(delivery.Succeeded))
		})
	}
	virtual(t, "is reached, and holds on average, when answers are slow", func(t *testing.T) {
		r := running(t, delivery.Config{})
		r.add("a", spec{RateLimit: 2})
		r.wire.on("a", after(2*time.Second, status(200)))
		r.flood(r.acme, 500)
		pass(100 * time.Second)
		assert.LessOrEqual(t, len(r.wire.at("a")), 200+8)
		assert.GreaterOrEqual(t, len(r.wire.at("a")), 180)
	})
	virtual(t, "counts retries", func(t *testing.T) {
		r := running(t, delivery.Config{Profile: delivery.Inwista()})
		r.add("a", spec{RateLimit: 0.01})
		r.wire.on("a", status(500))
		r.publish(message{})
		pass(time.Hour)
		assert.Equal(t, []time.Duration{100 * time.Second, 100 * time.Second}, r.wire.gaps("a"))
	})
	virtual(t, "can be lifted at once", func(t *testing.T) {
		r := running(t, delivery.Config{})
		ep := r.add("a", spec{RateLimit: 0.001})
		r.flood(r.acme, 30)
		pass(time.Second)
		r.change(ep, delivery.EndpointChange{RateLimit: new(0.0)})
		pass(0)
		assert.Len(t, r.wire.at("a"), 30)
	})
}

func TestOrdering(t *testing.T) {
	// The first event of key "a" fails, and is due again in a minute.
	setUp := func(t *testing.T, expires time.Time) *rig {
		r := running(t, delivery.Config{})
		r.add("ordered", spec{Ordered: true})
		r.wire.on("*", func(req *http.Request) (*http.Response, error) {
			if eventID(req) == "a1" {
				return status(500)(req)
			}
			return after(time.Second, status(200))(req)
		})
		r.publish(message{ID: "a1", OrderKey: "a", Expires: expires})
		for _, id := range []string{"a2", "b1", "a3", "b2"} {
			r.publish(message{ID: id, OrderKey: id[:1]})
		}
		r.publish(message{ID: "free"})
		pass(30 * time.Second)
		assert.ElementsMatch(t, []string{"a1", "b1", "free"}, r.wire.ids("ordered")[:3])
		assert.Equal(t, []string{"b2"}, r.wire.ids("ordered")[3:], "a failing event holds back only its own key")
		return r
	}
	for name, c := range map[string]struct {
		expires time.Duration
		end     func(*rig)
		want    []string
	}{
		"succeeds":    {day, func(r *rig) { r.wire.on("*", status(200)) }, []string{"a1", "a2", "a3"}},
		"is canceled": {day, func(r *rig) { require.NoError(r.t, r.acme.Cancel(r.ctx, r.delivery("a1").ID)) }, []string{"a2", "a3"}},
		"expires":     {45 * time.Second, func(*rig) {}, []string{"a2", "a3"}},
		"fails":       {9 * day, func(*rig) { pass(2 * day) }, append(slices.Repeat([]string{"a1"}, 7), "a2", "a3")},
	} {
		virtual(t, "lets a key go on when its first event "+name, func(t *testing.T) {
			r := setUp(t, time.Now().Add(c.expires))
			c.end(r)
			pass(time.Minute)
			assert.Equal(t, c.want, r.wire.ids("ordered")[4:])
		})
	}
	virtual(t, "is for endpoints that ask for it", func(t *testing.T) {
		r := running(t, delivery.Config{})
		r.add("a", spec{})
		r.wire.on("a", status(500))
		r.publish(message{OrderKey: "k"})
		r.publish(message{OrderKey: "k"})
		pass(0)
		assert.Len(t, r.wire.at("a"), 2)
	})
}
