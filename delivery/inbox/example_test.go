package inbox_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/inbox"
	"github.com/sealpost/sealpost/delivery/memstore"
	"github.com/sealpost/sealpost/event"
	"github.com/sealpost/sealpost/retry"
	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
)

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	var router verifier.Router
	verifier.OnType(&router, "invoice.paid", func(_ context.Context, e event.Event, invoice struct{ Total int }) error {
		fmt.Println("handled", e.ID, "for", invoice.Total)
		stop()
		return nil
	})
	v, err := verifier.New(signer.Stripe, secret)
	if err != nil {
		log.Panic(err)
	}
	// In production, take a store from package sqlstore.
	in, err := inbox.New(inbox.Config{Store: memstore.New(), Name: "stripe", Verifier: v, Handle: router.Route})
	if err != nil {
		log.Panic(err)
	}

	fmt.Println("answered", sendAsStripe(in))
	fmt.Println("answered", sendAsStripe(in), "to a repeat")
	_ = in.Run(ctx)
	// Output:
	// answered 200
	// answered 200 to a repeat
	// handled evt_1 for 4200
}

func ExampleInbox_Deliveries() {
	ctx := context.Background()
	running, stop := context.WithCancel(ctx)
	defer stop()

	v, err := verifier.New(signer.Stripe, secret)
	if err != nil {
		log.Panic(err)
	}
	in, err := inbox.New(inbox.Config{
		Store: memstore.New(), Name: "stripe", Verifier: v,
		Retry: retry.Schedule(), Logger: slog.New(slog.DiscardHandler),
		Handle: func(context.Context, *verifier.Webhook) error {
			stop()
			return errors.New("the ledger is closed")
		},
	})
	if err != nil {
		log.Panic(err)
	}
	sendAsStripe(in)
	_ = in.Run(running)

	failed, _, err := in.Deliveries(ctx, delivery.Filter{State: delivery.Failed}, delivery.Page{})
	if err != nil {
		log.Panic(err)
	}
	for _, dl := range failed {
		_, webhook, err := in.Delivery(ctx, dl.ID)
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(webhook.ID(), dl.Type, "failed:", dl.Last.Error)
		if err := in.Retry(ctx, dl.ID); err != nil {
			log.Panic(err)
		}
	}
	// Output: evt_1 invoice.paid failed: the ledger is closed
}

func sendAsStripe(h http.Handler) (status int) {
	const body = `{"id":"evt_1","type":"invoice.paid","data":{"object":{"total":4200}}}`
	r := httptest.NewRequest(http.MethodPost, "/webhooks/stripe", strings.NewReader(body))
	s, err := signer.New(signer.Stripe, secret)
	if err == nil {
		err = s.Sign(r.Header, signer.Message{Body: []byte(body)})
	}
	if err != nil {
		log.Panic(err)
	}
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w.Code
}
