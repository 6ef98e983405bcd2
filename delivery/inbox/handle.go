package inbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"runtime/debug"
	"sync"
	"time"

	"github.com/sealpost/sealpost/verifier"
)

const (
	// grace is how long a handler whose context has ended can still succeed.
	grace = 2 * time.Second
	// engineMargin puts the engine's timeout beyond the handler's and its grace.
	// The engine gives an endpoint that times out a single slot, which here
	// would make every event wait behind one that hangs.
	engineMargin = 5 * time.Second
)

// A worker is the engine's transport. It makes an attempt by calling the
// handler, and never touches the network.
type worker struct {
	verifier *verifier.Verifier
	handle   func(context.Context, *verifier.Webhook) error
	timeout  time.Duration
	log      *slog.Logger
	calls    sync.WaitGroup
}

func (w *worker) RoundTrip(r *http.Request) (*http.Response, error) {
	defer r.Body.Close()
	stored := make([]byte, r.ContentLength)
	if _, err := io.ReadFull(r.Body, stored); err != nil {
		return nil, err
	}
	webhook, err := decode(w.verifier, stored)
	if err == nil {
		err = w.attempt(r.Context(), webhook)
	}
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

// attempt stops waiting for a handler that ignores its context. Otherwise the
// lease would lapse with no attempt counted, and the event be retried for ever.
func (w *worker) attempt(ctx context.Context, webhook *verifier.Webhook) error {
	ctx, cancel := context.WithTimeout(ctx, w.timeout)
	defer cancel()
	done := make(chan error, 1)
	w.calls.Go(func() { w.call(ctx, webhook, done) })

	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		select {
		case err = <-done:
		case <-time.After(grace):
			err = errors.New("it ignores its context, and is still running")
		}
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("the handler did not finish within %v (Config.Timeout): %w", w.timeout, err)
	}
	return err
}

// call sends one result to done, however the handler ends.
func (w *worker) call(ctx context.Context, webhook *verifier.Webhook, done chan<- error) {
	result := errors.New("the handler called runtime.Goexit")
	defer func() {
		if v := recover(); v != nil {
			result = fmt.Errorf("the handler panicked: %v", v)
			w.log.ErrorContext(ctx, "sealpost: Config.Handle panicked", "panic", fmt.Sprint(v), "stack", string(debug.Stack()))
		}
		done <- result
	}()
	err := w.handle(ctx, webhook)
	if err != nil {
		// Only its text: the engine would take a network error in the chain for
		// its own, and reword it for an endpoint's owner.
		err = errors.New(err.Error())
	}
	result = err
}
