package evidence

import (
	"errors"
	"slices"
	"time"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/diagnose/facts"
	"github.com/gowhy/gowhy/internal/histogram"
)

// Runtime is what the runtime's own bookkeeping showed, read from outside or by the agent.
type Runtime struct {
	Seconds     float64 // from the first reading to the last
	First, Last capture.RuntimeReading
	// Busy is the number of Ps in use at each look, in rising order.
	Busy []int
	// Waits is the goroutines' waits in a run queue, and RealWaits those from leastWait on; nil if unknown.
	Waits, RealWaits *histogram.Durations
	// Heap is nil if the readings lack the heap's figures.
	Heap *facts.HeapHistory

	timers [][]capture.Timers
}

// leastWait sets real waits for a P apart from the runtime's own changes of state, which it samples
// as waits too. They take about 100 ns, and can be 99 in 100.
const leastWait = time.Microsecond

// waitsFrom sums up the runtime's buckets that begin at least or later, each at its middle. It returns nil if there is no list of them.
func waitsFrom(buckets []capture.Bucket, least time.Duration) *histogram.Durations {
	if buckets == nil {
		return nil
	}
	waits := new(histogram.Durations)
	for _, b := range buckets {
		if b.From >= least {
			width := min(b.To-b.From, max(b.From, time.Microsecond)) // the last bucket has no end
			waits.AddMany(b.From+width/2, int64(b.Count))
		}
	}
	return waits
}

// newRuntime returns nil if the log has no readings.
func newRuntime(log *capture.RuntimeLog) *Runtime {
	if log == nil || len(log.Readings) == 0 {
		return nil
	}
	readings := log.Readings
	r := &Runtime{First: readings[0], Last: readings[len(readings)-1], timers: log.Timers}
	r.Waits = waitsFrom(log.SchedWait, 0)
	r.RealWaits = waitsFrom(log.SchedWait, leastWait)
	r.Seconds = r.Last.Time.Sub(r.First.Time).Seconds()
	for _, reading := range readings {
		if reading.BusyProcs != nil {
			r.Busy = append(r.Busy, *reading.BusyProcs)
		}
	}
	slices.Sort(r.Busy)
	r.Heap = r.followHeap(readings)
	return r
}

// followHeap adds up the heap's rises, unless the readings count what was allocated. A cycle that ran between two readings is taken to have
// let the heap reach its goal, or the most that was ever seen, where a memory limit comes first.
func (r *Runtime) followHeap(readings []capture.RuntimeReading) *facts.HeapHistory {
	var peak, atQuarter, quarter float64
	for _, x := range readings {
		if x.HeapBytes == nil || x.HeapLive == nil || x.GCCycles == nil {
			return nil
		}
		peak = max(peak, float64(*x.HeapBytes))
	}
	h := &facts.HeapHistory{Seconds: r.Seconds}
	h.Collections = []facts.Collection{{Allocated: float64(*r.First.HeapLive) - float64(*r.First.HeapBytes), Live: float64(*r.First.HeapLive)}}
	for i, x := range readings[1:] {
		before := readings[i]
		from, heap, live := float64(*before.HeapBytes), float64(*x.HeapBytes), float64(*x.HeapLive)
		cycles := float64(*x.GCCycles) - float64(*before.GCCycles)
		counted := perSecond(before.Allocated, x.Allocated, 1)
		collected := cycles > 0
		if counted != nil {
			h.Allocated += *counted
			from = heap
		} else if collected = *x.HeapLive != *before.HeapLive || heap < from/2 || cycles > 1; collected {
			goal := peak
			if before.HeapGoal != nil {
				goal = min(float64(*before.HeapGoal), peak)
			}
			h.Allocated += max(goal-from, 0) + max(cycles-1, 0)*max(goal-live, 0)
			from = live
		}
		if collected {
			h.Collections = append(h.Collections, facts.Collection{Allocated: h.Allocated, Live: live})
		}
		h.Allocated += max(heap-from, 0)
		if left := r.Last.Time.Sub(x.Time).Seconds(); left >= r.Seconds/4 {
			atQuarter, quarter = h.Allocated, left
		}
	}
	if quarter > 0 {
		h.RecentRate = (h.Allocated - atQuarter) / quarter
	}
	return h
}

// ShowsRates reports whether the readings span enough time for their rates to mean something.
func (r *Runtime) ShowsRates() bool { return r.Seconds >= minRuntimeSpan }

// Cycles returns how many times the GC ran; nil if unknown.
func (r *Runtime) Cycles() *float64 { return perSecond(r.First.GCCycles, r.Last.GCCycles, 1) }

// GCPause returns the seconds for which the GC stopped the world; nil if unknown.
func (r *Runtime) GCPause() *float64 {
	return perSecond(r.First.GCPauseSeconds, r.Last.GCPauseSeconds, 1)
}

func (r *Runtime) procUse() (use facts.ProcUse, err error) {
	if len(r.Busy) == 0 {
		return use, errors.New("neither a trace nor the counters show how the Ps are used")
	}
	for _, n := range r.Busy {
		use.Mean += float64(n) / float64(len(r.Busy))
	}
	use.P99 = r.Busy[(len(r.Busy)-1)*99/100]
	return use, nil
}
