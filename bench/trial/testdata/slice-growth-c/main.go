// This program projects delivery routes of 20 to 60 stops onto a map, keeps the
// latest drawing of each, and measures its length.
//
// Fault: the number of stops is known, but every drawing starts as a nil slice
// and is regrown six or seven times.
package main

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

var fixed = host.FixedFlag()

type point struct{ x, y, z float64 }

type route struct {
	stops, drawing []point
	length         float64
}

func (r *route) draw(angle float64) {
	sin, cos := math.Sincos(angle)
	r.drawing = nil
	if *fixed {
		r.drawing = make([]point, 0, len(r.stops))
	}
	for _, s := range r.stops {
		p := point{s.x*cos - s.y*sin, s.x*sin + s.y*cos, s.z}
		r.drawing = append(r.drawing, p) // want slice-growth
	}
}

func (r *route) measure() {
	r.length = 0
	for i, b := range r.drawing[1:] {
		a := r.drawing[i]
		flat := math.Hypot(b.x-a.x, b.y-a.y)
		r.length += flat + 2*max(b.z-a.z, 0) // Climbs count extra.
	}
}

func main() {
	ctx := host.Start()
	routes := make([]route, 4000)
	for i := range routes {
		routes[i].stops = make([]point, 20+rand.IntN(41))
		for j := range routes[i].stops {
			routes[i].stops[j] = point{rand.Float64(), rand.Float64(), rand.Float64()}
		}
	}
	frame := time.NewTicker(50 * time.Millisecond)
	for angle := 0.0; ctx.Err() == nil; <-frame.C {
		angle += 0.01
		for i := range routes {
			routes[i].draw(angle)
			routes[i].measure()
		}
	}
}
