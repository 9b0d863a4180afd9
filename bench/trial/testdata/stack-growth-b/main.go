// This program passes RPC calls through a chain of interceptors to a handler.
//
// Fault: each call starts on a new goroutine, and the chain and the handler's
// scratch buffer need many times the stack that it starts with.
package main

import (
	"hash/crc32"
	"math/rand/v2"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

type call struct {
	metadata [24]uint64
	payload  []byte
}

type handler interface{ handle(c call) uint32 }

type interceptor struct {
	slot int
	next handler
}

func (i *interceptor) handle(c call) uint32 { // want stack-growth
	c.metadata[i.slot]++
	return i.next.handle(c) + 1 // want stack-growth
}

type store struct{}

func (store) handle(c call) uint32 { // want stack-growth
	var scratch [12 << 10]byte
	n := copy(scratch[:], c.payload)
	sum := uint32(c.metadata[0])
	for _, b := range scratch[:n] {
		sum = crc32.IEEETable[byte(sum)^b] ^ sum>>8
	}
	return sum
}

func serve(chain handler, payload []byte, replies chan<- uint32) { // want stack-growth
	replies <- chain.handle(call{payload: payload}) // want stack-growth
}

// connection reads the calls that a peer has pipelined and waits for their replies.
func connection(chain handler, inline bool) {
	const pipelined = 50
	payload := make([]byte, 1024)
	replies := make(chan uint32, pipelined)
	for range time.Tick(10 * time.Millisecond) {
		for range pipelined {
			if inline {
				serve(chain, payload, replies)
			} else {
				go serve(chain, payload, replies) // want stack-growth
			}
		}
		var sum uint32
		for range pipelined {
			sum += <-replies
		}
		payload[rand.IntN(len(payload))] = byte(sum)
	}
}

func main() {
	fixed := host.FixedFlag()
	ctx := host.Start()
	var chain handler = store{}
	for slot := range 24 {
		chain = &interceptor{slot: slot, next: chain}
	}
	for range 3 {
		go connection(chain, *fixed)
	}
	<-ctx.Done()
}
