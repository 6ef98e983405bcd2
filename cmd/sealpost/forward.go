package main

import (
	"cmp"
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"github.com/sealpost/sealpost/internal/guard"
)

// forwardTimeout outlasts every profile's, so the sender is first to give up.
const forwardTimeout = time.Minute

// A forwarder passes requests on with their headers and bytes unchanged, so
// that they verify again.
type forwarder struct {
	target    *url.URL
	transport http.RoundTripper
}

// forwarded is the receiver's answer, or why there was none.
type forwarded struct {
	Status int    `json:"status,omitempty"`
	Error  string `json:"error,omitempty"`
}

func newForwarder(address string) (*forwarder, error) {
	rules := guard.Rules{AllowLocal: true}
	target, err := rules.CheckURL(address)
	if err != nil {
		return nil, err
	}
	return &forwarder{target, guard.NewTransport(guard.Config{Rules: rules, Timeout: forwardTimeout})}, nil
}

func (f *forwarder) forward(w http.ResponseWriter, r *http.Request) (result *forwarded) {
	result = new(forwarded)
	proxy := httputil.ReverseProxy{
		Transport: f.transport,
		Rewrite:   f.rewrite,
		ErrorLog:  log.New(io.Discard, "", 0),
		ModifyResponse: func(resp *http.Response) error {
			result.Status = resp.StatusCode
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			result.Error = err.Error()
			w.WriteHeader(http.StatusBadGateway)
		},
	}
	// Under a server's own context, the proxy panics if the answer's body breaks
	// off, and the request would go unprinted.
	ctx, cancel := context.WithTimeout(context.Background(), forwardTimeout)
	defer cancel()
	defer context.AfterFunc(r.Context(), cancel)()
	proxy.ServeHTTP(w, r.WithContext(ctx))
	return result
}

// rewrite keeps the request's own path and query where the target has none.
func (f *forwarder) rewrite(r *httputil.ProxyRequest) {
	u := *f.target
	if u.Path == "" {
		u.Path, u.RawPath = r.In.URL.Path, r.In.URL.RawPath
	}
	u.RawQuery = cmp.Or(u.RawQuery, r.In.URL.RawQuery)
	r.Out.URL, r.Out.Host = &u, ""
	// Twilio signs the public address, so a tunnel's account of it is kept.
	r.SetXForwarded()
	for _, name := range []string{"X-Forwarded-Host", "X-Forwarded-Proto"} {
		r.Out.Header.Set(name, cmp.Or(r.In.Header.Get(name), r.Out.Header.Get(name)))
	}
}
