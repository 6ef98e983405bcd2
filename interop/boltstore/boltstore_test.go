package boltstore_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/storetest"
	"github.com/sealpost/sealpost/interop/boltstore"
)

func open(t *testing.T, path string) (*boltstore.Store, *bolt.DB) {
	t.Helper()
	db, err := bolt.Open(path, 0o600, nil)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	store, err := boltstore.New(db)
	require.NoError(t, err)
	return store, db
}

func TestKeepsTheStoreContract(t *testing.T) {
	store, _ := open(t, filepath.Join(t.TempDir(), "test.db"))
	require.NoError(t, storetest.TestStore(t.Context(), store))
}

func TestDeliveriesAndLeasesOutliveTheProcess(t *testing.T) {
	ctx, path, now := t.Context(), filepath.Join(t.TempDir(), "test.db"), time.Now()
	claim := func(s delivery.Store, at time.Time) []delivery.Lease {
		claimed, err := s.Claim(ctx, "default", delivery.Claim{
			Now: at, Until: at.Add(time.Minute), Token: at.UnixNano(), Limit: 1, Turn: 1,
			Grant: func(_ string, _ bool, n int) int { return n },
		})
		require.NoError(t, err)
		return claimed.Leases
	}
	store, db := open(t, path)
	require.NoError(t, store.AddEndpoint(ctx, "default", delivery.EndpointRecord{Tenant: "acme", ID: "a", Lane: delivery.Lane{Cap: 8}}, 1))
	require.NoError(t, store.Enqueue(ctx, "default", []delivery.EventRecord{
		{Tenant: "acme", ID: "e", Type: "t", Created: now, Body: []byte("body"), Targets: []delivery.Target{{EndpointID: "a"}}},
	}))
	require.Len(t, claim(store, now), 1)
	require.NoError(t, db.Close())

	store, _ = open(t, path)
	require.Empty(t, claim(store, now.Add(time.Second)))
	again := claim(store, now.Add(time.Minute))
	require.Len(t, again, 1)
	require.Equal(t, "body", string(again[0].Body))
}
