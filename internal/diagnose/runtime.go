package diagnose

import (
	"slices"
	"time"

	"github.com/gowhy/gowhy/internal/capture"
)

// minRuntimeSpan is the shortest series of readings whose rates mean anything.
const minRuntimeSpan = 0.25

// Runtime is what the runtime's own bookkeeping showed, read from outside or by the agent.
type Runtime struct {
	Seconds     float64 // from the first reading to the last
	First, Last capture.RuntimeReading
	// Busy is the number of Ps in use at each look, in rising order.
	Busy []int
	// Waits is the goroutines' waits in a run queue; nil if unknown.
	Waits Histogram
	// Collections is the live heap as each GC found it. The first is from before the capture.
	Collections []Collection
	// Allocated is the bytes allocated in all that time, and Lately the rate in its last quarter.
	Allocated, Lately float64
	// Forced is the share of the GC's cycles that the program asked for; nil if unknown.
	Forced *float64
	// StopShare is the share of the time for which the world was stopped, but not by the GC; nil if unknown. Stops is how often a second.
	StopShare *float64
	Stops     float64
	// Timers is the mean number of pending timers by the function that they will start,
	// and EarlyTimers and LateTimers are the first and last counts. All are nil if unknown.
	Timers, EarlyTimers, LateTimers map[string]float64
}

// A Collection is the end of a GC cycle.
type Collection struct {
	Allocated float64 // bytes since the capture began
	Live      float64
}

// A Histogram is a distribution of durations.
type Histogram []capture.Bucket

// leastWait sets real waits for a P apart from the runtime's own changes of state, which it samples
// as waits too. They take about 100 ns, and can be 99 in 100.
const leastWait = time.Microsecond

// from returns the buckets that begin at d or later.
func (h Histogram) from(d time.Duration) Histogram {
	return slices.DeleteFunc(slices.Clone(h), func(b capture.Bucket) bool { return b.From < d })
}

// Count returns the number of durations.
func (h Histogram) Count() (n float64) {
	for _, b := range h {
		n += float64(b.Count)
	}
	return n
}

// Quantile returns the duration that a share q of them do not exceed; 0 if there are none.
func (h Histogram) Quantile(q float64) time.Duration {
	left := q * h.Count()
	for _, b := range h {
		if n := float64(b.Count); left > n || n == 0 {
			left -= n
		} else {
			// The last bucket has no end.
			return b.From + time.Duration(left/n*float64(min(b.To-b.From, max(b.From, time.Microsecond))))
		}
	}
	return 0
}

func (e *Evidence) gatherRuntime(in *inputs) {
	if in.runtime == nil || len(in.runtime.Readings) == 0 {
		return
	}
	readings := in.runtime.Readings
	r := &Runtime{First: readings[0], Last: readings[len(readings)-1], Waits: in.runtime.SchedWait}
	r.Seconds, e.Runtime = r.Last.Time.Sub(r.First.Time).Seconds(), r
	for _, reading := range readings {
		if reading.BusyProcs != nil {
			r.Busy = append(r.Busy, *reading.BusyProcs)
		}
	}
	slices.Sort(r.Busy)
	r.followHeap(readings)
	if cycles := perSecond(r.First.GCCycles, r.Last.GCCycles, 1); cycles != nil {
		r.Forced = perSecond(r.First.ForcedGCCycles, r.Last.ForcedGCCycles, max(*cycles, 1))
	}
	if stops := perSecond(r.First.Stops, r.Last.Stops, r.Seconds); stops != nil {
		r.Stops, r.StopShare = *stops, perSecond(r.First.StopSeconds, r.Last.StopSeconds, r.Seconds)
	}
	for i, look := range in.runtime.Timers {
		if r.LateTimers = (map[string]float64{}); i == 0 {
			r.Timers, r.EarlyTimers = map[string]float64{}, r.LateTimers
		}
		for _, t := range look {
			r.LateTimers[t.Starts] += float64(t.Count)
			r.Timers[t.Starts] += float64(t.Count) / float64(len(in.runtime.Timers))
		}
	}
}

// followHeap adds up the heap's rises, unless the readings count what was allocated. A cycle that ran between two readings is taken to have
// let the heap reach its goal, or the most that was ever seen, where a memory limit comes first.
func (r *Runtime) followHeap(readings []capture.RuntimeReading) {
	var peak, atQuarter, quarter float64
	for _, x := range readings {
		if x.HeapBytes == nil || x.HeapLive == nil || x.GCCycles == nil {
			return
		}
		peak = max(peak, float64(*x.HeapBytes))
	}
	r.Collections = []Collection{{float64(*r.First.HeapLive) - float64(*r.First.HeapBytes), float64(*r.First.HeapLive)}}
	for i, x := range readings[1:] {
		before := readings[i]
		from, heap, live := float64(*before.HeapBytes), float64(*x.HeapBytes), float64(*x.HeapLive)
		cycles := float64(*x.GCCycles) - float64(*before.GCCycles)
		if counted := perSecond(before.Allocated, x.Allocated, 1); counted != nil {
			if r.Allocated, from = r.Allocated+*counted, heap; cycles > 0 {
				r.Collections = append(r.Collections, Collection{r.Allocated, live})
			}
		} else if *x.HeapLive != *before.HeapLive || heap < from/2 || cycles > 1 {
			goal := peak
			if before.HeapGoal != nil {
				goal = min(float64(*before.HeapGoal), peak)
			}
			r.Allocated += max(goal-from, 0) + max(cycles-1, 0)*max(goal-live, 0)
			r.Collections, from = append(r.Collections, Collection{r.Allocated, live}), live
		}
		r.Allocated += max(heap-from, 0)
		if left := r.Last.Time.Sub(x.Time).Seconds(); left >= r.Seconds/4 {
			atQuarter, quarter = r.Allocated, left
		}
	}
	if quarter > 0 {
		r.Lately = (r.Allocated - atQuarter) / quarter
	}
}

func (r *Runtime) bursts() int { return r.Busy[(len(r.Busy)-1)*99/100] }

func (r *Runtime) meanBusy() (mean float64) {
	for _, n := range r.Busy {
		mean += float64(n) / float64(len(r.Busy))
	}
	return mean
}
