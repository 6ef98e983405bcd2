// Kennmarq receives Kennmarq's events: verified, handled once, and typed.
//
//	export SEALPOST_SECRET=$(go run ./cmd/sealpost secret)
//	go run ./examples/kennmarq &
//	go run ./cmd/sealpost send --profile kennmarq --type mark.completed http://127.0.0.1:8080/webhooks
package main

import (
	"context"
	"flag"
	"log"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/sealpost/sealpost/event"
	"github.com/sealpost/sealpost/event/kennmarq"
	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "address to listen on")
	flag.Parse()

	handler, err := newHandler(os.Getenv("SEALPOST_SECRET"), slog.Default())
	if err != nil {
		log.Fatalf("SEALPOST_SECRET: %v", err)
	}
	http.Handle("POST /webhooks", handler)

	log.Printf("listening on http://%s/webhooks", *addr)
	server := &http.Server{Addr: *addr, ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}

func newHandler(secret string, logger *slog.Logger) (http.Handler, error) {
	v, err := verifier.New(signer.Kennmarq, secret,
		verifier.WithErrorHook(func(_ *http.Request, err error) { logger.Warn("not handled", "error", err) }))
	if err != nil {
		return nil, err
	}

	// Returning an error answers 500, and Kennmarq tries again for 45 hours.
	var router verifier.Router
	verifier.On(&router, func(_ context.Context, e event.Event, p kennmarq.MarkCompleted) error {
		logger.Info("marked", "mark", p.MarkID, "kind", p.Kind, "sandbox", e.Sandbox)
		return nil
	})
	verifier.On(&router, func(_ context.Context, _ event.Event, p kennmarq.MarkFailed) error {
		logger.Warn("marking failed", "mark", p.MarkID, "code", p.Error.Code)
		return nil
	})
	verifier.On(&router, func(_ context.Context, _ event.Event, p kennmarq.CheckBlocked) error {
		logger.Warn("blocked", "request", p.RequestID, "reason", p.Reason)
		return nil
	})
	verifier.On(&router, func(_ context.Context, _ event.Event, p kennmarq.Ping) error {
		logger.Info("ping", "message", p.Message)
		return nil
	})
	return v.Middleware(verifier.Once{}.Middleware(&router)), nil
}
