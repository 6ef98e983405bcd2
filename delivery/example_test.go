package delivery_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/memstore"
	"github.com/sealpost/sealpost/delivery/sqlstore"
	"github.com/sealpost/sealpost/retry"
	"github.com/sealpost/sealpost/signer"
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

// answering stands in for the network, where every receiver gives one status.
type answering int

func (a answering) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: int(a), Body: http.NoBody}, nil
}

func (a answering) instead(http.RoundTripper) http.RoundTripper { return a }

func must[T any](v T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return v
}

// demoTenant returns a tenant with one endpoint, whose receiver answers 503.
func demoTenant(profile delivery.Profile) (*delivery.Tenant, delivery.Endpoint) {
	d := must(delivery.New(delivery.Config{Store: memstore.New(), Profile: profile, WrapTransport: answering(503).instead}))
	tenant := d.Tenant("acme")
	ep, _, err := tenant.AddEndpoint(context.Background(), delivery.EndpointSpec{URL: "https://example.com/hook"})
	return tenant, must(ep, err)
}

func ExampleTenant_AddEndpoint() {
	ctx := context.Background()
	tenant, _ := demoTenant(delivery.Standard())

	_, _, err := tenant.AddEndpoint(ctx, delivery.EndpointSpec{URL: "http://example.com/orders"})
	if input, ok := errors.AsType[*delivery.InputError](err); ok {
		fmt.Println(input.Field, "-", input.Problem) // fit to show beside the form field
	}

	ep, secret, err := tenant.AddEndpoint(ctx, delivery.EndpointSpec{URL: "https://example.com/orders", Types: []string{"order.*"}})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(ep.URL, ep.Types, secret[:6]) // show the secret to its owner now, or never
	// Output:
	// URL - the URL must start with https://, as plain HTTP is not encrypted
	// https://example.com/orders [order.*] whsec_
}

// A Key makes it safe to publish again after an error or a crash.
func ExampleTenant_Publish() {
	ctx := context.Background()
	tenant, _ := demoTenant(delivery.Standard())

	m := delivery.Message{Type: "invoice.paid", Data: map[string]int{"cents": 1250}, Key: "in_1"}
	first, again := must(tenant.Publish(ctx, m)), must(tenant.Publish(ctx, m))

	deliveries, _, err := tenant.Deliveries(ctx, delivery.Filter{}, delivery.Page{})
	fmt.Println(first.ID == again.ID, len(deliveries), err)
	// Output: true 1 <nil>
}

func ExampleTenant_PublishIn() {
	ctx := context.Background()
	db := must(sql.Open("sqlite", ":memory:"))
	defer db.Close()
	db.SetMaxOpenConns(1) // each connection would have a memory of its own
	store := must(sqlstore.NewSQLite(db))
	if err := store.Migrate(ctx); err != nil {
		log.Panic(err)
	}
	d := must(delivery.New(delivery.Config{Store: store, Profile: delivery.Standard()}))

	for _, end := range []func(*sql.Tx) error{(*sql.Tx).Rollback, (*sql.Tx).Commit} {
		tx := must(db.BeginTx(ctx, nil))
		// The host's own writes go here.
		must(d.Tenant("acme").PublishIn(ctx, store.Tx(tx), delivery.Message{Type: "invoice.paid"}))
		if err := end(tx); err != nil {
			log.Panic(err)
		}
		fmt.Println("to be sent:", must(d.Stats(ctx)).Outbox)
	}
	// Output:
	// to be sent: 0
	// to be sent: 1
}

func ExampleTenant_Deliveries() {
	ctx := context.Background()
	tenant, _ := demoTenant(delivery.Standard())
	must(tenant.PublishBatch(ctx, []delivery.Message{{Type: "order.placed"}, {Type: "order.paid"}, {Type: "order.shipped"}}))

	for page := (delivery.Page{Size: 2}); ; {
		deliveries, next, err := tenant.Deliveries(ctx, delivery.Filter{State: delivery.Pending}, page)
		if err != nil {
			log.Panic(err)
		}
		for _, dl := range deliveries {
			fmt.Println(dl.Type)
		}
		if page.Cursor = next; next == "" {
			break
		}
	}
	// Output:
	// order.shipped
	// order.paid
	// order.placed
}

func ExampleTenant_SendTest() {
	tenant, ep := demoTenant(delivery.Standard())

	attempt, err := tenant.SendTest(context.Background(), ep.ID)
	fmt.Println(attempt.Outcome, attempt.Status, err) // the receiver's refusal is not an error
	// Output: status 503 <nil>
}

func ExampleTenant_RotateSecret() {
	ctx := context.Background()
	tenant, ep := demoTenant(delivery.Standard())

	// For a day, requests carry the old secret's signature too.
	secret := must(tenant.RotateSecret(ctx, ep.ID, 24*time.Hour))
	fmt.Println(secret[:6], time.Until(must(tenant.Endpoint(ctx, ep.ID)).OverlapEnds).Round(time.Hour))
	// Output: whsec_ 24h0m0s
}

// A host puts its own name on a Stripe-style contract.
func ExampleProfile() {
	p := delivery.Kennmarq()
	p.Scheme = signer.Stripe.WithHeader("Acme-Signature")
	p.IDHeader, p.TypeHeader = "Acme-Event-Id", "Acme-Event-Type"
	p.Headers = map[string]string{"User-Agent": "Acme-Webhooks/1"}
	p.Retry = retry.Jitter(retry.Exponential(time.Minute, 6*time.Hour, 12), 0.1)

	_, err := delivery.New(delivery.Config{Store: memstore.New(), Profile: p})
	fmt.Println(p.Scheme.Headers(), err)
	// Output: [Acme-Signature] <nil>
}

// The loop stands for the host's own job queue.
func ExampleSender() {
	profile := delivery.Inwista()
	sender := must(delivery.NewSender(delivery.SenderConfig{Profile: profile, WrapTransport: answering(503).instead}))
	defer sender.CloseIdleConnections()

	request := delivery.Request{
		URL:    "https://example.com/hook",
		Signer: must(signer.New(profile.Scheme, signer.NewSecret())),
		Event:  must(sender.Encode("acme", delivery.Message{Type: "export.completed"})), // once, kept with the job
	}
	for ; ; request.Failures++ {
		v := must(sender.Send(context.Background(), request))
		if v.State != delivery.Pending {
			fmt.Println(v.State, v.Reason)
			break
		}
		fmt.Println("try again in", v.Wait)
	}
	// Output:
	// try again in 10s
	// try again in 30s
	// failed exhausted
}
