// Package rules holds gowhy's rules, one to a file.
//
// A rule looks for a cause, never for a program: it matches the runtime's and the standard
// library's functions and measures what they cost. docs/rules.md is generated from these values.
package rules

import (
	"slices"

	"github.com/gowhy/gowhy/internal/diagnose"
)

// All lists the rules. Where two findings could explain each other, the earlier rule is the cause.
var All = []diagnose.Rule{
	cpuThrottling,
	memoryLimitThrash,
	forcedPauses,
	timerChurn,
	threadGrowth,
	goroutineLeak,
	connectionChurn,
	repeatedSetup,
	stackGrowth,
	goroutineChurn,
	lockContention,
	channelContention,
	tooManyWorkers,
	sliceGrowth,
	heapGrowth,
	syscallChurn,
	mapHeavy,
	gcPressure,
	idleProcs,
}

// Find returns the rule of that name.
func Find(name string) (diagnose.Rule, bool) {
	i := slices.IndexFunc(All, func(r diagnose.Rule) bool { return r.Name == name })
	if i < 0 {
		return diagnose.Rule{}, false
	}
	return All[i], true
}

// adviceCores is the least CPU that is worth even advice.
const adviceCores = 0.02

func ruleIs(f *diagnose.Finding, names ...string) bool { return slices.Contains(names, f.Rule) }

// heaviest returns the top line of the first tally that has one, or nil.
func heaviest(tallies ...*diagnose.Tally) *diagnose.Site {
	for _, t := range tallies {
		if lines := t.Lines(); len(lines) > 0 && lines[0].Weight > 0 {
			return lines[0]
		}
	}
	return nil
}
