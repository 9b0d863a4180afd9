package groups

import (
	"slices"
	"time"

	"github.com/gowhy/gowhy/internal/collect/goruntime"
	"github.com/gowhy/gowhy/internal/collect/survey"
)

// A Counter is a total that means nothing until it is Known.
type Counter struct {
	N     uint64
	Known bool
}

// LatencyBounds are the upper bounds of the buckets of scheduler latency: 8 µs, 131 µs, 1 ms, 8 ms, 134 ms and 1 s.
// As powers of two they are bounds in the runtime's own histogram too, so no bucket has to be split.
var LatencyBounds = [...]time.Duration{1 << 13, 1 << 17, 1 << 20, 1 << 23, 1 << 27, 1 << 30}

// GoCounters adds up the runtimes of a group's Go processes.
type GoCounters struct {
	GCCycles, ForcedGCCycles, GCPauseNanos Counter
	GoroutinesStarted, CgoCalls            Counter

	// Latency counts the waits below each of LatencyBounds and not below the one before, and then the longer ones.
	Latency      [len(LatencyBounds) + 1]Counter
	LatencyNanos Counter
}

// A runtimeAccount is the last reading of one process's runtime.
type runtimeAccount struct {
	of   *survey.Go
	last GoCounters
	// whole says that the runtime began under watch, so that its first reading counts in full.
	whole bool
	used  bool // some runtime of this process has been counted
}

func (a *runtimeAccount) count(p *survey.Process, total *GoCounters) {
	if p.Go == nil || p.Go.Err != nil {
		return
	}
	if a.of != p.Go {
		*a = runtimeAccount{of: p.Go, whole: p.Born && !a.used, used: true}
	}
	add := func(total, last *Counter, now uint64, known bool) {
		if !known {
			return
		}
		if rise := step(&last.N, now); last.Known || a.whole {
			total.N += rise
		}
		total.Known, last.Known = true, true
	}
	s := &p.Go.Stats
	add(&total.GCCycles, &a.last.GCCycles, s.GCCycles.V, s.GCCycles.Known)
	add(&total.ForcedGCCycles, &a.last.ForcedGCCycles, s.ForcedGCCycles.V, s.ForcedGCCycles.Known)
	add(&total.GCPauseNanos, &a.last.GCPauseNanos, uint64(s.GCPause.V), s.GCPause.Known)
	add(&total.GoroutinesStarted, &a.last.GoroutinesStarted, s.GoroutinesStarted.V, s.GoroutinesStarted.Known)
	add(&total.CgoCalls, &a.last.CgoCalls, s.CgoCalls.V, s.CgoCalls.Known)
	if h, known := s.SchedLatency.Get(); known {
		for i, n := range coarsen(h) {
			add(&total.Latency[i], &a.last.Latency[i], n, true)
		}
		add(&total.LatencyNanos, &a.last.LatencyNanos, uint64(h.Sum()), true)
	}
}

func coarsen(h goruntime.Histogram) (counts [len(LatencyBounds) + 1]uint64) {
	for i, n := range h.Counts {
		if n > 0 {
			bucket, _ := slices.BinarySearch(LatencyBounds[:], h.Bounds[i+1])
			counts[bucket] += n
		}
	}
	return counts
}
