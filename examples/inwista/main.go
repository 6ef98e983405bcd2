// Inwista receives Inwista's events: verified, handled once, and typed.
//
//	export SEALPOST_SECRET=$(go run ./cmd/sealpost secret)
//	go run ./examples/inwista &
//	go run ./cmd/sealpost send --profile inwista --type export.completed http://127.0.0.1:8080/webhooks
//
// Inwista waits 10 seconds for an answer. For slower work, such as downloading
// the video, answer first and work later with package delivery/inbox.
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
	"github.com/sealpost/sealpost/event/inwista"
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
	v, err := verifier.New(signer.Inwista, secret,
		// The signature has no time in it, so bound replays by the event's own.
		// After a day its download links are dead in any case.
		verifier.WithMaxAge(24*time.Hour),
		verifier.WithErrorHook(func(_ *http.Request, err error) { logger.Warn("not handled", "error", err) }))
	if err != nil {
		return nil, err
	}

	var router verifier.Router
	verifier.On(&router, func(_ context.Context, e event.Event, p inwista.TranscriptCompleted) error {
		for _, file := range p.Files {
			logger.Info("transcript ready", "workspace", e.Tenant, "project", p.Project.Name,
				"file", file.Name, "expired", file.Expired(time.Now()))
		}
		return nil
	})
	verifier.On(&router, func(_ context.Context, e event.Event, p inwista.ExportCompleted) error {
		logger.Info("video ready", "workspace", e.Tenant, "video", p.Video.Name, "bytes", p.Video.SizeBytes)
		return nil
	})
	verifier.On(&router, func(_ context.Context, e event.Event, _ inwista.WebhookTest) error {
		logger.Info("test received", "workspace", e.Tenant)
		return nil
	})
	return v.Middleware(verifier.Once{}.Middleware(&router)), nil
}
