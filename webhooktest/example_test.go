package webhooktest_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/event/kennmarq"
	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
	"github.com/sealpost/sealpost/webhooktest"
)

func ExampleSender() {
	secret := signer.NewSecret()
	v, err := verifier.New(signer.Kennmarq, secret)
	if err != nil {
		log.Fatal(err)
	}
	handler := v.Middleware(new(verifier.Router)) // the receiver under test

	sender, err := webhooktest.ForProfile(delivery.Kennmarq(), secret)
	if err != nil {
		log.Fatal(err)
	}
	r := webhooktest.Request{Type: kennmarq.TypeMarkCompleted} // with sample data
	for _, req := range []*http.Request{sender.Signed(r), sender.Stale(r), sender.Tampered(r), sender.Unsigned(r)} {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, req)
		fmt.Println(w.Code)
	}
	// Output:
	// 200
	// 401
	// 401
	// 401
}

func ExampleSender_Check() {
	trusting := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})

	sender, err := webhooktest.ForScheme(signer.GitHub, signer.NewSecret())
	if err != nil {
		log.Fatal(err)
	}
	_, err = sender.Check(context.Background(), trusting, webhooktest.Request{})
	fmt.Println(err)
	// Output:
	// webhooktest: failed "refuses a tampered request": it answered 200; anyone can forge an event; verify the signature against the body before anything else
	// webhooktest: failed "refuses an unsigned request": it answered 200; anyone can forge an event; treat a missing signature as a wrong one
}

func ExampleReceiver() {
	profile, secret := delivery.Kennmarq(), signer.NewSecret()
	receiver := webhooktest.NewReceiver(profile.Scheme, webhooktest.Status(500), webhooktest.Drop(), webhooktest.Status(200))
	if err := receiver.SetSecret(secret); err != nil {
		log.Fatal(err)
	}

	sender, err := delivery.NewSender(delivery.SenderConfig{Profile: profile, WrapTransport: receiver.WrapTransport})
	if err != nil {
		log.Fatal(err)
	}
	r := delivery.Request{URL: webhooktest.URL}
	if r.Signer, err = signer.New(profile.Scheme, secret); err != nil {
		log.Fatal(err)
	}
	if r.Event, err = sender.Encode("acme", webhooktest.Sample(profile, kennmarq.TypeMarkFailed)); err != nil {
		log.Fatal(err)
	}
	for r.Failures = range 3 {
		v, err := sender.Send(context.Background(), r)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(v.Attempt.Outcome, v.State, v.Wait)
	}
	fmt.Println(receiver.Attempts()[2].Event.Type)
	// Output:
	// status pending 1m0s
	// error pending 5m0s
	// success succeeded 0s
	// mark.failed
}

func ExampleSamples() {
	for _, m := range webhooktest.Samples(delivery.Inwista()) {
		fmt.Println(m.Type)
	}
	// Output:
	// transcript.completed
	// export.completed
	// webhook.test
}
