// This program verifies signed requests, 3,000 a second, each on a goroutine
// of its own.
//
// It has no fault: starting a goroutine costs little beside the work it does.
package main

import (
	"crypto/sha512"
	"sync/atomic"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

var refused atomic.Int64

func verify(body []byte, signature *[sha512.Size]byte) {
	if sha512.Sum512(body) != *signature {
		refused.Add(1)
	}
}

func main() {
	ctx := host.Start()
	body := make([]byte, 48<<10)
	signature := sha512.Sum512(body)
	for tick := time.Tick(2 * time.Millisecond); ctx.Err() == nil; <-tick {
		for range 6 {
			go verify(body, &signature)
		}
	}
}
