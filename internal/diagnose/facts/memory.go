package facts

import (
	"time"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
)

// The facts about the heap and the GC.
var (
	// Heap is the heap profiles that show what is live. It has one state or more.
	Heap = newFact[HeapProfiles]("whose memory the heap holds")
	// Allocations is what was allocated while the heap profiles were taken, or since the program started if they show no change.
	Allocations = newFact[[]HeapSample]("who allocates")
	// HeapTotals is the runtime's own account of the heap, which shows growth though not whose.
	HeapTotals = newFact[HeapHistory]("the size of the heap")
	// HeapSize holds if there is Heap or HeapTotals, and HeapTrend if there is enough of either to rule out growth.
	HeapSize  = newFact[Holds]("the size of the heap")
	HeapTrend = newFact[Holds]("how the heap changes")
	GC        = newFact[GCPace]("how often the GC runs")
	// ForcedGC is the share of the GC's cycles that the program asks for.
	ForcedGC = newFact[float64]("whether collections are forced")
	Settings = newFact[GCSettings]("GOGC and GOMEMLIMIT")
)

// ForcingGC lists the functions by which a program asks for a collection.
var ForcingGC = []string{"runtime.GC", "runtime/debug.FreeOSMemory", "runtime/debug.freeOSMemory"}

// GCPace is how fast garbage is made and collected.
type GCPace struct {
	Cycles     float64 // a second
	Allocation float64 // bytes a second, at the end of the capture
	Live       float64 // bytes, at the least; 0 if unknown
}

// GCSettings is what the GC goes by. Each is nil if unknown.
type GCSettings struct {
	GOGC        *int // negative for off
	MemoryLimit *int64
}

// HeapProfiles is what the heap profiles show, less the allocations of profiling itself.
type HeapProfiles struct {
	// States lists the distinct profiles in order. A heap profile changes only when a GC
	// cycle ends, and then shows the heap as of the cycle before.
	States []HeapState
	// Looks is how many profiles there were, and Span the time from the first to the last.
	Looks int
	Span  time.Duration
	// SampleBytes is how many bytes one sample stands for.
	SampleBytes float64
}

// frequentStates is how many profiles must differ for the times when they were seen to stand for the GC's.
const frequentStates = 6

// Frequent reports whether the GC ran often enough to keep the profiles fresh.
func (h HeapProfiles) Frequent() bool {
	return len(h.States) >= frequentStates || len(h.States) == h.Looks && h.Looks >= TrendPoints
}

// Last returns the latest state; the zero one if there is none.
func (h HeapProfiles) Last() HeapState {
	if len(h.States) == 0 {
		return HeapState{}
	}
	return h.States[len(h.States)-1]
}

// A HeapState is the heap as of one GC cycle.
type HeapState struct {
	Seen    time.Time // when a profile first showed it
	Samples []HeapSample
	// Live tallies live bytes, and Allocated the bytes allocated since the program started.
	Live, Allocated *stacks.Tally
}

// NewHeapState tallies the samples of one profile.
func NewHeapState(code *stacks.Code, seen time.Time, samples []HeapSample) HeapState {
	state := HeapState{Seen: seen, Samples: samples, Live: code.NewTally(), Allocated: code.NewTally()}
	for _, s := range samples {
		state.Live.Add(s.Stack, s.LiveBytes)
		state.Allocated.Add(s.Stack, s.Bytes)
	}
	return state
}

// A HeapSample is the allocations at one stack, of one size.
type HeapSample struct {
	Stack                  stacks.Stack
	ObjectSize             int64
	Bytes                  float64 // ever allocated
	LiveBytes, LiveObjects float64
}

// AllocatedBytes tallies Allocations.
func (s *Set) AllocatedBytes() *stacks.Tally {
	t := s.Code.NewTally()
	for _, sample := range Allocations.Of(s) {
		t.Add(sample.Stack, sample.Bytes)
	}
	return t
}

// HeapHistory is the live heap as each GC found it.
type HeapHistory struct {
	Seconds float64
	// Collections begins with one from before the capture.
	Collections []Collection
	// Allocated is the bytes allocated in all that time, and RecentRate the bytes a second in its last quarter.
	Allocated, RecentRate float64
}

// A Collection is the end of a GC cycle.
type Collection struct {
	Allocated float64 // bytes since the capture began
	Live      float64
}
