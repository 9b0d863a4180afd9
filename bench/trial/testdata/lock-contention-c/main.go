// This program is a quota service. Each of 24 front ends scores a batch of
// requests from its own tenants, checks their quotas, and charges one in four.
//
// Fault: one RWMutex guards all tenants. It is held only briefly, but every
// charge stops all readers, and the front ends queue behind one another.
package main

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

var fixed = host.FixedFlag()

type tenant struct {
	mu   *sync.RWMutex
	used [2048]uint64
}

func (t *tenant) total() (sum uint64) {
	t.mu.RLock() // want lock-contention
	defer t.mu.RUnlock()
	for _, n := range t.used {
		sum += n
	}
	return sum
}

func (t *tenant) charge(cost uint64) {
	t.mu.Lock() // want lock-contention
	defer t.mu.Unlock()
	for i := range t.used {
		t.used[i] = t.used[i]*15/16 + cost
	}
}

func score(x uint64) uint64 {
	for range 500 {
		x = (x ^ x>>29) * 0x9e3779b97f4a7c15
	}
	return x
}

func frontEnd(ctx context.Context, tenants []tenant) {
	poll := time.NewTicker(10 * time.Millisecond)
	for ; ctx.Err() == nil; <-poll.C {
		for i := range 40 {
			s := score(rand.Uint64())
			t := &tenants[s%uint64(len(tenants))]
			if t.total() < 1<<40 && i%4 == 0 {
				t.charge(s >> 56)
			}
		}
	}
}

func main() {
	ctx := host.Start()
	tenants := make([]tenant, 24*3)
	all := new(sync.RWMutex)
	for i := range tenants {
		tenants[i].mu = all
		if *fixed {
			tenants[i].mu = new(sync.RWMutex)
		}
	}
	for i := range 24 {
		go frontEnd(ctx, tenants[3*i:3*i+3])
	}
	<-ctx.Done()
}
