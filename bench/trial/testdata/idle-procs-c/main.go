// This program is a plant controller. Every millisecond a reading passes down a
// cascade of 24 control loops, each of which sets the target of the next.
//
// Fault: GOMAXPROCS is 16 for a load that needs a small part of one core, so
// the hand-offs keep waking threads that find nothing to do and park again.
package main

import (
	"math"
	"runtime"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

var fixed = host.FixedFlag()

func control(targets <-chan float64, next chan<- float64) {
	var state float64
	for target := range targets {
		for range 60 {
			state += 0.01 * math.Tanh(target-state)
		}
		next <- state
	}
}

func main() {
	ctx := host.Start()
	if *fixed {
		runtime.GOMAXPROCS(1)
	} else {
		runtime.GOMAXPROCS(16)
	}
	first := make(chan float64)
	last := first
	for range 24 {
		next := make(chan float64)
		go control(last, next)
		last = next
	}
	var output float64
	clock := time.NewTicker(time.Millisecond)
	for t := 0.0; ctx.Err() == nil; <-clock.C {
		t += 0.001
		first <- 3*math.Sin(t) - output/2
		output = <-last
	}
}
