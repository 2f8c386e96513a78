package wake

import "sync"

// Lock is a mutex that may be held while waiting, as for a commit. Its callers queue on a channel, which unlike a
// sync.Mutex lets a virtual clock run on. The zero value is ready to use.
type Lock struct {
	once sync.Once
	held chan struct{}
}

// Lock waits until the lock is free, and takes it.
func (l *Lock) Lock() {
	l.once.Do(func() { l.held = make(chan struct{}, 1) })
	l.held <- struct{}{}
}

// Unlock frees the lock.
func (l *Lock) Unlock() { <-l.held }
