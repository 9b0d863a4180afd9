// This program keeps sorted blocks of an index and replaces a few at a time,
// under a memory limit.
//
// It has no fault: the live heap is a quarter of the limit, and the collector
// runs only now and then.
package main

import (
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

func sortedBlock() []uint64 {
	block := make([]uint64, 2048)
	for i := range block {
		block[i] = rand.Uint64()
	}
	slices.Sort(block)
	return block
}

func main() {
	ctx := host.Start()
	debug.SetMemoryLimit(192 << 20)
	index := make([][]uint64, 3000)
	first := sortedBlock()
	for i := range index {
		index[i] = slices.Clone(first)
	}
	for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-tick {
		for range 16 {
			index[rand.IntN(len(index))] = sortedBlock()
		}
	}
}
