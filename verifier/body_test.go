package verifier_test

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
)

func TestABadSignatureAnswers401WithNoDetail(t *testing.T) {
	errs, hook := reasons()
	handler := newVerifier(t, signer.Stripe, hook).Middleware(unreachable(t))
	for want, h := range map[error]http.Header{
		verifier.ErrMissingHeader:   {},
		verifier.ErrMalformedHeader: {"Stripe-Signature": {"nonsense"}},
		verifier.ErrMismatch:        sign(t, signer.Stripe, signer.Message{}, another),
		verifier.ErrTooOld:          sign(t, signer.Stripe, signer.Message{Time: time.Now().Add(-time.Hour)}, secret),
	} {
		w := serve(handler, post(address, h, ""))
		assert.Equal(t, http.StatusUnauthorized, w.Code)
		assert.Equal(t, "Unauthorized\n", w.Body.String())
		assert.ErrorIs(t, <-errs, want)
	}
}

func TestTheBodyStaysReadableWhateverTheVerdict(t *testing.T) {
	r := signed(t, signer.Stripe, "hello")
	for _, scheme := range []signer.Scheme{signer.GitHub, signer.Stripe} {
		body, err := newVerifier(t, scheme).VerifyRequest(r)
		assert.Equal(t, scheme == signer.Stripe, err == nil)
		assert.Equal(t, err == nil, body != nil, "an unverified body is not returned")
		again, _ := io.ReadAll(r.Body)
		assert.Equal(t, "hello", string(again))
	}
}

func TestBodiesOfEverySizeArriveWhole(t *testing.T) {
	for _, size := range []int{0, 1, 512, 513, 64 << 10, 64<<10 + 1, 300_000} {
		body := strings.Repeat("x", size)
		for _, declared := range []int64{int64(size), -1, 1} { // 1: a decompressor came first
			for _, limit := range []int64{max(int64(size), 1), math.MaxInt64} {
				r := signed(t, signer.GitHub, body)
				r.Body, r.ContentLength = io.NopCloser(iotest.HalfReader(r.Body)), declared
				got, err := newVerifier(t, signer.GitHub, verifier.WithMaxBody(limit)).VerifyRequest(r)
				require.NoError(t, err)
				require.Len(t, got, size)
			}
		}
	}
}

type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	e.read += len(p)
	return len(p), nil
}

func TestABodyOverTheLimitAnswers413WithoutBeingRead(t *testing.T) {
	errs, hook := reasons()
	v := newVerifier(t, signer.GitHub, verifier.WithMaxBody(1000), hook)
	for declared, read := range map[int64]int{1001: 0, -1: 1001} {
		r, body := signed(t, signer.GitHub, ""), new(endless)
		r.Body, r.ContentLength = io.NopCloser(body), declared
		assert.Equal(t, http.StatusRequestEntityTooLarge, serve(v.Middleware(unreachable(t)), r).Code)
		assert.ErrorIs(t, <-errs, verifier.ErrTooLarge)
		assert.Equal(t, read, body.read)
	}
	assert.ErrorIs(t, v.Verify(nil, make([]byte, 1001)), verifier.ErrTooLarge)

	outer := http.MaxBytesHandler(v.Middleware(unreachable(t)), 2)
	assert.Equal(t, http.StatusRequestEntityTooLarge, serve(outer, signed(t, signer.GitHub, "abc")).Code)
	assert.ErrorContains(t, <-errs, "MaxBytesReader")
}

func TestADeclaredLengthAloneReservesLittleMemory(t *testing.T) {
	v, r := newVerifier(t, signer.GitHub), signed(t, signer.GitHub, "abc")
	r.ContentLength = 32 << 20
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := v.VerifyRequest(r)
	runtime.ReadMemStats(&after)
	require.NoError(t, err)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20))
}

type panicking struct{}

func (panicking) Read([]byte) (int, error) { panic("broken reader") }

func TestABodyThatBreaksOffAnswers408(t *testing.T) {
	for _, body := range []io.Reader{iotest.ErrReader(io.ErrUnexpectedEOF), panicking{}} {
		r := signed(t, signer.GitHub, "abc")
		r.Body = io.NopCloser(body)
		assert.Equal(t, http.StatusRequestTimeout, serve(newVerifier(t, signer.GitHub).Middleware(unreachable(t)), r).Code)
	}
}

// pipeListener lets a real http.Server run on virtual time.
type pipeListener struct {
	conns chan net.Conn
	close sync.Once
}

func (l *pipeListener) Accept() (net.Conn, error) {
	if c, ok := <-l.conns; ok {
		return c, nil
	}
	return nil, net.ErrClosed
}

func (l *pipeListener) Close() error {
	l.close.Do(func() { close(l.conns) })
	return nil
}

func (*pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func connect(server *http.Server) (client net.Conn, stop func()) {
	client, conn := net.Pipe()
	listener := &pipeListener{conns: make(chan net.Conn, 1)}
	listener.conns <- conn
	go func() { _ = server.Serve(listener) }()
	return client, func() {
		client.Close()
		server.Close()
	}
}

// exchange sends the head of a request signed for "hello", then as much of the
// body as is given, and returns the status and how long it took.
func exchange(t *testing.T, server *http.Server, body string) (int, time.Duration) {
	client, stop := connect(server)
	defer stop()

	start := time.Now()
	_, err := fmt.Fprintf(client, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 5\r\nX-Hub-Signature-256: %s\r\n\r\n%s",
		signed(t, signer.GitHub, "hello").Header.Get("X-Hub-Signature-256"), body)
	require.NoError(t, err)
	response, err := http.ReadResponse(bufio.NewReader(client), nil)
	require.NoError(t, err)
	_, err = io.ReadAll(response.Body)
	require.NoError(t, err)
	if response.Close {
		_, err = client.Read(make([]byte, 1))
		require.ErrorIs(t, err, io.EOF, "the server hangs up, and does not wait for the rest")
	}
	return response.StatusCode, time.Since(start)
}

func TestABodyThatNeverArrivesAnswers408(t *testing.T) {
	for name, c := range map[string]struct{ serverTimeout, want time.Duration }{
		"on a server with no timeouts":          {0, 10 * time.Second},
		"without lengthening the server's own":  {time.Second, time.Second},
		"sooner than a lax server would notice": {time.Hour, 10 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				errs, hook := reasons()
				handler := newVerifier(t, signer.GitHub, hook).Middleware(unreachable(t))
				status, took := exchange(t, &http.Server{Handler: handler, ReadTimeout: c.serverTimeout}, "he")
				assert.Equal(t, http.StatusRequestTimeout, status)
				assert.Equal(t, c.want, took)
				assert.ErrorIs(t, <-errs, verifier.ErrIncomplete)
			})
		})
	}
}

func TestASenderOverTheLimitCannotHoldTheConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler := newVerifier(t, signer.GitHub, verifier.WithMaxBody(4)).Middleware(unreachable(t))
		status, took := exchange(t, &http.Server{Handler: handler}, "he")
		assert.Equal(t, http.StatusRequestEntityTooLarge, status)
		assert.Equal(t, time.Second, took)
	})
}

// A server that closes at once resets the connection, and the sender sees a
// network error rather than the 413.
func TestTheServerLingersForASenderThatIsStillWriting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, stop := connect(&http.Server{Handler: newVerifier(t, signer.GitHub, verifier.WithMaxBody(4)).Middleware(unreachable(t))})
		defer stop()
		response := make(chan []byte, 1)
		go func() {
			all, _ := io.ReadAll(client)
			response <- all
		}()

		start := time.Now()
		_, err := io.Copy(client, io.MultiReader(
			strings.NewReader("POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\nfffffff\r\n"), new(endless)))
		require.ErrorIs(t, err, io.ErrClosedPipe)
		assert.Positive(t, time.Since(start))
		assert.Contains(t, string(<-response), "HTTP/1.1 413")
	})
}

func TestTheReadTimeoutDoesNotReachTheHandler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			select {
			case <-r.Context().Done():
				w.WriteHeader(http.StatusInternalServerError)
			case <-time.After(time.Hour):
			}
		})
		status, _ := exchange(t, &http.Server{Handler: newVerifier(t, signer.GitHub).Middleware(slow)}, "hello")
		assert.Equal(t, http.StatusOK, status)
	})
}

func TestVerifyRequestGivesUpOnABodyThatNeverArrives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := signed(t, signer.GitHub, "hello")
		r.Body, _ = io.Pipe()
		_, err := newVerifier(t, signer.GitHub).VerifyRequest(r)
		assert.ErrorIs(t, err, verifier.ErrIncomplete)
	})
}

func TestAStalledBodyIsAnsweredOverRealSockets(t *testing.T) {
	v := newVerifier(t, signer.GitHub, verifier.WithReadTimeout(time.Millisecond), verifier.WithMaxBody(10))
	plain := v.Middleware(unreachable(t))
	handlers := map[string]http.Handler{
		"middleware": plain,
		"a wrapper that hides the connection": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			plain.ServeHTTP(struct{ http.ResponseWriter }{w}, r)
		}),
		"VerifyRequest and Reject": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, err := v.VerifyRequest(r)
			v.Reject(w, r, err)
		}),
	}
	for name, handler := range handlers {
		for _, protocol := range []int{1, 2} {
			t.Run(fmt.Sprintf("%s, HTTP %d", name, protocol), func(t *testing.T) {
				server := httptest.NewUnstartedServer(handler)
				server.EnableHTTP2 = protocol == 2
				server.StartTLS()
				defer server.Close()
				for declared, want := range map[int64]int{5: http.StatusRequestTimeout, 11: http.StatusRequestEntityTooLarge} {
					body, sender := io.Pipe()
					r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, body)
					require.NoError(t, err)
					r.ContentLength = declared
					response, err := server.Client().Do(r)
					require.NoError(t, err)
					assert.Equal(t, []int{protocol, want}, []int{response.ProtoMajor, response.StatusCode})
					sender.Close()
					response.Body.Close()
				}
			})
		}
	}
}
