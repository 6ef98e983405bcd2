package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sealpost/sealpost/internal/credential"
	"github.com/sealpost/sealpost/verifier"
)

type listenCommand struct {
	Scheme  schemeFlag `required:"" placeholder:"S" help:"One of ${schemes}."`
	Forward string     `placeholder:"URL" help:"Pass the requests that verify on to this receiver, and its answers back."`
	Host    string     `default:"127.0.0.1" help:"The address to listen on. Other machines can reach 0.0.0.0."`
	Port    uint16     `default:"8787" help:"The port to listen on, or 0 for any free one."`
	URL     string     `placeholder:"URL" help:"The public address of a tunnel that leads here, which twilio signs."`
	Count   uint64     `placeholder:"N" help:"Stop after this many requests, with status 1 if any failed."`
	secretSource
}

func (*listenCommand) Help() string {
	return `It answers 200 to a request that verifies and 401 to one that does not, until it is interrupted.

Example:

	sealpost listen --scheme stripe --forward http://localhost:3000/webhooks`
}

func (c *listenCommand) Run(out *output) error {
	v, err := newVerifier(out, c.Scheme, c.secretSource, c.URL)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	l := &listener{out: out, verifier: v, count: c.Count, stop: stop}
	if c.Forward != "" {
		if l.forwarder, err = newForwarder(c.Forward); err != nil {
			return fmt.Errorf("--forward: %w", err)
		}
	}
	// An empty host, as from an unset variable, would mean every interface.
	host := cmp.Or(strings.Trim(c.Host, "[] "), "127.0.0.1")
	socket, err := net.Listen("tcp", net.JoinHostPort(host, fmt.Sprint(c.Port)))
	if err != nil {
		return fmt.Errorf("%w; choose another --port or --host", err)
	}
	out.note("listening on http://%s for %s webhooks", socket.Addr(), c.Scheme)

	if err := serve(ctx, socket, l); err != nil {
		return err
	}
	if c.Count > 0 && (l.failed.Load() || l.seen.Load() < c.Count) {
		return errFailed
	}
	return nil
}

// serve runs until ctx ends, then lets the answers in progress finish.
func serve(ctx context.Context, socket net.Listener, h http.Handler) error {
	server := &http.Server{Handler: h, ReadHeaderTimeout: 10 * time.Second, ErrorLog: log.New(io.Discard, "", 0)}
	served := make(chan error, 1)
	go func() { served <- server.Serve(socket) }()
	select {
	case err := <-served:
		return err
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if server.Shutdown(draining) != nil {
		_ = server.Close()
	}
	<-served
	return nil
}

// A listener answers requests and prints them.
type listener struct {
	out       *output
	verifier  *verifier.Verifier
	forwarder *forwarder // nil without --forward
	count     uint64
	stop      func()

	seen   atomic.Uint64
	failed atomic.Bool
}

// An arrival is one request, as it is printed.
type arrival struct {
	Time   time.Time `json:"time"`
	Method string    `json:"method"`
	Path   string    `json:"path"` // no query, which may hold a token
	verdict
	ID      string            `json:"id,omitempty"`
	Type    string            `json:"type,omitempty"`
	Headers map[string]string `json:"headers"`
	jsonBody
	Forward *forwarded `json:"forward,omitempty"`
}

func (l *listener) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a := arrival{Time: time.Now(), Method: r.Method, Path: r.URL.EscapedPath(), Headers: flatten(r.Header)}
	for name := range a.Headers {
		if credential.InHeader(name) {
			a.Headers[name] = "[redacted]"
		}
	}
	var body []byte
	if webhook, err := l.verifier.Open(r); err != nil {
		a.verdict = refusal(err, l.verifier.DiagnoseRequest(r))
		if !errors.Is(err, verifier.ErrTooLarge) {
			body, _ = io.ReadAll(r.Body)
		}
		l.verifier.Reject(w, r, err)
	} else {
		e, _ := webhook.Event() // a body that is no event is still worth showing
		a.Verified, a.ID, a.Type, body = true, webhook.ID(), e.Type, webhook.Body
		if l.forwarder != nil {
			a.Forward = l.forwarder.forward(w, r)
		} else {
			webhook.AnswerHandshake(w)
		}
	}
	a.jsonBody = newJSONBody(body)
	l.out.result(a, append(a.lines(), bodyLines(body)...)...)

	if !a.Verified || a.Forward != nil && a.Forward.Status/100 != 2 {
		l.failed.Store(true)
	}
	if l.seen.Add(1) == l.count {
		l.stop()
	}
}

func (a *arrival) lines() []string {
	request := a.Time.Format(time.TimeOnly) + " " + a.Method + " " + a.Path
	if !a.Verified {
		return []string{request + " refused: " + a.Error, a.diagnosis()}
	}
	lines := []string{strings.TrimSpace(request + " verified " + strings.TrimSpace(a.Type+" "+a.ID))}
	switch {
	case a.Forward == nil:
	case a.Forward.Error != "":
		lines = append(lines, "not forwarded: "+a.Forward.Error)
	default:
		lines = append(lines, "forwarded: "+statusLine(a.Forward.Status))
	}
	return lines
}
