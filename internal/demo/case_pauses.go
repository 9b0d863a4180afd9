package demo

import (
	"runtime"
	"sync/atomic"
	"time"
)

// A gate turns requests away when the heap is large.
type gate struct {
	cached bool
	heap   atomic.Uint64
}

func forcedPauses(fixed bool) error {
	g := &gate{cached: fixed}
	every(time.Second, g.measure)
	every(5*time.Millisecond, func() {
		for request := range uint64(20) {
			if g.admits() {
				result.Add(digest(request, 10_000))
			}
		}
	})
	return nil
}

func (g *gate) admits() bool {
	if !g.cached {
		g.measure()
	}
	return g.heap.Load() < 1<<30
}

func (g *gate) measure() {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats) // the fault: called for every request
	g.heap.Store(stats.HeapAlloc)
}
