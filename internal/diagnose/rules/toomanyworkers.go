package rules

import (
	"cmp"
	"fmt"
	"math"
	"time"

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
(running + system calls). A trace shows the go statement only for goroutines that start during it; the runtime's memory and
` + "`--goroutine-dump`" + ` show it for all.`,
	Needs: diagnose.RunQueues,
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

func checkWorkers(e *diagnose.Evidence) (found []diagnose.Finding) {
	procs := e.Parallelism()
	for _, p := range e.Pools {
		// A goroutine that is woken by the one before it runs next, so many waits are short even in a long queue.
		queue, wait := p.Queued, max(p.MeanWait, p.MedianWait)
		if queue < float64(queuePerProc*procs) || wait < longWait || queue < waitPerRun*p.Active {
			continue
		}
		suggested := procs
		// Their other waits may be stretched by the very queue, and then say nothing.
		if n := math.Ceil(float64(procs) * (p.Active + p.External) / p.Active); 2*n <= float64(p.Count) {
			suggested = int(n)
		}
		f := diagnose.Finding{
			Title:    "Far more workers are runnable than can run",
			Severity: diagnose.Medium,
			Weight:   queue / (queue + float64(procs)),
			Cost:     units.Duration(p.MeanWait) + " of added latency per wake-up, on average, for these and every other goroutine",
			Fix:      fmt.Sprintf("run about %s at a time, and let the other jobs wait in a channel", units.Plural(suggested, "worker")),
			Explains: func(symptom *diagnose.Finding) bool { return ruleIs(symptom, "idle-procs") },
		}
		f.Say("%s run %s, and on average %s of them wait in the run queue for %s.", units.Plural(int(p.Count), "goroutine"),
			cmp.Or(p.Start.Short(), "a function that does not show"), units.About(queue), units.Plural(procs, "CPU"))
		f.Say("They wait %s at the median and %s at p99, and run for %s of the time that they could.", units.Duration(p.MedianWait),
			units.Duration(p.P99Wait), units.Percent(p.Active/(p.Active+queue)))
		if wait >= addedLatency {
			f.Severity = diagnose.High
		}
		// A server's goroutine for each connection also descends from a line of the user's, but is no worker of theirs.
		switch starter := e.StarterOf(p.Start.Function); {
		case starter != nil && !p.Start.Is("net/http."):
			f.Locate(starter)
		case e.Code.IsUser(&p.Start):
			f.Locate(&diagnose.Site{At: declaration(e, p.Start), Stack: stacks.Stack{&p.Start}})
			if e.Runtime == nil || len(e.Runtime.Busy) == 0 { // its memory was not read
				f.Say("They are older than the trace, so it does not show their go statement; --goroutine-dump does.")
			}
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
