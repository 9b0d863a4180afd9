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
	Needs: diagnose.ProcUse | diagnose.CPUStacks,
	Wants: diagnose.ProcCount,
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
	// wakeShare is above the eighth that a healthy, lightly loaded service spends on waking.
	wakeShare = 0.15
)

func neededProcs(cores float64) int { return max(1, int(math.Ceil(headroom*cores))) }

func checkIdleProcs(e *diagnose.Evidence) []diagnose.Finding {
	pace, procs := e.Pace, e.Procs
	// A thread that the kernel has put aside still holds its P, so the Ps can overstate the load.
	busy := pace.Busy
	if e.CPU.Clock {
		busy = min(busy, e.CPU.Cores)
	}
	needed, wakes := neededProcs(busy), pace.Wakes
	if e.Trace != nil {
		procs = max(procs, e.Trace.ProcsSeen)
	}
	if procs < excessProcs*needed || wakes < wakeAdvice {
		return nil
	}
	// The profiler misses exactly such short bursts. What it missed is counted
	// as far as the evidence shows that goroutines did not use it.
	waking := e.CPU.By[stacks.Waking]
	if e.Has(diagnose.Scheduling) {
		waking += min(e.CPU.Unseen(), max(0, e.CPU.Cores-pace.Busy-waking))
	} else {
		// Perf events miss the kernel, or at least the switch itself. All of that but system calls is sleeping and waking.
		waking += e.CPU.Unseen() * waking / max(waking+e.CPU.By[stacks.Syscalls], 1e-9)
	}
	if waking < adviceCores || e.CPU.Share(waking) < wakeShare/2 {
		return nil
	}
	bursts := max(pace.Bursts, 1)
	suggested := max(needed, min(bursts, procs/excessProcs))
	f := diagnose.Finding{
		Title: "There are far more Ps than work, so threads wake, spin and park",
		Fix:   fmt.Sprintf("try GOMAXPROCS=%d. The risk is latency, since bursts will queue: watch p99, and leave room for the peak load", suggested),
		Try:   fmt.Sprintf("GOMAXPROCS=%d,%d,%d", suggested, 2*suggested, procs),
	}
	of := fmt.Sprint(procs)
	if e.Procs == 0 {
		of = "at least " + of
	}
	f.Say("On average %.2f of %s Ps are in use, and 99%% of the time no more than %d.", pace.Busy, of, bursts)
	if t := e.Trace; e.Has(diagnose.Scheduling) {
		f.Say("Threads wake %s times a second, and %s of those wake-ups find nothing to run.",
			units.About(wakes), units.Percent(float64(t.IdleStarts)/float64(t.ProcStarts)))
	} else {
		f.Say("Threads go to sleep and wake %s times a second.", units.About(wakes))
	}
	if f.Charge(e, waking); wakes < wakeMedium || f.Weight < wakeShare {
		f.Severity = diagnose.Low
	}
	return []diagnose.Finding{f}
}
