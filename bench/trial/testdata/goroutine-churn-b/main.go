// This program parses metric lines and counts them in histograms.
//
// Fault: to keep it "off the hot path", every observation is recorded by a
// goroutine that is started for it and that nobody waits for.
package main

import (
	"math/bits"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

var fixed = host.FixedFlag()

type histogram struct {
	buckets [65]atomic.Uint64
}

func (h *histogram) add(micros uint64) { h.buckets[bits.Len64(micros)].Add(1) }

func (h *histogram) observe(micros uint64) {
	if *fixed {
		h.add(micros)
		return
	}
	go h.add(micros) // want goroutine-churn
}

func ingest(lines []string, series []histogram) {
	for i, line := range lines {
		seconds := host.Must(strconv.ParseFloat(line, 64))
		series[i%len(series)].observe(uint64(seconds * 1e6))
	}
}

func main() {
	ctx := host.Start()
	series := make([]histogram, 64)
	lines := make([]string, 800)
	for i := range lines {
		lines[i] = strconv.FormatFloat(rand.ExpFloat64()/50, 'f', 9, 64)
	}
	for tick := time.Tick(4 * time.Millisecond); ctx.Err() == nil; <-tick {
		ingest(lines, series)
	}
}
