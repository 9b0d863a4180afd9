package diagnose

import (
	"fmt"
	"strings"
	"time"

	"github.com/gowhy/gowhy/internal/units"
)

const (
	// longSyscall is a call that spans kernel ticks, whose profiling signals merge into one.
	longSyscall = 4 * time.Millisecond
	// burstyWakes is as many wake-ups a second as a kernel has ticks.
	burstyWakes = 250
)

// coverageWarning says that the CPU profile missed much, and what the trace suggests it missed.
func coverageWarning(e *Evidence) string {
	coverage, ok := e.CPU.Coverage()
	unseen := e.CPU.Unseen()
	if !ok || coverage >= poorCoverage || unseen < mediumCores/2 {
		return ""
	}
	text := fmt.Sprintf("The CPU profile covers only %s of the process's CPU, so %s are missing from the split. ", units.Percent(coverage), units.Cores(unseen))
	if !e.Has(Scheduling) {
		return text + "Go's profiler misses bursts shorter than a kernel tick, and most of a long system call; a trace would tell which."
	}
	t, long := e.Trace, e.NewTally()
	for _, s := range t.Syscalls {
		if s.Calls.Mean() >= longSyscall && !s.Stack.IsProfiler() {
			long.Add(s.Stack, t.Mean(s.Calls.Total))
		}
	}
	// A trace cannot tell a call that computes from one that sleeps, so it names suspects, not the culprit.
	suspects := []string{fmt.Sprintf("bursts shorter than a kernel tick (the trace shows threads waking %s times a second, and goroutines running for %s)",
		units.About(t.PerSecond(t.ProcStarts)), units.Cores(t.MeanBusy()))}
	if long.Total >= unseen/2 {
		calls := "most of a long system call (the trace shows " + units.About(long.Total) + " threads in such calls on average"
		if lines := long.Lines(); len(lines) > 0 {
			calls += ", mostly from " + Where(lines[0].At)
		}
		if t.PerSecond(t.ProcStarts) < burstyWakes {
			suspects = nil
		}
		suspects = append(suspects, calls+")")
	}
	return text + "Go's profiler misses " + strings.Join(suspects, ", and ") + "."
}
