package verifier

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/sealpost/sealpost/internal/sigheader"
)

// requestURL rebuilds the address that the sender used.
func (v *Verifier) requestURL(r *http.Request) string {
	if v.publicURL == nil {
		return rebuildURL(r, v.trustProxy)
	}
	public := v.publicURL
	path, query, hasQuery := strings.Cut(requestTarget(r), "?")
	if public.Path != "" && public.Path != "/" {
		path = public.EscapedPath()
	}
	if hasQuery || public.RawQuery != "" {
		path += "?" + cmp.Or(public.RawQuery, query)
	}
	return public.Scheme + "://" + public.Host + path
}

func rebuildURL(r *http.Request, trustProxy bool) string {
	scheme, host := "http", r.Host
	if r.URL != nil {
		scheme, host = cmp.Or(r.URL.Scheme, scheme), cmp.Or(host, r.URL.Host)
	}
	if r.TLS != nil {
		scheme = "https"
	}
	if trustProxy {
		scheme = strings.ToLower(cmp.Or(forwarded(r.Header, "X-Forwarded-Proto", "proto"), scheme))
		host = cmp.Or(forwarded(r.Header, "X-Forwarded-Host", "host"), host)
	}
	return scheme + "://" + host + requestTarget(r)
}

// requestTarget is the path and query as they came over the wire, which r.URL
// no longer shows after http.StripPrefix.
func requestTarget(r *http.Request) string {
	if strings.HasPrefix(r.RequestURI, "/") {
		return r.RequestURI
	}
	if _, rest, ok := strings.Cut(r.RequestURI, "://"); ok {
		if i := strings.IndexAny(rest, "/?"); i >= 0 {
			return rest[i:]
		}
		return ""
	}
	if r.URL == nil || r.URL.Path == "" && r.URL.RawQuery == "" {
		return ""
	}
	return r.URL.RequestURI()
}

// forwarded returns what the proxy nearest the sender reports, in its own
// header or as a parameter of Forwarded.
func forwarded(h http.Header, header, parameter string) string {
	if first, _, _ := strings.Cut(sigheader.Get(h, header), ","); first != "" {
		return sigheader.Trim(first)
	}
	first, _, _ := strings.Cut(sigheader.Get(h, "Forwarded"), ",")
	for pair := range strings.SplitSeq(first, ";") {
		if name, value, _ := strings.Cut(sigheader.Trim(pair), "="); strings.EqualFold(name, parameter) {
			return strings.Trim(value, `"`)
		}
	}
	return ""
}
