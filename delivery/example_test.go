package delivery_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"sync"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/memstore"
)

func Example() {
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	d, err := delivery.New(delivery.Config{
		Store:              memstore.New(),
		Profile:            delivery.Standard(),
		InsecureAllowLocal: true, // the receiver is on loopback
		Observe: func(_ context.Context, n delivery.Notice) {
			fmt.Println(n.Delivery.Type, n.Delivery.State, n.Delivery.Last.Status)
			stop()
		},
	})
	if err != nil {
		log.Panic(err)
	}
	var running sync.WaitGroup
	running.Go(func() { _ = d.Run(ctx) })

	acme := d.Tenant("acme")
	if _, _, err := acme.AddEndpoint(ctx, delivery.EndpointSpec{URL: receiver.URL, Types: []string{"invoice.*"}}); err != nil {
		log.Panic(err)
	}
	if _, err := acme.Publish(ctx, delivery.Message{Type: "invoice.paid", Data: map[string]string{"id": "in_1"}}); err != nil {
		log.Panic(err)
	}
	running.Wait()
	// Output: invoice.paid succeeded 200
}
