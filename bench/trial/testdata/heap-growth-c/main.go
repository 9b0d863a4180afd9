// This program simulates heat spreading along a rod, and saves a snapshot 200
// times a second so that the last few steps can be undone.
//
// Fault: the undo history is never trimmed. Nothing else allocates, so the
// heap grows by about 3 MB a second and collections become ever rarer.
package main

import (
	"math"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

var fixed = host.FixedFlag()

const undoDepth = 100

type rod struct {
	cells   []float64
	history [][]float64
}

func (r *rod) step(heat float64) {
	r.cells[0] = heat
	for range 100 {
		for i := 1; i < len(r.cells)-1; i++ {
			r.cells[i] += 0.2 * (r.cells[i-1] - 2*r.cells[i] + r.cells[i+1])
		}
	}
}

func (r *rod) checkpoint() {
	snapshot := make([]float64, len(r.cells)) // want heap-growth
	copy(snapshot, r.cells)
	r.history = append(r.history, snapshot)
	if *fixed && len(r.history) > undoDepth {
		r.history[0] = nil
		r.history = r.history[1:]
	}
}

func main() {
	ctx := host.Start()
	r := &rod{cells: make([]float64, 2048)}
	for i := range r.cells {
		r.cells[i] = 20
	}
	clock := time.NewTicker(5 * time.Millisecond)
	for t := 0.0; ctx.Err() == nil; <-clock.C {
		t += 0.005
		r.step(80 + 10*math.Sin(t))
		r.checkpoint()
	}
}
