// This program is an audio pipeline, run flat out: synthesise a block, filter
// it, measure its level, and hand the buffer back.
//
// It has no fault: stages block on channels most of the time, but each item
// carries about a millisecond of real work. It has block profiling on.
package main

import (
	"math"
	"runtime"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

type block struct {
	seq     int
	in, out [8192]float64
	level   float64
}

func stage[T any](in <-chan T, workers int, do func(T)) <-chan T {
	out := make(chan T, 4)
	for range workers {
		go func() {
			for v := range in {
				do(v)
				out <- v
			}
		}()
	}
	return out
}

func synthesise(b *block) {
	for i := range b.in {
		t := float64(b.seq%1000*len(b.in)+i) / 48_000
		b.in[i] = math.Sin(2*math.Pi*440*t) + 0.3*math.Sin(2*math.Pi*9000*t)
	}
}

func lowPass(n int) func(*block) {
	taps := make([]float64, n)
	for i := range taps {
		taps[i] = (1 - math.Cos(2*math.Pi*float64(i)/float64(n))) / float64(n)
	}
	return func(b *block) {
		for i := range len(b.in) - n {
			sum := 0.0
			for j, tap := range taps {
				sum += tap * b.in[i+j]
			}
			b.out[i] = sum
		}
	}
}

func measure(b *block) {
	power := 0.0
	for _, v := range &b.out {
		power += v * v
	}
	b.level = 10 * math.Log10(power/float64(len(b.out)))
}

func main() {
	ctx := host.Start()
	runtime.SetBlockProfileRate(10_000)

	free := make(chan *block, 8)
	for seq := range cap(free) {
		free <- &block{seq: seq}
	}
	done := stage(stage(stage(free, 1, synthesise), 2, lowPass(128)), 1, measure)
	for ctx.Err() == nil {
		b := <-done
		b.seq += cap(free)
		free <- b
	}
}
