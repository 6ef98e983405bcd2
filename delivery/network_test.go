package delivery_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/memstore"
)

// These tests use the real transport. Each URL is the loopback literal of a
// server that the test starts, so nothing is looked up even if the guard breaks.

func guarded(rt http.RoundTripper) http.RoundTripper { return rt }

// eventually waits in real time.
func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); <-time.After(10 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "the condition never came true")
	}
}

type server struct {
	*httptest.Server
	connections, requests atomic.Int32
}

// newServer returns a server that is yet to be started.
func newServer(t *testing.T, handle http.HandlerFunc) *server {
	s := &server{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		_, _ = io.Copy(io.Discard, r.Body)
		if handle != nil {
			handle(w, r)
		}
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	t.Cleanup(s.Close)
	return s
}

// local starts a plain server, and aims a sender at it.
func local(t *testing.T, c delivery.SenderConfig, handle http.HandlerFunc) (*post, *server) {
	s := newServer(t, handle)
	s.Start()
	c.InsecureAllowLocal, c.WrapTransport = true, guarded
	p := newPost(t, c)
	p.request.URL = s.URL
	return p, s
}

// raw writes bytes as the answer, and holds the connection until the sender drops it.
func raw(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			panic(err)
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, text)
		_, _ = io.Copy(io.Discard, conn)
	}
}

var loopback = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32"), netip.MustParsePrefix("::1/128")}

// trusting permits a TLS server's address and certificate.
func (s *server) trusting() delivery.Network {
	roots := x509.NewCertPool()
	roots.AddCert(s.Certificate())
	return delivery.Network{AllowedRanges: loopback, RootCAs: roots}
}

func (s *server) attempt(t *testing.T, n delivery.Network) delivery.Attempt {
	p := newPost(t, delivery.SenderConfig{Network: n, WrapTransport: guarded})
	p.request.URL = s.URL
	return p.send().Attempt
}

func TestARedirectIsAFailedAttemptAndIsNotFollowed(t *testing.T) {
	for _, code := range []int{301, 302, 303, 307, 308} {
		p, s := local(t, delivery.SenderConfig{}, func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/elsewhere", code)
		})
		v := p.send()
		assert.Equal(t, delivery.Pending, v.State)
		assert.Equal(t, code, v.Attempt.Status)
		assert.EqualValues(t, 1, s.requests.Load())
	}
}

func TestUnusualAnswers(t *testing.T) {
	const ok = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n"
	for name, c := range map[string]struct {
		text            string
		status          int
		cause, response string
	}{
		"1xx before the answer": {text: "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\n\r\n" + ok + "\r\n", status: 200},
		"1xx without end":       {text: strings.Repeat("HTTP/1.1 102 Processing\r\n\r\n", 3000), cause: "exceeded 65536 bytes"},
		"an upgrade":            {text: "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n", status: 101},
		"headers at the limit":  {text: ok + "X: " + strings.Repeat("x", 63<<10) + "\r\n\r\n", status: 200},
		"headers over it":       {text: ok + "X: " + strings.Repeat("x", 64<<10) + "\r\n\r\n", cause: "exceeded 65536 bytes"},
		"not HTTP":              {text: "220 mail\r\n", cause: "malformed"},
		"status 000":            {text: "HTTP/1.1 000 What\r\n\r\n", cause: "no status"},
		"a body that is broken": {text: "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\nzz\r\n", status: 200, response: "ok"},
		"gzip is not unpacked":  {text: "HTTP/1.1 500 No\r\nContent-Encoding: gzip\r\nContent-Length: 2\r\n\r\n\x1f\x8b", status: 500, response: "\x1f\x8b"},
	} {
		t.Run(name, func(t *testing.T) {
			p, _ := local(t, delivery.SenderConfig{}, raw(c.text))
			a := p.send().Attempt
			assert.Equal(t, c.status, a.Status)
			assert.Contains(t, a.Error, c.cause)
			assert.Equal(t, c.response, string(a.Response))
		})
	}
}

func TestTheTimeoutCoversEveryStageOfARealRequest(t *testing.T) {
	profile := delivery.Inwista()
	profile.Timeout = 50 * time.Millisecond
	for name, text := range map[string]string{"silence": "", "half the headers": "HTTP/1.1 200 OK\r\nX: "} {
		p, _ := local(t, delivery.SenderConfig{Profile: profile}, raw(text))
		assert.Equal(t, delivery.OutcomeTimeout, p.send().Attempt.Outcome, name)
	}

	p, _ := local(t, delivery.SenderConfig{Profile: profile}, raw("HTTP/1.1 500 No\r\nContent-Length: 9\r\n\r\nhalf"))
	assert.GreaterOrEqual(t, p.send().Attempt.Duration, profile.Timeout, "half the body")

	p.request.URL = "https://" + newServer(t, nil).Listener.Addr().String()
	assert.Equal(t, delivery.OutcomeTimeout, p.send().Attempt.Outcome, "no TLS handshake")
}

func TestAResetConnectionsErrorNamesNoAddress(t *testing.T) {
	p, s := local(t, delivery.SenderConfig{}, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		_ = conn.(*net.TCPConn).SetLinger(0) // closing then resets
		_ = conn.Close()
	})
	a := p.send().Attempt
	assert.Equal(t, delivery.OutcomeError, a.Outcome)
	assert.Contains(t, a.Error, "read")
	assert.NotContains(t, a.Error, s.Listener.Addr().String())
}

func TestOneAttemptIsOneRequestEvenOnAReusedConnection(t *testing.T) {
	var crash atomic.Bool
	p, s := local(t, delivery.SenderConfig{}, func(http.ResponseWriter, *http.Request) {
		if crash.Load() {
			panic(http.ErrAbortHandler)
		}
	})
	p.send()
	crash.Store(true)
	assert.Equal(t, delivery.OutcomeError, p.send().Attempt.Outcome)
	assert.EqualValues(t, 2, s.requests.Load())
}

func TestAConnectionClosedJustBeforeItsReuseCostsNoAttempt(t *testing.T) {
	p, s := local(t, delivery.SenderConfig{}, nil)
	p.send()
	var closed atomic.Int32
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) {
		if c.Reused {
			closed.Add(1)
			s.CloseClientConnections()
			eventually(t, func() bool { return c.Conn.SetDeadline(time.Time{}) != nil }) // net/http has noticed
		}
	}})
	for range 5 {
		v, err := p.Send(ctx, p.request)
		require.NoError(t, err)
		assert.Equal(t, delivery.OutcomeSuccess, v.Attempt.Outcome, v.Attempt.Error)
	}
	assert.Positive(t, closed.Load())
	assert.EqualValues(t, 6, s.requests.Load())
}

func TestConnectionsAreReusedUnderLoad(t *testing.T) {
	const width, rounds = 8, 10
	// Each round has all its requests in flight together, and then all idle.
	var arrived atomic.Pointer[sync.WaitGroup]
	s := newServer(t, func(w http.ResponseWriter, _ *http.Request) {
		round := arrived.Load()
		round.Done()
		round.Wait()
		w.Write(make([]byte, 10<<10)) // more than is kept
	})
	s.StartTLS()
	r := running(t, delivery.Config{Profile: delivery.Standard(), Network: s.trusting(), WrapTransport: guarded})
	r.add("a", spec{URL: s.URL})
	for i := range rounds {
		round := new(sync.WaitGroup)
		round.Add(width)
		arrived.Store(round)
		r.flood(r.acme, width)
		eventually(t, func() bool { return r.count(delivery.Succeeded) == (i+1)*width })
	}
	// On a busy machine net/http drops a connection now and then.
	assert.LessOrEqual(t, int(s.connections.Load()), 3*width)
}

func TestAPrivateAddressNeedsAnAllowedRange(t *testing.T) {
	s := newServer(t, nil)
	s.StartTLS()
	store := memstore.New()
	open := idle(t, delivery.Config{Store: store, Profile: delivery.Standard(), Network: s.trusting(), WrapTransport: guarded})
	ep := open.add("a", spec{URL: s.URL})
	strict := idle(t, delivery.Config{Store: store, Profile: delivery.Standard(), WrapTransport: guarded})

	refused(t, third(strict.acme.AddEndpoint(t.Context(), spec{URL: s.URL})), "URL", "private")
	a, err := strict.acme.SendTest(t.Context(), ep)
	require.NoError(t, err)
	assert.Equal(t, delivery.OutcomeBlocked, a.Outcome, "a URL saved under looser rules")
	assert.Zero(t, s.connections.Load())

	a, err = open.acme.SendTest(t.Context(), ep)
	require.NoError(t, err)
	assert.Equal(t, delivery.OutcomeSuccess, a.Outcome)
	refused(t, third(open.acme.AddEndpoint(t.Context(), spec{URL: strings.Replace(s.URL, "https", "http", 1)})), "URL", "https")
}

func TestAWrappedTransportKeepsTheGuard(t *testing.T) {
	s := newServer(t, nil)
	s.StartTLS()
	p := newPost(t, delivery.SenderConfig{WrapTransport: func(inner http.RoundTripper) http.RoundTripper {
		w := newWire()
		w.on("*", func(req *http.Request) (*http.Response, error) {
			req = req.Clone(req.Context())
			req.URL.Host = s.Listener.Addr().String()
			return inner.RoundTrip(req)
		})
		return w
	}})
	assert.Equal(t, delivery.OutcomeBlocked, p.send().Attempt.Outcome)
	assert.Zero(t, s.connections.Load())
}

func TestAPrivateCA(t *testing.T) {
	s := newServer(t, nil)
	s.StartTLS()
	assert.Contains(t, s.attempt(t, delivery.Network{AllowedRanges: loopback}).Error, "certificate")
	assert.Zero(t, s.requests.Load())
	assert.Equal(t, delivery.OutcomeSuccess, s.attempt(t, s.trusting()).Outcome)
}

func TestAClientCertificate(t *testing.T) {
	s := newServer(t, func(w http.ResponseWriter, r *http.Request) { w.Write(r.TLS.PeerCertificates[0].Signature) })
	s.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	s.StartTLS()
	n := s.trusting()
	assert.Equal(t, delivery.OutcomeError, s.attempt(t, n).Outcome)
	n.Certificates = s.TLS.Certificates
	assert.Equal(t, s.Certificate().Signature, s.attempt(t, n).Response)
}

func TestAnEgressProxy(t *testing.T) {
	s := newServer(t, nil)
	s.StartTLS()
	target := s.Listener.Addr().String()
	proxy := newServer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != target || r.Header.Get("Proxy-Authorization") != "Basic bWU6b3Blbg==" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		far, err := new(net.Dialer).DialContext(context.Background(), "tcp", target)
		if err != nil {
			panic(err)
		}
		near, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		var wg sync.WaitGroup
		for _, pipe := range [][2]net.Conn{{near, far}, {far, near}} {
			wg.Go(func() {
				_, _ = io.Copy(pipe[0], pipe[1])
				_ = pipe[0].Close()
			})
		}
		wg.Wait()
	})
	proxy.Start()
	n := s.trusting()

	n.Proxy = "http://me:open@" + proxy.Listener.Addr().String()
	assert.Equal(t, delivery.OutcomeSuccess, s.attempt(t, n).Outcome)
	assert.EqualValues(t, 1, proxy.requests.Load())

	n.Proxy = "http://me:shut@" + proxy.Listener.Addr().String()
	a := s.attempt(t, n)
	assert.Zero(t, a.Status, "the proxy's 403 is not the receiver's, which would be final")
	assert.Contains(t, a.Error, "proxy answered 403")
	assert.EqualValues(t, 1, s.requests.Load())
}
