package rules

import (
	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/units"
)

var goroutineChurn = diagnose.Rule{
	Name:     "goroutine-churn",
	Finds:    "starting goroutines as a real cost",
	PointsAt: "the `go` statement",
	Doc: `Starting a goroutine costs well under a microsecond, so it matters only when each does about as little. The rule charges the
user's go statements with their share of the scheduler's time, and fires from 10,000 starts a second and a fifth of the CPU.
Where 2,000 or more start and cost little, it says, as advice, that a pool will not help.`,
	Needs: diagnose.CPUStacks,
	Wants: diagnose.FullCPU | diagnose.StartRate,
	Check: checkGoroutineChurn,
}

const (
	// From manyStarts a second, people suspect their goroutines; below churnRate, starts cannot cost a hundredth of a core.
	manyStarts, churnRate = 2000, 10_000
	churnShare            = 0.2
	// costlyStart, in seconds, is the most that is put down to one start. A pool would pay the rest too, to wake its workers.
	costlyStart = 2e-6
)

// usersGo reports whether a goroutine that is started at s is the user's, and not one that a library needs.
func usersGo(e *diagnose.Evidence, s stacks.Stack) bool {
	library := e.Code.Library(s)
	return len(library) < len(s) && !library.Under("net", "context.", "time.", "os", "database/", "runtime.gcStart", "runtime.GC")
}

// goStatements tallies the goroutines that the user's lines start, by the second.
func goStatements(e *diagnose.Evidence) *diagnose.Tally {
	starts := e.NewTally()
	if e.Has(diagnose.Scheduling) {
		for _, g := range e.Trace.Groups {
			if !g.ByTimer && usersGo(e, g.Creator) {
				starts.Add(g.Creator, e.Trace.PerSecond(g.Started))
			}
		}
		return starts
	}
	starting := func(s diagnose.CPUSample) bool { return s.Stack.Under("runtime.newproc") }
	all := e.CPUWhere(starting).Total
	for _, s := range e.CPU.Samples {
		if e.Pace.Started != nil && all > 0 && starting(s) && usersGo(e, s.Stack) {
			starts.Add(s.Stack, *e.Pace.Started*s.Cores/all)
		}
	}
	return starts
}

func checkGoroutineChurn(e *diagnose.Evidence) []diagnose.Finding {
	// Making and ending goroutines shows in the profile by name.
	own := e.CPUWhere(func(s diagnose.CPUSample) bool {
		return s.Activity == stacks.Switching && s.Stack.Under("runtime.newproc", "runtime.goexit0", "runtime.goexit1")
	}).Total
	if !e.Has(diagnose.StartRate) {
		return churnByProfile(e, own)
	}
	starts := goStatements(e)
	lines := starts.Lines()
	if len(lines) == 0 || starts.Total < manyStarts {
		return nil
	}
	// The switches to them, and the threads woken for them, are shared out by turns.
	share := 1.0
	if turns := e.Pace.Turns; turns != nil {
		share = min(starts.Total/max(*turns, 1), 1)
	}
	switching := own*min(starts.Total / *e.Pace.Started, 1) + share*(e.CPU.By[stacks.Switching]-own)
	cost := switching + min(share*e.CPU.By[stacks.Waking], 2*switching) + e.GCCharge().At(lines[0].At)
	cost = min(cost, starts.Total*costlyStart)

	f := churnFinding(e, lines[0], cost)
	f.Say("This line starts %s goroutines a second, of %s in all.", units.About(lines[0].Weight), units.About(*e.Pace.Started))
	f.Say("Making, scheduling and ending one takes %s.", units.Seconds(cost/starts.Total))
	if starts.Total < churnRate || cost < churnShare*e.CPU.Base() || f.Severity == diagnose.Low {
		f.Title, f.Severity, f.Explains = "Many goroutines start, but that costs little", diagnose.Low, nil
		f.Fix = "leave it: a pool will not help, since handing a job to a worker costs about as much as a start"
		f.Weight = 0 // after any advice that asks for a change
	}
	return []diagnose.Finding{f}
}

// churnByProfile works without a count of the starts, and so charges only what the profile names.
func churnByProfile(e *diagnose.Evidence, own float64) []diagnose.Finding {
	starting := e.CPUWhere(func(s diagnose.CPUSample) bool { return s.Stack.Under("runtime.newproc") })
	lines := starting.Lines()
	if own < max(adviceCores, churnShare*e.CPU.Base()) || len(lines) == 0 || lines[0].Weight < starting.Total/4 || !usersGo(e, lines[0].Stack) {
		return nil
	}
	f := churnFinding(e, lines[0], own)
	f.Say("Making and ending goroutines takes %s, and this line has %s of the making.", units.Cores(own), units.Percent(lines[0].Weight/starting.Total))
	return []diagnose.Finding{f}
}

func churnFinding(e *diagnose.Evidence, statement *diagnose.Site, cost float64) diagnose.Finding {
	f := diagnose.Finding{
		Title: "Starting goroutines costs about as much as the work that they do",
		Fix:   "give each goroutine a batch, or do the work in place. A pool that is fed single items over a channel costs as much again",
	}
	f.Locate(statement)
	f.Charge(e, cost)
	f.Explains = func(symptom *diagnose.Finding) bool {
		// Waking that costs far more than the starts would remain without them.
		return ruleIs(symptom, "idle-procs") && symptom.Cores <= 2*cost || ruleIs(symptom, "gc-pressure") && (symptom.Diffuse || f.Near(symptom)) ||
			ruleIs(symptom, "channel-contention", "too-many-workers", "lock-contention") && symptom.Cores <= cost && (f.Near(symptom) || startedBy(symptom, statement))
	}
	return f
}

// startedBy reports whether a finding lies in a closure of the function that holds a go statement.
func startedBy(f *diagnose.Finding, statement *diagnose.Site) bool {
	return f.Stack.Under(statement.At.Function + ".")
}
