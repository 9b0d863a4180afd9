// This program hashes uploads, and turns them away when memory runs short.
//
// Fault: the admission check calls runtime.ReadMemStats, which stops the
// world, for every upload.
package main

import (
	"crypto/sha512"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

const heapBudget = 200 << 20

var (
	fixed      = host.FixedFlag()
	recentHeap atomic.Uint64
)

func heapInUse() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats) // want forced-pauses
	return stats.HeapInuse
}

func admit() bool {
	if *fixed {
		return recentHeap.Load() < heapBudget
	}
	return heapInUse() < heapBudget
}

func receive() {
	upload := make([]byte, 4<<10)
	for range time.Tick(10 * time.Millisecond) {
		for range 30 {
			if admit() {
				sum := sha512.Sum512(upload)
				copy(upload, sum[:])
			}
		}
	}
}

func main() {
	ctx := host.Start()
	for range 3 {
		go receive()
	}
	for tick := time.Tick(2 * time.Second); *fixed; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			recentHeap.Store(heapInUse())
		}
	}
	<-ctx.Done()
}
