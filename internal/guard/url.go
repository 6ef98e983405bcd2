package guard

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

const defaultMaxURL = 2048

// hostNames maps names as browsers do. Unlike idna.Lookup it passes the
// underscores and doubled hyphens that real hosts have.
var hostNames = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))

var (
	errHost = errors.New("the URL's host is not a valid name or address")
	errPort = errors.New("the URL's port must be a number from 1 to 65535")
)

// CheckURL judges a URL as its owner typed it, with no DNS look-up, and returns
// it trimmed, with the scheme and host in lower case, the host in punycode, and
// no default port or fragment. The path and query keep their bytes, except that
// those which cannot be sent are percent-encoded.
//
// An error is a sentence for the owner. It quotes no part of the URL, since in
// a malformed one any part may be a piece of a password or token.
func (r Rules) CheckURL(raw string) (*url.URL, error) {
	raw = strings.TrimFunc(raw, isInvisible)
	if err := r.checkText(raw); err != nil {
		return nil, err
	}
	raw, _, _ = strings.Cut(raw, "#")
	scheme, rest, ok := strings.Cut(raw, "://")
	if scheme = strings.ToLower(scheme); !ok {
		scheme = ""
	}
	if err := r.checkScheme(scheme); err != nil {
		return nil, err
	}

	rest, query, hasQuery := strings.Cut(rest, "?")
	authority, _, _ := strings.Cut(rest, "/")
	host, err := r.cleanAuthority(scheme, authority)
	if err != nil {
		return nil, err
	}
	// Left in the path, any of these would make net/url encode all of it
	// afresh, turning "%2F" into "/".
	clean := scheme + "://" + host + escape(rest[len(authority):], "\"<>\\^`{|}")
	if hasQuery {
		clean += "?" + escape(query, "")
	}
	if err := r.checkLength(clean); err != nil {
		return nil, err
	}
	u, err := url.Parse(clean)
	if err != nil { // Only a bad escape is left to go wrong.
		return nil, errors.New("the URL's path has a % that is not followed by two hex digits; write it as %25")
	}
	return u, nil
}

// isInvisible matches white space and the zero-width marks that come along
// when text is copied from a page.
func isInvisible(c rune) bool { return unicode.IsSpace(c) || unicode.Is(unicode.Cf, c) }

func (r Rules) checkText(raw string) error {
	if err := r.checkLength(raw); err != nil {
		return err
	}
	switch {
	case raw == "":
		return errors.New("the URL is empty")
	case !utf8.ValidString(raw):
		return errors.New("the URL is not valid UTF-8")
	case strings.ContainsFunc(raw, unicode.IsControl):
		return errors.New("the URL has a line break or another control character in it")
	case strings.ContainsFunc(raw, unicode.IsSpace):
		return errors.New("the URL has a space in it; remove it, or write it as %20")
	}
	return nil
}

func (r Rules) checkLength(s string) error {
	if limit := cmp.Or(r.MaxURL, defaultMaxURL); len(s) > limit {
		return fmt.Errorf("the URL is %d bytes long, over the limit of %d", len(s), limit)
	}
	return nil
}

func (r Rules) checkScheme(scheme string) error {
	switch {
	case scheme == "https", scheme == "http" && r.AllowLocal:
		return nil
	case scheme == "http":
		return refusal("the URL must start with https://, as plain HTTP is not encrypted")
	case r.AllowLocal:
		return refusal("the URL must start with https:// or http://")
	default:
		return refusal("the URL must start with https://")
	}
}

const errCredentials = refusal("the URL must not hold a user name or password; send them in a header instead")

// cleanAuthority judges and normalises the host and port.
func (r Rules) cleanAuthority(scheme, authority string) (string, error) {
	if strings.Contains(authority, "@") {
		return "", errCredentials
	}
	host, port := authority, ""
	if i := strings.LastIndexByte(authority, ':'); i > strings.LastIndexByte(authority, ']') {
		host, port = authority[:i], authority[i+1:]
	}
	host, err := cleanHost(host)
	if err != nil {
		return "", err
	}
	if err := r.checkHost(strings.Trim(host, "[]")); err != nil {
		return "", err
	}
	number, err := r.checkPort(scheme, port)
	if err != nil {
		return "", err
	}
	if number == defaultPort(scheme) {
		return host, nil
	}
	return host + ":" + strconv.Itoa(number), nil
}

// cleanHost returns the form of host that is looked up. Only that form may be
// judged: full-width digits, for one, map to an IPv4 address.
func cleanHost(host string) (string, error) {
	switch {
	case host == "":
		return "", errors.New("the URL has no host")
	case host[0] == '[' && host[len(host)-1] == ']':
		addr, err := netip.ParseAddr(host[1 : len(host)-1])
		if err != nil || addr.Is4() {
			return "", errHost
		}
		return "[" + addr.String() + "]", nil
	case strings.Contains(host, ":"):
		return "", errors.New("the URL's host has a colon in it; put an IPv6 address in square brackets")
	}
	host, err := hostNames.ToASCII(host)
	name := strings.TrimSuffix(host, ".")
	if err != nil || len(name) > 253 {
		return "", errHost
	}
	for label := range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > 63 || !only(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") {
			return "", errHost
		}
	}
	return host, nil
}

// checkHost judges what can be told of a host without looking it up.
func (r Rules) checkHost(host string) error {
	if addr, err := netip.ParseAddr(host); err == nil {
		switch {
		case addr.Zone() != "":
			return refusal("the URL's address must not have a zone (the part after %)")
		case r.permits(addr):
			return nil
		case r.AllowLocal:
			return refusal("the URL's address is reserved; use a public, private or loopback address")
		default:
			return refusal("the URL's address is private or reserved; use a public address")
		}
	}
	name := strings.ToLower(strings.TrimSuffix(host, "."))
	last := name[strings.LastIndexByte(name, '.')+1:]
	digits, isHex := strings.CutPrefix(last, "0x")
	switch {
	case only(last, "0123456789"), isHex && only(digits, "0123456789abcdef"):
		// Some resolvers and proxies read 2130706433, 0x7f.1 and 0177.0.0.1
		// as addresses. No real name ends in a number.
		return refusal("the URL's host is a number; write an IPv4 address as four plain decimal numbers from 0 to 255")
	case last == "localhost" && !r.permits(netip.AddrFrom4([4]byte{127, 0, 0, 1})) && !r.permits(netip.IPv6Loopback()):
		return refusal("the URL points at localhost, which only your own machine can reach; use a public address")
	}
	return nil
}

// checkPort judges a port, which is empty if the URL gives none.
func (r Rules) checkPort(scheme, port string) (int, error) {
	number := defaultPort(scheme)
	if port != "" {
		n, err := strconv.ParseUint(port, 10, 16)
		if err != nil || n == 0 {
			return 0, errPort
		}
		number = int(n)
	}
	if r.AllowLocal || len(r.Ports) == 0 || slices.Contains(r.Ports, number) {
		return number, nil
	}
	ports := make([]string, len(r.Ports))
	for i, p := range r.Ports {
		ports[i] = strconv.Itoa(p)
	}
	return 0, refusal("the URL must use port " + strings.Join(ports, " or "))
}

func defaultPort(scheme string) int {
	if scheme == "http" {
		return 80
	}
	return 443
}

func only(s, chars string) bool { return strings.Trim(s, chars) == "" }

// escape percent-encodes the bytes of s that are outside ASCII or in also.
func escape(s, also string) string {
	b := make([]byte, 0, len(s))
	for i := range len(s) {
		if c := s[i]; c >= utf8.RuneSelf || strings.IndexByte(also, c) >= 0 {
			b = fmt.Appendf(b, "%%%02X", c)
		} else {
			b = append(b, c)
		}
	}
	return string(b)
}
