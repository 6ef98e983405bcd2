// Receiver is the smallest service that takes verified webhooks.
//
//	export SEALPOST_SECRET=$(go run ./cmd/sealpost secret)
//	go run ./examples/receiver &
//	echo '{"id":"in_1"}' | go run ./cmd/sealpost send --profile standard --type invoice.paid http://127.0.0.1:8080/webhooks
package main

import (
	"flag"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "address to listen on")
	flag.Parse()

	v, err := verifier.New(signer.Standard, os.Getenv("SEALPOST_SECRET"))
	if err != nil {
		log.Fatalf("SEALPOST_SECRET: %v", err)
	}
	http.Handle("POST /webhooks", v.Middleware(http.HandlerFunc(handle)))

	log.Printf("listening on http://%s/webhooks", *addr)
	server := &http.Server{Addr: *addr, ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}

// handle sees only verified requests. It could as well read r.Body.
func handle(_ http.ResponseWriter, r *http.Request) {
	webhook, _ := verifier.FromContext(r.Context())
	log.Printf("verified %q: %q", webhook.ID(), webhook.Body)
}
