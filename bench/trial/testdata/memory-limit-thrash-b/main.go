// This program keeps a sliding window of sensor readings, with GOGC off and a
// memory limit in its place.
//
// Fault: the window alone is larger than the limit, so the collector starts
// again whenever anything is allocated, and never gets below it.
package main

import (
	"math"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

type chunk struct {
	readings []float64
	energy   float64
}

func measure() *chunk {
	c := &chunk{readings: make([]float64, 512)}
	for i := range c.readings {
		c.readings[i] = rand.NormFloat64()
		c.energy += math.Log1p(math.Abs(c.readings[i]))
	}
	return c
}

func main() {
	fixed := host.FixedFlag()
	ctx := host.Start()
	window := make([]*chunk, 12_000)
	for i := range window {
		window[i] = measure()
	}
	limit := int64(48 << 20)
	if *fixed {
		limit = 112 << 20
	}
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(limit)

	oldest := 0
	for tick := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-tick {
		for range 40 {
			window[oldest] = measure()
			oldest = (oldest + 1) % len(window)
		}
	}
}
