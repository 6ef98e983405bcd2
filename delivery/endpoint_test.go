package delivery_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/memstore"
)

func TestEndpointsAreAddedListedChangedAndDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := idle(t, delivery.Config{})
		ep, secret, err := r.acme.AddEndpoint(r.ctx, spec{
			URL: " HTTPS://Bücher.TEST:443/Hook?k=1\n", Description: " Shop ", Headers: map[string]string{" x-key ": " 1 "},
		})
		require.NoError(t, err)
		want := delivery.Endpoint{
			ID: ep.ID, URL: "https://xn--bcher-kva.test/Hook?k=1", Tenant: "acme", Types: []string{"*"},
			Description: "Shop", HeaderNames: []string{"X-Key"}, MaxInFlight: 8, Created: time.Now().UTC(),
		}
		assert.Equal(t, want, ep)
		assert.Equal(t, want, r.endpoint(ep.ID))
		assert.True(t, strings.HasPrefix(secret, "whsec_"))

		r.change(ep.ID, delivery.EndpointChange{Types: &[]string{" a.* ", "b", "b"}, MaxInFlight: new(2), RateLimit: new(0.5), Ordered: new(true)})
		want.Types, want.MaxInFlight, want.RateLimit, want.Ordered = []string{"a.*", "b"}, 2, 0.5, true
		assert.Equal(t, want, r.endpoint(ep.ID), "the other fields stay")

		ids := []string{ep.ID}
		for range 5 {
			pass(time.Second)
			ids = append(ids, r.add("b", spec{}))
		}
		assert.NotEqual(t, secret, r.secrets["b"])
		require.NoError(t, r.acme.DeleteEndpoint(r.ctx, ids[0]))
		listed, err := r.acme.Endpoints(r.ctx)
		require.NoError(t, err)
		require.Len(t, listed, 5)
		for i, ep := range listed {
			assert.Equal(t, ids[i+1], ep.ID, "oldest first")
		}
		assert.ErrorIs(t, r.acme.DeleteEndpoint(r.ctx, ids[0]), delivery.ErrNotFound)
	})
}

func TestABadEndpointIsRefusedAndStoresNothing(t *testing.T) {
	headers := func(name, value string) spec { return spec{Headers: map[string]string{name: value}} }
	r := idle(t, delivery.Config{})
	id := r.add("a", spec{})
	before := r.endpoint(id)
	for _, c := range []struct {
		spec           spec
		field, problem string
	}{
		{spec{URL: " "}, "URL", "empty"},
		{spec{URL: "a.test/hook"}, "URL", "https://"},
		{spec{URL: "http://a.test/"}, "URL", "https://"},
		{spec{URL: "https://me:pw@a.test/"}, "URL", "password"},
		{spec{URL: "https://127.0.0.1/"}, "URL", "private"},
		{spec{URL: "https://[::1]/"}, "URL", "private"},
		{spec{URL: "https://LocalHost./"}, "URL", "localhost"},
		{spec{URL: "https://0x7f.1/"}, "URL", "number"},
		{spec{URL: "https://a.test/" + strings.Repeat("x", 2034)}, "URL", "2048"},
		{spec{Types: []string{""}}, "Types", "empty"},
		{spec{Types: []string{"order*"}}, "Types", `"order.*"`},
		{spec{Types: []string{"*.paid"}}, "Types", `"order.*"`},
		{spec{Types: []string{strings.Repeat("x", 256)}}, "Types", "255"},
		{spec{Types: slices.Repeat([]string{"a"}, 1001)}, "Types", "1000"},
		{spec{Description: strings.Repeat("x", 1025)}, "Description", "1024"},
		{spec{Description: "a\x00b"}, "Description", "control"},
		{headers("kennmarq-signature", "x"), "Headers", "cannot be replaced"},
		{headers("Kennmarq-Event-Id", "x"), "Headers", "cannot be replaced"},
		{headers("User-Agent", "x"), "Headers", "cannot be replaced"},
		{headers("Content-Type", "x"), "Headers", "cannot be replaced"},
		{headers("Host", "x"), "Headers", "cannot be replaced"},
		{headers("Idempotency-Key", "x"), "Headers", "cannot be replaced"},
		{headers("X-Key: 1", ""), "Headers", "colon"},
		{headers("X-Key", "1\r\nX-Other: 2"), "Headers", "control"},
		{headers("X-Key", strings.Repeat("x", 8192)), "Headers", "8192"},
		{spec{Headers: map[string]string{"x-key": "1", "X-Key": "2"}}, "Headers", "twice"},
		{spec{MaxInFlight: -1}, "MaxInFlight", "512"},
		{spec{MaxInFlight: 513}, "MaxInFlight", "512"},
		{spec{RateLimit: -1}, "RateLimit", "per second"},
		{spec{RateLimit: 1e-9}, "RateLimit", "one a day"},
		{spec{RateLimit: math.NaN()}, "RateLimit", "per second"},
		{spec{RateLimit: math.Inf(1)}, "RateLimit", "per second"},
	} {
		s := c.spec
		if s.URL == "" {
			s.URL = urlOf("b")
		}
		refused(t, third(r.acme.AddEndpoint(r.ctx, s)), c.field, c.problem)
		refused(t, second(r.acme.UpdateEndpoint(r.ctx, id, delivery.EndpointChange{
			URL: &s.URL, Types: &s.Types, Description: &s.Description, Headers: &s.Headers, MaxInFlight: &s.MaxInFlight, RateLimit: &s.RateLimit,
		})), c.field, c.problem)
	}
	listed, err := r.acme.Endpoints(r.ctx)
	require.NoError(t, err)
	assert.Equal(t, []delivery.Endpoint{before}, listed)
	r.add("b", spec{URL: "https://a.test/" + strings.Repeat("x", 2033)})
}

func TestATenantHasALimitedNumberOfEndpoints(t *testing.T) {
	for limit, want := range map[int]int{0: 1000, 2: 2} {
		r := idle(t, delivery.Config{Limits: delivery.Limits{Endpoints: limit}})
		for range want {
			r.add("a", spec{})
		}
		err := third(r.acme.AddEndpoint(r.ctx, spec{URL: urlOf("a")}))
		assert.ErrorIs(t, err, delivery.ErrTooManyEndpoints)
		assert.ErrorContains(t, err, fmt.Sprintf("%d (Limits.Endpoints)", want))
		r.addTo(r.Tenant("other"), "a", spec{})
	}
}

func TestAnEndpointsOwnCapIsAlwaysOneThatItAccepts(t *testing.T) {
	r := idle(t, delivery.Config{Limits: delivery.Limits{InFlight: 4}})
	ep := r.endpoint(r.add("a", spec{}))
	r.change(ep.ID, delivery.EndpointChange{MaxInFlight: &ep.MaxInFlight})
}

func TestSubscriptions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := running(t, delivery.Config{})
		r.add("all", spec{})
		r.add("none", spec{Types: []string{}})
		r.add("exact", spec{Types: []string{"mark.failed", "mark"}})
		r.add("prefix", spec{Types: []string{"mark.*", "mark.failed"}})
		r.add("sandbox", spec{Sandbox: true})
		r.change(r.add("emptied", spec{}), delivery.EndpointChange{Types: new([]string)})
		r.addTo(r.Tenant("other"), "other", spec{})
		for i, eventType := range []string{"mark.failed", "mark.clip.done", "mark", "market.open", "Mark.failed"} {
			r.publish(message{ID: fmt.Sprint(i), Type: eventType})
		}
		r.publish(message{ID: "s", Type: "mark.failed", Sandbox: true})
		pass(0)
		for name, want := range map[string][]string{
			"all": {"0", "1", "2", "3", "4"}, "exact": {"0", "2"}, "prefix": {"0", "1"}, "sandbox": {"s"},
			"none": nil, "emptied": nil, "other": nil,
		} {
			assert.ElementsMatch(t, want, r.wire.ids(name), name)
		}
	})
}

func TestARetryUsesTheEndpointAsItIsThen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := running(t, delivery.Config{})
		ep := r.add("old", spec{Headers: map[string]string{"X-Old": "1"}})
		r.wire.on("*", status(500))
		r.publish(message{})
		pass(0)
		assert.Equal(t, "1", r.wire.last("old").Header.Get("X-Old"))

		r.change(ep, delivery.EndpointChange{URL: new(urlOf("new")), Headers: &map[string]string{"X-New": "2"}})
		pass(time.Minute)
		got := r.wire.last("new")
		assert.True(t, r.signed(got, r.secrets["old"]), "changing the URL keeps the secret")
		assert.Equal(t, "2", got.Header.Get("X-New"))
		assert.NotContains(t, got.Header, "X-Old")

		rotated := r.rotate(ep, 0)
		pass(5 * time.Minute)
		assert.True(t, r.signed(r.wire.last("new"), rotated))
	})
}

func TestAStoredHeaderCannotReplaceOneThatTheProfileGainedLater(t *testing.T) {
	store := memstore.New()
	ep := idle(t, delivery.Config{Store: store, Profile: delivery.Standard()}).add("a", spec{Headers: map[string]string{"User-Agent": "mine"}})
	r := idle(t, delivery.Config{Store: store, Profile: delivery.Kennmarq()})
	require.NoError(t, second(r.acme.SendTest(r.ctx, ep)))
	assert.Equal(t, "Kennmarq-Webhooks/1", r.wire.last("a").UserAgent())
}

func TestAnImportedEndpointKeepsItsIDAndSecret(t *testing.T) {
	const secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	r := idle(t, delivery.Config{Profile: delivery.Standard()})
	s := spec{URL: urlOf("a")}
	for _, c := range []struct{ id, secret, field, problem string }{
		{"", secret, "id", "empty"},
		{"a/b", secret, "id", "letters"},
		{"we_1", "", "secret", "empty"},
		{"we_1", secret + "\n", "secret", "line break"},
		{"we_1", "whsec_not base64", "secret", "base64"},
	} {
		refused(t, second(r.acme.ImportEndpoint(r.ctx, c.id, c.secret, s)), c.field, c.problem)
	}
	require.NoError(t, second(r.acme.ImportEndpoint(r.ctx, "we_1", secret, s)))
	assert.ErrorIs(t, second(r.acme.ImportEndpoint(r.ctx, "we_1", "whsec_"+strings.Repeat("A", 32), s)), delivery.ErrExists)
	assert.NoError(t, second(r.Tenant("other").ImportEndpoint(r.ctx, "we_1", secret, s)))

	require.NoError(t, second(r.acme.SendTest(r.ctx, "we_1")))
	assert.True(t, r.signed(r.wire.last("a"), secret))
}

func TestAnEndpointShowsItsLastAttempt(t *testing.T) {
	eachProfile(t, func(t *testing.T, p delivery.Profile) {
		r := running(t, delivery.Config{Profile: p})
		ep := r.add("a", spec{})
		assert.Zero(t, r.endpoint(ep).Last)
		r.wire.on("a", after(time.Second, status(503)), status(204))
		start := time.Now()
		r.publish(message{})
		pass(time.Second)
		last := r.endpoint(ep).Last
		assert.True(t, start.Equal(last.Started))
		assert.Equal(t, delivery.Attempt{Number: 1, Started: last.Started, Duration: time.Second, Outcome: delivery.OutcomeStatus, Status: 503}, last)
		pass(time.Minute)
		assert.Equal(t, delivery.OutcomeSuccess, r.endpoint(ep).Last.Outcome)
		assert.Equal(t, 204, r.endpoint(ep).Last.Status)
	})
}

func TestPausingLosesNothingAndUsesNoAttempt(t *testing.T) {
	eachProfile(t, func(t *testing.T, p delivery.Profile) {
		r := running(t, delivery.Config{Profile: p})
		ep := r.add("a", spec{})
		r.wire.on("a", status(500), status(200))
		retrying := r.publish(message{})
		pass(0)
		require.NoError(t, r.acme.Pause(r.ctx, ep, " moving house "))
		require.NoError(t, r.acme.Pause(r.ctx, ep, "again"))
		waiting := r.publish(message{})
		pass(day)
		assert.Equal(t, "moving house", r.endpoint(ep).PauseReason)
		assert.Len(t, r.noticed(delivery.EndpointPaused), 1)
		assert.Equal(t, "pending after 0", r.status(waiting))

		require.NoError(t, r.acme.Resume(r.ctx, ep))
		pass(0)
		assert.Equal(t, "succeeded after 2", r.status(retrying))
		assert.Equal(t, "succeeded after 1", r.status(waiting))
	})
}

func TestDeletingAnEndpointCancelsItsQueueQuietly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := running(t, delivery.Config{})
		ep := r.add("a", spec{MaxInFlight: 2})
		r.wire.on("a", after(time.Second, status(500)))
		r.flood(r.acme, 10)
		pass(0)
		require.NoError(t, r.acme.DeleteEndpoint(r.ctx, ep))
		pass(time.Hour)

		assert.Len(t, r.wire.at("a"), 2)
		canceled := r.list(delivery.Filter{State: delivery.Canceled})
		require.Len(t, canceled, 10)
		assert.Equal(t, delivery.ReasonDeleted, canceled[0].Reason)
		refused(t, r.acme.Retry(r.ctx, canceled[0].ID), "delivery", "deleted")
		assert.Empty(t, r.log.String())
		assert.NoError(t, r.Health(r.ctx))
	})
}

func TestADamagedEndpointIsNamedHarmsNoOtherTenantAndCanBeDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memstore.New()
		r := idle(t, delivery.Config{Store: store})
		ep := r.add("a", spec{})
		waiting := r.publish(message{})
		require.NoError(t, store.UpdateEndpoint(r.ctx, "default", "acme", ep, func(record *delivery.EndpointRecord) error {
			record.Settings = record.Settings[:10]
			return nil
		}))
		r.start().addTo(r.Tenant("other"), "b", spec{})
		other := r.publishTo(r.Tenant("other"), message{})
		pass(time.Minute)

		assert.Equal(t, "pending after 0", r.status(waiting))
		assert.Equal(t, "succeeded after 1", r.status(other))
		for _, err := range []error{
			r.Health(r.ctx), second(r.acme.Publish(r.ctx, message{Type: "a"})), second(r.acme.Endpoints(r.ctx)), r.acme.Pause(r.ctx, ep, ""),
		} {
			assert.ErrorContains(t, err, ep+`" of tenant "acme" is damaged`)
		}
		require.NoError(t, r.acme.DeleteEndpoint(r.ctx, ep))
		pass(time.Minute)
		assert.NoError(t, r.Health(r.ctx))
	})
}
