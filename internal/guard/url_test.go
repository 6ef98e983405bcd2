package guard_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/internal/guard"
)

var (
	strict = guard.Rules{}
	local  = guard.Rules{AllowLocal: true}
)

func allowing(prefix string) guard.Rules {
	return guard.Rules{Allowed: []netip.Prefix{netip.MustParsePrefix(prefix)}}
}

func check(r guard.Rules, raw string) error {
	_, err := r.CheckURL(raw)
	return err
}

func checkAddr(r guard.Rules, addr netip.Addr) error {
	return check(r, "https://"+netip.AddrPortFrom(addr, 443).String())
}

func lastOf(p netip.Prefix) netip.Addr {
	b := p.Addr().AsSlice()
	for i := p.Bits(); i < len(b)*8; i++ {
		b[i/8] |= 0x80 >> (i % 8)
	}
	addr, _ := netip.AddrFromSlice(b)
	return addr
}

// spellings adds the IPv6 addresses that stand for an IPv4 one.
func spellings(addr netip.Addr) []netip.Addr {
	if !addr.Is4() {
		return []netip.Addr{addr}
	}
	return []netip.Addr{addr, netip.MustParseAddr("::ffff:" + addr.String()), netip.MustParseAddr("64:ff9b::" + addr.String())}
}

func TestSpecialRangesAreRefusedToTheirVeryEdges(t *testing.T) {
	var ranges []netip.Prefix
	for text := range strings.FieldsSeq(`
		0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24
		192.31.196.0/24 192.52.193.0/24 192.88.99.0/24 192.168.0.0/16 192.175.48.0/24 198.18.0.0/15
		198.51.100.0/24 203.0.113.0/24 224.0.0.0/4 240.0.0.0/4 168.63.129.16/32
		::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 2620:4f:8000::/48 3fff::/20`) {
		ranges = append(ranges, netip.MustParsePrefix(text))
	}
	for _, p := range ranges {
		for _, edge := range []netip.Addr{p.Addr().Prev(), p.Addr(), lastOf(p), lastOf(p).Next()} {
			if !edge.IsValid() {
				continue
			}
			special := false
			for _, q := range ranges {
				special = special || q.Contains(edge)
			}
			for _, addr := range spellings(edge) {
				if special {
					assert.ErrorIs(t, checkAddr(strict, addr), guard.ErrBlocked, addr)
				} else {
					assert.NoError(t, checkAddr(strict, addr), addr)
				}
			}
		}
	}
}

func TestDisguisedLocalHostsAreRefused(t *testing.T) {
	for host := range strings.FieldsSeq(`
		localhost LOCALHOST localhost. app.localhost a.b.LocalHost. ｌｏｃａｌｈｏｓｔ app。localhost
		2130706433 0x7f000001 0X7F.1 0177.0.0.1 127.1 127.0.1 0 0x 127.0.0.1. 1.2.3.256 010.010.010.010 134744072
		１２７.０.０.１ 127。0。0。1 ①⓪.0.0.1
		[::1] [::] [::127.0.0.1] [::ffff:7f00:1] [64:ff9b:1::808:808] [fe80::1] [fd00::1] [ff02::1]
		[fe80::1%25eth0] [2606:4700::1%25eth0] [::ffff:8.8.8.8%eth0]` + " local\u00adhost") {
		assert.ErrorIs(t, check(strict, "https://"+host+"/hook"), guard.ErrBlocked, host)
	}
}

func TestWhatPeoplePasteIsCleaned(t *testing.T) {
	for raw, want := range map[string]string{
		"https://example.com":                        "https://example.com",
		" \thttps://example.com/hook\r\n":            "https://example.com/hook",
		"\uFEFFhttps://example.com/hook\u00a0\u200b": "https://example.com/hook",
		"HTTPS://Example.COM/Hook?A=B":               "https://example.com/Hook?A=B",
		"https://example.com:443/hook":               "https://example.com/hook",
		"https://example.com:/hook":                  "https://example.com/hook",
		"https://example.com:08443?a":                "https://example.com:8443?a",
		"https://example.com./hook#top?x":            "https://example.com./hook",
		"https://Bücher.example/":                    "https://xn--bcher-kva.example/",
		"https://straße.example/":                    "https://xn--strae-oqa.example/",
		"https://xn--bcher-kva.example/":             "https://xn--bcher-kva.example/",
		"https://r3---my_app.1.example/":             "https://r3---my_app.1.example/",
		"https://localhost.example.com/":             "https://localhost.example.com/",
		"https://8.8.8.8/":                           "https://8.8.8.8/",
		"https://[2606:4700:0::ABCD]:443/":           "https://[2606:4700::abcd]/",
		"https://example.com//a/../%2f%41;b@c/?":     "https://example.com//a/../%2f%41;b@c/?",
		"https://example.com/?z=1&a=%2b+[]{}|%&u=@":  "https://example.com/?z=1&a=%2b+[]{}|%&u=@",
		"https://example.com/ä%2F{x}?q=ö":            "https://example.com/%C3%A4%2F%7Bx%7D?q=%C3%B6",
	} {
		u, err := strict.CheckURL(raw)
		if assert.NoError(t, err, raw) {
			assert.Equal(t, want, u.String())
		}
	}
}

func TestARefusalNamesTheCauseAndQuotesNothing(t *testing.T) {
	for raw, want := range map[string]string{
		"  ":                                "is empty",
		"example.com/?t=s3cret":             "must start with https://",
		"example.com/?t=s3cret&u=https://x": "must start with https://",
		"https:/example.com":                "must start with https://",
		"https":                             "must start with https://",
		"ftp://example.com":                 "must start with https://",
		"http://example.com/?t=s3cret":      "plain HTTP",
		"https://me:s3cret@example.com":     "user name or password",
		"https://@example.com":              "user name or password",
		"https://example.com\\@127.0.0.1":   "user name or password",
		"https://me:s3cret/x@example.com":   "port must be a number",
		"https://example.com:0":             "port must be a number",
		"https://example.com:65536":         "port must be a number",
		"https://example.com:+443":          "port must be a number",
		"https:///?t=s3cret":                "no host",
		"https://:443":                      "no host",
		"https://a..example":                "not a valid name",
		"https://%6cocalhost":               "not a valid name",
		"https://a／b.example":               "not a valid name",
		"https://*.example.com":             "not a valid name",
		"https://[8.8.8.8]":                 "not a valid name",
		"https://2606:4700::1/":             "square brackets",
		"https://example.com/a b?t=s3cret":  "has a space",
		"https://example.com/\r\nX: s3cret": "control character",
		"https://example.com/\xe4":          "not valid UTF-8",
		"https://example.com/5%?t=s3cret":   "%25",

		"https://" + strings.Repeat("a", 64) + ".example": "not a valid name",
		"https://" + strings.Repeat("a.", 127) + "com":    "not a valid name",
	} {
		err := check(strict, raw)
		if assert.ErrorContains(t, err, want, raw) {
			assert.NotContains(t, err.Error(), "s3cret")
			assert.Regexp(t, "^the URL", err.Error())
		}
	}
}

func TestTheLengthLimitHoldsForTheCleanedURLToo(t *testing.T) {
	const base = "https://example.com/"
	assert.NoError(t, check(strict, " "+base+strings.Repeat("a", 2048-len(base))))
	assert.ErrorContains(t, check(strict, base+strings.Repeat("a", 2049-len(base))), "2049 bytes long, over the limit of 2048")
	assert.ErrorContains(t, check(guard.Rules{MaxURL: len(base) + 2}, base+"ä"), "over the limit of 22")
}

func TestPortsCanBeLimited(t *testing.T) {
	r := guard.Rules{Ports: []int{443}}
	assert.NoError(t, check(r, "https://example.com"))
	assert.NoError(t, check(r, "https://example.com:443"))
	assert.EqualError(t, check(r, "https://example.com:8443"), "the URL must use port 443")
	assert.EqualError(t, check(guard.Rules{Ports: []int{8443, 9443}}, "https://example.com"), "the URL must use port 8443 or 9443")
	r.AllowLocal = true
	assert.NoError(t, check(r, "http://example.com:8080"))
}

func TestAllowLocalOpensLoopbackAndPrivateAddressesOnly(t *testing.T) {
	for host := range strings.FieldsSeq("localhost:3000 app.localhost 127.0.0.2 [::1] 10.0.0.1 172.16.0.1 192.168.0.1 [fd12::1] example.com") {
		assert.NoError(t, check(local, "http://"+host), host)
	}
	for host := range strings.FieldsSeq(`169.254.169.254 [::ffff:169.254.169.254] 168.63.129.16 100.100.100.200 [fd00:ec2::254]
		[fd20:ce::254] [fd00:c1::a9fe:a9fe] [fe80::1] 0.0.0.0 [::] 224.0.0.1 127.1 [::1%25lo] me:pw@localhost`) {
		assert.ErrorIs(t, check(local, "http://"+host), guard.ErrBlocked, host)
	}
	assert.ErrorIs(t, check(local, "file:///etc/passwd"), guard.ErrBlocked)
}

func TestAnAllowedRangeOpensNothingElse(t *testing.T) {
	r := allowing("10.1.0.0/16")
	for _, addr := range spellings(netip.MustParseAddr("10.1.2.3")) {
		assert.NoError(t, checkAddr(r, addr))
	}
	for _, raw := range []string{"https://10.2.0.1", "https://localhost", "http://10.1.2.3"} {
		assert.ErrorIs(t, check(r, raw), guard.ErrBlocked, raw)
	}
	assert.NoError(t, check(allowing("127.0.0.0/8"), "https://localhost"))
}

func FuzzCheckURL(f *testing.F) {
	for _, seed := range []string{" HTTPS://Bücher.example:443/ä%2F?q=ö#f", "https://[::ffff:8.8.8.8]:8443/a", "https://１２７.0.0.1", "https://a:b@0x7f.1/"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		u, err := strict.CheckURL(raw)
		if err != nil {
			return
		}
		require.Equal(t, "https", u.Scheme)
		require.Nil(t, u.User)
		require.False(t, strings.ContainsFunc(u.String(), func(c rune) bool { return c <= ' ' || c > '~' }))
		if addr, err := netip.ParseAddr(u.Hostname()); err == nil {
			require.True(t, addr.IsGlobalUnicast() && !addr.IsPrivate())
		}
		again, err := strict.CheckURL(u.String())
		require.NoError(t, err, u)
		require.Equal(t, u, again)
	})
}

func ExampleRules_CheckURL() {
	var rules guard.Rules
	fmt.Println(rules.CheckURL(" HTTPS://Bücher.example:443/hook "))
	fmt.Println(rules.CheckURL("https://10.0.0.1/hook"))
	// Output:
	// https://xn--bcher-kva.example/hook <nil>
	// <nil> the URL's address is private or reserved; use a public address
}
