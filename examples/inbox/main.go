// Inbox answers Inwista at once, keeps each event in SQLite, and does the slow
// work afterwards, with retries.
//
//	export SEALPOST_SECRET=$(go run ./cmd/sealpost secret)
//	go run ./examples/inbox &
//	go run ./cmd/sealpost send --profile inwista --type export.completed http://127.0.0.1:8080/webhooks
//
// Stop it while it works and start it again: it takes the event up from the file.
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	_ "modernc.org/sqlite"

	"github.com/sealpost/sealpost/delivery/inbox"
	"github.com/sealpost/sealpost/delivery/sqlstore"
	"github.com/sealpost/sealpost/event"
	"github.com/sealpost/sealpost/event/inwista"
	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "address to listen on")
	file := flag.String("db", "inbox.db", "SQLite file")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	listener, err := net.Listen("tcp", *addr)
	if err != nil {
		log.Fatal(err)
	}
	if err := run(ctx, listener, *file, os.Getenv("SEALPOST_SECRET"), download); err != nil {
		log.Fatal(err)
	}
}

// download stands for work that outlasts the 10 seconds that Inwista waits.
func download(ctx context.Context, e event.Event, p inwista.ExportCompleted) error {
	slog.Info("downloading", "event", e.ID, "video", p.Video.Name)
	select {
	case <-time.After(15 * time.Second):
		slog.Info("downloaded", "event", e.ID)
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func run(ctx context.Context, listener net.Listener, file, secret string,
	onExport func(context.Context, event.Event, inwista.ExportCompleted) error,
) error {
	v, err := verifier.New(signer.Inwista, secret)
	if err != nil {
		return fmt.Errorf("SEALPOST_SECRET: %w", err)
	}
	var router verifier.Router
	verifier.On(&router, onExport)

	db, err := sql.Open("sqlite", file+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_txlock=immediate")
	if err != nil {
		return err
	}
	defer db.Close()
	store, err := sqlstore.NewSQLite(db)
	if err != nil {
		return err
	}
	if err := store.Migrate(ctx); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}

	in, err := inbox.New(inbox.Config{Store: store, Name: "inwista", Verifier: v, Handle: router.Route})
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("POST /webhooks", in)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	log.Printf("listening on http://%s/webhooks", listener.Addr())

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return in.Run(ctx) })
	group.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		<-ctx.Done()
		return server.Shutdown(context.WithoutCancel(ctx))
	})
	return group.Wait()
}
