package delivery

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"time"
)

// A Store keeps endpoints, events and deliveries, and leases out the
// deliveries that are due. It decides nothing: retries, pauses and
// subscriptions are the dispatcher's. Package storetest checks a Store against
// this contract.
//
// Every call is confined to one dispatcher's name. Methods are called
// concurrently, and a write is durable when it returns nil. Each call is
// atomic, except the two deletes and Purge, which may work in steps and are
// safe to repeat. Times need only keep microseconds. Callbacks are quick, do not
// use the store, and may run again if it retries a transaction. A store changes
// no slice that it is given or has returned.
//
// [OrderingStore], [OutboxStore], [ParallelStore] and [StatsStore] are optional
// additions.
type Store interface {
	// AddEndpoint stores a new endpoint. It returns [ErrExists] if the tenant
	// has one with that id, or else [ErrTooManyEndpoints] if it has limit of them.
	AddEndpoint(ctx context.Context, name string, ep EndpointRecord, limit int) error

	// UpdateEndpoint lets update change an endpoint's Settings and Lane. If
	// update fails, it stores nothing and returns that error. It returns
	// [ErrNotFound] if there is no such endpoint.
	UpdateEndpoint(ctx context.Context, name, tenant, id string, update func(*EndpointRecord) error) error

	// DeleteEndpoint removes an endpoint and its leases, and ends its pending
	// deliveries at now as [Canceled], with [ReasonDeleted]. Its history stays.
	// It returns [ErrNotFound] if there is no such endpoint.
	DeleteEndpoint(ctx context.Context, name, tenant, id string, now time.Time) error

	// Endpoints lists endpoints in bytewise order of tenant, then id.
	Endpoints(ctx context.Context, name string, q EndpointQuery) ([]EndpointRecord, error)

	// Enqueue stores events, each with one pending delivery per target, due at
	// the event's Created. Within a name, delivery ids are positive, rise in the
	// order given and from one call to the next, and are never used again. An
	// event whose tenant and id are already stored, or come earlier in the
	// batch, is skipped whole. A target whose endpoint does not exist is
	// skipped, and its event is stored even if that leaves it no delivery.
	Enqueue(ctx context.Context, name string, events []EventRecord) error

	// Claim leases deliveries that are due; see [Claim].
	Claim(ctx context.Context, name string, c Claim) (Claimed, error)

	// Record ends leases and stores what came of them; see [Report].
	Record(ctx context.Context, name string, reports []Report) error

	// Deliveries lists deliveries, newest first: by Created, then by ID.
	Deliveries(ctx context.Context, name string, q DeliveryQuery) ([]Delivery, error)

	// Delivery returns one delivery in full, or [ErrNotFound].
	Delivery(ctx context.Context, name, tenant string, id int64) (Detail, error)

	// Move changes the state of deliveries, and returns the ids of those that
	// it changed; see [Move].
	Move(ctx context.Context, name string, m Move) ([]int64, error)

	// Purge deletes the deliveries that ended before a time, with their
	// attempts, and then the events created before it that have none left. It
	// may keep a delivery that was not created before it too. It works in steps
	// small enough not to hold up other calls.
	Purge(ctx context.Context, name string, before time.Time) error

	// DeleteTenant deletes all that is kept for a tenant, outbox rows included.
	// A tenant that has nothing is no error.
	DeleteTenant(ctx context.Context, name, tenant string) error
}

// An OrderingStore honours [Target.OrderKey]. Of an endpoint's pending
// deliveries with one key, only one at a time can be leased. When that one
// ends, the one with the lowest id takes its place, even if the lease of the
// first is still live. One that is moved to [Pending] keeps its key, and never
// takes the place of one that has been leased.
type OrderingStore interface {
	Store
	// KeepsOrder marks the promise. It is never called.
	KeepsOrder()
}

// A ParallelStore can work on several writes at once. Publishers under load then
// share several commits. Without it they share one, which is faster for a store
// that takes its writes in turn.
type ParallelStore interface {
	Store
	// Writers is how many calls to Enqueue are worth having under way.
	Writers() int
}

// A StatsStore can measure its queue.
type StatsStore interface {
	Store
	// Stats fills in all but the Name.
	Stats(ctx context.Context, name string, now time.Time) (Stats, error)
}

// An EndpointRecord is an endpoint as a [Store] sees it.
type EndpointRecord struct {
	Tenant, ID string
	Settings   Opaque
	Lane       Lane
}

// A Lane is the part of an endpoint that changes as deliveries flow.
type Lane struct {
	Paused    bool      // nothing may be leased
	NotBefore time.Time // nothing may be leased before this
	Cap       int       // the most leases that may be live at once
	Slow      bool      // the last attempt timed out
	Notes     Opaque
}

// Opaque is the dispatcher's own data, which a store keeps byte for byte. It
// may hold secrets, so it does not print.
type Opaque []byte

// Format prints only the length.
func (o Opaque) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, o.LogValue().String()) }

// LogValue logs only the length.
func (o Opaque) LogValue() slog.Value { return slog.StringValue(fmt.Sprintf("[%d bytes]", len(o))) }

// An EndpointQuery selects endpoints. A zero field selects all.
type EndpointQuery struct {
	Tenants []string // without repeats
	ID      string
	Paused  bool // only paused endpoints
	// AfterTenant and AfterID start the list after that endpoint.
	AfterTenant, AfterID string
	Limit                int
	// SettingsOnly lets the store leave each Lane zero.
	SettingsOnly bool
}

// An EventRecord is an event as a [Store] receives it. The body is kept once,
// however many targets there are.
type EventRecord struct {
	Tenant, ID, Type string
	Sandbox          bool
	Created          time.Time
	Expires          time.Time // zero: never
	Body             []byte
	Trace            string
	Targets          []Target
	// Test, if set, marks a test event that has been sent already. Its one
	// delivery is stored with this result, and is never pending.
	Test *Result
}

// A Target is an endpoint that is to get an event.
type Target struct {
	EndpointID string
	OrderKey   string // empty unless the store is an [OrderingStore]
}

// A DeliveryQuery selects deliveries. A zero field selects all, but Limit is
// always set.
type DeliveryQuery struct {
	Filter
	Tenant string
	// BeforeCreated and BeforeID start the list after that delivery.
	BeforeCreated time.Time
	BeforeID      int64
	// EndedSince selects deliveries that ended at or after it. It comes only
	// with State [Failed].
	EndedSince time.Time
	// DueBy and ExpiresBy select deliveries whose Due or Expires is set, and
	// is at or before that time. One comes at a time, with State [Pending],
	// Limit and nothing else, and the list may then be in any order.
	DueBy, ExpiresBy time.Time
	Limit            int
}

// A Move changes the state of deliveries from outside an attempt. Those that
// do not exist, are not in state From, or whose endpoint is gone, are skipped.
//
// A move to [Pending] makes a delivery due at At, and clears its Reason, Ended
// and count of failures. A move to [Failed] or [Canceled] ends it at At, for
// Reason. Either way a lease on it stays live, and is overruled; see [Report].
type Move struct {
	IDs    []int64 // rising
	From   State   // empty: any. Always Pending, unless To is
	To     State
	Reason Reason
	At     time.Time
}
