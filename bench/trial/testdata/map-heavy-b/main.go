// This program is a firewall's rule check: on a ticker it takes a burst of
// packets and counts those that each zone's policy lets through.
//
// Fault: the policy is a small dense table, but it is stored in a map with a
// struct key, which is hashed for every hop of every packet.
package main

import (
	"math/rand/v2"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

const zones, classes = 32, 16

type crossing struct {
	from, to uint8
	class    uint32
}

type policy interface{ permits(crossing) bool }

type ruleSet map[crossing]bool

func (r ruleSet) permits(c crossing) bool {
	return r[c] // want map-heavy
}

type matrix [zones][zones][classes]bool

func (m *matrix) permits(c crossing) bool { return m[c.from][c.to][c.class] }

type packet struct {
	path  [8]uint8
	class uint32
}

type firewall struct {
	policy          policy
	passed, dropped int
}

func (f *firewall) inspect(p *packet) {
	for hop := 1; hop < len(p.path); hop++ {
		if !f.policy.permits(crossing{p.path[hop-1], p.path[hop], p.class}) {
			f.dropped++
			return
		}
	}
	f.passed++
}

func main() {
	fixed := host.FixedFlag()
	ctx := host.Start()

	rules, grid := ruleSet{}, new(matrix)
	for i := range zones * zones * classes {
		c := crossing{uint8(i % zones), uint8(i / zones % zones), uint32(i / zones / zones)}
		allowed := rand.IntN(100) > 0
		rules[c], grid[c.from][c.to][c.class] = allowed, allowed
	}
	f := &firewall{policy: rules}
	if *fixed {
		f.policy = grid
	}
	burst := make([]packet, 40_000)
	for i := range burst {
		burst[i].class = rand.Uint32N(classes)
		for hop := range burst[i].path {
			burst[i].path[hop] = uint8(rand.IntN(zones))
		}
	}
	for tick := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-tick {
		for i := range burst {
			f.inspect(&burst[i])
		}
	}
}
