package account

import (
	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose/facts"
)

const (
	// soundCoverage is where what a profile misses is no more than sampling error.
	soundCoverage = 0.9
	// wakeCost is the most CPU, in seconds, that is put down to a thread going to sleep and waking again.
	wakeCost = 30e-6
	// emptyTurn is about what blocking again at once takes under the tracer, in seconds, with no work in between.
	emptyTurn = 3e-6
	// longTurn, in seconds, is more than handling one event takes.
	longTurn = 1e-3
	// tracerSlowdown is how much longer such a turn takes under the tracer than without it.
	tracerSlowdown = 2
)

// estimateUnseen accounts for what the profile missed, as far as the counts of turns and calls can.
// Go's profiler sees a thread only at the kernel's tick, so it misses short bursts; perf events miss the edges of each.
func (l *ledger) estimateUnseen(total float64) {
	var seen [stacks.Activities]float64
	unseen := total
	for _, s := range facts.Samples.Of(l.set) {
		seen[kindOfTime(s.Activity)] += s.Cores
		unseen -= s.Cores
	}
	if unseen <= (1-soundCoverage)*total {
		return
	}
	expected := l.expectedCharges()
	var due [stacks.Activities]float64
	for _, c := range expected {
		due[kindOfTime(c.Activity)] += c.Cores
	}
	// Wake-ups are counted exactly and missed the most, so they come first. Running time is what the tracer saw, and overstated.
	var scale [stacks.Activities]float64
	for _, kind := range []stacks.Activity{stacks.Waking, stacks.Syscalls, stacks.Working} {
		if shortfall := min(due[kind]-seen[kind], unseen); shortfall > 0 {
			scale[kind] = shortfall / due[kind]
			unseen -= shortfall
		}
	}
	for _, c := range expected {
		c.Cores *= scale[kindOfTime(c.Activity)]
		c.Estimated = true
		if c.Stack == nil {
			l.unowned[bucket{c.Activity, true}] += c.Cores
		} else {
			l.add(*c)
		}
	}
}

// kindOfTime sorts activities into the three kinds that the counts can tell apart: Waking, Syscalls and Working.
func kindOfTime(a stacks.Activity) stacks.Activity {
	switch a {
	case stacks.Waking, stacks.Timers:
		return stacks.Waking
	case stacks.Syscalls, stacks.Collecting, stacks.Profiling:
		return a
	}
	return stacks.Working
}

// expectedCharges returns what the turns and calls should have cost.
func (l *ledger) expectedCharges() Claim {
	expected := Claim{{Activity: stacks.Waking, Cores: facts.ThreadWakes.Of(l.set) * wakeCost}}
	for _, t := range facts.Turns.Of(l.set) {
		if t.Running == 0 || t.Stack == nil {
			continue
		}
		if t.Running <= t.PerSecond*emptyTurn {
			expected = append(expected, &Charge{Stack: t.Stack, Activity: stacks.Switching, Cores: t.Running / tracerSlowdown, Shared: true, Turn: t})
			continue
		}
		// The stack shows who ran, but its library frames only show how it had waited.
		stack := t.Stack[max(l.set.Code.UserIndex(t.Stack), 0):]
		// In a long turn the goroutine goes far from where it had waited, so only its function is known.
		if entry := t.Stack.Entry(); entry != nil && t.Running > t.PerSecond*longTurn {
			stack = stacks.Stack{{Function: entry.Function}}
		}
		expected = append(expected, &Charge{Stack: stack, Activity: stacks.Working, Cores: t.Running})
	}
	for _, call := range facts.Calls.Of(l.set) {
		if call.Typical > 0 && call.Typical <= facts.BriefCall {
			expected = append(expected, &Charge{Stack: call.Stack, Activity: stacks.Syscalls, Cores: call.PerSecond * call.Typical.Seconds()})
		}
	}
	return expected
}
