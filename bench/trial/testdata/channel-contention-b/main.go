// This program scrapes 200 devices and folds their readings into histograms.
//
// Fault: every reading crosses one unbuffered channel by itself, so the
// scrapers queue on it and the hand-offs cost far more than the folding.
package main

import (
	"math/bits"
	"math/rand/v2"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

const (
	devices  = 200
	perVisit = 2000
	interval = 100 * time.Millisecond
)

type histogram [33]uint64

func (h *histogram) observe(v uint32) { h[bits.Len32(v)]++ }

type collector struct {
	readings chan uint32
	partials chan histogram
}

func (c *collector) fold(total *histogram) {
	for v := range c.readings { // want channel-contention
		total.observe(v)
	}
}

func (c *collector) merge(total *histogram) {
	for h := range c.partials {
		for i, n := range h {
			total[i] += n
		}
	}
}

func (c *collector) visit(device *rand.Rand) {
	for range perVisit {
		c.readings <- device.Uint32() >> 12 // want channel-contention
	}
}

func (c *collector) visitAndSum(device *rand.Rand) {
	var h histogram
	for range perVisit {
		h.observe(device.Uint32() >> 12)
	}
	c.partials <- h
}

func main() {
	fixed := host.FixedFlag()
	ctx := host.Start()

	c := &collector{readings: make(chan uint32), partials: make(chan histogram, devices)}
	visit, drain := c.visit, c.fold
	if *fixed {
		visit, drain = c.visitAndSum, c.merge
	}
	for range 2 {
		go drain(new(histogram))
	}
	for id := range uint64(devices) {
		go func() {
			device := rand.New(rand.NewPCG(id, 1))
			time.Sleep(rand.N(interval))
			for range time.Tick(interval) {
				visit(device)
			}
		}()
	}
	<-ctx.Done()
}
