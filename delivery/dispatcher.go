package delivery

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"
)

// storeTimeout bounds the store calls that others wait behind, so that a
// connection which has gone silent is given up.
const storeTimeout = 30 * time.Second

// A Dispatcher stores published events and delivers them. It is safe for
// concurrent use. Everything but delivering works without [Dispatcher.Run].
type Dispatcher struct {
	name    string
	store   Store
	sender  *Sender
	profile *Profile // the sender's copy
	limits  Limits
	keys    keyring
	drain   time.Duration
	observe func(context.Context, Notice)
	trace   func(context.Context) string
	log     *slog.Logger

	settings  settingsCache
	publishes group
	faults    faults
	running   atomic.Bool
	work      signal // there may be something to claim
	outboxed  signal // a transaction that wrote to the outbox may soon commit
}

// New checks the configuration. It does not touch the store, and starts no
// goroutine.
func New(c Config) (*Dispatcher, error) {
	if c.Store == nil {
		return nil, invalid("Config.Store", "is not set; see packages sqlstore and memstore")
	}
	if c.DrainTimeout < 0 {
		return nil, invalid("Config.DrainTimeout", "cannot be negative")
	}
	sender, err := NewSender(SenderConfig{
		Profile:            c.Profile,
		InsecureAllowLocal: c.InsecureAllowLocal,
		Network:            c.Network,
		WrapTransport:      c.WrapTransport,
		Limits:             c.Limits,
	})
	if err != nil {
		return nil, err
	}
	d := &Dispatcher{
		name:     cmp.Or(c.Name, "default"),
		store:    c.Store,
		sender:   sender,
		profile:  &sender.profile,
		limits:   sender.limits,
		keys:     slices.Clone(c.EncryptionKeys),
		drain:    cmp.Or(c.DrainTimeout, 5*time.Second),
		observe:  c.Observe,
		trace:    c.Trace,
		log:      cmp.Or(c.Logger, slog.Default()),
		work:     make(signal, 1),
		outboxed: make(signal, 1),
	}
	if err := checkName("Config.Name", d.name, d.limits.NameBytes); err != nil {
		return nil, err
	}
	if err := d.keys.check(); err != nil {
		return nil, err
	}
	if store, ok := c.Store.(ParallelStore); ok {
		d.publishes.writers = store.Writers()
	}
	d.log = d.log.With("dispatcher", d.name)
	return d, nil
}

// A Tenant is one customer's view of a dispatcher, and the only way to its
// endpoints and deliveries. Another tenant's ids give [ErrNotFound].
type Tenant struct {
	d   *Dispatcher
	id  string
	err error // what is wrong with the id; every call returns it
}

// Tenant returns the view of one customer. Tenants need no registering. Every
// call on the tenant "" fails, so that a missing login claim cannot become a
// shared tenant; a host with one tenant picks any name.
func (d *Dispatcher) Tenant(id string) *Tenant {
	return &Tenant{d: d, id: id, err: checkName("Tenant", id, d.limits.NameBytes)}
}

// ID returns the id that the tenant was made with.
func (t *Tenant) ID() string { return t.id }

// Profile returns a copy of the dispatcher's profile.
func (t *Tenant) Profile() Profile { return t.d.profile.clone() }

// A signal wakes one sleeper, now or when it next waits.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s signal) lower() {
	select {
	case <-s:
	default:
	}
}

// now is the time at the precision that every store keeps.
func now() time.Time { return time.Now().Truncate(time.Microsecond) }
