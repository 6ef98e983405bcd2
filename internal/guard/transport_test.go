package guard_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sealpost/sealpost/internal/guard"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// These are only ever given to the fake dialer.
const public, public2, public3 = "93.184.216.34", "93.184.216.35", "2606:2800::1"

// A network is a fake resolver and dialer. Whatever address it is asked for,
// it connects only to the test's own loopback server.
type network struct {
	mu      sync.Mutex
	answer  []string
	lookups int
	dialed  []string
	server  *httptest.Server
}

func (n *network) resolveTo(addrs ...string) *network {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.answer = addrs
	return n
}

func (n *network) resolve(context.Context, string) (addrs []netip.Addr, _ error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.lookups++
	for _, text := range n.answer {
		addrs = append(addrs, netip.MustParseAddr(text))
	}
	return addrs, nil
}

func (n *network) dial(ctx context.Context, _, addr string) (net.Conn, error) {
	n.mu.Lock()
	n.dialed = append(n.dialed, addr)
	n.mu.Unlock()
	if n.server == nil {
		return nil, syscall.ECONNREFUSED
	}
	return new(net.Dialer).DialContext(ctx, "tcp", n.server.Listener.Addr().String())
}

func (n *network) dials() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.dialed)
}

// transport fills in whichever of the resolver and dialer c lacks.
func (n *network) transport(t *testing.T, c guard.Config) *guard.Transport {
	if c.Resolve == nil {
		c.Resolve = n.resolve
	}
	if c.Dial == nil {
		c.Dial = n.dial
	}
	tr := guard.NewTransport(c)
	t.Cleanup(tr.CloseIdleConnections)
	return tr
}

// serve starts a TLS server for example.com, and returns a config that trusts it.
func serve(t *testing.T, config *tls.Config, h http.HandlerFunc) (*httptest.Server, *tls.Config) {
	server := httptest.NewUnstartedServer(h)
	server.TLS, server.EnableHTTP2 = config, true
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	return server, &tls.Config{RootCAs: roots}
}

func echoHost(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host) }

func post(tr http.RoundTripper, target string) (string, error) {
	req, err := http.NewRequest(http.MethodPost, target, strings.NewReader("{}"))
	if err != nil {
		return "", err
	}
	resp, err := tr.RoundTrip(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

func mustPost(t *testing.T, tr http.RoundTripper, target string) string {
	t.Helper()
	body, err := post(tr, target)
	require.NoError(t, err)
	return body
}

func TestTheAddressThatWasJudgedIsTheOneDialed(t *testing.T) {
	server, trust := serve(t, nil, echoHost)
	n := (&network{server: server}).resolveTo("10.0.0.7", "::ffff:"+public, "::1")
	tr := n.transport(t, guard.Config{TLS: trust})

	for range 3 {
		assert.Equal(t, "example.com", mustPost(t, tr, "https://example.com/"))
	}
	for _, addr := range n.dials() {
		assert.Equal(t, public+":443", addr)
	}
	assert.Len(t, n.dials(), n.lookups, "a name is looked up per connection, not per request")
}

func TestANameThatResolvesInsideIsBlockedWithoutSayingWhere(t *testing.T) {
	for _, addr := range []string{"10.9.8.7", "127.0.0.1", "169.254.169.254", "::ffff:10.9.8.7", "64:ff9b::a09:807", "fd00::7", public3 + "%eth0"} {
		n := new(network).resolveTo(addr)
		_, err := post(n.transport(t, guard.Config{}), "https://example.com/")
		assert.ErrorIs(t, err, guard.ErrBlocked, addr)
		assert.EqualError(t, err, "the URL's host resolves to a private or reserved address; use a public address")
		assert.Empty(t, n.dials())
	}
}

func TestANameThatChangesItsAnswerIsCaughtAtTheNextConnection(t *testing.T) {
	server, trust := serve(t, nil, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Connection", "close") })
	n := (&network{server: server}).resolveTo(public)
	tr := n.transport(t, guard.Config{TLS: trust})
	mustPost(t, tr, "https://example.com/")

	n.resolveTo("10.0.0.7")
	_, err := post(tr, "https://example.com/")
	assert.ErrorIs(t, err, guard.ErrBlocked)
	assert.Equal(t, []string{public + ":443"}, n.dials())
}

type closeSpy struct {
	net.Conn
	closed bool
}

func (c *closeSpy) Close() error { c.closed = true; return nil }

func TestAURLSavedUnderLooserRulesIsBlocked(t *testing.T) {
	n := new(network).resolveTo(public)
	tr := n.transport(t, guard.Config{Rules: guard.Rules{Ports: []int{443}}})
	for target := range strings.FieldsSeq(`http://example.com https://example.com:8443 https://me:pw@example.com
		https://127.0.0.1 https://[::1] https://LocalHost https://0x7f.1`) {
		body := new(closeSpy)
		req, err := http.NewRequest(http.MethodPost, target, body)
		require.NoError(t, err)
		_, err = tr.RoundTrip(req)
		assert.ErrorIs(t, err, guard.ErrBlocked, target)
		assert.True(t, body.closed, target)
	}
	assert.Empty(t, n.dials())
}

func TestAnAllowedRangeIsReached(t *testing.T) {
	server, trust := serve(t, nil, echoHost)
	n := (&network{server: server}).resolveTo("10.2.0.1", "10.1.0.1")
	mustPost(t, n.transport(t, guard.Config{TLS: trust, Rules: allowing("10.1.0.0/16")}), "https://example.com/")
	assert.Equal(t, []string{"10.1.0.1:443"}, n.dials())
}

func TestAllowLocalReachesLoopbackOnTheRealNetwork(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(echoHost))
	defer server.Close()
	tr := guard.NewTransport(guard.Config{Rules: local})
	defer tr.CloseIdleConnections()
	host := fmt.Sprint("localhost:", server.Listener.Addr().(*net.TCPAddr).Port)
	assert.Equal(t, host, mustPost(t, tr, "http://"+host))
}

// answering returns an in-memory connection that answers one request.
func answering() net.Conn {
	client, server := net.Pipe()
	go func() {
		defer server.Close()
		_, _ = server.Read(make([]byte, 4096))
		_, _ = io.WriteString(server, "HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
	}()
	return client
}

func hang(ctx context.Context, _, _ string) (net.Conn, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestDeadAddressesCostOnlyAHeadStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		late := new(closeSpy)
		tr := new(network).resolveTo(public3, public2, public).transport(t, guard.Config{
			Rules: local,
			Dial: func(ctx context.Context, _, addr string) (net.Conn, error) {
				switch addr {
				case public + ":80":
					return answering(), nil
				case public2 + ":80":
					return nil, syscall.ECONNREFUSED
				}
				<-ctx.Done()
				return late, nil
			},
		})
		start := time.Now()
		mustPost(t, tr, "http://example.com/")
		assert.Equal(t, 250*time.Millisecond, time.Since(start))
		assert.True(t, late.closed, "a connection that came second is closed")
	})
}

func TestEveryAddressIsTriedBeforeGivingUp(t *testing.T) {
	n := new(network).resolveTo(public3, public)
	_, err := post(n.transport(t, guard.Config{}), "https://example.com/")
	assert.ErrorIs(t, err, syscall.ECONNREFUSED)
	assert.NotErrorIs(t, err, guard.ErrBlocked)
	assert.ElementsMatch(t, []string{"[" + public3 + "]:443", public + ":443"}, n.dials())
}

func TestTheTimeoutEndsEveryStepOfConnecting(t *testing.T) {
	proxy := &url.URL{Scheme: "http", Host: "proxy.internal:3128"}
	resolve := func(ctx context.Context, _ string) ([]netip.Addr, error) { <-ctx.Done(); return nil, ctx.Err() }
	silent := func(context.Context, string, string) (net.Conn, error) { c, _ := net.Pipe(); return c, nil }
	for name, c := range map[string]guard.Config{
		"look-up":                {Resolve: resolve},
		"dial":                   {Dial: hang},
		"handshake":              {Dial: silent},
		"look-up behind a proxy": {Proxy: proxy, Resolve: resolve},
		"dial to a proxy":        {Proxy: proxy, Dial: hang},
	} {
		synctest.Test(t, func(t *testing.T) {
			c.Timeout = 7 * time.Second
			start := time.Now()
			_, err := post(new(network).resolveTo(public, public2).transport(t, c), "https://example.com/")
			assert.True(t, os.IsTimeout(err), "%s: %v", name, err)
			assert.Equal(t, c.Timeout, time.Since(start), name)
		})
	}
}

func TestErrorsKeepTheirCauseAndLoseTheHostsAddresses(t *testing.T) {
	inside := &net.TCPAddr{IP: net.IPv4(10, 9, 8, 7), Port: 53}
	refused := func(context.Context, string, string) (net.Conn, error) {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Source: inside, Addr: inside, Err: errors.New("connection refused")}
	}
	failing := func(e net.DNSError) guard.Config {
		e.Name, e.Server, e.Err = "example.com", inside.String(), "read udp "+inside.String()
		return guard.Config{Resolve: func(context.Context, string) ([]netip.Addr, error) { return nil, &e }}
	}
	for want, c := range map[string]guard.Config{
		"dial tcp: connection refused":                   {Dial: refused},
		"proxyconnect tcp: dial tcp: connection refused": {Dial: refused, Proxy: &url.URL{Scheme: "http", Host: "10.9.8.7"}},
		"lookup example.com: no such host":               failing(net.DNSError{IsNotFound: true}),
		"lookup example.com: DNS timed out":              failing(net.DNSError{IsTimeout: true}),
		"lookup example.com: DNS failed":                 failing(net.DNSError{}),
	} {
		_, err := post(new(network).resolveTo(public).transport(t, c), "https://example.com/")
		assert.EqualError(t, err, want)
		assert.Equal(t, strings.Contains(want, "timed out"), os.IsTimeout(err), want)
		assert.True(t, errors.As(err, new(*net.OpError)) || errors.As(err, new(*net.DNSError)), want)
	}
}

func TestAnEmptyAnswerIsNoSuchHost(t *testing.T) {
	for _, c := range []guard.Config{{}, {Proxy: &url.URL{Scheme: "http", Host: "proxy.internal"}}} {
		_, err := post(new(network).transport(t, c), "https://example.com/")
		assert.EqualError(t, err, "lookup example.com: no such host")
	}
}

func TestRequestsAreHTTP1AndUncompressed(t *testing.T) {
	both := []string{"h2", "http/1.1"}
	server, trust := serve(t, &tls.Config{NextProtos: both}, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		fmt.Fprint(w, r.Proto, r.Header["Accept-Encoding"])
	})
	trust.NextProtos = both
	tr := (&network{server: server}).resolveTo(public).transport(t, guard.Config{TLS: trust})
	assert.Equal(t, "HTTP/1.1[]", mustPost(t, tr, "https://example.com/"))
	assert.Equal(t, []string{"h2", "http/1.1"}, trust.NextProtos, "the host's config is left alone")
}

func TestResponseHeadersAreBounded(t *testing.T) {
	server, trust := serve(t, nil, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Big", strings.Repeat("a", 70<<10)) })
	n := (&network{server: server}).resolveTo(public)
	_, err := post(n.transport(t, guard.Config{TLS: trust}), "https://example.com/")
	assert.ErrorContains(t, err, "exceeded 65536 bytes")
	mustPost(t, n.transport(t, guard.Config{TLS: trust, MaxHeaderBytes: 80 << 10}), "https://example.com/")
}

func TestConnectionsAreReusedUnderLoad(t *testing.T) {
	const workers = 8
	var together sync.WaitGroup
	server, trust := serve(t, nil, func(w http.ResponseWriter, r *http.Request) {
		together.Done()
		together.Wait()
		echoHost(w, r)
	})
	n := (&network{server: server}).resolveTo(public)
	tr := n.transport(t, guard.Config{TLS: trust})
	const rounds = 5
	for range rounds {
		together.Add(workers)
		var done sync.WaitGroup
		for range workers {
			done.Go(func() {
				_, err := post(tr, "https://example.com/")
				assert.NoError(t, err)
			})
		}
		done.Wait()
	}
	// net/http may drop the odd connection on a busy machine. Its default of
	// two idle per host would dial 32 times.
	assert.Less(t, len(n.dials()), 3*workers)
}

func TestAPrivateCAAndAClientCertificate(t *testing.T) {
	server, trust := serve(t, &tls.Config{ClientAuth: tls.RequireAnyClientCert}, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, len(r.TLS.PeerCertificates))
	})
	n := (&network{server: server}).resolveTo(public)

	_, err := post(n.transport(t, guard.Config{}), "https://example.com/")
	assert.ErrorAs(t, err, new(*tls.CertificateVerificationError), "without the CA")
	_, err = post(n.transport(t, guard.Config{TLS: trust}), "https://example.com/")
	assert.Error(t, err, "without the client certificate")

	trust.Certificates = server.TLS.Certificates
	tr := n.transport(t, guard.Config{TLS: trust})
	assert.Equal(t, "1", mustPost(t, tr, "https://example.com/"))
	_, err = post(tr, "https://other.example/")
	assert.ErrorAs(t, err, new(x509.HostnameError), "the certificate is checked against the name")
}

// tunnel starts a proxy that wants a password, and connects whoever asks for
// example.com to target.
func tunnel(t *testing.T, target *httptest.Server) *httptest.Server {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != "example.com:443" || r.Header.Get("Proxy-Authorization") != "Basic bWU6cHc=" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		up, err := net.Dial("tcp", target.Listener.Addr().String())
		if !assert.NoError(t, err) {
			return
		}
		down, _, err := http.NewResponseController(w).Hijack()
		if !assert.NoError(t, err) {
			return
		}
		_, _ = io.WriteString(down, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(up, down); up.Close() }()
		_, _ = io.Copy(down, up)
		down.Close()
	}))
	t.Cleanup(proxy.Close)
	return proxy
}

func TestBehindAProxyEachRequestsTargetIsJudgedFirst(t *testing.T) {
	server, trust := serve(t, nil, echoHost)
	n := (&network{server: tunnel(t, server)}).resolveTo(public)
	tr := n.transport(t, guard.Config{TLS: trust, Proxy: &url.URL{Scheme: "http", User: url.UserPassword("me", "pw"), Host: "10.0.0.1:3128"}})

	assert.Equal(t, "example.com", mustPost(t, tr, "https://example.com/"))
	_, err := post(tr, "https://other.example/")
	assert.EqualError(t, err, "the egress proxy answered 403 instead of connecting")

	for _, target := range []string{"https://10.0.0.1/", "https://localhost/", "https://0x7f.1/"} {
		_, err = post(tr, target)
		assert.ErrorIs(t, err, guard.ErrBlocked, target)
	}
	n.resolveTo(public, "10.0.0.7")
	_, err = post(tr, "https://example.com/")
	assert.ErrorIs(t, err, guard.ErrBlocked, "the proxy might pick either, though a tunnel is open")
	assert.Equal(t, []string{"10.0.0.1:3128", "10.0.0.1:3128"}, n.dials())
}

func TestProxyVariablesAreIgnored(t *testing.T) {
	// net/http reads them once per process, so this needs a process of its own.
	const proxy = "http://127.0.0.1:9"
	if os.Getenv("HTTPS_PROXY") != proxy {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), "HTTPS_PROXY="+proxy, "NO_PROXY=", "no_proxy=", "GORACE=atexit_sleep_ms=0")
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return
	}
	n := new(network).resolveTo(public)
	_, err := post(n.transport(t, guard.Config{}), "https://example.com/")
	assert.ErrorIs(t, err, syscall.ECONNREFUSED)
	assert.Equal(t, []string{public + ":443"}, n.dials())
}
