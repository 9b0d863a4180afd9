package rules

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/gowhy/gowhy/internal/analyze/exectrace"
	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/units"
)

var tooManyWorkers = diagnose.Rule{
	Name:     "too-many-workers",
	Finds:    "workers that mostly wait for the scheduler",
	PointsAt: "the `go` statement where the evidence shows it, else the worker function; and a count to try",
	Doc: `Workers beyond the number of Ps add no throughput; they stand in the run queue, in front of everything else
that the program has to do. The rule fires when the goroutines of one function keep eight or more waiting for each P, and
their mean wait is 5 ms; from 20 ms it is high. The count to try is P × (running + system calls + sleep and network waits) ÷
(running + system calls). A trace shows the go statement only for goroutines that start during it; ` + "`--goroutine-dump`" + `
shows it for all.`,
	Needs: diagnose.Scheduling,
	Check: checkWorkers,
}

const (
	// queuePerProc leaves alone the pools of a few workers per P, which is a common and harmless size.
	queuePerProc = 8
	// longWait sets a queue of real jobs apart from a storm of wake-ups, whose queue is as long but moves fast.
	longWait = 5 * time.Millisecond
	// waitPerRun is "mostly waits": time in the run queue over time running.
	waitPerRun = 4
)

// pools adds up the groups that have one start function.
func pools(e *diagnose.Evidence) (all []*exectrace.Group) {
	byStart := map[string]*exectrace.Group{}
	for _, g := range e.Trace.Groups {
		start := g.Start
		if g.Started == 0 && e.Trace.Mean(g.SchedWait.Total) >= 1 {
			start = profiledStart(e, start)
		}
		p := byStart[start.Function]
		if p == nil {
			p = &exectrace.Group{Start: start}
			byStart[start.Function], all = p, append(all, p)
		}
		p.Add(g)
	}
	return all
}

// profiledStart corrects the start function of goroutines that are older than the trace, by the CPU
// profile's whole stacks. A worker that never blocks shows the trace only its innermost frames, or none.
func profiledStart(e *diagnose.Evidence, start stacks.Frame) stacks.Frame {
	entries := e.NewTally()
	for _, s := range e.CPU.Samples {
		if entry := s.Stack.Entry(); entry != nil && (start.Function == "" || s.Stack.Has(start.Function)) {
			entries.Add(stacks.Stack{entry}, s.Cores)
		}
	}
	if all := entries.Functions(); len(all) > 0 && all[0].Weight > mostly*entries.Total && entries.In(start.Function) == 0 {
		return all[0].At
	}
	return start
}

func checkWorkers(e *diagnose.Evidence) (found []diagnose.Finding) {
	procs := e.Parallelism()
	for _, p := range pools(e) {
		queue, active := e.Trace.Mean(p.SchedWait.Total), p.Running+p.InSyscall
		// A goroutine that is woken by the one before it runs next, so many waits are short even in a long queue.
		wait := max(p.SchedWait.Mean(), p.SchedWait.Quantile(0.5))
		if queue < float64(queuePerProc*procs) || wait < longWait || p.SchedWait.Total < waitPerRun*active {
			continue
		}
		suggested := int(math.Ceil(float64(procs) * float64(active+p.External) / float64(max(active, 1))))
		if int64(suggested)*2 > p.Count {
			suggested = procs // their other waits are stretched by the very queue, and say nothing
		}
		f := diagnose.Finding{
			Title:    "Far more workers are runnable than can run",
			Severity: diagnose.Medium,
			Weight:   queue / (queue + float64(procs)),
			Cost:     units.Duration(p.SchedWait.Mean()) + " of added latency per wake-up, on average, for these and every other goroutine",
			Fix:      fmt.Sprintf("run about %s at a time, and let the other jobs wait in a channel", units.Plural(suggested, "worker")),
			Explains: func(symptom *diagnose.Finding) bool { return ruleIs(symptom, "idle-procs") },
		}
		f.Say("%s run %s, and on average %s of them wait in the run queue for %s.", units.Plural(int(p.Count), "goroutine"),
			cmp.Or(p.Start.Short(), "a function that the trace does not show"), units.About(queue), units.Plural(procs, "CPU"))
		f.Say("They wait %s at the median and %s at p99, and run for %s of the time that they could.", units.Duration(p.SchedWait.Quantile(0.5)),
			units.Duration(p.SchedWait.Quantile(0.99)), units.Percent(float64(active)/float64(active+p.SchedWait.Total)))
		if wait >= addedLatency {
			f.Severity = diagnose.High
		}
		// A server's goroutine for each connection also descends from a line of the user's, but is no worker of theirs.
		switch starter := e.StarterOf(p.Start.Function); {
		case starter != nil && !p.Start.Is("net/http."):
			f.Locate(starter)
		case e.Code.IsUser(&p.Start):
			f.Locate(&diagnose.Site{At: declaration(e, p.Start), Stack: stacks.Stack{&p.Start}})
			f.Say("They are older than the trace, so it does not show their go statement; --goroutine-dump does.")
		case p.Start.Function == "":
			f.Say("A CPU profile would show what they run.")
		default:
			f.Title, f.Severity = "More goroutines are runnable than the CPUs can serve", diagnose.Low
			f.Fix = "the standard library starts these, one for each connection or request: admit fewer at a time, or add CPUs"
		}
		found = append(found, f)
	}
	return found
}

// declaration returns the line that declares f's function, which only profiles record.
func declaration(e *diagnose.Evidence, f stacks.Frame) stacks.Frame {
	for _, s := range e.CPU.Samples {
		for _, g := range s.Stack {
			if g.Function == f.Function && g.StartLine > 0 {
				f.Line = g.StartLine
				return f
			}
		}
	}
	return f
}
