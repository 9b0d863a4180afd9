package rules

import (
	"cmp"
	"time"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/units"
)

var channelContention = diagnose.Rule{
	Name:     "channel-contention",
	Finds:    "crowds of goroutines woken through, or fighting over, one channel",
	PointsAt: "the `select`, send or receive",
	Doc: `A channel operation takes a lock, and one that blocks costs two goroutine switches. The rule adds the CPU spent
in channel operations to the switches that they cause, and fires when that is a quarter of the CPU. Without a good CPU profile
it goes by the trace: goroutines that are woken to run for under 3 µs. It points at the line where the crowd blocks. Idle
workers parked on a channel cost nothing and are not reported, and neither is a pipeline whose stages do real work. Where there
is no crowd (under four goroutines, a channel for each, or many items for each wake-up) and no fight over a channel's lock, the
finding is advice until it takes half of the CPU and 0.25 cores.`,
	Wants: diagnose.FullCPU,
	Check: checkChannels,
}

const (
	// channelShare is well above the tenth that a pipeline with small jobs spends on handing them over.
	channelShare = 0.25
	// channelCores is the floor for the operations and switches alone. Below it the load
	// is light, and what else is spent is the price of waking threads at all.
	channelCores = 0.035
	// crowd is more goroutines than the two ends of a pipeline.
	crowd = 4
	// fightShare is the part of channel operations spent spinning or asleep on the channel's lock that shows a fight.
	fightShare = 0.25
	// Plain handoffs are a design choice until they cost this much.
	handoffShare, handoffCores = 0.5, 0.25
	// emptyTurn is about what receiving and blocking again takes under the tracer, with no work in between.
	emptyTurn = 3 * time.Microsecond
	// costlyTurn is the most that one wake-up can cost. More for each means that a goroutine takes many items a turn.
	costlyTurn = 5 * time.Microsecond
)

// channelCosts tallies by line the cores spent on channel operations and the switches that
// they cause. It also returns each line's wait site, and what waking threads adds to the total.
func channelCosts(e *diagnose.Evidence) (costs *diagnose.Tally, sites map[stacks.Frame]*diagnose.WaitSite, waking float64) {
	costs, sites = e.CPUIn(stacks.Channels), map[stacks.Frame]*diagnose.WaitSite{}
	for _, w := range e.Waits {
		if !w.Wait.OnChannel() || !w.InUserCode() || sites[w.At] != nil {
			continue
		}
		if sites[w.At] = w; w.Woken.Count == 0 {
			continue
		}
		// Switches run on the scheduler's stack, so they are shared out by turns.
		share := float64(w.Woken.Count) / float64(max(e.Trace.SchedWait.Count, w.Woken.Count))
		costs.Add(w.Stack, share*e.CPU.By[stacks.Switching])
		waking += share * e.CPU.By[stacks.Waking]
		if !e.Has(diagnose.FullCPU) && w.RunAfter <= time.Duration(w.Woken.Count)*emptyTurn {
			cores := e.Trace.Mean(w.RunAfter)
			if e.CPU.Cores > 0 {
				cores /= 2 // tracing about doubles such a turn, and this is held against CPU measured without it
			}
			costs.Add(w.Stack, max(0, cores-costs.At(w.At)))
		}
	}
	if !e.Has(diagnose.Scheduling) && e.Runtime != nil {
		waking = chargeSwitches(e, costs)
	}
	// With Ps to spare, waking threads is the cost of those Ps rather than of the channel.
	if e.Procs >= excessProcs*neededProcs(e.Load()) {
		waking = 0
	}
	return costs, sites, waking
}

// chargeSwitches adds goroutine switches to the lines' costs without a trace. The profile shows
// who makes goroutines runnable, and so which share of the switches channels cause.
func chargeSwitches(e *diagnose.Evidence, costs *diagnose.Tally) (waking float64) {
	readying := func(s diagnose.CPUSample) bool {
		return s.Stack.Under("runtime.ready", "runtime.goready", "runtime.newproc", "runtime.injectglist")
	}
	byChannels := e.CPUWhere(func(s diagnose.CPUSample) bool {
		return readying(s) && s.Stack.Under("runtime.chansend", "runtime.chanrecv", "runtime.select", "runtime.closechan") && e.Code.UserIndex(s.Stack) >= 0
	}).Total
	operations := costs.Total
	if byChannels == 0 || operations == 0 {
		return 0
	}
	share := byChannels / e.CPUWhere(readying).Total
	for _, line := range costs.Lines() {
		costs.Add(line.Stack, share*e.CPU.By[stacks.Switching]*line.Weight/operations)
	}
	return share * e.CPU.By[stacks.Waking]
}

// crowdAt returns how many goroutines share a channel at the site, which may be nil.
func crowdAt(w *diagnose.WaitSite) float64 {
	if w == nil || w.OwnChannels {
		return 0
	}
	return max(float64(w.Goroutines), w.Blocked)
}

func checkChannels(e *diagnose.Evidence) []diagnose.Finding {
	costs, sites, waking := channelCosts(e)
	direct, lines, whole := 0.0, costs.Lines(), cmp.Or(e.CPU.Base(), e.Load())
	for _, line := range lines {
		direct += line.Weight
	}
	if direct < channelCores || direct+waking < channelShare*whole || direct < channelShare/2*whole {
		return nil
	}
	// One sender that feeds a crowd pays as much as the crowd does, but the crowd is what to change.
	best := lines[0]
	for _, line := range lines[1:] {
		if n := crowdAt(sites[line.At.Site()]); line.Weight >= lines[0].Weight/5 && n >= crowd && n > 2*crowdAt(sites[best.At.Site()]) {
			best = line
		}
	}
	f := diagnose.Finding{
		Title:    "A crowd of goroutines spends more on a channel than on its work",
		Fix:      "hand over batches instead of single items, use about as many goroutines as Ps, or replace the channel with a plain loop or an atomic",
		Explains: func(symptom *diagnose.Finding) bool { return ruleIs(symptom, "idle-procs", "too-many-workers") },
	}
	f.Locate(best)
	f.Charge(e, direct+waking)
	w, operations := sites[best.At.Site()], e.CPU.By[stacks.Channels]
	if w != nil && w.Woken.Count > 0 {
		f.Say("This line blocks %s in %s, with %s wake-ups a second and %s of running after each.", units.Plural(int(w.Goroutines), "goroutine"),
			w.Wait, units.About(e.Trace.PerSecond(w.Woken.Count)), units.Duration(w.RunAfter/time.Duration(w.Woken.Count)))
	}
	if w != nil && w.Woken.Count == 0 && crowdAt(w) >= crowd {
		f.Say("Up to %s at a time wait at this line, in %s.", units.Plural(int(crowdAt(w)), "goroutine"), w.Wait)
	}
	if operations > 0 {
		f.Say("The profile shows %s in channel operations themselves.", units.Cores(operations))
	}
	fight := e.CPUWhere(func(s diagnose.CPUSample) bool {
		return s.Activity == stacks.Channels && s.Stack.Under("runtime.procyield", "runtime.osyield", "runtime.futex", "runtime.sema")
	}).Total
	// A crowd matters if waking it is what costs, or if it selects, which locks every channel named.
	crowded := crowdAt(w) >= crowd && (w.Wait == stacks.Select || w.Woken.Count == 0 ||
		direct <= e.Trace.PerSecond(w.Woken.Count)*costlyTurn.Seconds())
	switch {
	case operations > 0 && fight >= fightShare*operations:
		f.Say("Of that, %s is spent waiting for the channel's own lock.", units.Percent(fight/operations))
		if !crowded {
			f.Title = "Goroutines fight over one channel's lock"
			f.Fix = "touch the shared channel less often: hand over batches, and check a quit channel once for many items"
		}
	case !crowded:
		f.Title = "Handing single items over channels costs more than the work on them"
		f.Fix = "hand over batches instead of single items"
		if f.Weight < handoffShare || f.Cores < handoffCores {
			f.Severity = diagnose.Low
		}
	}
	return []diagnose.Finding{f}
}
