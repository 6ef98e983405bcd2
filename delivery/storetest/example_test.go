package storetest_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/memstore"
	"github.com/sealpost/sealpost/delivery/storetest"
)

// forgetful does not keep an event's trace.
type forgetful struct{ delivery.Store }

func (s forgetful) Enqueue(ctx context.Context, name string, events []delivery.EventRecord) error {
	var kept []delivery.EventRecord
	for _, ev := range events {
		ev.Trace = ""
		kept = append(kept, ev)
	}
	return s.Store.Enqueue(ctx, name, kept)
}

func ExampleTestStore() {
	err := storetest.TestStore(context.Background(), forgetful{memstore.New()})

	problem, _, _ := strings.Cut(err.Error(), "the last calls")
	fmt.Println(problem)
	// Output:
	// storetest: broken rule: an event is stored, leased and recorded
	// 	the lease of delivery 1: Lease.Trace is "", want "trace"
}
