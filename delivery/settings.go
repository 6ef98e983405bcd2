package delivery

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sealpost/sealpost/signer"
)

// settings is the stored form of EndpointRecord.Settings. Its JSON names are
// part of the storage format.
type settings struct {
	URL         string            `json:"url"`
	Types       []string          `json:"types"`
	Sandbox     bool              `json:"sandbox,omitempty"`
	Description string            `json:"description,omitempty"`
	Ordered     bool              `json:"ordered,omitempty"`
	Created     time.Time         `json:"created"`
	Secrets     []datedSecret     `json:"secrets"` // newest first
	Headers     map[string]sealed `json:"headers,omitempty"`
}

// An entry is an EndpointRecord, decoded.
type entry struct {
	tenant, id string
	settings   settings
	health     health
}

func decodeEntry(r *EndpointRecord) (entry, error) {
	e := entry{tenant: r.Tenant, id: r.ID}
	if json.Unmarshal(r.Settings, &e.settings) != nil || json.Unmarshal(r.Lane.Notes, &e.health) != nil {
		return entry{}, damaged(r)
	}
	return e, nil
}

// damaged leaves out the decoder's error, which may quote a secret.
func damaged(r *EndpointRecord) error {
	return fmt.Errorf("delivery: the stored record of endpoint %q of tenant %q is damaged", r.ID, r.Tenant)
}

func (e *entry) record() EndpointRecord {
	raw, _ := json.Marshal(&e.settings) // it holds nothing that can fail
	return EndpointRecord{Tenant: e.tenant, ID: e.id, Settings: raw, Lane: e.health.lane()}
}

func (e *entry) endpoint() Endpoint {
	s, h := &e.settings, &e.health
	ep := Endpoint{
		ID: e.id, URL: s.URL, Tenant: e.tenant, Types: s.Types, Sandbox: s.Sandbox,
		Description: s.Description, HeaderNames: slices.Sorted(maps.Keys(s.Headers)),
		MaxInFlight: h.MaxInFlight, RateLimit: h.RateLimit, Ordered: s.Ordered, Created: s.Created,
		Paused: h.PauseReason != "", PauseReason: h.PauseReason, Last: h.last(),
	}
	for _, secret := range liveSecrets(s.Secrets, time.Now()) {
		if secret.Until.After(ep.OverlapEnds) {
			ep.OverlapEnds = secret.Until
		}
	}
	return ep
}

// A settingsCache saves decoding, decrypting and keying an endpoint for each
// event. It is checked against the stored bytes, so it is never stale.
type settingsCache struct {
	mu      sync.Mutex
	entries map[endpointKey]*cachedSettings
}

const settingsCacheSize = 1 << 14

type endpointKey struct{ tenant, id string }

type cachedSettings struct {
	settings
	raw    Opaque
	opened atomic.Pointer[openedSettings]
}

type openedSettings struct {
	destination
	until time.Time // when one of its secrets stops signing; zero: never
}

func (c *settingsCache) get(r *EndpointRecord) (*cachedSettings, error) {
	key := endpointKey{r.Tenant, r.ID}
	c.mu.Lock()
	s := c.entries[key]
	c.mu.Unlock()
	if s != nil && bytes.Equal(s.raw, r.Settings) {
		return s, nil
	}

	s = &cachedSettings{raw: r.Settings}
	if json.Unmarshal(r.Settings, &s.settings) != nil {
		return nil, damaged(r)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[endpointKey]*cachedSettings{}
	}
	if len(c.entries) >= settingsCacheSize {
		for other := range c.entries { // any one will do
			delete(c.entries, other)
			break
		}
	}
	c.entries[key] = s
	return s, nil
}

// destination opens an endpoint's secrets, as they are at a time.
func (d *Dispatcher) destination(r *EndpointRecord, at time.Time) (*destination, error) {
	s, err := d.settings.get(r)
	if err != nil {
		return nil, err
	}
	if o := s.opened.Load(); o != nil && (o.until.IsZero() || at.Before(o.until)) {
		return &o.destination, nil
	}

	e := &entry{tenant: r.Tenant, id: r.ID}
	o := &openedSettings{destination: destination{rawURL: s.URL, headers: map[string]string{}}}
	var secrets []string
	for _, dated := range liveSecrets(s.Secrets, at) {
		secret, err := d.open(e, dated.Secret)
		if err != nil {
			return nil, err
		}
		secrets = append(secrets, string(secret))
		if o.until.IsZero() || dated.Until.Before(o.until) {
			o.until = dated.Until
		}
	}
	for name, box := range s.Headers {
		value, err := d.open(e, box)
		if err != nil {
			return nil, err
		}
		o.headers[name] = string(value)
	}
	if o.signer, err = signer.New(d.profile.Scheme, secrets...); err != nil {
		return nil, fmt.Errorf("delivery: endpoint %q of tenant %q needs a new secret: %w", r.ID, r.Tenant, err)
	}
	o.url, o.refused = d.sender.rules.CheckURL(s.URL)
	s.opened.Store(o)
	return &o.destination, nil
}
