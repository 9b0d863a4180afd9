package rules

import (
	"maps"
	"slices"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose"
)

// This file finds for timer-churn, from the runtime's memory and the CPU profile, what a trace and a heap profile would show.

const (
	// countedTimers is pendingTimers for an exact count, which has no sampling noise to stay above.
	countedTimers = 2000
	// heldPerTimer is the most heap that is put down to a pending timer and the request that it refers to.
	heldPerTimer = 16 << 10
	// briefSample is briefCallback with room for the sampling noise of a few thousand callbacks.
	briefSample = 2 * briefCallback
	// stopCost is the least that stopping a timer costs, as a share of setting it.
	stopCost = 0.25
)

func timersInMemory(e *diagnose.Evidence, contexts, plain *timerKind) {
	r, pending, running := e.Runtime, map[string]float64{}, map[string]float64{}
	kindOf := func(callback string) *timerKind {
		if (stacks.Frame{Function: callback}).Is(contextDeadline) {
			return contexts
		}
		return plain
	}
	for _, callback := range slices.Sorted(maps.Keys(r.Timers)) {
		if k := kindOf(callback); callback != "" {
			pending[callback] = r.Timers[callback]
			k.waiting, k.gained = k.waiting+pending[callback], k.gained+r.LateTimers[callback]-r.EarlyTimers[callback]
		}
	}
	if e.Has(diagnose.Scheduling) || !e.Has(diagnose.TimerUse) {
		return
	}
	// The runtime counts the goroutines that start, and the profile shows which share of them timers start.
	var starting, byTimers, callbacks float64
	useful := map[string]float64{}
	for _, s := range e.CPU.Samples {
		if s.Stack.Under("runtime.newproc") {
			if starting += s.Cores; s.Stack.Under("time.goFunc") {
				byTimers += s.Cores
			}
		}
		if root := s.Stack.Root(); pending[root] > 0 {
			running[root], callbacks = running[root]+s.Cores, callbacks+s.Cores
			if s.Activity == stacks.Syscalls || s.Stack.Under("runtime.goready", "runtime.newproc") {
				useful[root] += s.Cores
			}
		}
	}
	if byTimers == 0 {
		return
	}
	for _, callback := range slices.Sorted(maps.Keys(pending)) {
		k, share := kindOf(callback), pending[callback]/(contexts.waiting+plain.waiting)
		if callbacks > 0 {
			share = running[callback] / callbacks
		}
		rate := *e.Pace.Started * byTimers / starting * share
		switch awaited := pending[callback] < pendingPerGoroutine*parked(e); {
		case rate == 0, !k.isContext && running[callback] > rate*briefSample.Seconds():
			continue
		case !awaited && useful[callback] <= running[callback]/10:
			k.fired += rate
		case k.isContext:
			k.expired += rate
		default:
			continue
		}
		k.running, k.callbacks = k.running+running[callback], append(k.callbacks, callback)
	}
}

// parked returns the most goroutines that could be waiting for a timer. Those that timers have started and that wait to run cannot.
func parked(e *diagnose.Evidence) (most float64) {
	for _, c := range e.Goroutines {
		sum := 0.0
		for _, site := range c.Parked {
			sum += site.Weight
		}
		most = max(most, sum)
	}
	return most
}

// hoardedInMemory is hoarded by the runtime's own count.
func (k *timerKind) hoardedInMemory(e *diagnose.Evidence) bool {
	if len(e.Goroutines) == 0 || k.waiting < countedTimers || k.waiting < pendingPerGoroutine*parked(e) {
		return false
	}
	// A queue of jobs can hold a context for each, so a smaller hoard must be one that nobody is seen to cancel.
	return k.isContext && (k.waiting >= pendingTimers || k.unstopped(e).Total > 0 && k.stopping(e).Total == 0) || k.gained >= pendingTimers
}

func (k *timerKind) stopping(e *diagnose.Evidence) *diagnose.Tally {
	return e.CPUWhere(func(s diagnose.CPUSample) bool {
		library := e.Code.Library(s.Stack)
		return len(library) < len(s.Stack) && library.Under("context.(*timerCtx).cancel") == k.isContext && library.Under("context.(*timerCtx).cancel", "time.(*Timer).Stop")
	})
}

// unstopped tallies the CPU spent setting timers, less the share that its function is seen to stop again.
func (k *timerKind) unstopped(e *diagnose.Evidence) *diagnose.Tally {
	setting := e.CPUWhere(func(s diagnose.CPUSample) bool { return k.sets(e.Code.Library(s.Stack)) })
	stopping, left := k.stopping(e), e.NewTally()
	for _, line := range setting.Lines() {
		stopped := stopping.In(line.At.Function) / stopCost / setting.In(line.At.Function)
		left.Add(line.Stack, line.Weight*max(1-stopped, stopCost/10))
	}
	return left
}
