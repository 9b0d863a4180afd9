package rules

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/analyze/tracesummary"
	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/units"
)

var timerChurn = diagnose.Rule{
	Name:     "timer-churn",
	Finds:    "timeouts and timers left to fire because nobody cancelled them",
	PointsAt: "the `WithTimeout`, `WithDeadline` or `AfterFunc` call",
	Doc: `A timer that is not stopped stays in memory until it fires, and then starts a goroutine.
The rule counts the goroutines that timers start and that end without waking, starting or writing anything:
a timeout that really expires wakes whoever was waiting. It is medium from 1,000 a second. Timeouts that do wake someone
are reported from 2,000 a second, by their CPU cost alone. Timeouts that are
too long to fire during the capture are found in the heap instead, when far more are pending than there are
goroutines to wait for them. The line comes from the heap profile, since little CPU is spent there. By pid, the runtime's own lists
give the pending timers, and the line is the one that the CPU profile shows setting timers and not stopping them.`,
	Wants: diagnose.TimerUse,
	Check: checkTimers,
}

const (
	// Below timerAdvice firings a second nothing is worth saying; from timerMedium the rate is a request's, not a chore's.
	timerAdvice, timerMedium = 200, 1000
	// expiryRate is more timeouts a second than a working program lets expire on purpose.
	expiryRate = 2000
	// briefCallback is more than closing a context or setting a flag takes, and less than real work.
	briefCallback = 10 * time.Microsecond
	// pendingTimers is above sampling noise (one sample stands for about 4,000), and
	// pendingPerGoroutine above the few deadlines that one request can have in force.
	pendingTimers, pendingPerGoroutine = 20_000, 5
)

const contextDeadline = "context.WithDeadline" // also WithDeadlineCause, which WithTimeout calls

// timerKind is one way of setting a timer.
type timerKind struct {
	isContext       bool
	sets            func(library stacks.Stack) bool
	fired           float64  // a second, to no effect
	expired         float64  // a second, waking someone
	running         float64  // cores, in the goroutines so started
	callbacks       []string // the user functions that were called
	waiting, gained float64  // pending in the runtime's heaps on average, and more at the end than at the start
}

func checkTimers(e *diagnose.Evidence) (found []diagnose.Finding) {
	contexts := &timerKind{isContext: true, sets: func(s stacks.Stack) bool { return s.Under(contextDeadline) }}
	plain := &timerKind{sets: func(s stacks.Stack) bool {
		return !s.Under(contextDeadline) && s.Under("time.After", "time.NewTimer", "time.NewTicker", "time.Tick")
	}}
	if e.Has(diagnose.Scheduling) {
		for _, g := range e.Trace.Groups {
			kind := plain
			switch {
			case g.Start.Is(contextDeadline):
				kind = contexts
			case !g.ByTimer || !e.Code.IsUser(&g.Start) && !g.Start.Is("context.") || g.Running > time.Duration(g.Count)*briefCallback:
				continue
			}
			kind.fired += e.Trace.PerSecond(g.Fruitless)
			if kind.isContext {
				kind.expired += e.Trace.PerSecond(g.Started - g.Fruitless)
			}
			kind.running += e.Trace.Mean(g.Running)
			kind.callbacks = append(kind.callbacks, g.Start.Function)
		}
	}
	if e.Runtime != nil {
		timersInMemory(e, contexts, plain)
	}
	for _, kind := range []*timerKind{contexts, plain} {
		if f, ok := kind.finding(e); ok {
			found = append(found, f)
		}
	}
	return found
}

// pending returns the live timers of this kind by line, in bytes, and their number.
func (k *timerKind) pending(e *diagnose.Evidence, samples []diagnose.HeapSample) (bytes *diagnose.Tally, count float64) {
	bytes = e.NewTally()
	for _, s := range samples {
		if library := e.Code.Library(s.Stack); k.sets(library) {
			bytes.Add(s.Stack, s.LiveBytes)
			// Each timer is one object of the time package; a channel timer has its channel and buffer too.
			switch {
			case library.Under("time.AfterFunc"):
				count += s.LiveObjects
			case library.Under("time."):
				count += s.LiveObjects / 3
			}
		}
	}
	return bytes, count
}

// hoarded reports whether far more timers are pending than goroutines could be waiting for.
// A program may keep a plain timer for each of many things, so those must also be piling up.
func (k *timerKind) hoarded(e *diagnose.Evidence, count float64) bool {
	if len(e.Goroutines) == 0 || count < pendingTimers || count < pendingPerGoroutine*float64(e.Goroutines[len(e.Goroutines)-1].Alive) {
		return false
	}
	series := trend{grain: e.Heap.SampleBytes}
	for _, state := range e.Heap.States {
		bytes, _ := k.pending(e, state.Samples)
		series.add(state.Allocated, bytes.Total)
	}
	return k.isContext || series.steady() && series.rise() >= minHeapRise
}

func (k *timerKind) finding(e *diagnose.Evidence) (f diagnose.Finding, ok bool) {
	held, count := k.pending(e, e.Heap.Latest())
	hoarded := k.hoarded(e, count) || k.hoardedInMemory(e)
	forgotten := k.fired >= timerAdvice || hoarded
	if !forgotten && k.expired < expiryRate {
		return f, false
	}
	f.Title, f.Fix = "Timers are never stopped, so every one of them fires", "call Stop on the timer as soon as it is no longer needed, or keep one timer and Reset it"
	if k.isContext {
		f.Title, f.Fix = "Timeouts are never cancelled, so every one of them fires", "call the cancel function on every path, the successful one too"
	}
	if !k.isContext && e.GoBefore("go1.23") {
		f.Fix += ". Before Go 1.23, even a time.After that nothing refers to stays until it fires"
	}
	if !forgotten {
		f.Title = "Thousands of timeouts a second run to their end"
		f.Fix += "; if they are cancelled already, the work under them is really timing out"
		f.Say("%s timeouts a second fire and wake a goroutine that was still watching them.", units.About(k.expired))
	}
	if k.fired >= timerAdvice {
		f.Say("%s goroutines a second start only to run a timer that nobody waits for.", units.About(k.fired))
	}
	if count >= pendingTimers/2 {
		f.Say("About %s are pending, and hold %s.", units.About(cmp.Or(k.waiting, count)), units.Bytes(held.Total))
	} else if k.waiting >= timerMedium {
		f.Say("About %s are pending, far more than the program has goroutines to wait for them.", units.About(k.waiting))
	}
	if site := k.locate(e); site != nil {
		f.Locate(site)
	} else {
		f.Say("The line that sets them shows only in a heap or CPU profile.")
	}
	f.Charge(e, k.cores(e))
	if k.fired >= timerMedium || hoarded {
		f.Severity = max(f.Severity, diagnose.Medium)
	}
	f.Explains = func(symptom *diagnose.Finding) bool {
		return ruleIs(symptom, "idle-procs") ||
			symptom.Rule == "heap-growth" && symptom.Location.Function == "" && symptom.Growth*e.Runtime.Seconds <= heldPerTimer*k.gained ||
			ruleIs(symptom, "heap-growth", "gc-pressure", "map-heavy", "lock-contention") && (f.Near(symptom) || symptom.Stack.Under("context."))
	}
	return f, true
}

// locate finds the line that sets the timers. Cancelled ones are allocated too,
// but only the others stay in the heap, so what is live counts first.
func (k *timerKind) locate(e *diagnose.Evidence) *diagnose.Site {
	live, made := e.NewTally(), e.NewTally()
	for _, state := range e.Heap.States {
		for _, s := range state.Samples {
			if k.sets(e.Code.Library(s.Stack)) {
				live.Add(s.Stack, s.LiveBytes)
				made.Add(s.Stack, s.Bytes)
			}
		}
	}
	for _, tally := range []*diagnose.Tally{live, made, k.unstopped(e)} {
		lines := tally.Lines()
		// A callback that is a closure is named after the function that set the timer.
		for _, line := range lines {
			for _, callback := range k.callbacks {
				if strings.HasPrefix(callback, line.At.Function+".func") && line.Weight > 0 {
					return line
				}
			}
		}
		if len(lines) > 0 && lines[0].Weight > 0 {
			return lines[0]
		}
	}
	return nil
}

// cores estimates what cancelling would save: firing the timers, running a goroutine
// for each, and marking those that are pending. Setting them costs the same either way.
func (k *timerKind) cores(e *diagnose.Evidence) float64 {
	if !e.Has(diagnose.FullCPU) {
		return k.running
	}
	cores := e.CPU.By[stacks.Timers] + e.CPUWhere(func(s diagnose.CPUSample) bool {
		root := s.Stack.Root()
		return root != "" && s.Activity != stacks.Timers && slices.Contains(k.callbacks, root)
	}).Total
	cores += e.SchedulerCost(func(g *tracesummary.Group) bool { return slices.Contains(k.callbacks, g.Start.Function) })
	if turns := e.Pace.Turns; !e.Has(diagnose.Scheduling) && turns != nil {
		cores += (e.CPU.By[stacks.Switching] + e.CPU.By[stacks.Waking]) * min((k.fired+k.expired)/max(*turns, 1), 1)
	}
	if n := len(e.Heap.States); n > 0 && e.Heap.States[n-1].Live.Total > 0 {
		held, _ := k.pending(e, e.Heap.Latest())
		cores += e.CPU.By[stacks.Collecting] * held.Total / e.Heap.States[n-1].Live.Total
	}
	return cores
}
