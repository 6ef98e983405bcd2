package verifier

import (
	"container/list"
	"context"
	"fmt"
	"sync"
	"time"
)

// A OnceStore keeps what [Once] remembers: for each [Webhook.Key], a token, a
// time until which the entry counts, and whether the event is done. An entry
// whose time is not after now counts as absent, and may be deleted.
//
// Keys and tokens are ASCII, of at most 64 bytes. Each method must be atomic
// among all the processes that share the store.
type OnceStore interface {
	// Claim stores (token, until, not done) and returns Claimed if key is absent,
	// or is held by this same token and not done, which is how a claim is renewed.
	// Otherwise it changes nothing, and returns Done or Busy.
	Claim(ctx context.Context, key, token string, now, until time.Time) (ClaimResult, error)
	// Finish marks key as done until the given time, whoever holds it, and also if
	// it is absent: the event has been handled, even if the claim had lapsed.
	Finish(ctx context.Context, key string, until time.Time) error
	// Release deletes key if token holds it and it is not done.
	Release(ctx context.Context, key, token string) error
}

// ClaimResult is the answer to [OnceStore.Claim].
type ClaimResult int

// The zero ClaimResult is Busy, which neither runs an event nor drops it.
const (
	Busy    ClaimResult = iota // another token holds the key
	Claimed                    // the caller holds the key
	Done                       // the event has been handled
)

const defaultCapacity = 100_000

// NewMemoryStore returns a OnceStore for one process. It holds at most capacity
// events, or 100,000 if that is not positive. When full, it forgets the oldest
// finished event, never one that is being handled.
func NewMemoryStore(capacity int) OnceStore {
	if capacity <= 0 {
		capacity = defaultCapacity
	}
	return &memoryStore{capacity: capacity, entries: make(map[string]*memoryEntry)}
}

type memoryStore struct {
	capacity int

	mu            sync.Mutex
	entries       map[string]*memoryEntry
	claimed, done list.List // of *memoryEntry, the least recently written first
}

type memoryEntry struct {
	key, token string
	until      time.Time
	list       *list.List
	element    *list.Element
}

func (m *memoryStore) Claim(_ context.Context, key, token string, now, until time.Time) (ClaimResult, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.dropLapsed(&m.claimed, now)
	m.dropLapsed(&m.done, now)
	if e := m.entries[key]; e != nil && e.until.After(now) {
		if e.list == &m.done {
			return Done, nil
		}
		if e.token != token {
			return Busy, nil
		}
	}
	if err := m.put(&memoryEntry{key: key, token: token, until: until, list: &m.claimed}); err != nil {
		return Busy, err
	}
	return Claimed, nil
}

func (m *memoryStore) Finish(_ context.Context, key string, until time.Time) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.put(&memoryEntry{key: key, until: until, list: &m.done})
}

func (m *memoryStore) Release(_ context.Context, key, token string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e := m.entries[key]; e != nil && e.list == &m.claimed && e.token == token {
		m.drop(e)
	}
	return nil
}

func (m *memoryStore) put(e *memoryEntry) error {
	if old := m.entries[e.key]; old != nil {
		m.drop(old)
	} else if len(m.entries) >= m.capacity {
		if m.done.Len() == 0 {
			return fmt.Errorf("all %d places in the memory store are being handled; raise its capacity", m.capacity)
		}
		m.drop(oldest(&m.done))
	}
	e.element = e.list.PushBack(e)
	m.entries[e.key] = e
	return nil
}

func (m *memoryStore) dropLapsed(l *list.List, now time.Time) {
	for l.Len() > 0 && !oldest(l).until.After(now) {
		m.drop(oldest(l))
	}
}

func (m *memoryStore) drop(e *memoryEntry) {
	e.list.Remove(e.element)
	delete(m.entries, e.key)
}

func oldest(l *list.List) *memoryEntry {
	e, _ := l.Front().Value.(*memoryEntry)
	return e
}
