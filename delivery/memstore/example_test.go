package memstore_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/memstore"
)

// A test can see what its code published without running the dispatcher.
func Example() {
	ctx := context.Background()
	d, err := delivery.New(delivery.Config{Store: memstore.New(), Profile: delivery.Standard()})
	if err != nil {
		log.Panic(err)
	}
	acme := d.Tenant("acme")
	if _, _, err := acme.AddEndpoint(ctx, delivery.EndpointSpec{URL: "https://example.com/webhooks"}); err != nil {
		log.Panic(err)
	}
	if _, err := acme.Publish(ctx, delivery.Message{Type: "invoice.paid"}); err != nil {
		log.Panic(err)
	}

	deliveries, _, err := acme.Deliveries(ctx, delivery.Filter{}, delivery.Page{})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(deliveries[0].Type, deliveries[0].State)
	// Output: invoice.paid pending
}
