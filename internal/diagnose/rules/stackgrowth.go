package rules

import (
	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/units"
)

var stackGrowth = diagnose.Rule{
	Name:     "stack-growth",
	Finds:    "CPU spent growing and copying goroutine stacks",
	PointsAt: "the function that outgrows the stack, or the `go` statement",
	Doc: `A goroutine starts with a small stack, which is doubled and copied each time it runs out. The rule fires when that takes
a seventh of the CPU, and is advice from half as much. Perf events cannot see whose stack is being copied, so by pid the line
is the function that is seen to recurse, or else the go statement that starts most goroutines.`,
	Needs: diagnose.CPUStacks,
	Wants: diagnose.FullCPU,
	Check: checkStacks,
}

const (
	// A server with a goroutine for each request spends a few percent here.
	stackAdviceShare, stackShare = 0.07, 0.14
	// recursionDepth is more calls of one function than a tree or a middleware chain usually has.
	recursionDepth = 8
	// freshStacks is the goroutines started a second from which new stacks, rather than shrunken ones, are what grows.
	freshStacks = 100
)

// growsStack leaves out newstack's other job, which is to preempt.
func growsStack(s diagnose.CPUSample) bool {
	return s.Stack.Under("runtime.newstack") && !s.Stack.Under("runtime.gopreempt_m", "runtime.goschedImpl", "runtime.preemptPark") && s.Activity != stacks.Profiling
}

func checkStacks(e *diagnose.Evidence) []diagnose.Finding {
	growing := e.CPUWhere(growsStack)
	if growing.Total < max(adviceCores, stackAdviceShare*e.CPU.Base()) {
		return nil
	}
	f := diagnose.Finding{
		Title: "Goroutine stacks are grown and copied over and over",
		Fix:   "run this work on long-lived workers, whose stacks stay large; or need less stack: a loop for the recursion, no large arrays as locals",
	}
	f.Say("Growing stacks takes %s.", units.Cores(growing.Total))
	starts := goStatements(e).Lines()
	if started := e.Pace.Started; started != nil && *started < freshStacks {
		f.Say("Few goroutines start, so these are stacks that the GC shrinks between uses.")
		f.Fix = "need less stack: a loop for the recursion, no large arrays as locals; or collect less often, with a higher GOGC"
		starts = nil
	} else if started != nil {
		f.Say("%s goroutines a second start with a small one.", units.About(*started))
	}
	if e.GoBefore("go1.19") {
		f.Fix += ". From Go 1.19, new stacks start at the average size"
	}

	whose := growing
	if pprof := e.CPU.Account(capture.CPU); pprof != nil && !pprof.Used {
		whose = e.NewTally()
		for _, s := range pprof.Samples {
			if growsStack(s) {
				whose.Add(s.Stack, s.Cores)
			}
		}
	}
	switch functions, recursive := whose.Functions(), recursing(e).Functions(); {
	case len(functions) > 0 && functions[0].Weight >= whose.Total/10:
		f.Locate(functions[0])
		if len(starts) > 0 && starts[0].At.Site() != functions[0].At.Site() {
			f.Say("Most goroutines are started at %s.", diagnose.Where(starts[0].At))
		}
	case len(recursive) > 0:
		f.Locate(recursive[0])
		f.Say("The samples do not show whose stack grows; this is the function that is seen to recurse.")
	case len(starts) > 0:
		f.Locate(starts[0])
		f.Say("The samples do not show whose stack grows; this line starts the most goroutines.")
	default:
		f.Say("The line is unknown, since these samples do not show whose stack grows. Go's own profile does, for the user's code.")
	}
	if f.Charge(e, growing.Total); growing.Total < stackShare*e.CPU.Base() {
		f.Severity = diagnose.Low
	}
	f.Explains = func(symptom *diagnose.Finding) bool {
		return ruleIs(symptom, "idle-procs") || ruleIs(symptom, "goroutine-churn") && (symptom.Severity == diagnose.Low || symptom.Cores <= 2*growing.Total)
	}
	return []diagnose.Finding{f}
}

// recursing tallies the CPU under each of the user's lines that a stack has many times.
func recursing(e *diagnose.Evidence) *diagnose.Tally {
	t := e.NewTally()
	for _, s := range e.CPU.Samples {
		depth := map[stacks.Frame]int{}
		for i, f := range s.Stack {
			if depth[*f]++; depth[*f] == recursionDepth && e.Code.IsUser(f) {
				t.Add(s.Stack[i:], s.Cores)
				break
			}
		}
	}
	return t
}
