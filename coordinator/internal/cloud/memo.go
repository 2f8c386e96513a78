package cloud

import (
	"cmp"
	"sync"
	"time"
)

// memoLife is short enough to notice a new image and long enough to cost no quota worth counting.
const memoLife = 30 * time.Minute

// PriceLife lets Fleets in one region share a price list, and is over before the market asks again.
const PriceLife = 5 * time.Minute

// Memo remembers lookups, so that a burst of launches makes each one once. The zero value is ready to use.
type Memo[K comparable, V any] struct {
	// Life is how long a value is kept, if not for half an hour.
	Life time.Duration

	mu      sync.Mutex
	entries map[K]*memoEntry[V]
}

type memoEntry[V any] struct {
	at time.Time
	// done is closed once value and err are set.
	done  chan struct{}
	value V
	err   error
}

// Get returns the remembered value, or looks it up. Concurrent callers share one lookup, and a failure is not kept.
func (m *Memo[K, V]) Get(key K, lookUp func() (V, error)) (V, error) {
	m.mu.Lock()
	entry := m.entries[key]
	if entry != nil && time.Since(entry.at) <= cmp.Or(m.Life, memoLife) {
		m.mu.Unlock()
		<-entry.done
		return entry.value, entry.err
	}
	if m.entries == nil {
		m.entries = map[K]*memoEntry[V]{}
	}
	entry = &memoEntry[V]{at: time.Now(), done: make(chan struct{})}
	m.entries[key] = entry
	m.mu.Unlock()
	defer close(entry.done)
	if entry.value, entry.err = lookUp(); entry.err != nil {
		m.Forget(key)
	}
	return entry.value, entry.err
}

// Forget drops a value.
func (m *Memo[K, V]) Forget(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, key)
}

// Clear drops every value.
func (m *Memo[K, V]) Clear() {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.entries)
}
