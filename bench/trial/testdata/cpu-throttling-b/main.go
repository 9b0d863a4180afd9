// This program mixes audio frames on a CPU that it is pinned to, and that it
// shares with three batch jobs. It needs Linux.
//
// Fault: the batch jobs run at the mixer's own priority, so it spends most of
// its time waiting for the CPU.
package main

import (
	"math"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

type voice struct{ phase, step float64 }

func mix(frame []float64, voices []voice) {
	clear(frame)
	for v := range voices {
		for i := range frame {
			frame[i] += math.Sin(voices[v].phase)
			voices[v].phase += voices[v].step
		}
		voices[v].phase = math.Mod(voices[v].phase, 2*math.Pi)
	}
}

func main() {
	takeRole()
	fixed := host.FixedFlag()
	ctx := host.Start()
	for range 3 {
		stop := startBatchJob(*fixed)
		defer stop()
	}
	voices := make([]voice, 400)
	for i := range voices {
		voices[i].step = 0.01 + float64(i)/5000
	}
	frame := make([]float64, 960)
	for tick := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-tick {
		mix(frame, voices)
	}
}
