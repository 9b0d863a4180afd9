package rules

import (
	"fmt"
	"math"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/units"
)

var idleProcs = diagnose.Rule{
	Name:     "idle-procs",
	Finds:    "far more Ps than the load uses, so threads wake, spin and park",
	PointsAt: "a GOMAXPROCS value to try, with the latency risk",
	Doc: `While any P is idle, each goroutine that becomes runnable wakes a thread, which searches every other P
for work before it parks again. The rule fires when GOMAXPROCS is at least four times what the load needs, threads
wake a thousand times a second or more, and that waking is a real part of the CPU. Every program saves a little CPU
on fewer Ps and pays in latency, so a small saving stays advice.`,
	Needs: diagnose.Scheduling | diagnose.ProcCount,
	Wants: diagnose.CPUStacks,
	Check: checkIdleProcs,
}

const (
	// excessProcs is how many times the needed Ps there must be.
	excessProcs = 4
	// headroom keeps the suggested Ps no more than half busy, so that queues stay short.
	headroom = 2
	// A thread's wake-up costs 10 to 30 µs, so below wakeAdvice a second it cannot matter.
	// A steady service reaches that by being woken for its requests; wakeMedium takes more than those.
	wakeAdvice, wakeMedium = 1000, 2000
	// wakeShare is above the 10 to 15% that a healthy, lightly loaded service spends on waking.
	wakeShare = 0.17
)

func checkIdleProcs(e *diagnose.Evidence) []diagnose.Finding {
	t := e.Trace
	// A thread that the kernel has put aside still holds its P, so the trace can overstate the load.
	busy := t.MeanBusy()
	if e.CPU.Clock {
		busy = min(busy, e.CPU.Cores)
	}
	needed, wakes := max(1, int(math.Ceil(headroom*busy))), t.PerSecond(t.ProcStarts)
	if e.Procs < excessProcs*needed || wakes < wakeAdvice {
		return nil
	}
	// The profiler misses exactly such short bursts. What it missed is counted
	// as far as the trace shows that goroutines did not use it.
	waking := e.CPU.By[stacks.Waking]
	waking += min(e.CPU.Unseen(), max(0, e.CPU.Cores-t.MeanBusy()-waking))
	if waking < adviceCores || e.CPU.Share(waking) < wakeShare/2 {
		return nil
	}
	f := diagnose.Finding{
		Title: fmt.Sprintf("GOMAXPROCS is %d but the load needs %d, so threads wake, spin and park", e.Procs, needed),
		Fix: fmt.Sprintf("try GOMAXPROCS=%d, and watch p99: bursts will queue, so leave room for the peak load (%s ran at once 99%% of the time or fewer)",
			needed, units.Plural(t.BusyQuantile(0.99), "goroutine")),
	}
	f.Say("On average %.2f of %d Ps run a goroutine.", t.MeanBusy(), e.Procs)
	f.Say("Threads wake %s times a second, and %s of those wake-ups find nothing to run.",
		units.About(wakes), units.Percent(float64(t.IdleStarts)/float64(t.ProcStarts)))
	if f.Charge(e, waking); wakes < wakeMedium || f.Weight < wakeShare {
		f.Severity = diagnose.Low
	}
	return []diagnose.Finding{f}
}
