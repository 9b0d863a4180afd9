package main

import (
	"sync"
	"sync/atomic"

	"example.com/field/harness"
)

type listener struct {
	calls chan string
	gone  atomic.Bool
}

// offer reports whether the listener is still there. One who lags misses the call.
func (l *listener) offer(call string) bool {
	select {
	case l.calls <- call:
	default:
	}
	return !l.gone.Load()
}

type audience struct {
	mu        sync.Mutex
	listeners map[*listener]bool
}

func (a *audience) add(l *listener) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.listeners[l] = true
}

func (a *audience) remove(l *listener) {
	a.mu.Lock() // CAUSE
	defer a.mu.Unlock()
	delete(a.listeners, l)
}

func (a *audience) broadcast(call string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for l := range a.listeners {
		if l.offer(call) {
			continue
		}
		if harness.Fixed {
			delete(a.listeners, l)
			continue
		}
		a.remove(l) // CAUSE
	}
}
