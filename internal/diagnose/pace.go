package diagnose

import "cmp"

// Pace is how fast the scheduler and the GC run, by the trace or else by the counters of the
// runtime and the kernel. Rates are by the second, and nil if unknown.
type Pace struct {
	// Busy is the mean number of Ps in use, Bursts the number that is enough 99% of the time, and
	// Wakes the rate at which threads are woken. They take ProcUse.
	Busy, Wakes float64
	Bursts      int

	Turns      *float64 // that goroutines get on a P
	Started    *float64 // goroutines
	Cycles     *float64 // of the GC
	Allocation *float64 // bytes, at the end of the capture
	Live       float64  // bytes, at the least; 0 if unknown
}

func (e *Evidence) gatherPace() {
	e.measurePace()
	if e.Pace.Started == nil {
		e.lacks[StartRate] = cmp.Or(e.lacks[ProcUse], "the runtime's count of goroutines started could not be read")
	}
	if e.Pace.Cycles == nil || e.Pace.Allocation == nil {
		e.lacks[GCPace] = cmp.Or(e.lacks[ProcUse], "the runtime's account of the GC could not be read")
	}
}

func (e *Evidence) measurePace() {
	p := &e.Pace
	if t := e.Trace; e.Has(Scheduling) {
		p.Busy, p.Bursts, p.Wakes = t.MeanBusy(), t.BusyQuantile(0.99), t.PerSecond(t.ProcStarts)
		p.Turns, p.Started = new(t.PerSecond(t.SchedWait.Count)), new(t.PerSecond(t.Started))
		p.Cycles, p.Allocation = new(t.PerSecond(int64(t.GC.Cycles))), new(t.AllocationRate())
		if t.GC.Cycles > 1 {
			p.Live = float64(t.GC.LeastHeap)
		}
		return
	}
	noTrace := e.lacks[Scheduling]
	if e.lacks[CallRates] = noTrace; e.Kernel.countsIO {
		e.lacks[CallRates] = e.lacks[CPUStacks]
	}
	r := e.Runtime
	if r == nil || r.Seconds < minRuntimeSpan {
		if r != nil && e.Trace == nil {
			noTrace = "the capture is too short to show rates"
			e.lacks[Scheduling] = noTrace
		}
		e.lacks[ProcUse], e.lacks[TimerUse] = noTrace, noTrace
		return
	}
	p.Started, p.Cycles = perSecond(r.First.Started, r.Last.Started, r.Seconds), perSecond(r.First.GCCycles, r.Last.GCCycles, r.Seconds)
	if r.Waits != nil {
		p.Turns = new(r.Waits.Count() / r.Seconds)
	}
	if r.Collections != nil {
		p.Allocation, p.Live = &r.Lately, r.Collections[len(r.Collections)-1].Live
		for _, c := range r.Collections[len(r.Collections)*3/4:] {
			p.Live = min(p.Live, c.Live)
		}
	}
	if len(r.Busy) == 0 || e.Kernel.Voluntary == nil {
		e.lacks[ProcUse] = "neither a trace nor the counters show how the Ps are used"
	} else {
		p.Busy, p.Bursts, p.Wakes = r.meanBusy(), r.bursts(), *e.Kernel.Voluntary
	}
	if e.lacks[TimerUse] = e.lacks[CPUStacks]; r.Timers == nil || p.Started == nil {
		e.lacks[TimerUse] = "there is no trace, and the runtime's timers could not be read"
	}
}

// GCSettings returns GOMEMLIMIT and GOGC, each nil if it is unknown.
func (e *Evidence) GCSettings() (limit *int64, gogc *int) {
	if e.Runtime == nil {
		return nil, nil
	}
	return e.Runtime.Last.MemoryLimit, e.Runtime.Last.GOGC
}
