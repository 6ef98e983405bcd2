package storetest_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/memstore"
	"github.com/sealpost/sealpost/delivery/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// frugal takes the liberties that the contract allows, and has no optional
// interface.
type frugal struct {
	delivery.Store
	mu   sync.Mutex
	rand *rand.Rand
}

func (s *frugal) Claim(ctx context.Context, name string, c delivery.Claim) (delivery.Claimed, error) {
	s.mu.Lock()
	idle := s.rand.IntN(4) == 0
	s.mu.Unlock()
	if idle {
		return delivery.Claimed{Next: c.Now}, nil
	}
	c.Now, c.Turn = c.Now.Truncate(time.Microsecond), max(c.Turn/2, 1)
	claimed, err := s.Store.Claim(ctx, name, c)
	if poll := c.Now.Add(time.Second); claimed.Next.IsZero() || claimed.Next.After(poll) {
		claimed.Next = poll
	}
	claimed.Changed = nil
	slices.Reverse(claimed.Leases)
	for i := range claimed.Leases {
		claimed.Leases[i].Delivery.Last = delivery.Attempt{}
	}
	return claimed, err
}

func (s *frugal) UpdateEndpoint(ctx context.Context, name, tenant, id string, update func(*delivery.EndpointRecord) error) error {
	// The first transaction is rolled back and tried again.
	_ = s.Store.UpdateEndpoint(ctx, name, tenant, id, func(ep *delivery.EndpointRecord) error {
		return errors.Join(update(ep), errors.New("conflict"))
	})
	return s.Store.UpdateEndpoint(ctx, name, tenant, id, update)
}

func (s *frugal) Deliveries(ctx context.Context, name string, q delivery.DeliveryQuery) ([]delivery.Delivery, error) {
	if q.DueBy.IsZero() && q.ExpiresBy.IsZero() {
		return s.Store.Deliveries(ctx, name, q)
	}
	limit := q.Limit
	q.Limit = 1 << 20
	found, err := s.Store.Deliveries(ctx, name, q)
	slices.Reverse(found)
	return found[:min(len(found), limit)], err
}

func (s *frugal) Move(ctx context.Context, name string, m delivery.Move) ([]int64, error) {
	moved, err := s.Store.Move(ctx, name, m)
	slices.Reverse(moved)
	return moved, err
}

func TestAsksNoMoreThanTheContract(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		require.NoError(t, storetest.TestStore(t.Context(), &frugal{Store: memstore.New(), rand: rand.New(rand.NewPCG(1, 2))}))
	})
}

func TestSaysHowToSetItUp(t *testing.T) {
	withOutbox := struct{ delivery.OutboxStore }{}
	inTx := func(context.Context, func(delivery.Outbox) error) error { return nil }

	require.ErrorContains(t, storetest.TestStore(t.Context(), nil), "the store is nil")
	require.ErrorContains(t, storetest.TestStore(t.Context(), withOutbox), "pass WithTx")
	require.ErrorContains(t, storetest.TestStore(t.Context(), memstore.New(), storetest.WithTx(inTx)), "not a delivery.OutboxStore")
}

func TestDoesNotPassARunThatWasCutShort(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, storetest.TestStore(ctx, memstore.New()), context.Canceled)
}
