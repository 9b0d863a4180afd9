package evidence

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/analyze/tracesummary"
	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/diagnose/facts"
)

const (
	setsDeadline = "context.WithDeadline" // also WithDeadlineCause, which WithTimeout calls
	// The runtime's callbacks for a timer with a channel, and for one from time.AfterFunc.
	sendsTime, startsFunc = "time.sendTime", "time.goFunc"

	// briefCallback is more than closing a context or setting a flag takes, and less than real work.
	briefCallback = 10 * time.Microsecond
	// briefSample is briefCallback with room for the sampling noise of a few thousand callbacks.
	briefSample = 2 * briefCallback
	// stopCost is the least that stopping a timer costs, as a share of setting it.
	stopCost = 0.25
	// awaitedPerGoroutine is above the few deadlines that one request can have in force.
	awaitedPerGoroutine = 5
)

func (e *Evidence) provideTimers() {
	facts.Timers.Provide(e.Facts, func() ([]facts.TimerGroup, error) {
		return []facts.TimerGroup{e.timerGroup(true), e.timerGroup(false)}, nil
	})
	fromTrace(e, facts.TimerRates, func(*tracesummary.Summary) facts.Holds { return facts.Holds{} })
	fromRuntime(e, facts.TimerRates, func(r *Runtime) (facts.Holds, error) {
		if r.timers == nil || !e.Facts.Has(facts.StartRate) {
			return facts.Holds{}, errors.New("there is no trace, and the runtime's timers could not be read")
		}
		return facts.Holds{}, facts.Samples.Missing(e.Facts)
	})
	facts.UnreadTickers.Provide(e.Facts, e.tickersInMemory)
	facts.UnreadTickers.Provide(e.Facts, e.tickersInProfiles)
}

func (e *Evidence) timerGroup(contexts bool) facts.TimerGroup {
	g := facts.TimerGroup{Context: contexts}
	e.pendingInHeap(&g)
	if e.Runtime != nil && e.Runtime.timers != nil {
		e.pendingInMemory(&g)
	}
	if t, err := e.trace(); err == nil {
		e.firingsInTrace(&g, t)
	} else if e.Facts.Has(facts.TimerRates) {
		e.firingsInProfile(&g)
	}
	e.locateTimers(&g)
	return g
}

func isDeadline(callback string) bool { return strings.HasPrefix(callback, setsDeadline) }

// setsTimer reports whether a stack sets one of the group's timers.
func (e *Evidence) setsTimer(g *facts.TimerGroup, s stacks.Stack) bool {
	library := e.code.Library(s)
	if library.Under(setsDeadline) {
		return g.Context
	}
	return !g.Context && library.Under("time.After", "time.NewTimer")
}

func (e *Evidence) firingsInTrace(g *facts.TimerGroup, t *tracesummary.Summary) {
	for _, started := range t.Groups {
		isBrief := started.Running <= time.Duration(started.Count)*briefCallback
		isPlain := started.ByTimer && isBrief && (e.code.IsUser(&started.Start) || started.Start.Is("context."))
		if isDeadline(started.Start.Function) != g.Context || !g.Context && !isPlain {
			continue
		}
		g.Unwatched += t.PerSecond(started.Fruitless)
		if g.Context {
			g.Expired += t.PerSecond(started.Started - started.Fruitless)
		}
		g.Callbacks = append(g.Callbacks, started.Start.Function)
	}
}

// firingsInProfile takes the runtime's count of the goroutines that start. The profile shows which share of them timers start.
func (e *Evidence) firingsInProfile(g *facts.TimerGroup) {
	starting := e.Facts.CPUUnder("runtime.newproc").Total
	byTimers := e.Facts.CPUWhere(func(s facts.Sample) bool { return s.Stack.Under("runtime.newproc") && s.Stack.Under(startsFunc) }).Total
	if byTimers == 0 {
		return
	}
	pending := e.Runtime.pendingByCallback()
	running, useful := map[string]float64{}, map[string]float64{}
	for _, s := range facts.Samples.Of(e.Facts) {
		if root := s.Stack.Root(); pending[root] > 0 {
			running[root] += s.Cores
			if s.Activity == stacks.Syscalls || s.Stack.Under("runtime.goready", "runtime.newproc") {
				useful[root] += s.Cores
			}
		}
	}
	weights := running
	if len(running) == 0 {
		weights = pending
	}
	for _, callback := range slices.Sorted(maps.Keys(pending)) {
		rate := facts.StartRate.Of(e.Facts) * byTimers / starting * weights[callback] / sum(weights)
		switch awaited := pending[callback] < awaitedPerGoroutine*e.Facts.MostParked(); {
		case isDeadline(callback) != g.Context, rate == 0, !g.Context && running[callback] > rate*briefSample.Seconds():
			continue
		case !awaited && useful[callback] <= running[callback]/10:
			g.Unwatched += rate
		case g.Context:
			g.Expired += rate
		default:
			continue
		}
		g.Callbacks = append(g.Callbacks, callback)
	}
}

func sum(amounts map[string]float64) (total float64) {
	for _, key := range slices.Sorted(maps.Keys(amounts)) {
		total += amounts[key]
	}
	return total
}

func (e *Evidence) pendingInHeap(g *facts.TimerGroup) {
	heap := facts.Heap.Of(e.Facts)
	bytes := facts.Trend{Grain: heap.SampleBytes}
	for _, state := range heap.States {
		g.Bytes, g.Pending = 0, 0
		for _, s := range state.Samples {
			if !e.setsTimer(g, s.Stack) {
				continue
			}
			g.Bytes += s.LiveBytes
			// Each timer is one object of the time package; a channel timer has its channel and buffer too.
			if library := e.code.Library(s.Stack); library.Under("time.AfterFunc") {
				g.Pending += s.LiveObjects
			} else if library.Under("time.") {
				g.Pending += s.LiveObjects / 3
			}
		}
		bytes.Add(state.Allocated.Total, g.Bytes)
	}
	if bytes.Len() > 1 && bytes.Steady() && heap.Span > 0 {
		g.Gained = g.Pending * bytes.Rise() / bytes.Last() / heap.Span.Seconds()
	}
}

func (e *Evidence) pendingInMemory(g *facts.TimerGroup) {
	r := e.Runtime
	count := func(t capture.Timers) int {
		return countIf(t.Starts != "" && isDeadline(t.Starts) == g.Context, t.Count)
	}
	// Timers with a channel are not told from sleeps and deadlines here, so the heap profile may know of more.
	if pending := r.meanTimers(count); pending >= g.Pending/2 {
		g.Pending = pending
		g.Counted = true
		g.Gained = r.timersGained(count)
	}
}

// locateTimers finds the line that sets the timers. Cancelled ones are allocated too,
// but only the others stay in the heap, so what is live counts first.
func (e *Evidence) locateTimers(g *facts.TimerGroup) {
	live, made := e.code.NewTally(), e.code.NewTally()
	for _, state := range facts.Heap.Of(e.Facts).States {
		for _, s := range state.Samples {
			if e.setsTimer(g, s.Stack) {
				live.Add(s.Stack, s.LiveBytes)
				made.Add(s.Stack, s.Bytes)
			}
		}
	}
	setting := e.Facts.CPUWhere(func(s facts.Sample) bool { return e.setsTimer(g, s.Stack) })
	stopping := e.Facts.CPUWhere(func(s facts.Sample) bool {
		cancels := e.Facts.CallsAny(s.Stack, []string{"context.(*timerCtx).cancel"})
		return cancels == g.Context && (cancels || e.Facts.CallsAny(s.Stack, []string{"time.(*Timer).Stop"}))
	})
	g.NeverStopped = setting.Located() > 0 && stopping.Total == 0
	// The CPU spent setting timers counts less the share that its function is seen to stop again.
	unstopped := e.code.NewTally()
	for _, line := range setting.Lines() {
		stopped := stopping.In(line.At.Function) / stopCost / setting.In(line.At.Function)
		unstopped.Add(line.Stack, line.Weight*max(1-stopped, stopCost/10))
	}
	for _, tally := range []*stacks.Tally{live, made, unstopped} {
		// A callback that is a closure is named after the function that set the timer.
		for _, line := range tally.Lines() {
			setsCallback := slices.ContainsFunc(g.Callbacks, func(callback string) bool { return strings.HasPrefix(callback, line.At.Function+".func") })
			if setsCallback && line.Weight > 0 {
				g.Site = line
				return
			}
		}
		if g.Site = tally.Heaviest(); g.Site != nil {
			return
		}
	}
}

func countIf(yes bool, n int) int {
	if yes {
		return n
	}
	return 0
}

func countTimers(look []capture.Timers, count func(capture.Timers) int) (n float64) {
	for _, t := range look {
		n += float64(count(t))
	}
	return n
}

// meanTimers returns the mean, over the looks at the runtime's timers, of what count gives for them.
func (r *Runtime) meanTimers(count func(capture.Timers) int) (mean float64) {
	for _, look := range r.timers {
		mean += countTimers(look, count) / float64(len(r.timers))
	}
	return mean
}

// timersGained returns how fast that count rises, by the second.
func (r *Runtime) timersGained(count func(capture.Timers) int) float64 {
	if len(r.timers) == 0 || r.Seconds == 0 {
		return 0
	}
	return max(countTimers(r.timers[len(r.timers)-1], count)-countTimers(r.timers[0], count), 0) / r.Seconds
}

// pendingByCallback returns the mean number of pending timers by the function that they will start.
func (r *Runtime) pendingByCallback() map[string]float64 {
	pending := map[string]float64{}
	for _, look := range r.timers {
		for _, t := range look {
			if t.Starts != "" {
				pending[t.Starts] += float64(t.Count) / float64(len(r.timers))
			}
		}
	}
	return pending
}
