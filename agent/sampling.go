package agent

import (
	"context"
	"runtime"
	"runtime/pprof"
	"sync"
)

// A sampler is a rate of the runtime that is raised for as long as any request needs it.
type sampler struct {
	// rate is the one for a window. Lower is finer, and 0 is off.
	rate int
	set  func(int)
	get  func() int // nil if the runtime does not tell

	mu      sync.Mutex
	windows int
	own     int // the program's rate
}

var (
	// Every wait from 100 µs is recorded, and shorter ones in proportion, which the runtime scales up.
	blockSampling = sampler{rate: 100_000, set: runtime.SetBlockProfileRate}
	// One contention in ten is enough for a lock that matters to show within a second. Each waiter
	// takes its stamp from the one before, so a lock whose queue has not been empty since sampling began is missed.
	mutexSampling = sampler{
		rate: 10,
		set:  func(rate int) { runtime.SetMutexProfileFraction(rate) },
		get:  func() int { return runtime.SetMutexProfileFraction(-1) },
	}
)

func samplerOf(p *pprof.Profile) *sampler {
	switch p.Name() {
	case "block":
		return &blockSampling
	case "mutex":
		return &mutexSampling
	}
	return nil
}

func (s *sampler) declare(rate int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.own = rate
}

// during samples until the window ends.
func (s *sampler) during(window context.Context) {
	s.open()
	defer s.close()
	<-window.Done()
}

// raised returns the finer of the program's rate and the window's.
func (s *sampler) raised() int {
	if s.own > 0 {
		return min(s.own, s.rate)
	}
	return s.rate
}

func (s *sampler) open() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.windows++; s.windows > 1 {
		return
	}
	if s.get != nil {
		s.own = s.get()
	}
	s.set(s.raised())
}

func (s *sampler) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A rate that the program has set in the meantime stays.
	if s.windows--; s.windows == 0 && (s.get == nil || s.get() == s.raised()) {
		s.set(s.own)
	}
}
