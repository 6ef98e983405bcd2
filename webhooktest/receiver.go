package webhooktest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/sealpost/sealpost/event"
	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
)

// An Answer is one line of a [Receiver]'s script. The zero value is 200, at once.
type Answer struct {
	Status int
	Header http.Header
	Body   string
	// Delay is how long the answer is held back, unless the sender gives up first.
	Delay time.Duration

	hang, drop bool
}

// Status answers with that status and nothing else.
func Status(code int) Answer { return Answer{Status: code} }

// RetryAfter answers 429, asking for a wait that is rounded up to whole seconds.
func RetryAfter(wait time.Duration) Answer {
	seconds := int64((wait + time.Second - 1) / time.Second)
	return Answer{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {strconv.FormatInt(seconds, 10)}}}
}

// Hang gives no answer, and holds the request until the sender gives up.
func Hang() Answer { return Answer{hang: true} }

// Drop closes the connection with no answer.
func Drop() Answer { return Answer{drop: true} }

// An Attempt is a request that reached a [Receiver].
type Attempt struct {
	Time       time.Time // when it arrived
	RequestURI string    // the path and query
	Header     http.Header
	Body       []byte
	// Event is what the body holds, if it verified and could be read as one.
	Event event.Event
	// Err is why it did not verify, with a diagnosis. It matches package
	// verifier's errors through [errors.Is].
	Err error
}

// A Receiver stands in for an endpoint of the sender under test. It verifies
// and records each request. Those that verify get the script's answers in turn,
// and the last answer repeats; the others are refused, and use up no answer.
//
// In memory, it is an [http.RoundTripper] that answers for any address, such as
// [URL]. On loopback, it is the [http.Handler] for httptest.NewServer. It is
// safe for concurrent use, and starts nothing that needs closing.
type Receiver struct {
	scheme signer.Scheme

	mu       sync.Mutex
	verifier *verifier.Verifier
	script   []Answer
	attempts []Attempt
	arrived  chan struct{} // if someone waits; closed by the next attempt
}

// NewReceiver returns a Receiver that answers from the script, or with 200 if
// there is none. It refuses every request until [Receiver.SetSecret], as a
// sender makes the secret only once it has the endpoint's address.
func NewReceiver(scheme signer.Scheme, script ...Answer) *Receiver {
	return &Receiver{scheme: scheme, script: slices.Clone(script)}
}

// SetSecret sets or replaces the secret, which is used as by [verifier.New].
func (r *Receiver) SetSecret(secret string, opts ...verifier.Option) error {
	v, err := verifier.New(r.scheme, secret, opts...)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.verifier = v
	return nil
}

// SetScript replaces what is left of the script, as when an endpoint recovers.
func (r *Receiver) SetScript(script ...Answer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.script = slices.Clone(script)
}

// Attempts returns the requests so far, oldest first.
func (r *Receiver) Attempts() []Attempt {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.attempts)
}

// Wait returns the attempts once at least n have arrived, which is before the
// last is answered. If ctx ends first, it returns those so far and an error.
func (r *Receiver) Wait(ctx context.Context, n int) ([]Attempt, error) {
	for {
		r.mu.Lock()
		if r.arrived == nil {
			r.arrived = make(chan struct{})
		}
		have, arrived := len(r.attempts), r.arrived
		r.mu.Unlock()
		if have >= n {
			return r.Attempts(), nil
		}
		select {
		case <-arrived:
		case <-ctx.Done():
			return r.Attempts(), fmt.Errorf("webhooktest: %d of %d attempts arrived: %w", have, n, ctx.Err())
		}
	}
}

// WrapTransport suits delivery.Config.WrapTransport. It puts r in the place of
// the network.
func (r *Receiver) WrapTransport(http.RoundTripper) http.RoundTripper { return r }

// RoundTrip answers a request in memory.
func (r *Receiver) RoundTrip(req *http.Request) (*http.Response, error) { return serve(r, req, nil) }

var errNoSecret = errors.New("webhooktest: the receiver has no secret; call SetSecret with the endpoint's")

// ServeHTTP verifies, records and answers a request.
func (r *Receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	r.mu.Lock()
	v := r.verifier
	r.mu.Unlock()

	a := Attempt{Time: time.Now(), RequestURI: req.URL.RequestURI(), Header: req.Header.Clone()}
	if v == nil {
		a.Err = errNoSecret
		r.record(a)
		http.Error(w, errNoSecret.Error(), http.StatusUnauthorized)
		return
	}
	webhook, err := v.Open(req)
	if err != nil {
		a.Err = fmt.Errorf("%w (%s)", err, v.DiagnoseRequest(req))
		if !errors.Is(err, verifier.ErrTooLarge) {
			a.Body, _ = io.ReadAll(req.Body)
		}
		r.record(a)
		v.Reject(w, req, err)
		return
	}
	a.Body = webhook.Body
	a.Event, _ = webhook.Event() // a sender may sign any bytes
	r.record(a).give(req.Context(), w)
}

// record keeps an attempt, and takes its answer from the script if it verified.
func (r *Receiver) record(a Attempt) (answer Answer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.attempts = append(r.attempts, a)
	if r.arrived != nil {
		close(r.arrived)
		r.arrived = nil
	}
	if a.Err == nil && len(r.script) > 0 {
		if answer = r.script[0]; len(r.script) > 1 {
			r.script = r.script[1:]
		}
	}
	return answer
}

func (a Answer) give(ctx context.Context, w http.ResponseWriter) {
	if a.hang {
		<-ctx.Done()
	} else if a.Delay > 0 {
		select {
		case <-time.After(a.Delay):
		case <-ctx.Done():
		}
	}
	if a.drop || ctx.Err() != nil {
		panic(http.ErrAbortHandler) // returning would answer 200
	}
	for name, values := range a.Header {
		w.Header()[http.CanonicalHeaderKey(name)] = slices.Clone(values)
	}
	w.WriteHeader(cmp.Or(a.Status, http.StatusOK))
	w.Write([]byte(a.Body))
}
