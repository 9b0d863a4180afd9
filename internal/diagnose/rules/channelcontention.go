package rules

import (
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
in channel operations to the switches that they cause, and fires when that is a quarter of the CPU. It points at the line
where most goroutines block. Idle workers parked on a channel cost nothing and are not reported, and neither is a pipeline
whose stages do real work. With fewer than four goroutines at the line there is no crowd, and the finding is advice.`,
	Needs: diagnose.CPUStacks,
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
)

func checkChannels(e *diagnose.Evidence) []diagnose.Finding {
	operations := e.CPUIn(stacks.Channels)
	// Switches run on the scheduler's stack, so they are shared out by wake-ups.
	costs, sites := e.CPUIn(stacks.Channels), map[stacks.Frame]*diagnose.WaitSite{}
	throughChannels := 0.0
	for _, w := range e.Waits {
		if !w.Wait.OnChannel() || !w.InUserCode() || sites[w.At] != nil {
			continue
		}
		if sites[w.At] = w; w.Woken.Count > 0 {
			share := float64(w.Woken.Count) / float64(e.Trace.Wakeups+e.Trace.Started)
			costs.Add(w.Stack, share*e.CPU.By[stacks.Switching])
			throughChannels += share
		}
	}
	direct, lines := 0.0, costs.Lines()
	for _, line := range lines {
		direct += line.Weight
	}
	// With Ps to spare, waking threads is the cost of those Ps rather than of the channel.
	total := direct
	if e.Procs < excessProcs*max(1, int(headroom*e.CPU.Cores)) {
		total += throughChannels * e.CPU.By[stacks.Waking]
	}
	if direct < channelCores || total < channelShare*e.CPU.Profiled() || direct < channelShare/2*e.CPU.Profiled() {
		return nil
	}

	// One sender that feeds a crowd pays as much as the crowd does, but the crowd is what to change.
	size := func(line *diagnose.Site) float64 {
		if w := sites[line.At.Site()]; w != nil {
			return max(float64(w.Goroutines), w.Blocked)
		}
		return 0
	}
	best := lines[0]
	for _, line := range lines[1:] {
		if line.Weight >= lines[0].Weight/5 && size(line) >= crowd && size(line) > 2*size(best) {
			best = line
		}
	}
	f := diagnose.Finding{
		Title: "A crowd of goroutines spends more on a channel than on its work",
		Fix:   "hand over batches instead of single items, use about as many goroutines as Ps, or replace the channel with a plain loop or an atomic",
	}
	f.Locate(best)
	f.Say("Channel operations take %s, and the goroutine switches and wake-ups that they cause %s.", units.Cores(operations.Total), units.Cores(max(total-operations.Total, 0)))
	w := sites[best.At.Site()]
	if w != nil && w.Woken.Count > 0 {
		f.Say("%s block here in %s and are woken %s times a second, to run for %s each time.", units.Plural(int(w.Goroutines), "goroutine"),
			w.Wait, units.About(e.Trace.PerSecond(w.Woken.Count)), units.Duration(w.RunAfter/time.Duration(w.Woken.Count)))
	}
	if f.Charge(e, total); size(best) < crowd && e.Has(diagnose.Scheduling) {
		f.Title, f.Severity = "Handing single items over a channel costs more than the work on them", diagnose.Low
		f.Fix = "hand over batches instead of single items, or give the channel a buffer"
	}
	f.Explains = func(symptom *diagnose.Finding) bool {
		return ruleIs(symptom, "idle-procs", "too-many-workers")
	}
	return []diagnose.Finding{f}
}
