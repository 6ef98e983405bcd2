package memstore_test

import (
	"context"
	"runtime"
	"slices"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/memstore"
)

var now = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

func withEndpoints(t *testing.T) *memstore.Store {
	t.Helper()
	s := memstore.New()
	for _, id := range []string{"a", "b"} {
		require.NoError(t, s.AddEndpoint(t.Context(), "n", delivery.EndpointRecord{Tenant: "acme", ID: id, Lane: delivery.Lane{Cap: 8}}, 2))
	}
	return s
}

// enqueue stores an ordered event for both endpoints, and watches its body.
func enqueue(t *testing.T, s *memstore.Store, id string) weak.Pointer[byte] {
	t.Helper()
	body := make([]byte, 1024)
	require.NoError(t, s.Enqueue(t.Context(), "n", []delivery.EventRecord{{
		Tenant: "acme", ID: id, Type: "t", Created: now, Body: body,
		Targets: []delivery.Target{{EndpointID: "a", OrderKey: "k"}, {EndpointID: "b", OrderKey: "k"}},
	}}))
	return weak.Make(&body[0])
}

func claim(t *testing.T, s *memstore.Store) delivery.Claimed {
	t.Helper()
	claimed, err := s.Claim(t.Context(), "n", delivery.Claim{
		Now: now, Until: now.Add(time.Minute), Token: 1, Limit: 8, Turn: 8,
		Grant: func(_ string, _ bool, n int) int { return n },
	})
	require.NoError(t, err)
	return claimed
}

func TestKeepsABodyOnceForAllItsTargets(t *testing.T) {
	s := withEndpoints(t)
	enqueue(t, s, "e")
	leases := claim(t, s).Leases
	require.Len(t, leases, 2)
	assert.Same(t, &leases[0].Body[0], &leases[1].Body[0])
}

func TestFreesWhatItDeletes(t *testing.T) {
	s := withEndpoints(t)
	enqueue(t, s, "first")
	enqueue(t, s, "second")
	third, fourth := enqueue(t, s, "third"), enqueue(t, s, "fourth")
	pending, err := s.Deliveries(t.Context(), "n", delivery.DeliveryQuery{Limit: 8})
	require.NoError(t, err)
	cancel := delivery.Move{From: delivery.Pending, To: delivery.Canceled, At: now}
	for _, d := range slices.Backward(pending[2:]) {
		cancel.IDs = append(cancel.IDs, d.ID)
	}
	_, err = s.Move(t.Context(), "n", cancel)
	require.NoError(t, err)

	require.NoError(t, s.Purge(t.Context(), "n", now.Add(time.Hour)))
	runtime.GC()
	assert.Nil(t, third.Value(), "it has been purged, though its order key is still in use")
	assert.NotNil(t, fourth.Value(), "it is pending")

	require.NoError(t, s.DeleteTenant(t.Context(), "n", "acme"))
	runtime.GC()
	assert.Nil(t, fourth.Value())
	runtime.KeepAlive(s)
}

func TestWakesADispatcherInsteadOfBeingPolled(t *testing.T) {
	s := withEndpoints(t)
	idle := claim(t, s)
	assert.Zero(t, idle.Next)
	enqueue(t, s, "e")
	select {
	case <-idle.Changed:
	default:
		assert.Fail(t, "Changed is not closed")
	}
}

func TestStoresNothingOnceTheContextHasEnded(t *testing.T) {
	s := withEndpoints(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, s.DeleteTenant(ctx, "n", "acme"), context.Canceled)
	endpoints, err := s.Endpoints(t.Context(), "n", delivery.EndpointQuery{})
	require.NoError(t, err)
	assert.Len(t, endpoints, 2)
}
