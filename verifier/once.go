package verifier

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"
)

// Once runs a handler once for each event, as told by [Webhook.Key]. The zero
// value is ready to use:
//
//	v.Middleware(verifier.Once{}.Middleware(handler))
//
// An event is done when the handler answers 2xx, and a repeat of it answers 200
// without running the handler. Any other answer, or a panic, releases the event
// for the sender's next attempt. A repeat that comes while the first is still
// running answers 503, as does a request that the Store cannot be asked about.
// A request with no id always runs.
type Once struct {
	// Store remembers the events. The default is a new [NewMemoryStore], which
	// a restart empties and replicas do not share.
	Store OnceStore
	// Remember is how long a done event is remembered. The default, four days,
	// outlasts the retries of Kennmarq, Stripe and Standard Webhooks.
	Remember time.Duration
	// Lease is how long a claim outlives a crash. It is renewed while the handler
	// runs. The default, 15 seconds, lapses before Inwista's last attempt.
	Lease time.Duration
}

// Middleware wraps next. Mount the result behind [Verifier.Middleware].
func (o Once) Middleware(next http.Handler) http.Handler {
	if o.Store == nil {
		o.Store = NewMemoryStore(0)
	}
	if o.Remember <= 0 {
		o.Remember = 4 * 24 * time.Hour
	}
	if o.Lease <= 0 {
		o.Lease = 15 * time.Second
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		webhook, ok := verified(w, r)
		if !ok {
			return
		}
		key := webhook.Key()
		if key == "" {
			next.ServeHTTP(w, r)
			return
		}
		c := claim{Once: o, verifier: webhook.verifier, request: r, key: key, token: rand.Text()}
		switch result, err := c.take(r.Context()); {
		case err != nil:
			c.report("claiming", err)
			c.settle(false) // the claim may have been stored even so
			answer(w, http.StatusServiceUnavailable)
		case result == Claimed:
			c.run(w, next)
		case result == Done:
			w.WriteHeader(http.StatusOK)
		default:
			answer(w, http.StatusServiceUnavailable)
		}
	})
}

// claim is one request's hold on an event.
type claim struct {
	Once
	verifier   *Verifier
	request    *http.Request
	key, token string
}

func (c *claim) take(ctx context.Context) (ClaimResult, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Lease)
	defer cancel()
	now := c.verifier.now()
	return c.Store.Claim(ctx, c.key, c.token, now, now.Add(c.Lease))
}

func (c *claim) run(w http.ResponseWriter, next http.Handler) {
	ctx, cancel := context.WithCancelCause(c.request.Context())
	defer cancel(nil)
	var (
		renewing sync.WaitGroup
		returned = make(chan struct{})
		handled  bool
	)
	renewing.Go(func() { c.renew(returned, cancel) })
	defer func() {
		// A renewal in flight is waited for, not cancelled: one that landed after
		// the release would hold the event again.
		close(returned)
		renewing.Wait()
		c.settle(handled)
	}()

	sw := &statusWriter{ResponseWriter: w}
	next.ServeHTTP(sw, c.request.WithContext(ctx))
	handled = sw.status < 300
}

var errClaimLost = errors.New("the claim lapsed and a repeat of the event took it")

// renew keeps the claim until the handler has returned, also if the sender has
// hung up. It stops the handler if another request has taken the event over.
func (c *claim) renew(returned <-chan struct{}, stopHandler context.CancelCauseFunc) {
	tick := time.NewTicker(max(c.Lease/3, time.Millisecond))
	defer tick.Stop()
	for {
		select {
		case <-returned:
			return
		case <-tick.C:
		}
		switch result, err := c.take(context.WithoutCancel(c.request.Context())); {
		case err != nil:
			c.report("renewing", err)
		case result != Claimed:
			c.report("renewing", errClaimLost)
			stopHandler(errClaimLost)
			return
		}
	}
}

// settle records the outcome, also if the sender has hung up: that is when a
// repeat is certain.
func (c *claim) settle(handled bool) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.request.Context()), c.Lease)
	defer cancel()
	if handled {
		c.report("finishing", c.Store.Finish(ctx, c.key, c.verifier.now().Add(c.Remember)))
	} else {
		c.report("releasing", c.Store.Release(ctx, c.key, c.token))
	}
}

func (c *claim) report(doing string, err error) {
	if err != nil {
		c.verifier.report(c.request, fmt.Errorf("verifier: %s an event in the store: %w", doing, err))
	}
}

// statusWriter notes the final status. Zero means that none was written, which
// net/http sends as 200.
type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.note(status)
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) Write(p []byte) (int, error) {
	w.note(http.StatusOK)
	return w.ResponseWriter.Write(p)
}

func (w *statusWriter) Flush() {
	w.note(http.StatusOK)
	_ = http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *statusWriter) note(status int) {
	if w.status < http.StatusOK {
		w.status = status
	}
}
