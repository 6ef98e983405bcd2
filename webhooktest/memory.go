package webhooktest

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

// remoteAddr is in a range that is reserved for documentation.
const remoteAddr = "192.0.2.1:1234"

var errDropped = errors.New("the connection was closed with no answer")

// serve runs a handler on the request as a server would hand it over. If the
// handler flushes, early gets the answer so far.
func serve(h http.Handler, req *http.Request, early func(*http.Response)) (resp *http.Response, err error) {
	ctx, cancel := context.WithCancel(req.Context())
	defer cancel()
	in := req.Clone(ctx)
	if in.Body == nil {
		in.Body = http.NoBody
	}
	defer in.Body.Close()
	in.RequestURI, in.RemoteAddr = req.URL.RequestURI(), remoteAddr
	if in.URL, err = url.ParseRequestURI(in.RequestURI); err != nil {
		return nil, err
	}
	if in.Host == "" {
		in.Host = req.URL.Host
	}
	if req.URL.Scheme == "https" {
		in.TLS = &tls.ConnectionState{Version: tls.VersionTLS13, HandshakeComplete: true, ServerName: req.URL.Hostname()}
	}

	defer func() {
		if p := recover(); p != nil {
			resp, err = nil, fmt.Errorf("the handler panicked: %v", p)
			if cause, ok := p.(error); ok && errors.Is(cause, http.ErrAbortHandler) {
				err = errDropped
			}
		}
		if cause := req.Context().Err(); cause != nil {
			resp, err = nil, cause // nobody is there to hear the answer
		}
	}()
	w := &recorder{request: req, header: http.Header{}, early: early}
	h.ServeHTTP(w, in)
	return w.response(), nil
}

// recorder is the ResponseWriter of serve.
type recorder struct {
	request      *http.Request
	header, sent http.Header
	status       int
	body         bytes.Buffer
	early        func(*http.Response)
}

func (w *recorder) Header() http.Header { return w.header }

func (w *recorder) WriteHeader(status int) {
	if w.status == 0 && status >= http.StatusOK {
		w.status, w.sent = status, w.header.Clone()
	}
}

func (w *recorder) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.body.Write(p)
}

func (w *recorder) Flush() {
	w.WriteHeader(http.StatusOK)
	if early := w.early; early != nil {
		w.early = nil
		early(w.response()) //nolint:bodyclose // early takes it over
	}
}

func (w *recorder) response() *http.Response {
	w.WriteHeader(http.StatusOK)
	return &http.Response{
		Status: fmt.Sprintf("%d %s", w.status, http.StatusText(w.status)), StatusCode: w.status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Header: w.sent, Request: w.request,
		Body: io.NopCloser(bytes.NewReader(bytes.Clone(w.body.Bytes()))), ContentLength: int64(w.body.Len()),
	}
}

// handlerTransport takes requests to a handler that may ignore their deadlines.
// It is for one goroutine.
type handlerTransport struct {
	handler http.Handler
	calls   []chan struct{} // each is closed when its call of the handler returns
}

func (t *handlerTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	type answer struct {
		resp *http.Response
		err  error
	}
	answers, done := make(chan answer, 2), make(chan struct{}) // an early answer and the last
	t.calls = append(t.calls, done)
	go func() {
		defer close(done)
		last := answer{err: errDropped} // stands if the handler calls t.Fatal
		defer func() { answers <- last }()
		//nolint:bodyclose // the caller closes it
		last.resp, last.err = serve(t.handler, req, func(resp *http.Response) { answers <- answer{resp: resp} })
	}()
	select {
	case a := <-answers:
		return a.resp, a.err
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
}

// wait gives the handler's calls time to return. One that never does is left
// behind, since a report of it is more use than a test that hangs.
func (t *handlerTransport) wait(ctx context.Context, patience time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, done := range t.calls {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}
