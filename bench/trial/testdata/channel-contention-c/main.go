// This program smooths the samples of 64 sensors. Each sensor has a goroutine
// and a queue of its own, which is refilled a hundred times a second.
//
// Fault: for every sample, each goroutine selects on the one shutdown channel
// that they all share, and so takes that channel's lock.
package main

import (
	"context"
	"math"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

var fixed = host.FixedFlag()

const burst = 256

type sensor struct {
	queue chan float64
	level float64
}

func (s *sensor) fold(v float64) {
	s.level = 0.99*s.level + 0.01*math.Log1p(v*v)
}

func (s *sensor) run(ctx context.Context) {
	if *fixed {
		// Closing the queue is signal enough.
		for v := range s.queue {
			s.fold(v)
		}
		return
	}
	quit := ctx.Done()
	for {
		select { // want channel-contention
		case <-quit:
			return
		case v := <-s.queue:
			s.fold(v)
		}
	}
}

// offer drops the sample if the sensor has fallen behind.
func (s *sensor) offer(v float64) {
	select {
	case s.queue <- v:
	default:
	}
}

func main() {
	ctx := host.Start()
	sensors := make([]*sensor, 64)
	for i := range sensors {
		sensors[i] = &sensor{queue: make(chan float64, 4*burst)}
		defer close(sensors[i].queue)
		go sensors[i].run(ctx)
	}
	poll := time.NewTicker(10 * time.Millisecond)
	for ; ctx.Err() == nil; <-poll.C {
		for _, s := range sensors {
			for i := range burst {
				s.offer(float64(i))
			}
		}
	}
}
