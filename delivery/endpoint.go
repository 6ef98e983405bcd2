package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sealpost/sealpost/event"
	"github.com/sealpost/sealpost/signer"
)

const maxDescriptionBytes = 1024

// An EndpointSpec describes a new endpoint. Only URL is required.
type EndpointSpec struct {
	URL string
	// Types are the event types that it gets: exact ones, prefixes such as
	// "mark.*", or "*". Nil means "*", and an empty list means none.
	Types []string
	// Sandbox gives it sandbox events instead of live ones, for good.
	Sandbox     bool
	Description string

	// Headers go on each request. They cannot replace the profile's own, and
	// are kept as secretly as the secret.
	Headers map[string]string
	// MaxInFlight caps its requests in flight. The default is
	// Limits.EndpointInFlight.
	MaxInFlight int
	// RateLimit is the most attempts per second; zero means no limit. Attempts
	// are spaced evenly. If answers are too slow to reach the rate that way,
	// several start together, and the rate holds on average.
	RateLimit float64
	// Ordered sends events that share a Message.OrderKey one at a time, in the
	// order that they were published.
	Ordered bool
}

// An EndpointChange replaces the fields that are not nil. They mean what they
// do in [EndpointSpec], but that Types without entries always means none.
type EndpointChange struct {
	URL         *string
	Types       *[]string
	Description *string
	Headers     *map[string]string
	MaxInFlight *int
	RateLimit   *float64
	Ordered     *bool // applies to events published from now on
}

// An Endpoint is a URL that gets a tenant's events.
type Endpoint struct {
	ID, URL     string
	Tenant      string
	Types       []string
	Sandbox     bool
	Description string
	HeaderNames []string // the values are never given back
	MaxInFlight int
	RateLimit   float64
	Ordered     bool
	Created     time.Time

	Paused      bool
	PauseReason string
	// Last is the latest attempt, without its Response. Its Outcome is empty if
	// there has been none.
	Last Attempt
	// OverlapEnds is when the last rotated secret stops signing, or zero if
	// none still does.
	OverlapEnds time.Time
}

var endpointIDs = event.IDFormat{Prefix: "ep_", Alphabet: event.Base62, Length: 22}

// AddEndpoint stores a new endpoint. This is the only time that its secret is
// shown.
func (t *Tenant) AddEndpoint(ctx context.Context, s EndpointSpec) (ep Endpoint, secret string, err error) {
	secret = signer.NewSecret()
	if ep, err = t.ImportEndpoint(ctx, endpointIDs.New(), secret, s); err != nil {
		return Endpoint{}, "", err
	}
	return ep, secret, nil
}

// ImportEndpoint takes over an endpoint from another system with its id and
// secret, so that its owner notices nothing. The id may hold letters, digits,
// "_" and "-". If it is taken, the error is [ErrExists].
func (t *Tenant) ImportEndpoint(ctx context.Context, id, secret string, spec EndpointSpec) (Endpoint, error) {
	d := t.d
	if err := cmp.Or(t.err, d.checkEndpointID(id), d.checkSecret(secret)); err != nil {
		return Endpoint{}, err
	}
	if spec.Types == nil {
		spec.Types = []string{"*"}
	}
	e := entry{tenant: t.id, id: id, settings: settings{Sandbox: spec.Sandbox, Created: now().UTC()}}
	if err := d.change(&e, EndpointChange{
		URL: &spec.URL, Types: &spec.Types, Description: &spec.Description, Headers: &spec.Headers,
		MaxInFlight: &spec.MaxInFlight, RateLimit: &spec.RateLimit, Ordered: &spec.Ordered,
	}); err != nil {
		return Endpoint{}, err
	}
	e.settings.Secrets = []datedSecret{{Secret: d.keys.seal(d.label(&e), []byte(secret))}}

	err := d.store.AddEndpoint(ctx, d.name, e.record(), d.limits.Endpoints)
	if errors.Is(err, ErrTooManyEndpoints) {
		err = fmt.Errorf("%w: a tenant may have %d (Limits.Endpoints)", ErrTooManyEndpoints, d.limits.Endpoints)
	}
	if err != nil {
		return Endpoint{}, err
	}
	return e.endpoint(), nil
}

// Endpoint returns one endpoint.
func (t *Tenant) Endpoint(ctx context.Context, id string) (Endpoint, error) {
	record, err := t.record(ctx, id)
	if err != nil {
		return Endpoint{}, err
	}
	e, err := decodeEntry(record)
	return e.endpoint(), err
}

// Endpoints returns all of the tenant's endpoints, oldest first.
func (t *Tenant) Endpoints(ctx context.Context) ([]Endpoint, error) {
	if t.err != nil {
		return nil, t.err
	}
	endpoints, err := t.d.endpoints(ctx, EndpointQuery{Tenants: []string{t.id}})
	slices.SortStableFunc(endpoints, func(a, b Endpoint) int { return a.Created.Compare(b.Created) })
	return endpoints, err
}

// UpdateEndpoint changes an endpoint and keeps its secret. Waiting deliveries
// go to the new URL, with the new headers.
func (t *Tenant) UpdateEndpoint(ctx context.Context, id string, c EndpointChange) (Endpoint, error) {
	return t.update(ctx, id, func(e *entry) error { return t.d.change(e, c) })
}

// DeleteEndpoint removes an endpoint and cancels what was waiting for it. Its
// past deliveries stay for the retention period.
func (t *Tenant) DeleteEndpoint(ctx context.Context, id string) error {
	if err := t.checkID(id); err != nil {
		return err
	}
	return notFound("endpoint", t.d.store.DeleteEndpoint(ctx, t.d.name, t.id, id, now()))
}

// Pause stops sending to an endpoint. Its events wait, using up no attempts. An
// endpoint that is paused already keeps its reason.
func (t *Tenant) Pause(ctx context.Context, id, reason string) error {
	reason = cmp.Or(strings.TrimSpace(reason), "paused on request")
	if err := cmp.Or(t.err, checkText("reason", reason, maxDescriptionBytes)); err != nil {
		return err
	}
	var paused bool
	_, err := t.update(ctx, id, func(e *entry) error {
		paused, e.health.AutoPaused = e.health.pause(reason), 0
		return nil
	})
	if err == nil && paused {
		t.d.notify(ctx, Notice{Kind: EndpointPaused, Tenant: t.id, EndpointID: id, Reason: reason})
	}
	return err
}

// Resume sends what waited during a pause, and forgets the endpoint's run of
// failures.
func (t *Tenant) Resume(ctx context.Context, id string) error {
	_, err := t.update(ctx, id, func(e *entry) error {
		e.health.resume()
		return nil
	})
	return err
}

// checkID keeps an id that no endpoint can have away from the store.
func (t *Tenant) checkID(id string) error {
	if t.err == nil && t.d.checkEndpointID(id) != nil {
		return notFound("endpoint", ErrNotFound)
	}
	return t.err
}

func (t *Tenant) record(ctx context.Context, id string) (*EndpointRecord, error) {
	if err := t.checkID(id); err != nil {
		return nil, err
	}
	records, err := t.d.store.Endpoints(ctx, t.d.name, EndpointQuery{Tenants: []string{t.id}, ID: id})
	if err != nil {
		return nil, err
	}
	if len(records) == 0 {
		return nil, notFound("endpoint", ErrNotFound)
	}
	return &records[0], nil
}

// update is the atomic read, change and write of one endpoint.
func (t *Tenant) update(ctx context.Context, id string, change func(*entry) error) (Endpoint, error) {
	if err := t.checkID(id); err != nil {
		return Endpoint{}, err
	}
	var e entry
	err := t.d.store.UpdateEndpoint(ctx, t.d.name, t.id, id, func(record *EndpointRecord) (err error) {
		if e, err = decodeEntry(record); err != nil {
			return err
		}
		if err := change(&e); err != nil {
			return err
		}
		*record = e.record()
		return nil
	})
	if err != nil {
		return Endpoint{}, notFound("endpoint", err)
	}
	t.d.work.raise()
	return e.endpoint(), nil
}

func (d *Dispatcher) endpoints(ctx context.Context, q EndpointQuery) ([]Endpoint, error) {
	records, err := d.store.Endpoints(ctx, d.name, q)
	if err != nil {
		return nil, err
	}
	endpoints := make([]Endpoint, len(records))
	for i := range records {
		e, err := decodeEntry(&records[i])
		if err != nil {
			return nil, err
		}
		endpoints[i] = e.endpoint()
	}
	return endpoints, nil
}

func (d *Dispatcher) checkEndpointID(id string) error {
	if err := checkName("id", id, d.limits.NameBytes); err != nil {
		return err
	}
	if strings.Trim(id, event.Base62+"_-") != "" {
		return invalid("id", `may hold only letters, digits, "_" and "-"`)
	}
	return nil
}

// change checks and applies each field that is set.
func (d *Dispatcher) change(e *entry, c EndpointChange) (err error) {
	s, h := &e.settings, &e.health
	if c.URL != nil {
		u, err := d.sender.checkURL(*c.URL)
		if err != nil {
			return err
		}
		h.Slow = h.Slow && s.URL == u.String()
		s.URL = u.String()
	}
	if c.Types != nil {
		if s.Types, err = cleanTypes(*c.Types, d.limits.NameBytes); err != nil {
			return err
		}
	}
	if c.Description != nil {
		s.Description = strings.TrimSpace(*c.Description)
		if err := checkText("Description", s.Description, maxDescriptionBytes); err != nil {
			return err
		}
	}
	if c.Headers != nil {
		headers, err := d.sender.headers.checkCustom(*c.Headers)
		if err != nil {
			return err
		}
		s.Headers = map[string]sealed{}
		for name, value := range headers {
			s.Headers[name] = d.keys.seal(d.label(e), []byte(value))
		}
	}
	if c.MaxInFlight != nil {
		h.MaxInFlight = cmp.Or(*c.MaxInFlight, d.limits.EndpointInFlight)
		if *c.MaxInFlight < 0 || *c.MaxInFlight > d.limits.InFlight {
			return invalid("MaxInFlight", "must be from 1 to %d (Limits.InFlight), or 0 for the default", d.limits.InFlight)
		}
	}
	if c.RateLimit != nil && *c.RateLimit != h.RateLimit {
		h.RateLimit, h.NotBefore = *c.RateLimit, 0
		if r := h.RateLimit; r != 0 && (math.IsNaN(r) || math.IsInf(r, 0) || r*day.Seconds() < 1) {
			return invalid("RateLimit", "must be a number of attempts per second, at least one a day, or 0 for no limit")
		}
	}
	if c.Ordered != nil {
		s.Ordered = *c.Ordered
		return d.checkOrdering(s.Ordered)
	}
	return nil
}
