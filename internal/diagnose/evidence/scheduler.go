package evidence

import (
	"errors"

	"github.com/gowhy/gowhy/internal/analyze/tracesummary"
	"github.com/gowhy/gowhy/internal/diagnose/facts"
)

var errNoWaits = errors.New("there is no trace, and the runtime's record of scheduler waits could not be read")

func (e *Evidence) provideScheduler() {
	e.holds(facts.ProcCount, func() error {
		switch {
		case e.Process.Procs > 0:
			return nil
		case e.Trace == nil:
			return errors.New("GOMAXPROCS is unknown")
		}
		return errors.New("GOMAXPROCS is unknown: a trace from before Go 1.22 shows it only when the GC runs")
	})

	fromTrace(e, facts.Procs, func(t *tracesummary.Summary) facts.ProcUse {
		return facts.ProcUse{Mean: t.MeanBusy(), P99: t.BusyQuantile(0.99), Seen: t.ProcsSeen, IdleWakes: float64(t.IdleStarts) / float64(max(t.ProcStarts, 1))}
	})
	fromRuntime(e, facts.Procs, (*Runtime).procUse)

	fromTrace(e, facts.ThreadWakes, func(t *tracesummary.Summary) float64 { return t.PerSecond(t.ProcStarts) })
	if switches := e.Kernel.Voluntary; switches != nil {
		facts.ThreadWakes.Put(e.Facts, *switches)
	}

	fromTrace(e, facts.TurnRate, func(t *tracesummary.Summary) float64 { return t.PerSecond(t.SchedWait.Count) })
	fromRuntime(e, facts.TurnRate, func(r *Runtime) (float64, error) {
		if r.Waits == nil {
			return 0, errNoWaits
		}
		return float64(r.Waits.Count) / r.Seconds, nil
	})

	fromTrace(e, facts.StartRate, func(t *tracesummary.Summary) float64 { return t.PerSecond(t.Started) })
	fromRuntime(e, facts.StartRate, func(r *Runtime) (float64, error) {
		return known(perSecond(r.First.Started, r.Last.Started, r.Seconds), "the runtime's count of goroutines started could not be read")
	})

	fromTrace(e, facts.Pools, e.poolsInTrace)
	fromRuntime(e, facts.Pools, e.poolsInMemory)

	if e.Trace != nil && e.Trace.TimesSyscalls { // the older formats show only the GC's stops
		fromTrace(e, facts.Pauses, pausesInTrace)
	}
	facts.Pauses.Provide(e.Facts, e.pausesInProfile)
}

// pauseReasons names each kind of pause as a trace does.
var pauseReasons = [...][]string{
	facts.MemStats:  {"read mem stats"},
	facts.AllStacks: {"all goroutines stack trace", "goroutine profile", "goroutine profile cleanup"},
}

func pausesInTrace(t *tracesummary.Summary) (pauses []facts.Pause) {
	for kind, reasons := range pauseReasons {
		pause := facts.Pause{Kind: facts.PauseKind(kind)}
		for _, reason := range reasons {
			if stops := t.Stops[reason]; stops != nil {
				pause.PerSecond = max(pause.PerSecond, t.PerSecond(stops.Count))
				pause.Share += t.Mean(stops.Total)
			}
		}
		pauses = append(pauses, pause)
	}
	return pauses
}

// pausesInProfile divides the runtime's totals, which are of all kinds together, by the CPU in each call. Without those, that CPU is the pause.
func (e *Evidence) pausesInProfile() (pauses []facts.Pause, err error) {
	if err := facts.Samples.Missing(e.Facts); err != nil {
		return nil, err
	}
	var cores [len(pauseReasons)]float64
	all := 0.0
	for kind := range facts.PauseKind(len(cores)) {
		stopping := 0.0
		for _, s := range facts.Samples.Of(e.Facts) {
			if !e.Facts.CallsAny(s.Stack, kind.Functions()) {
				continue
			}
			cores[kind] += s.Cores
			// runtime.Stack stops nothing when it dumps the caller alone.
			if s.Stack.Under("runtime.ReadMemStats", "runtime.tracebackothers", "runtime.stopTheWorld", "runtime.startTheWorld") {
				stopping += s.Cores
			}
		}
		all += cores[kind]
		pauses = append(pauses, facts.Pause{Kind: kind, Share: stopping})
	}
	r := e.Runtime
	if r == nil || all == 0 {
		return pauses, nil
	}
	rate := perSecond(r.First.Stops, r.Last.Stops, r.Seconds)
	share := perSecond(r.First.StopSeconds, r.Last.StopSeconds, r.Seconds)
	for kind := range pauses {
		if rate != nil && share != nil {
			pauses[kind].PerSecond = *rate * cores[kind] / all
			pauses[kind].Share = *share * cores[kind] / all
		}
	}
	return pauses, nil
}
