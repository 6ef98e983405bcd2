package delivery_test

import (
	"context"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
)

// A post is a Sender with a request that is ready to go.
type post struct {
	*delivery.Sender
	t       *testing.T
	wire    *wire
	secret  string
	request delivery.Request
}

// newPost sends to a wire, unless c has a WrapTransport.
func newPost(t *testing.T, c delivery.SenderConfig) *post {
	t.Helper()
	p := &post{t: t, wire: newWire(), secret: signer.NewSecret(), request: delivery.Request{URL: urlOf("a")}}
	if c.Profile.Retry == nil {
		c.Profile = delivery.Inwista()
	}
	if c.WrapTransport == nil {
		c.WrapTransport = p.wire.replace
	}
	var err error
	p.Sender, err = delivery.NewSender(c)
	require.NoError(t, err)
	t.Cleanup(p.CloseIdleConnections)
	p.request.Signer, err = signer.New(c.Profile.Scheme, p.secret)
	require.NoError(t, err)
	p.request.Event, err = p.Encode("acme", message{Type: "order.paid"})
	require.NoError(t, err)
	return p
}

func (p *post) send() delivery.Verdict {
	p.t.Helper()
	v, err := p.Send(p.t.Context(), p.request)
	require.NoError(p.t, err)
	return v
}

func (p *post) try(a answer) delivery.Verdict {
	p.t.Helper()
	p.wire.on("a", a)
	return p.send()
}

func TestASenderMakesOneSignedAttemptAndGivesAVerdict(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPost(t, delivery.SenderConfig{})
		p.request.Headers = map[string]string{"authorization": "Bearer x"}
		for failures, want := range []delivery.Verdict{
			{State: delivery.Pending, Wait: 10 * time.Second},
			{State: delivery.Pending, Wait: 30 * time.Second},
			{State: delivery.Failed, Reason: delivery.ReasonExhausted},
		} {
			p.request.Failures = failures
			want.Attempt = delivery.Attempt{
				Number: failures + 1, Started: time.Now(), Duration: time.Second,
				Outcome: delivery.OutcomeStatus, Status: 503, Response: []byte("busy"),
			}
			assert.Equal(t, want, p.try(after(time.Second, says(503, "busy"))))
		}
		require.Len(t, p.wire.at("a"), 3)
		got := p.wire.last("a")
		v, err := verifier.New(signer.Inwista, p.secret)
		require.NoError(t, err)
		assert.NoError(t, v.Verify(got.Header, got.body))
		assert.Equal(t, p.request.Event.Body, got.body)
		assert.Equal(t, "Bearer x", got.Header.Get("Authorization"))
	})
}

func TestASenderRefusesAnInvalidRequestUnsent(t *testing.T) {
	p := newPost(t, delivery.SenderConfig{Profile: delivery.Standard()})
	for field, spoil := range map[string]func(*delivery.Request){
		"URL":        func(r *delivery.Request) { r.URL = "http://a.test/" },
		"Signer":     func(r *delivery.Request) { r.Signer = nil },
		"Failures":   func(r *delivery.Request) { r.Failures = -1 },
		"Headers":    func(r *delivery.Request) { r.Headers = map[string]string{"webhook-id": "x"} },
		"Event.Body": func(r *delivery.Request) { r.Event.Body = nil },
		"Event.ID":   func(r *delivery.Request) { r.Event.ID = "a.b" },
		"Event.Type": func(r *delivery.Request) { r.Event.Type = "a\r\nb" },
	} {
		request := p.request
		spoil(&request)
		refused(t, second(p.Send(t.Context(), request)), field, "")
	}
	refused(t, second(p.Encode("", message{Type: "a"})), "Tenant", "empty")
	assert.Empty(t, p.wire.at("*"))
}

func TestTheCallersDeadlineIsNotTheReceiversFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPost(t, delivery.SenderConfig{})
		p.wire.on("a", hang)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.ErrorIs(t, second(p.Send(ctx, p.request)), context.DeadlineExceeded)
	})
}

func TestAnAnswerHandedOverAfterTheTimeoutIsATimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := newPost(t, delivery.SenderConfig{}).try(func(req *http.Request) (*http.Response, error) {
			time.Sleep(11 * time.Second)
			return status(200)(req)
		})
		assert.Equal(t, delivery.OutcomeTimeout, v.Attempt.Outcome)
		assert.Zero(t, v.Attempt.Status)
	})
}

func TestAFailureOnTheWayIsRecordedWithItsCauseAndRetried(t *testing.T) {
	own := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 9), Port: 53}
	for name, c := range map[string]struct {
		answer answer
		cause  string
	}{
		"DNS":            {breaks(&net.DNSError{Name: "a.test", Server: own.String(), IsNotFound: true}), "DNS look-up failed: no such host"},
		"TLS":            {breaks(x509.UnknownAuthorityError{}), "x509: certificate signed by unknown authority"},
		"connection":     {breaks(&net.OpError{Op: "dial", Net: "tcp", Source: own, Err: syscall.ECONNREFUSED}), "dial: " + syscall.ECONNREFUSED.Error()},
		"unprintable":    {breaks(errors.New("a\r\n\x1b[2J\x00\xff")), "a   [2J \uFFFD"},
		"long":           {breaks(errors.New(strings.Repeat("x", 9999))), strings.Repeat("x", 512)},
		"panic":          {func(*http.Request) (*http.Response, error) { panic("oops") }, "panic: oops"},
		"without status": {status(0), "the answer has no status"},
	} {
		virtual(t, name, func(t *testing.T) {
			r := running(t, delivery.Config{Profile: delivery.Inwista()})
			ep := r.add("a", spec{})
			r.wire.on("a", c.answer)
			id := r.publish(message{})
			pass(time.Hour)

			assert.Equal(t, "failed (exhausted) after 3", r.status(id))
			for _, a := range append(r.delivery(id).History, r.endpoint(ep).Last) {
				assert.Equal(t, delivery.OutcomeError, a.Outcome)
				assert.Equal(t, c.cause, a.Error)
			}
		})
	}
}

type panickingPolicy struct{}

func (panickingPolicy) Next(int) (time.Duration, bool) { panic("oops") }

func TestARetryPolicyThatPanicsEndsTheDelivery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := delivery.Inwista()
		p.Retry = panickingPolicy{}
		r := running(t, delivery.Config{Profile: p})
		r.add("a", spec{})
		r.wire.on("a", status(500))
		id := r.publish(message{})
		pass(time.Hour)
		assert.Equal(t, "failed (exhausted) after 1", r.status(id))
		assert.Equal(t, "the retry policy panicked: oops", r.delivery(id).Last.Error)
	})
}

func TestAnAnswersBodyIsReadAndKeptWithinTheLimits(t *testing.T) {
	for _, c := range []struct {
		limits     delivery.Limits
		read, kept int
	}{
		{delivery.Limits{}, 64 << 10, 2 << 10},
		{delivery.Limits{ResponseReadBytes: 100, ResponseKeptBytes: 10}, 100, 10},
	} {
		read := 0
		v := newPost(t, delivery.SenderConfig{Limits: c.limits}).try(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(readerFunc(func(p []byte) (int, error) {
				read += len(p)
				return len(p), nil
			}))}, nil
		})
		assert.Equal(t, delivery.Succeeded, v.State)
		assert.Equal(t, c.read, read)
		assert.Len(t, v.Attempt.Response, c.kept)
	}
}

// drips answers at once, and then sends a byte a second for ever.
func drips(code int) answer {
	return func(req *http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: code, Body: io.NopCloser(readerFunc(func(p []byte) (int, error) {
			if _, err := after(time.Second, status(code))(req); err != nil {
				return 0, err
			}
			return copy(p, "."), nil
		}))}, nil
	}
}

func TestADrippingBodyIsCutOffAndItsStatusStands(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPost(t, delivery.SenderConfig{})
		for code, state := range map[int]delivery.State{200: delivery.Succeeded, 500: delivery.Pending} {
			v := p.try(drips(code))
			assert.Equal(t, state, v.State)
			assert.Equal(t, 10*time.Second, v.Attempt.Duration)
			assert.Contains(t, string(v.Attempt.Response), ".........")
		}
	})
}
