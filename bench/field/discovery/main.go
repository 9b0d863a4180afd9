// Follows a registry's announcements, and balances calls over the addresses that it has published.
//
// Symptom: cpu
// Kind: leaked tickers
// Source: https://github.com/improbable-eng/go-srvlb/pull/3
// Lead: ticker-leak
//
//go:debug asynctimerchan=1
package main

import (
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"example.com/field/harness"
)

const (
	publishInterval = 50 * time.Millisecond
	instances       = 40
	// history is how many past announcements the registry replays to a new watcher.
	history = 60_000
)

type announcement struct {
	instance int
	target   string
}

type watcher struct {
	announcements chan announcement
	targets       map[int]string
	published     atomic.Pointer[[]string]
}

func (w *watcher) publish() {
	targets := slices.Sorted(maps.Values(w.targets))
	w.published.Store(&targets)
}

func (w *watcher) watch() {
	var due <-chan time.Time
	for {
		if due == nil || !harness.Fixed {
			due = time.Tick(publishInterval) // CAUSE
		}
		select {
		case a := <-w.announcements:
			w.targets[a.instance] = a.target
		case <-due:
			w.publish()
		}
	}
}

func (w *watcher) announce(n int) {
	w.announcements <- announcement{instance: n % instances, target: fmt.Sprintf("node%d.example:%d", n%instances, 8000+n%7)}
}

// pick returns the same target for a caller as long as the targets stay the same.
func (w *watcher) pick(caller int) string {
	targets := w.published.Load()
	if targets == nil || len(*targets) == 0 {
		return ""
	}
	hash := fnv.New32a()
	fmt.Fprint(hash, caller)
	return (*targets)[int(hash.Sum32()>>1)%len(*targets)]
}

func main() {
	harness.Start()
	w := &watcher{announcements: make(chan announcement), targets: map[int]string{}}
	go w.watch()
	for n := range history {
		w.announce(n)
	}
	go harness.Pace(10, w.announce)
	go harness.Pace(3000, func(n int) { harness.Sink.Add(int64(len(w.pick(n)))) })
	harness.Run()
}
