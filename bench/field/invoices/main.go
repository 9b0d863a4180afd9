// Keeps invoices under a lock, and announces each change to a goroutine that reads them.
//
// Symptom: latency
// Kind: deadlock
// Source: https://github.com/lightningnetwork/lnd/issues/7917
package main

import (
	"fmt"
	"net/http"
	"sync"
	"time"

	"example.com/field/harness"
	"example.com/field/harness/web"
)

type ledger struct {
	mu      sync.Mutex
	state   map[int]string
	updates chan int
}

func (l *ledger) get(id int) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state[id]
}

func (l *ledger) announce(id, parts int) {
	for range parts {
		l.updates <- id // CAUSE
	}
}

func (l *ledger) void(id, parts int) {
	l.mu.Lock()
	l.state[id] = "void"
	if harness.Fixed {
		l.mu.Unlock()
		l.announce(id, parts)
		return
	}
	l.announce(id, parts) // CAUSE
	l.mu.Unlock()
}

func (l *ledger) link() {
	for id := range l.updates {
		_ = l.get(id)
	}
}

func main() {
	harness.Start(web.Load(
		web.Route{Path: "/show", Every: 30 * time.Millisecond},
		web.Route{Path: "/void", Every: 200 * time.Millisecond},
	))
	l := &ledger{state: map[int]string{}, updates: make(chan int, 1)}
	go l.link()
	mux := http.NewServeMux()
	mux.HandleFunc("/show", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, l.get(web.Number(r)%100))
	})
	mux.HandleFunc("/void", func(w http.ResponseWriter, r *http.Request) {
		n, parts := web.Number(r), 1
		if n%15 == 0 { // now and then a payment came in several parts
			parts = 3
		}
		l.void(n%100, parts)
	})
	harness.Spawn("load", web.Serve(mux))
	harness.Run()
}
