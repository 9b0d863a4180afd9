// This program holds 1,500 chat sessions and reports each message that it has
// to refuse.
//
// Fault: the report includes the stacks of all goroutines, and the world is
// stopped while they are printed.
package main

import (
	"crypto/sha512"
	"hash/crc32"
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

type reporter struct {
	everyone bool
	buf      []byte
	last     uint32
}

func (r *reporter) refused() {
	n := runtime.Stack(r.buf, r.everyone) // want forced-pauses
	r.last = crc32.ChecksumIEEE(r.buf[:n])
}

func session(inbox <-chan []byte) {
	transcript := sha512.New()
	for message := range inbox {
		transcript.Write(message)
	}
}

func main() {
	fixed := host.FixedFlag()
	ctx := host.Start()
	inboxes := make([]chan []byte, 1500)
	for i := range inboxes {
		inboxes[i] = make(chan []byte, 4)
		go session(inboxes[i])
	}
	report := &reporter{everyone: !*fixed, buf: make([]byte, 2<<20)}
	message, count := make([]byte, 48<<10), 0
	for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-tick {
		for range 10 {
			if count++; count%40 == 0 {
				report.refused()
				continue
			}
			inboxes[rand.IntN(len(inboxes))] <- message
		}
	}
}
