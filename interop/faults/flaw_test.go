//go:build linux

package faults

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/sqlstore"
)

// A flaw is a mistake made on purpose, to show that a trial would find it.
type flaw string

const (
	// writesBehind acknowledges events from memory, and stores them at a clean stop.
	writesBehind flaw = "writes behind"
	// endsFirst marks a delivery as done, and then sends it.
	endsFirst flaw = "ends first"
	// ignoresRollback publishes outside the host's transaction.
	ignoresRollback flaw = "ignores rollback"
)

func TestATrialFindsFlaws(t *testing.T) {
	t.Parallel()
	flawed := func(t *testing.T, f flaw, kills int) tally {
		return trial{database: sqliteIn(t.TempDir()), replicas: 1, events: 100, kills: kills, flaw: f}.run(t)
	}
	// Either of these loses nothing until a process is killed.
	for _, f := range []flaw{writesBehind, endsFirst} {
		t.Run(string(f), func(t *testing.T) {
			assert.Empty(t, flawed(t, f, 0).lost)
			got := flawed(t, f, 1)
			t.Log(got)
			assert.NotEmpty(t, got.lost)
		})
	}
	t.Run(string(ignoresRollback), func(t *testing.T) {
		got := flawed(t, ignoresRollback, 0)
		t.Log(got)
		assert.Len(t, got.wronglySent, got.rolledBack)
		assert.NotEmpty(t, got.wronglySent)
	})
}

type flawedStore struct {
	*sqlstore.Store
	flaw flaw

	mu     sync.Mutex
	behind []delivery.EventRecord
}

func (s *flawedStore) Enqueue(ctx context.Context, name string, events []delivery.EventRecord) error {
	if s.flaw != writesBehind {
		return s.Store.Enqueue(ctx, name, events)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.behind = append(s.behind, events...)
	return nil
}

// flush is for when publishing has stopped.
func (s *flawedStore) flush(ctx context.Context) error {
	if len(s.behind) == 0 {
		return nil
	}
	return s.Store.Enqueue(ctx, "default", s.behind)
}

func (s *flawedStore) Claim(ctx context.Context, name string, c delivery.Claim) (delivery.Claimed, error) {
	c.Until = c.Now.Add(2 * time.Second) // saves waiting out a real lease
	claimed, err := s.Store.Claim(ctx, name, c)
	if err != nil || s.flaw != endsFirst {
		return claimed, err
	}
	done := delivery.Move{From: delivery.Pending, To: delivery.Canceled, Reason: delivery.ReasonRequested, At: c.Now}
	for _, lease := range claimed.Leases {
		done.IDs = append(done.IDs, lease.Delivery.ID)
	}
	if len(done.IDs) > 0 {
		slices.Sort(done.IDs)
		_, err = s.Move(ctx, name, done)
	}
	return claimed, err
}
