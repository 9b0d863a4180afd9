// This program renders the tiles of a fractal map, round and round, with a
// long-lived crew that claims tile numbers from a counter.
//
// Fault: the crew is sized as if the work were I/O, 32 for each processor, but
// it is all CPU, so a tile spends most of its time waiting to be scheduled.
package main

import (
	"image"
	"runtime"
	"sync/atomic"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

const (
	side     = 128
	perAxis  = 16
	maxDepth = 255
)

type renderer struct {
	next atomic.Int64
	ink  atomic.Int64
}

func depth(c complex128) uint8 {
	z := c
	for n := range maxDepth {
		if real(z)*real(z)+imag(z)*imag(z) > 4 {
			return uint8(n)
		}
		z = z*z + c
	}
	return maxDepth
}

func paint(img *image.Gray, tile int) (ink int64) {
	const scale = 2.0 / (side * perAxis)
	left, top := tile%perAxis*side, tile/perAxis%perAxis*side
	for i := range img.Pix {
		x, y := float64(left+i%side), float64(top+i/side)
		img.Pix[i] = depth(complex(x*scale-1.5, y*scale-1))
		ink += int64(img.Pix[i])
	}
	return ink
}

func (r *renderer) run() { // want too-many-workers
	img := image.NewGray(image.Rect(0, 0, side, side))
	for {
		r.ink.Add(paint(img, int(r.next.Add(1))))
	}
}

func (r *renderer) start(crew int) {
	for range crew {
		go r.run() // want too-many-workers
	}
}

func main() {
	fixed := host.FixedFlag()
	ctx := host.Start()
	crew := runtime.GOMAXPROCS(0)
	if !*fixed {
		crew *= 32
	}
	new(renderer).start(crew)
	<-ctx.Done()
}
