package storetest

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/retry"
)

// A receiver stands in for the network. It refuses the first attempt at each
// delivery, and accepts the others.
type receiver struct {
	mu       sync.Mutex
	attempts map[string]int
	accepted map[string][]string // event ids, by path
}

func (r *receiver) RoundTrip(req *http.Request) (*http.Response, error) {
	defer req.Body.Close()
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}
	id, path := req.Header.Get("Webhook-Id"), req.URL.Path
	r.mu.Lock()
	defer r.mu.Unlock()
	// With the body in the key, one that changes on the way is a first attempt again.
	k := path + id + string(body)
	if r.attempts[k]++; r.attempts[k] == 1 {
		return &http.Response{StatusCode: http.StatusServiceUnavailable, Body: http.NoBody}, nil
	}
	r.accepted[path] = append(r.accepted[path], id)
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

// A host runs two dispatchers: one on the store, and one on its replica.
type host struct {
	*trial
	receiver    receiver
	dispatchers []*delivery.Dispatcher
	acme        *delivery.Tenant // on the first
	ended       chan struct{}    // a value for each delivery that an attempt ends
}

func (t *trial) host(policy retry.Policy) *host {
	t.unmodelled = true
	h := &host{trial: t, ended: make(chan struct{}, page)}
	h.receiver.attempts, h.receiver.accepted = map[string]int{}, map[string][]string{}
	profile := delivery.Standard()
	profile.Retry = policy
	for _, store := range []delivery.Store{t.store, t.replica} {
		d, err := delivery.New(delivery.Config{
			Store: store, Profile: profile, Name: t.name, Logger: slog.New(slog.DiscardHandler),
			WrapTransport: func(http.RoundTripper) http.RoundTripper { return &h.receiver },
			Observe: func(ctx context.Context, n delivery.Notice) {
				if n.Kind == delivery.AttemptMade && n.Delivery.State != delivery.Pending && !n.Delivery.Test {
					select {
					case h.ended <- struct{}{}:
					case <-ctx.Done():
					}
				}
			},
		})
		must("delivery.New", err)
		h.dispatchers = append(h.dispatchers, d)
	}
	h.acme = h.dispatchers[0].Tenant("acme")
	return h
}

// run does some work while the dispatchers run, and stops them once n
// deliveries have ended.
func (h *host) run(n int, work func()) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(h.ctx)
	defer stop()
	for _, d := range h.dispatchers {
		running.Go(func() { _ = d.Run(ctx) }) // it fails only if it is running already
	}
	work()
	for i := range n {
		select {
		case <-h.ended:
		case <-h.ctx.Done():
			failf("only %d of %d deliveries ended", i, n)
		}
	}
}

func (h *host) subscribe(path string, spec delivery.EndpointSpec) string {
	spec.URL = "https://example.com" + path
	ep, _, err := h.acme.AddEndpoint(h.ctx, spec)
	must("Tenant.AddEndpoint", err)
	return ep.ID
}

// send publishes n events, through each dispatcher by turns, and returns their ids.
func (h *host) send(n int, orderKey string) (ids []string) {
	for i := range n {
		ev, err := h.dispatchers[i%2].Tenant("acme").Publish(h.ctx, delivery.Message{Type: "invoice.paid", Data: map[string]int{"n": i}, OrderKey: orderKey})
		must("Tenant.Publish", err)
		ids = append(ids, ev.ID)
	}
	return ids
}

// wantDelivered checks that each event reached a path once, on its second attempt.
func (h *host) wantDelivered(path, endpointID string, ids []string) {
	same("the list of events received", slices.Sorted(slices.Values(h.receiver.accepted[path])), slices.Sorted(slices.Values(ids)))
	listed, _, err := h.acme.Deliveries(h.ctx, delivery.Filter{EndpointID: endpointID, Type: "invoice.paid"}, delivery.Page{})
	must("Tenant.Deliveries", err)
	same("the number of deliveries", len(listed), len(ids))
	for _, d := range listed {
		same("a delivery's state and attempts", fmt.Sprint(d.State, " ", d.Attempts), "succeeded 2")
	}
}

var dispatcherRules = []rule{
	{says: "two dispatchers deliver every event to every endpoint once, retrying what fails", run: func(t *trial) {
		h := t.host(retry.Schedule(time.Millisecond))
		a, b := h.subscribe("/a", delivery.EndpointSpec{}), h.subscribe("/b", delivery.EndpointSpec{MaxInFlight: 2})
		ids := h.send(6, "")
		h.run(24, func() { ids = append(ids, h.send(6, "")...) })
		h.wantDelivered("/a", a, ids)
		h.wantDelivered("/b", b, ids)
	}},
	{says: "events wait out a pause, and those that failed are recovered after a restart", run: func(t *trial) {
		h := t.host(retry.Schedule())
		a := h.subscribe("/a", delivery.EndpointSpec{})
		must("Tenant.Pause", h.acme.Pause(t.ctx, a, "maintenance"))
		_, err := h.acme.SendTest(t.ctx, a)
		must("Tenant.SendTest", err)
		var ids []string
		h.run(4, func() {
			ids = h.send(4, "")
			must("Tenant.Resume", h.acme.Resume(t.ctx, a))
		})
		h.run(4, func() {
			n, err := h.acme.Recover(t.ctx, a, time.Now().Add(-time.Hour))
			must("Tenant.Recover", err)
			same("the number of deliveries recovered", n, 4)
		})
		h.wantDelivered("/a", a, ids)
	}},
	{says: "two dispatchers deliver the events of an order key in order, though each fails once", needs: ordering, run: func(t *trial) {
		h := t.host(retry.Schedule(time.Millisecond))
		h.subscribe("/a", delivery.EndpointSpec{Ordered: true})
		var ids []string
		h.run(6, func() { ids = h.send(6, "k") })
		same("the list of events received", h.receiver.accepted["/a"], ids)
	}},
	{says: "an event published in a transaction is delivered if that commits, and not if it rolls back", needs: outbox, run: func(t *trial) {
		h := t.host(retry.Schedule(time.Millisecond))
		a := h.subscribe("/a", delivery.EndpointSpec{})
		var ids []string
		for i, verdict := range []error{errRefused, nil, errRefused, nil} {
			id := fmt.Sprint("evt_", i)
			wantErr("the transaction", t.inTx(t.ctx, func(tx delivery.Outbox) error {
				if _, err := h.acme.PublishIn(t.ctx, tx, delivery.Message{Type: "invoice.paid", ID: id}); err != nil {
					return err
				}
				return verdict
			}), verdict)
			if verdict == nil {
				ids = append(ids, id)
			}
		}
		h.run(len(ids), func() {})
		h.wantDelivered("/a", a, ids)
	}},
}
