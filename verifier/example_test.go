package verifier_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/sealpost/sealpost/event"
	"github.com/sealpost/sealpost/event/kennmarq"
	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
)

// deliver plays the sender, and prints the status of the answer.
func deliver(handler http.Handler, scheme signer.Scheme, secret, path, body string) {
	s, err := signer.New(scheme, secret)
	if err != nil {
		log.Fatal(err)
	}
	r, w := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)), httptest.NewRecorder()
	if err := s.Sign(r.Header, signer.Message{Body: []byte(body)}); err != nil {
		log.Fatal(err)
	}
	handler.ServeHTTP(w, r)
	fmt.Println(w.Code)
}

func Example() {
	v, err := verifier.New(signer.Stripe, "whsec_right")
	if err != nil {
		log.Fatal(err)
	}
	handler := v.Middleware(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		webhook, _ := verifier.FromContext(r.Context())
		fmt.Println("verified", webhook.ID())
	}))

	deliver(handler, signer.Stripe, "whsec_right", "/", `{"id":"evt_1"}`)
	deliver(handler, signer.Stripe, "whsec_wrong", "/", `{"id":"evt_2"}`)
	// Output:
	// verified evt_1
	// 200
	// 401
}

func ExampleRouter() {
	v, err := verifier.New(signer.Kennmarq, "whsec_right")
	if err != nil {
		log.Fatal(err)
	}
	var router verifier.Router
	verifier.On(&router, func(_ context.Context, e event.Event, p kennmarq.Ping) error {
		fmt.Println(e.ID, "says", p.Message)
		return nil
	})
	handler := v.Middleware(verifier.Once{}.Middleware(&router))

	for range 2 { // the repeat is acknowledged, but not handled
		deliver(handler, signer.Kennmarq, "whsec_right", "/", `{"id":"evt_1","type":"ping","data":{"message":"hello"}}`)
	}
	// Output:
	// evt_1 says hello
	// 200
	// 200
}

func ExampleOnType() {
	v, err := verifier.New(signer.Stripe, "whsec_right")
	if err != nil {
		log.Fatal(err)
	}
	type invoice struct {
		ID    string `json:"id"`
		Total int    `json:"total"`
	}
	var router verifier.Router
	verifier.OnType(&router, "invoice.paid", func(_ context.Context, _ event.Event, in invoice) error {
		fmt.Println(in.ID, "paid", in.Total) // Stripe's data.object
		return nil
	})

	deliver(v.Middleware(&router), signer.Stripe, "whsec_right", "/",
		`{"id":"evt_1","type":"invoice.paid","data":{"object":{"id":"in_1","total":1200}}}`)
	// Output:
	// in_1 paid 1200
	// 200
}

func ExampleOnce() {
	v, err := verifier.New(signer.Stripe, "whsec_right")
	if err != nil {
		log.Fatal(err)
	}
	calls := 0
	handler := v.Middleware(verifier.Once{}.Middleware(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if calls++; calls == 1 {
			w.WriteHeader(http.StatusInternalServerError) // releases the event for the next attempt
		}
	})))

	for range 3 {
		deliver(handler, signer.Stripe, "whsec_right", "/", `{"id":"evt_1"}`)
	}
	fmt.Println(calls, "calls")
	// Output:
	// 500
	// 200
	// 200
	// 2 calls
}

func ExampleNewPerRequest() {
	secrets := map[string][]string{"north": {"whsec_north"}, "south": {"whsec_south"}}
	v, err := verifier.NewPerRequest(signer.Inwista, func(r *http.Request) (string, []string, error) {
		tenant := r.PathValue("tenant")
		return tenant, secrets[tenant], nil
	})
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("POST /webhooks/{tenant}", v.Middleware(&verifier.Router{}))

	deliver(mux, signer.Inwista, "whsec_north", "/webhooks/north", `{}`)
	deliver(mux, signer.Inwista, "whsec_north", "/webhooks/south", `{}`)
	// Output:
	// 200
	// 401
}

func ExampleVerifier_DiagnoseRequest() {
	v, err := verifier.New(signer.GitHub, "secret\n")
	if err != nil {
		log.Fatal(err)
	}
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := v.VerifyRequest(r); err != nil {
			fmt.Println(v.DiagnoseRequest(r))
			v.Reject(w, r, err)
		}
	})

	deliver(handler, signer.GitHub, "secret", "/", `{}`)
	// Output:
	// the secret has a newline around it, and matches without; remove that where the secret is stored
	// 401
}
