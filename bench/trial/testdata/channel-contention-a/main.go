// This program is a configuration registry. Each of 1,500 watchers follows one
// key, and a publisher changes one key at a time.
//
// Fault: all keys share one "something changed" channel, so every change wakes
// every watcher, and all but one go straight back to sleep.
package main

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

// A signal wakes its waiters by closing a channel and installing the next.
type signal struct{ next atomic.Pointer[chan struct{}] }

func newSignal() *signal {
	s, c := new(signal), make(chan struct{})
	s.next.Store(&c)
	return s
}

func (s *signal) raise() {
	c := make(chan struct{})
	close(*s.next.Swap(&c))
}

type entry struct {
	revision atomic.Int64
	applied  atomic.Int64
	changed  *signal
}

// after waits for a revision later than seen.
func (e *entry) after(ctx context.Context, seen int64) (int64, bool) {
	for {
		changed := *e.changed.next.Load()
		if rev := e.revision.Load(); rev > seen {
			return rev, true
		}
		select { // want channel-contention
		case <-changed: // want channel-contention
		case <-ctx.Done():
			return 0, false
		}
	}
}

func follow(ctx context.Context, e *entry) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for rev, ok := int64(0), true; ok; rev, ok = e.after(ctx, rev) {
		e.applied.Store(rev)
	}
}

func main() {
	fixed := host.FixedFlag()
	ctx := host.Start()

	registry := make([]entry, 1500)
	shared := newSignal()
	for i := range registry {
		registry[i].changed = shared
		if *fixed {
			registry[i].changed = newSignal()
		}
		go follow(ctx, &registry[i])
	}
	for tick := time.Tick(2 * time.Millisecond); ctx.Err() == nil; <-tick {
		e := &registry[rand.IntN(len(registry))]
		e.revision.Add(1)
		e.changed.raise()
	}
}
