// Counts the alerts in a stream that delivers some of them twice.
//
// Symptom: memory
// Kind: collection only grows
// Source: https://blog.i0.pm/posts/a-memory-leak-that-was-a-map-i-never-cleared-240420/
package main

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"example.com/field/harness"
)

// redeliveryWindow is how long after an alert its duplicate may come.
const redeliveryWindow = 500 * time.Millisecond

type alert struct {
	id       string
	severity int
}

type deduplicator struct {
	mu   sync.Mutex
	seen map[string]time.Time
}

// isNew reports whether an alert has not come before.
func (d *deduplicator) isNew(id string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, ok := d.seen[id]; ok {
		return false
	}
	d.seen[id] = time.Now() // CAUSE
	return true
}

func (d *deduplicator) expire() {
	for now := range time.Tick(redeliveryWindow) {
		d.mu.Lock()
		maps.DeleteFunc(d.seen, func(_ string, at time.Time) bool { return now.Sub(at) > redeliveryWindow })
		d.mu.Unlock()
	}
}

func consume(stream <-chan alert, d *deduplicator) {
	for a := range stream {
		if d.isNew(a.id) {
			harness.Sink.Add(int64(a.severity))
		}
	}
}

// delivery returns the stream's nth alert. Every tenth repeats the one before.
func delivery(n int) alert {
	if n%10 == 9 {
		n--
	}
	return alert{id: fmt.Sprintf("monitoring/production/node-%04d/disk-nearly-full/%032x", n%5000, n), severity: n % 4}
}

func main() {
	harness.Start()
	d := &deduplicator{seen: map[string]time.Time{}}
	if harness.Fixed {
		go d.expire()
	}
	stream := make(chan alert, 512)
	go consume(stream, d)
	go harness.Pace(14_000, func(n int) { stream <- delivery(n) })
	harness.Run()
}
