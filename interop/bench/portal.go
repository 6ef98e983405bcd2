package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/delivery/portal"
)

// pages are what is fetched. A word in braces depends on the history.
var pages = []struct{ name, path string }{
	{"endpoints", "/"},
	{"endpoints, searched", "/?search=127"},
	{"a busy endpoint", "/endpoints/{busy}"},
	{"a quiet endpoint", "/endpoints/{quiet}"},
	{"add", "/new"},
	{"edit", "/endpoints/{busy}/edit"},
	{"rotate", "/endpoints/{busy}/rotate"},
	{"delete", "/endpoints/{busy}/delete"},
	{"recover", "/recover"},
	{"guide", "/guide"},
	{"deliveries", "/deliveries"},
	{"deliveries, nine tenths down", "/deliveries?cursor={cursor}"},
	{"deliveries until 26 days ago", "/deliveries?until={until}"},
	{"by event id", "/deliveries?event={event}"},
	{"by a busy endpoint", "/deliveries?endpoint={busy}"},
	{"by a quiet endpoint", "/deliveries?endpoint={quiet}"},
	{"by a common type", "/deliveries?type=" + eventType},
	{"by a rare type", "/deliveries?type=" + rareType},
	{"succeeded (most)", "/deliveries?state=succeeded"},
	{"failed (1 in 40)", "/deliveries?state=failed"},
	{"pending (20)", "/deliveries?state=pending"},
	{"canceled (none)", "/deliveries?state=canceled"},
	{"a busy endpoint and a rare type", "/deliveries?endpoint={busy}&type=" + rareType},
	{"a busy endpoint and its rare failures", "/deliveries?endpoint={busy}&state=failed"},
	{"a rare type and failed", "/deliveries?state=failed&type=" + rareType},
	{"a delivery", "/deliveries/{delivery}"},
	{"a delivery's body", "/deliveries/{delivery}/body"},
	{"API: endpoints", "/api/endpoints"},
	{"API: an endpoint", "/api/endpoints/{busy}"},
	{"API: deliveries", "/api/deliveries"},
	{"API: a delivery", "/api/deliveries/{delivery}"},
}

func portalPages(ctx context.Context, b *bench) error {
	few, many := b.count(10_000, 200), b.count(1_000_000, 400)
	fetches := b.count(15, 1) * b.rounds
	b.rounds = 1 // rounds only add fetches, since a history is slow to write
	b.table(fmt.Sprintf("The median of %d calls of the handler for each page. One tenant owns the whole history, which spans 29 days and %d endpoints. "+
		"A rare type or a quiet endpoint has %d events at either size.", fetches, busyEndpoints+1, rareEvents),
		"database", "page", whole(few)+" deliveries", whole(many)+" deliveries", "ratio", "target")
	for _, e := range b.engines {
		err := withSite(ctx, e, few, func(small *site) error {
			return withSite(ctx, e, many, func(large *site) error {
				for _, page := range pages {
					var costs [2]series
					_, err := b.timed(true, func() error {
						for range 1 + fetches {
							for i, s := range []*site{small, large} {
								if err := s.fetch(ctx, page.path, &costs[i]); err != nil {
									return err
								}
							}
						}
						return nil
					})
					if err != nil {
						return err
					}
					less, more := costs[0][1:].median(), costs[1][1:].median() // the first call warms the caches
					b.row(string(e), page.name, millis(less), millis(more), times(more/less), atMost(more/less, 1.5))
				}
				return nil
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// A site is a portal on a history.
type site struct {
	handler http.Handler
	words   *strings.Replacer
}

func withSite(ctx context.Context, e engine, deliveries int, f func(*site) error) error {
	return sealpost.try(ctx, e, historyWorkload(deliveries), func(t *trial, q queue) error {
		h := &history{sealpostQueue: q.(*sealpostQueue), tenant: t.tenantOf(0), events: t.events, end: time.Now()}
		if err := h.write(ctx); err != nil {
			return err
		}
		if err := t.db.vacuum(ctx); err != nil {
			return err
		}
		tenant, until := h.Tenant(h.tenant), h.created(h.events/10)
		deep, cursor, err := tenant.Deliveries(ctx, delivery.Filter{Until: until}, delivery.Page{Size: 1})
		if err != nil {
			return err
		}
		if cursor == "" {
			return fmt.Errorf("the history has no deliveries before %v", until)
		}
		return f(&site{
			handler: portal.New(func(*http.Request) (*delivery.Tenant, error) { return tenant, nil }),
			words: strings.NewReplacer(
				"{busy}", endpointID(flakyEndpoint+1), "{quiet}", endpointID(busyEndpoints),
				"{cursor}", url.QueryEscape(cursor), "{until}", until.UTC().Format(time.RFC3339),
				"{event}", deep[0].EventID, "{delivery}", strconv.FormatInt(deep[0].ID, 10)),
		})
	})
}

// fetch adds the milliseconds that a page took to costs.
func (s *site) fetch(ctx context.Context, path string, costs *series) error {
	w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, s.words.Replace(path), nil)
	start := time.Now()
	s.handler.ServeHTTP(w, r)
	costs.add(time.Since(start).Seconds() * 1e3)
	if w.Code != http.StatusOK {
		return fmt.Errorf("GET %s answered %d", r.URL, w.Code)
	}
	return nil
}
