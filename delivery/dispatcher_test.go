package delivery_test

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/memstore"
	"github.com/sealpost/sealpost/signer"
)

func TestABadConfigIsRefusedByName(t *testing.T) {
	type config = delivery.Config
	for _, c := range []struct {
		field string
		spoil func(*config)
	}{
		{"Config.Store", func(c *config) { c.Store = nil }},
		{"Config.Name", func(c *config) { c.Name = "a\nb" }},
		{"Config.DrainTimeout", func(c *config) { c.DrainTimeout = -1 }},
		{"Config.EncryptionKeys", func(c *config) { c.EncryptionKeys = make([]delivery.EncryptionKey, 1) }},
		{"WrapTransport", func(c *config) { c.WrapTransport = func(http.RoundTripper) http.RoundTripper { return nil } }},
		{"Limits.InFlight", func(c *config) { c.Limits.InFlight = -1 }},
		{"Network.AllowedRanges", func(c *config) { c.Network.AllowedRanges = make([]netip.Prefix, 1) }},
		{"Network.Proxy", func(c *config) { c.Network.Proxy = "proxy.test:3128" }},
		{"Profile.Scheme", func(c *config) { c.Profile = delivery.Profile{} }},
		{"Profile.Envelope", func(c *config) { c.Profile.Envelope = nil }},
		{"Profile.AllowOverlap", func(c *config) { c.Profile.Scheme = signer.Inwista }},
		{"Profile.Retry", func(c *config) { c.Profile.Retry = nil }},
		{"Profile.Timeout", func(c *config) { c.Profile.Timeout = 0 }},
		{"Profile.Retention", func(c *config) { c.Profile.Retention = 0 }},
		{"Profile.IDFormat", func(c *config) { c.Profile.IDFormat.Length = 3 }},
		{"Profile.Ports", func(c *config) { c.Profile.Ports = []int{0} }},
		{"Profile.IDHeader", func(c *config) { c.Profile.IDHeader = "webhook-signature" }},
		{"Profile.TypeHeader", func(c *config) { c.Profile.TypeHeader = "Event Type" }},
		{"Profile.Headers", func(c *config) { c.Profile.Headers = map[string]string{"Expect": "100-continue"} }},
		{"Profile", func(c *config) { c.Profile.FinalStatuses = []int{200} }},
		{"Profile", func(c *config) { c.Profile.MaxRetryAfter = -1 }},
	} {
		config := config{Store: memstore.New(), Profile: delivery.Standard()}
		c.spoil(&config)
		refused(t, second(delivery.New(config)), c.field, "")
	}
}

func TestNewTouchesNoStoreAndStartsNoGoroutine(t *testing.T) {
	before := goleak.IgnoreCurrent()
	require.NoError(t, second(delivery.New(delivery.Config{Store: basicStore{}, Profile: delivery.Standard()})))
	goleak.VerifyNone(t, before)
}

// Reflection keeps this true of methods that are yet to be written.
func TestEveryCallOnATenantWithABadIDFails(t *testing.T) {
	r := idle(t, delivery.Config{Store: basicStore{}})
	for _, id := range []string{"", " ", "a\x00b", "\xff", strings.Repeat("x", 256)} {
		for method, call := range reflect.ValueOf(r.Tenant(id)).Methods() {
			if method.Name == "ID" || method.Name == "Profile" {
				continue
			}
			args := []reflect.Value{reflect.ValueOf(r.ctx)}
			for i := 1; i < call.Type().NumIn(); i++ {
				args = append(args, reflect.Zero(call.Type().In(i)))
			}
			results := call.Call(args)
			err, _ := results[len(results)-1].Interface().(error)
			refused(t, err, "Tenant", "")
		}
	}
}

func TestTenantsAndNamesCannotReachEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memstore.New()
		r := idle(t, delivery.Config{Store: store})
		ep := r.add("a", spec{})
		id := r.publish(message{Key: "k"})
		dl, ctx := r.delivery(id).ID, r.ctx
		neighbour := running(t, delivery.Config{Store: store, Name: "neighbour"})

		for _, other := range []*delivery.Tenant{r.Tenant("other"), r.Tenant("Acme"), neighbour.acme} {
			for i, err := range []error{
				second(other.Endpoint(ctx, ep)),
				second(other.Endpoint(ctx, "")),
				second(other.UpdateEndpoint(ctx, ep, delivery.EndpointChange{})),
				second(other.RotateSecret(ctx, ep, 0)),
				second(other.SendTest(ctx, ep)),
				second(other.Recover(ctx, ep, time.Time{})),
				second(other.Publish(ctx, message{Type: "a", EndpointID: ep})),
				second(other.Delivery(ctx, dl)),
				other.Pause(ctx, ep, ""), other.Resume(ctx, ep), other.DeleteEndpoint(ctx, ep),
				other.Retry(ctx, dl), other.Cancel(ctx, dl),
			} {
				assert.ErrorIs(t, err, delivery.ErrNotFound, "call %d", i)
			}
			endpoints, _ := other.Endpoints(ctx)
			deliveries, _, _ := other.Deliveries(ctx, delivery.Filter{EndpointID: ep}, delivery.Page{})
			assert.Empty(t, endpoints)
			assert.Empty(t, deliveries)
			assert.NotEqual(t, id, r.publishTo(other, message{Key: "k"}))
			assert.NoError(t, other.Delete(ctx))
		}
		pass(time.Minute)
		assert.Equal(t, "pending after 0", r.status(id))
	})
}

// A basicStore hides a store's optional interfaces.
type basicStore struct{ delivery.Store }

func TestAskingForWhatTheStoreLacksIsAClearError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := running(t, delivery.Config{Store: basicStore{memstore.New()}})
		ep := r.add("a", spec{})
		for _, c := range []struct {
			err   error
			iface string
		}{
			{third(r.acme.AddEndpoint(r.ctx, spec{URL: urlOf("b"), Ordered: true})), "OrderingStore"},
			{second(r.acme.UpdateEndpoint(r.ctx, ep, delivery.EndpointChange{Ordered: new(true)})), "OrderingStore"},
			{second(r.acme.Publish(r.ctx, message{Type: "a", OrderKey: "k"})), "OrderingStore"},
			{second(r.acme.PublishIn(r.ctx, nil, message{Type: "a"})), "OutboxStore"},
			{second(r.Stats(r.ctx)), "StatsStore"},
		} {
			assert.ErrorIs(t, c.err, errors.ErrUnsupported)
			assert.ErrorContains(t, c.err, "delivery."+c.iface)
		}
		id := r.publish(message{})
		pass(0)
		assert.Equal(t, []string{id}, r.wire.ids("*"), "all else works")
	})
}

func TestObserve(t *testing.T) {
	virtual(t, "hears of each attempt and the final failure, once they are stored", func(t *testing.T) {
		type traceKey struct{}
		var r *rig
		r = running(t, delivery.Config{
			Profile: delivery.Inwista(), Name: "shop",
			Trace: func(ctx context.Context) string { return ctx.Value(traceKey{}).(string) },
			Observe: func(ctx context.Context, n delivery.Notice) {
				stored, err := r.acme.Delivery(ctx, n.Delivery.ID)
				assert.NoError(t, err)
				assert.Equal(t, n.Delivery.Last, stored.History[len(stored.History)-1])
				assert.Equal(t, n.Delivery.State, stored.State)
				assert.Equal(t, n.Delivery.Due, stored.Due)
			},
		})
		ep := r.add("a", spec{})
		r.wire.on("a", says(500, "later"), says(404, "never"))
		require.NoError(t, second(r.acme.Publish(context.WithValue(r.ctx, traceKey{}, "00-abc"), message{Type: "a"})))
		pass(time.Minute)

		var heard []string
		for _, n := range r.notices {
			assert.Equal(t, []string{"shop", "acme", ep}, []string{n.Name, n.Tenant, n.EndpointID})
			heard = append(heard, strings.Join([]string{string(n.Kind), string(n.Delivery.State), string(n.Delivery.Last.Response), n.Trace}, " "))
		}
		assert.Equal(t, []string{"attempt_made pending later 00-abc", "attempt_made failed never 00-abc", "delivery_failed failed never "}, heard)
	})
	virtual(t, "may panic", func(t *testing.T) {
		r := running(t, delivery.Config{Observe: func(context.Context, delivery.Notice) { panic("oops") }})
		r.add("a", spec{})
		r.flood(r.acme, 20)
		pass(0)
		assert.Equal(t, 20, r.count(delivery.Succeeded))
		assert.Contains(t, r.log.String(), "Config.Observe panicked")
	})
	virtual(t, "may be slow, and may publish", func(t *testing.T) {
		var r *rig
		r = running(t, delivery.Config{Observe: func(ctx context.Context, n delivery.Notice) {
			time.Sleep(time.Second)
			if n.Delivery.Type != "echo" {
				assert.NoError(t, second(r.acme.Publish(ctx, message{Type: "echo"})))
			}
		}})
		r.add("a", spec{MaxInFlight: 1})
		r.flood(r.acme, 100)
		pass(time.Hour)
		assert.Len(t, r.noticed(delivery.AttemptMade), 200)
		assert.Len(t, r.wire.at("a"), 200)
	})
}
