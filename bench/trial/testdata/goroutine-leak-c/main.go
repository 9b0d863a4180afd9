// This program runs forty export jobs a second. Each holds a lease, which a
// goroutine renews on a ticker for as long as the job runs.
//
// Fault: a finished job does not tell its renewer to stop. The renewer is never
// blocked for long, but it goes on ticking for the life of the process.
package main

import (
	"crypto/sha256"
	"sync/atomic"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

var (
	fixed    = host.FixedFlag()
	renewals atomic.Int64
)

type lease struct{ released chan struct{} }

func acquire() *lease {
	l := &lease{released: make(chan struct{})}
	go l.renew() // want goroutine-leak
	return l
}

func (l *lease) renew() {
	t := time.NewTicker(3 * time.Second)
	defer t.Stop()
	for {
		select { // want goroutine-leak
		case <-l.released:
			return
		case <-t.C:
			renewals.Add(1)
		}
	}
}

func export(table []byte) {
	l := acquire()
	if *fixed {
		defer close(l.released)
	}
	for range 16 {
		sum := sha256.Sum256(table)
		copy(table, sum[:])
	}
}

func main() {
	ctx := host.Start()
	table := make([]byte, 96<<10)
	poll := time.NewTicker(25 * time.Millisecond)
	for ; ctx.Err() == nil; <-poll.C {
		export(table)
	}
}
