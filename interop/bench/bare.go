package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/signer"
)

// A poster signs and posts, and does nothing else. It serves River's worker and
// the ceiling. Its transport is set like sealpost's, without the address guard.
type poster struct {
	transport *http.Transport
	signer    *signer.Signer
	urls      []string
	encoder   *delivery.Sender // only to make the same ids and bodies
}

func newPoster(t *trial, connections int) (p *poster, err error) {
	p = &poster{transport: &http.Transport{
		TLSClientConfig:     &tls.Config{RootCAs: t.receiver.roots()},
		DisableCompression:  true,
		MaxIdleConns:        connections,
		MaxIdleConnsPerHost: connections,
	}}
	for i := range t.endpoints {
		p.urls = append(p.urls, t.receiver.url(i))
	}
	if p.signer, err = signer.New(signer.Standard, secret); err != nil {
		return nil, err
	}
	p.encoder, err = delivery.NewSender(delivery.SenderConfig{Profile: delivery.Standard()})
	return p, err
}

func (p *poster) post(ctx context.Context, endpoint int, id string, body []byte) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, p.urls[endpoint], bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	if err := p.signer.Sign(req.Header, signer.Message{ID: id, Body: body}); err != nil {
		return err
	}
	resp, err := p.transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("the receiver answered %s", resp.Status)
	}
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}

// ceiling finds the concurrency at which bare signed HTTP is fastest.
func (b *bench) ceiling(ctx context.Context, load workload) (goroutines int, err error) {
	best := 0.0
	for _, n := range []int{4, 16, 64, 256} {
		rate, err := b.bareRate(ctx, load, n)
		if err != nil {
			return 0, err
		}
		if rate > best {
			best, goroutines = rate, n
		}
	}
	return goroutines, nil
}

// bareRate sends a workload with no store, and returns requests per second.
func (b *bench) bareRate(ctx context.Context, load workload, goroutines int) (float64, error) {
	t, err := newTrial(load)
	if err != nil {
		return 0, err
	}
	defer t.receiver.server.Close()
	p, err := newPoster(t, goroutines)
	if err != nil {
		return 0, err
	}
	defer p.transport.CloseIdleConnections()
	encoded, err := p.encoder.Encode(t.message(0))
	if err != nil {
		return 0, err
	}
	digits := bytes.Index(encoded.Body, []byte(seqMark)) + len(seqMark)

	took, err := b.timed(false, func() error {
		var g errgroup.Group
		var next atomic.Int64
		for range goroutines {
			g.Go(func() error {
				body := bytes.Clone(encoded.Body)
				for seq := int(next.Add(1)) - 1; seq < t.events; seq = int(next.Add(1)) - 1 {
					_ = fmt.Appendf(body[:digits], "%0*d", seqDigits, seq) // in place
					if err := p.post(ctx, t.endpointOf(seq), encoded.ID, body); err != nil {
						return err
					}
				}
				return nil
			})
		}
		return g.Wait()
	})
	if err != nil {
		return 0, fmt.Errorf("bare HTTP: %w", err)
	}
	return float64(t.events) / took.Seconds(), t.receiver.await(ctx, t.events)
}
