package rules

import (
	"cmp"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/units"
)

var forcedPauses = diagnose.Rule{
	Name:     "forced-pauses",
	Finds:    "the program stopping the world itself: `runtime.GC`, `ReadMemStats`, dumps of all goroutines",
	PointsAt: "the call",
	Doc: `A forced collection is charged with the GC's CPU, and is at least medium from five a second. The other calls are judged by how
long the world stands still, by the trace or the runtime's totals, and otherwise by the CPU spent in them: medium from a fiftieth
of the time or 200 stops a second, high from a tenth of the time. One call a second for metrics is not reported, and neither are gowhy's own.`,
	Needs: diagnose.CPUStacks,
	Check: checkPauses,
}

const (
	// Shares of the time for which every goroutine stands still.
	pauseAdvice, pauseMedium, pauseHigh = 0.005, 0.02, 0.10
	// Stops a second. Each also waits for the slowest P, which is what shows in p99.
	stopAdvice, stopMedium = 20, 200
	// Collections a second. --force-gc makes one.
	forcedAdvice, forcedMedium = 1.5, 5
)

// A stopper is one way in which a program stops the world.
type stopper struct {
	title, fix string
	calls      []string
	reasons    []string // as the trace names them
}

var (
	forcingGC = []string{"runtime.GC", "runtime/debug.FreeOSMemory", "runtime/debug.freeOSMemory"}
	stoppers  = []stopper{
		{
			"ReadMemStats stops the world over and over", "read runtime/metrics, which stops nothing, or read once a second and share the result",
			[]string{"runtime.ReadMemStats"}, []string{"read mem stats"},
		},
		{
			"Dumping all goroutines stops the world over and over",
			"count them with runtime.NumGoroutine, dump only the caller's stack, or keep the full dump for when it is asked for",
			[]string{"runtime.Stack", "runtime.tracebackothers", "runtime.GoroutineProfile", "runtime.goroutineProfileWithLabels"},
			[]string{"all goroutines stack trace", "goroutine profile", "goroutine profile cleanup"},
		},
	}
)

// callers tallies the user's lines that call one of the functions, by CPU and by goroutines waiting there.
func callers(e *diagnose.Evidence, calls []string) (cpu, waiting *diagnose.Tally) {
	calling := func(s stacks.Stack) bool {
		library := e.Code.Library(s)
		return len(library) < len(s) && library.Under(calls...) && !s.Under("net/http/pprof.")
	}
	waiting = e.NewTally()
	for _, w := range e.Waits {
		if calling(w.Stack) {
			waiting.Add(w.Stack, w.Blocked)
		}
	}
	return e.CPUWhere(func(s diagnose.CPUSample) bool { return calling(s.Stack) }), waiting
}

// forcedShare returns the share of the GC's cycles that the program asks for.
func forcedShare(e *diagnose.Evidence) float64 {
	if r := e.Runtime; r != nil && r.Forced != nil {
		return *r.Forced
	}
	// Whoever forces a cycle waits for its marking to end.
	if !e.Has(diagnose.Scheduling) || e.Trace.GC.Cycles == 0 {
		return 0
	}
	var waits int64
	for _, b := range e.Trace.Blocks {
		if b.Reason == "wait until GC ends" && !b.Stack.IsProfiler() {
			waits += b.Woken.Count
		}
	}
	return min(float64(waits)/float64(e.Trace.GC.Cycles), 1)
}

func checkPauses(e *diagnose.Evidence) (found []diagnose.Finding) {
	if f, ok := forcedGC(e); ok {
		found = append(found, f)
	}
	for _, kind := range stoppers {
		if f, ok := kind.finding(e); ok {
			found = append(found, f)
		}
	}
	return found
}

func forcedGC(e *diagnose.Evidence) (f diagnose.Finding, ok bool) {
	cpu, waiting := callers(e, forcingGC)
	site, share, rate := heaviest(waiting, cpu), forcedShare(e), 0.0
	if e.Pace.Cycles != nil {
		rate = share * *e.Pace.Cycles
	} else if cpu.Total >= adviceCores {
		share = 1
	}
	cost := max(share*e.CollectorCost(), cpu.Total)
	if site == nil && rate < forcedAdvice || rate < forcedAdvice && cost < adviceCores {
		return f, false
	}
	f.Title, f.Fix = "The program forces garbage collections", "remove the call and let the GC pace itself; to bound memory, lower GOGC"
	if !e.GoBefore("go1.19") {
		f.Fix += " or set GOMEMLIMIT"
	}
	if rate > 0 {
		f.Say("It forces %s cycles a second, %s of all. Each stops the world twice and marks the whole heap.", units.About(rate), units.Percent(share))
	} else {
		f.Say("The call itself takes %s. Each stops the world twice and marks the whole heap.", units.Cores(cpu.Total))
	}
	if site != nil {
		f.Locate(site)
	} else {
		f.Say("The line is unknown, since no sample caught the call; a longer --duration would.")
	}
	if f.Charge(e, cost); rate >= forcedMedium {
		f.Severity = max(f.Severity, diagnose.Medium)
	}
	f.Explains = func(symptom *diagnose.Finding) bool {
		return ruleIs(symptom, "idle-procs") || share >= mostly && ruleIs(symptom, "gc-pressure", "slice-growth")
	}
	return f, true
}

// stops returns how often a second, and for what share of the time, these calls stop the world. The rate is 0 if it is unknown.
func (k stopper) stops(e *diagnose.Evidence, cpu *diagnose.Tally) (rate, share float64) {
	if e.Has(diagnose.Scheduling) && e.Trace.TimesSyscalls { // the older formats show only the GC's stops
		for _, reason := range k.reasons {
			if stops := e.Trace.Stops[reason]; stops != nil {
				rate, share = max(rate, e.Trace.PerSecond(stops.Count)), share+e.Trace.Mean(stops.Total)
			}
		}
		return rate, share
	}
	// The runtime's totals are of all kinds together.
	all := 0.0
	for _, other := range stoppers {
		spent, _ := callers(e, other.calls)
		all += spent.Total
	}
	if r := e.Runtime; r != nil && r.StopShare != nil && all > 0 {
		return r.Stops * cpu.Total / all, *r.StopShare * cpu.Total / all
	}
	// runtime.Stack stops nothing when it dumps the caller alone.
	return 0, min(cpu.Total, e.CPUWhere(func(s diagnose.CPUSample) bool {
		return s.Stack.Under(k.calls...) && s.Stack.Under("runtime.ReadMemStats", "runtime.tracebackothers", "runtime.stopTheWorld", "runtime.startTheWorld")
	}).Total)
}

func (k stopper) finding(e *diagnose.Evidence) (f diagnose.Finding, ok bool) {
	cpu, waiting := callers(e, k.calls)
	rate, share := k.stops(e, cpu)
	site := heaviest(cpu, waiting)
	if rate < stopAdvice && (share < pauseAdvice || site == nil) {
		return f, false
	}
	f.Title, f.Fix = k.title, k.fix
	if rate > 0 {
		f.Say("It stops every goroutine %s times a second, for %s each time.", units.About(rate), units.Seconds(share/rate))
	} else {
		f.Say("These calls take %s, and every other goroutine stands still meanwhile.", units.Cores(share))
	}
	if site != nil {
		f.Locate(site)
	} else {
		f.Say("The line is unknown, since no sample caught the call; a longer --duration would.")
	}
	f.Charge(e, cpu.Total)
	if share >= pauseHigh {
		f.Severity = diagnose.High
	} else if share >= pauseMedium || rate >= stopMedium {
		f.Severity = max(f.Severity, diagnose.Medium)
	}
	cost := "the whole program stands still for " + units.Percent(share) + " of the time"
	if f.Weight = max(f.Weight, share); cpu.Total >= adviceCores {
		cost += "; in CPU, " + f.Cost
	}
	f.Cost = cost
	f.Explains = func(symptom *diagnose.Finding) bool {
		return ruleIs(symptom, "idle-procs") || ruleIs(symptom, "gc-pressure", "slice-growth") && f.Near(symptom) && symptom.Cores <= cmp.Or(f.Cores, symptom.Cores)
	}
	return f, true
}
