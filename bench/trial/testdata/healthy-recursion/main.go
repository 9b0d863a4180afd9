// This program finds the critical path through long chains of build steps, by
// recursion thousands of calls deep.
//
// It has no fault: its two workers live as long as the program, so their
// stacks grow once.
package main

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

type step struct {
	seconds float64
	needs   []*step
}

func (s *step) finish(load float64) float64 {
	var start float64
	for _, n := range s.needs {
		start = max(start, n.finish(load))
	}
	return start + math.Pow(s.seconds, load)
}

func planner(goal *step) {
	load := 1.1
	for range time.Tick(10 * time.Millisecond) {
		for range 2 {
			load = 1 + math.Mod(goal.finish(load), 0.4)
		}
	}
}

func main() {
	ctx := host.Start()
	goal := &step{}
	for range 4000 {
		goal = &step{seconds: 1 + rand.Float64(), needs: []*step{goal, {seconds: 9 * rand.Float64()}}}
	}
	for range 2 {
		go planner(goal)
	}
	<-ctx.Done()
}
