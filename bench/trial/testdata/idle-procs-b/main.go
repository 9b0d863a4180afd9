// This program runs game rooms. Each room has a goroutine that steps its
// players' positions on its own clock and hands the result to its referee.
//
// Fault: GOMAXPROCS is 48 although the rooms together need a fraction of one
// core, so most of the CPU goes on threads waking, looking for work and parking.
package main

import (
	"math"
	"runtime"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

type vec struct{ x, y float64 }

type room struct {
	players [12]vec
	heading float64
	frames  chan [12]vec
	touches int
}

func (r *room) play(step time.Duration) {
	for range time.Tick(step) {
		r.heading += 0.01
		for i := range r.players {
			dy, dx := math.Sincos(r.heading + float64(i))
			r.players[i].x += dx
			r.players[i].y += dy
		}
		r.frames <- r.players
	}
}

func (r *room) referee() {
	for frame := range r.frames {
		for i, p := range frame {
			for _, q := range frame[:i] {
				if math.Hypot(p.x-q.x, p.y-q.y) < 2 {
					r.touches++
				}
			}
		}
	}
}

func main() {
	fixed := host.FixedFlag()
	ctx := host.Start()
	procs := 48
	if *fixed {
		procs = 1
	}
	runtime.GOMAXPROCS(procs)

	for i := range 400 {
		r := &room{frames: make(chan [12]vec, 1)}
		go r.play(14*time.Millisecond + time.Duration(i)*11*time.Microsecond)
		go r.referee()
	}
	<-ctx.Done()
}
