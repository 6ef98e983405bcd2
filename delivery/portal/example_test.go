package portal_test

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/memstore"
	"github.com/sealpost/sealpost/delivery/portal"
)

func Example() {
	dispatcher, err := delivery.New(delivery.Config{Store: memstore.New(), Profile: delivery.Standard()})
	if err != nil {
		log.Fatal(err)
	}
	sessions := map[string]string{"s3cret": "acme"} // the host's own login

	mux := http.NewServeMux()
	mux.Handle("/webhooks/", http.StripPrefix("/webhooks", portal.New(
		func(r *http.Request) (*delivery.Tenant, error) {
			if cookie, err := r.Cookie("session"); err == nil && sessions[cookie.Value] != "" {
				return dispatcher.Tenant(sessions[cookie.Value]), nil
			}
			return nil, errors.New("signed out")
		},
		portal.WithTitle("Ledgerly Webhooks"),
		portal.WithAccent("#0f766e"),
		portal.WithEventTypes(portal.EventType{Name: "invoice.paid", Description: "An invoice was paid in full."}),
	)))

	for _, session := range []string{"s3cret", "expired"} {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/webhooks/", nil)
		r.AddCookie(&http.Cookie{Name: "session", Value: session})
		mux.ServeHTTP(w, r)
		fmt.Println(w.Code)
	}
	// Output:
	// 200
	// 401
}

// A host with its own front end calls the JSON API, and can show its messages.
func Example_api() {
	dispatcher, err := delivery.New(delivery.Config{Store: memstore.New(), Profile: delivery.Standard()})
	if err != nil {
		log.Fatal(err)
	}
	handler := portal.New(func(*http.Request) (*delivery.Tenant, error) { return dispatcher.Tenant("acme"), nil })

	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/api/endpoints", strings.NewReader(`{"url":"example.com/hooks"}`)))
	fmt.Print(w.Code, " ", w.Body)
	// Output: 422 {"error":{"code":"invalid","message":"The URL must start with https://.","field":"url"}}
}
