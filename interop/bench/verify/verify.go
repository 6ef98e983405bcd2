// Package verify measures Verifier.Verify beside the vendors' own libraries
// and beside the least that any verifier must do: one HMAC of the body.
package verify

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-github/v93/github"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stripe/stripe-go/v85/webhook"

	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/verifier"
)

var sizes = []struct {
	name  string
	bytes int
}{{"256 B", 256}, {"1 KiB", 1 << 10}, {"20 KiB", 20 << 10}}

// Report measures for about 12 seconds and writes a Markdown table.
func Report(w io.Writer) error { return report(w, 4*time.Second) }

func report(w io.Writer, perSize time.Duration) error {
	var table bytes.Buffer
	table.WriteString("| scheme | body | `Verify` | allocations | ÷ pooled HMAC | vendor's library | its time | its allocations | its time ÷ `Verify` |\n")
	table.WriteString("|---|---|--:|--:|--:|---|--:|--:|--:|\n")
	for _, size := range sizes {
		floor, rows, err := contestants(size.bytes)
		if err != nil {
			return err
		}
		if err := race(everyone(floor, rows), size.bytes, perSize); err != nil {
			return err
		}

		fmt.Fprintf(&table, "| %s | %s | %.0f ns | %.0f | 1.00 | | | | |\n", floor.name, size.name, median(floor.ns), floor.allocs)
		for _, r := range rows {
			fmt.Fprintf(&table, "| %s | %s | %.0f ns | %.0f | %.2f |", r.ours.name, size.name, median(r.ours.ns), r.ours.allocs, ratio(r.ours, floor))
			if r.theirs == nil {
				table.WriteString(" | | | |\n")
				continue
			}
			fmt.Fprintf(&table, " %s | %.0f ns | %.0f | %.2f |\n", r.theirs.name, median(r.theirs.ns), r.theirs.allocs, ratio(r.theirs, r.ours))
		}
	}
	_, err := table.WriteTo(w)
	return err
}

type contestant struct {
	name   string
	call   func() error
	ns     []float64 // per call, in each round
	allocs float64
}

type row struct{ ours, theirs *contestant }

func everyone(floor *contestant, rows []row) []*contestant {
	all := []*contestant{floor}
	for _, r := range rows {
		if all = append(all, r.ours); r.theirs != nil {
			all = append(all, r.theirs)
		}
	}
	return all
}

// contestants signs one body under each HMAC scheme but Twilio. Each library
// gets its cheapest call that checks the signature, and parses no JSON.
func contestants(size int) (floor *contestant, rows []row, err error) {
	secret, body := signer.NewSecret(), bytes.Repeat([]byte("x"), size)
	key := []byte(secret)
	standard, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return nil, nil, err
	}
	for _, scheme := range signer.Schemes() {
		if scheme == signer.Twilio {
			continue
		}
		h, err := signedHeader(scheme, secret, body)
		if err != nil {
			return nil, nil, err
		}
		v, err := verifier.New(scheme, secret)
		if err != nil {
			return nil, nil, err
		}
		r := row{ours: &contestant{name: scheme.Name(), call: func() error { return v.Verify(h, body) }}}
		switch scheme {
		case signer.Stripe:
			r.theirs = &contestant{name: "stripe-go", call: func() error {
				return webhook.ValidatePayload(body, h.Get("Stripe-Signature"), secret)
			}}
		case signer.GitHub:
			r.theirs = &contestant{name: "go-github", call: func() error {
				return github.ValidateSignature(h.Get("X-Hub-Signature-256"), body, key)
			}}
		case signer.Standard:
			r.theirs = &contestant{name: "standard-webhooks", call: func() error { return standard.Verify(body, h) }}
		}
		rows = append(rows, r)
	}
	return pooledHMAC(key, body), rows, nil
}

// signedHeader has the other headers of a real request too, since a look-up in
// a map of one or two is unfairly quick.
func signedHeader(scheme signer.Scheme, secret string, body []byte) (http.Header, error) {
	s, err := signer.New(scheme, secret)
	if err != nil {
		return nil, err
	}
	h := http.Header{
		"Accept": {"*/*"}, "Accept-Encoding": {"gzip"}, "Content-Length": {fmt.Sprint(len(body))},
		"Content-Type": {"application/json"}, "User-Agent": {"bench/1"},
		"X-Forwarded-For": {"192.0.2.1"}, "X-Forwarded-Proto": {"https"}, "X-Request-Id": {"1"},
	}
	return h, s.Sign(h, signer.Message{ID: "msg_3Fh7Kq0ZpX2mVb9LcR5tYw", Body: body})
}

// pooledHMAC reads no header and no clock, and compares nothing.
func pooledHMAC(key, body []byte) *contestant {
	type state struct {
		mac hash.Hash
		sum [sha256.Size]byte
	}
	pool := sync.Pool{New: func() any { return &state{mac: hmac.New(sha256.New, key)} }}
	return &contestant{name: "pooled, pre-keyed HMAC", call: func() error {
		s, _ := pool.Get().(*state)
		s.mac.Reset()
		s.mac.Write(body)
		s.mac.Sum(s.sum[:0])
		pool.Put(s)
		return nil
	}}
}

// race times everyone in many short rounds, in a fresh order each time, so that
// a change in the machine's speed falls on all alike.
func race(all []*contestant, size int, total time.Duration) error {
	calls := (512 << 10) / (size + 256) // about half a millisecond's worth
	for _, c := range all {
		c.allocs = testing.AllocsPerRun(100, func() { _ = c.call() })
	}
	for end := time.Now().Add(total); ; {
		rand.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		for _, c := range all {
			start := time.Now()
			for range calls {
				if err := c.call(); err != nil {
					return fmt.Errorf("%s refused a good signature: %w", c.name, err)
				}
			}
			c.ns = append(c.ns, float64(time.Since(start))/float64(calls))
		}
		if time.Now().After(end) {
			return nil
		}
	}
}

// ratio is the median over the rounds of a's time divided by b's.
func ratio(a, b *contestant) float64 {
	ratios := make([]float64, len(a.ns))
	for i := range ratios {
		ratios[i] = a.ns[i] / b.ns[i]
	}
	return median(ratios)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
