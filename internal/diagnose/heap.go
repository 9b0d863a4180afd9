package diagnose

import (
	"fmt"
	"time"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/analyze/tracesummary"
	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/units"
)

const (
	// TrendPoints is the fewest points that can tell steady from slowing.
	TrendPoints = 3
	// minTrendSpan guards against files that carry no time of their own and were copied together.
	minTrendSpan = time.Second
)

// Heap is what the heap profiles show, less the allocations of profiling itself.
type Heap struct {
	// States lists the distinct profiles in order. A heap profile changes only when a GC
	// cycle ends, and then shows the heap as of the cycle before.
	States []HeapState
	// Looks is how many profiles there were, and Span the time from the first to the last.
	Looks int
	Span  time.Duration
	// SampleBytes is how many bytes one sample stands for.
	SampleBytes float64
	// Allocated tallies the bytes allocated while the profiles were taken,
	// or since the program started if they show no change.
	Allocated *Tally
	// Recent holds the samples behind Allocated.
	Recent []HeapSample
}

// A HeapState is the heap as of one GC cycle.
type HeapState struct {
	Seen    time.Time // when a profile first showed it
	Samples []HeapSample
	// Live tallies live bytes.
	Live *Tally
	// Allocated is the bytes allocated since the program started.
	Allocated float64
}

// A HeapSample is the allocations at one stack, of one size.
type HeapSample struct {
	Stack                  stacks.Stack
	ObjectSize             int64
	Bytes                  float64 // ever allocated
	LiveBytes, LiveObjects float64
}

// frequentStates is how many profiles must differ for the times when they were seen to stand for the GC's.
const frequentStates = 6

// Frequent reports whether the GC ran often enough to keep the profiles fresh.
func (h *Heap) Frequent() bool {
	return len(h.States) >= frequentStates || len(h.States) == h.Looks && h.Looks >= TrendPoints
}

// Latest returns the last state's samples.
func (h *Heap) Latest() []HeapSample {
	if len(h.States) == 0 {
		return nil
	}
	return h.States[len(h.States)-1].Samples
}

func (e *Evidence) heapState(p timedProfile) (state HeapState, everything float64) {
	bytes, live, objects := p.Column("alloc_space"), p.Column("inuse_space", "space"), p.Column("inuse_objects", "objects")
	state = HeapState{Seen: p.when(), Live: e.NewTally()}
	for _, s := range p.Samples {
		sample := HeapSample{s.Stack, s.ObjectSize, s.Value(bytes), s.Value(live), s.Value(objects)}
		if everything += sample.Bytes + sample.LiveBytes; s.Stack.IsProfiler() {
			continue
		}
		state.Samples = append(state.Samples, sample)
		state.Allocated += sample.Bytes
		state.Live.Add(s.Stack, sample.LiveBytes)
	}
	return state, everything
}

func (e *Evidence) gatherHeap(in *inputs) {
	h := &e.Heap
	var (
		first    time.Time
		previous float64
		mixed    bool
	)
	profiles := in.named(capture.Heap)
	for _, p := range profiles {
		state, everything := e.heapState(p)
		// Neither the difference that ?seconds= gives nor allocations alone say anything of the heap's size.
		if p.Duration > 0 || p.Column("inuse_space", "space") < 0 {
			h.Recent = append(h.Recent, state.Samples...)
			continue
		}
		if h.Looks++; h.Looks == 1 {
			first = state.Seen
		}
		h.Span, h.SampleBytes = state.Seen.Sub(first), float64(max(p.Period, 1))
		if n := len(h.States); n == 0 || everything != previous {
			mixed = mixed || n > 0 && state.Allocated < h.States[n-1].Allocated
			h.States, previous = append(h.States, state), everything
		}
	}
	timeless := h.Looks > 1 && h.Span < minTrendSpan
	if mixed || timeless {
		h.States = h.States[len(h.States)-1:]
	}
	if len(h.Recent) == 0 && len(h.States) > 1 {
		h.Recent = allocatedSince(h.States[0].Samples, h.Latest())
	}
	if len(h.Recent) == 0 {
		h.Recent = h.Latest()
	}
	h.Allocated = e.NewTally()
	for _, s := range h.Recent {
		h.Allocated.Add(s.Stack, s.Bytes)
	}

	switch {
	case len(profiles) == 0:
		e.lacks[HeapStacks] = in.absence(capture.Heap)
	case len(h.States) == 0:
		e.lacks[HeapStacks] = "the heap profile shows allocations, not what is live"
	case mixed:
		e.lacks[HeapTrend] = "the heap profiles come from different processes"
	case h.Looks < TrendPoints:
		e.lacks[HeapTrend] = fmt.Sprintf("a trend takes %d heap profiles or more", TrendPoints)
	case timeless:
		e.lacks[HeapTrend] = "the heap profiles are less than a second apart"
	case len(h.States) < TrendPoints:
		e.lacks[HeapTrend] = fmt.Sprintf("the heap profile changes only at a GC, and saw %s in %s; try --duration 60s or --force-gc",
			[]string{"none", "only one"}[len(h.States)-1], units.Duration(h.Span))
	case !h.Frequent() && e.Pace.Allocation == nil:
		e.lacks[HeapTrend] = "with so few GC cycles, only a trace can show whether the heap still grows"
	}
	if e.lacks[HeapStacks] != "" {
		e.lacks[HeapSize], e.lacks[HeapTrend] = e.lacks[HeapStacks], e.lacks[HeapStacks]
		e.useHeapTotals()
	}
}

// useHeapTotals lets the runtime's own totals stand in for a heap profile. They show growth, though not whose.
func (e *Evidence) useHeapTotals() {
	if e.Runtime == nil || len(e.Runtime.Collections) == 0 {
		return
	}
	e.lacks[HeapSize], e.lacks[HeapTrend] = "", ""
	if r := e.Runtime; len(r.Collections) < TrendPoints && r.Allocated > 0 {
		e.lacks[HeapTrend] = fmt.Sprintf("what is live shows only at a GC, and %s ran in %s; try --duration 60s",
			[]string{"none", "only one"}[len(r.Collections)-1], units.Seconds(r.Seconds))
	}
}

// allocatedSince returns the samples of after with the allocations of before taken off.
func allocatedSince(before, after []HeapSample) []HeapSample {
	key := func(s HeapSample) string {
		b := fmt.Append(nil, s.ObjectSize)
		for _, f := range s.Stack {
			b = fmt.Append(b, " ", f.Function, f.Line)
		}
		return string(b)
	}
	earlier := make(map[string]float64, len(before))
	for _, s := range before {
		earlier[key(s)] += s.Bytes
	}
	var since []HeapSample
	for _, s := range after {
		// Two calls on one line share a key, so what was there is used up in turn.
		k := key(s)
		old := min(earlier[k], s.Bytes)
		earlier[k] -= old
		if s.Bytes -= old; s.Bytes > 0 {
			since = append(since, s)
		}
	}
	return since
}

// CollectorCost returns the cores that the GC's goroutines use, with the cost of scheduling
// them: at hundreds of cycles a second, that is as much again.
func (e *Evidence) CollectorCost() float64 {
	collecting := e.CPU.By[stacks.Collecting]
	scheduling := e.CPU.By[stacks.Switching] + e.CPU.By[stacks.Waking]
	if e.Has(Scheduling) || e.Pace.Cycles == nil {
		scheduling = e.SchedulerCost(func(g *tracesummary.Group) bool {
			return g.Start.Is("runtime.gcBgMarkWorker", "runtime.bgsweep", "runtime.bgscavenge")
		})
	}
	if e.Pace.Cycles != nil {
		// A cycle stops and starts the world twice, and wakes each worker and the sweeper.
		// The sweeper's many other turns are yields, which cost far less than an average turn.
		const cycleCost = 50e-6 // for each P
		scheduling = min(scheduling, *e.Pace.Cycles*cycleCost*float64(max(e.Procs, 2)))
	}
	return collecting + min(collecting, scheduling)
}

// MarkingCost is CollectorCost with the marking that allocating goroutines are made to do.
func (e *Evidence) MarkingCost() float64 {
	return e.CollectorCost() + e.CPUWhere(func(s CPUSample) bool {
		return s.Activity == stacks.Allocating && s.Stack.Under("runtime.gcAssistAlloc", "runtime.gcStart")
	}).Total
}

// ShareCollecting divides CollectorCost among the stacks that allocate: by their bytes, or else by their time in the allocator.
func (e *Evidence) ShareCollecting(charge func(s stacks.Stack, cores float64)) {
	collecting := e.CollectorCost()
	if bytes := e.Heap.Allocated.Total; bytes > 0 {
		for _, s := range e.Heap.Recent {
			charge(s.Stack, collecting*s.Bytes/bytes)
		}
		return
	}
	for _, s := range e.CPU.Samples {
		if s.Activity == stacks.Allocating && s.Cores > 0 {
			charge(s.Stack, collecting*s.Cores/e.CPU.By[stacks.Allocating])
		}
	}
}

// GCCharge tallies, in cores, what allocating costs each line: its own time in the
// allocator, and a share of the collector's time in proportion to the bytes that it allocates.
func (e *Evidence) GCCharge() *Tally {
	charge := e.CPUIn(stacks.Allocating)
	e.ShareCollecting(charge.Add)
	charge.Total = e.CPU.By[stacks.Allocating] + e.CollectorCost() // even if nobody is seen to allocate
	return charge
}
