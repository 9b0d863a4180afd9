package rules

import (
	"math"

	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/units"
)

var memoryLimitThrash = diagnose.Rule{
	Name:     "memory-limit-thrash",
	Finds:    "a live heap so near GOMEMLIMIT that the GC runs without rest",
	PointsAt: "a limit to try, and the function that holds the most",
	Doc: `GOGC lets the heap double between cycles, but a memory limit starts the next cycle as soon as the room under it is used up.
The rule fires when the GC takes a fifth of the CPU, and either the live heap is four fifths of the limit or it grows by less than
a third between cycles that nobody forced. The limit comes from the runtime's memory or the agent. With a trace alone, a very
low GOGC looks the same, and the finding says so.`,
	Needs: diagnose.CPUStacks | diagnose.GCPace,
	Check: checkMemoryLimit,
}

const (
	// thrashShare is above what marking costs a program whose heap has room to double.
	thrashShare = 0.2
	// At nearLimit the heap cannot grow by a quarter. From someLimit, stacks and the runtime's own memory can take the rest.
	nearLimit, someLimit = 0.8, 0.3
	// crampedGrowth is the part of its due growth that a cramped heap gets between cycles.
	crampedGrowth = 0.33
	// restlessCycles a second is more than a large heap has when it collects at its own pace.
	restlessCycles = 1
	// leastGoal is the heap at which the runtime collects however little is live.
	leastGoal = 4 << 20
)

func checkMemoryLimit(e *diagnose.Evidence) []diagnose.Finding {
	pace, cost := e.Pace, e.MarkingCost()
	if *pace.Cycles < restlessCycles || pace.Live < leastGoal || cost < max(adviceCores, thrashShare*e.CPU.Base()) || forcedShare(e) >= mostly {
		return nil
	}
	limit, gogc := e.GCSettings()
	growth, due := *pace.Allocation / *pace.Cycles, pace.Live
	if gogc != nil && *gogc >= 0 {
		due *= float64(*gogc) / 100
	}
	cramped := growth <= crampedGrowth*due
	if limit != nil && (pace.Live < someLimit*float64(*limit) || pace.Live < nearLimit*float64(*limit) && !cramped) || limit == nil && !cramped {
		return nil
	}
	roomy := math.Ceil(2.5*pace.Live/(1<<20)/16) * 16
	f := diagnose.Finding{
		Title: "The live heap is so near the memory limit that the GC runs without rest",
		Fix:   "raise GOMEMLIMIT to " + units.About(roomy) + " MiB or more, if the machine or container has the room; otherwise keep less in memory",
		Explains: func(symptom *diagnose.Finding) bool {
			// These two charge the GC's time to whoever allocates.
			return ruleIs(symptom, "gc-pressure", "slice-growth", "idle-procs")
		},
	}
	if limit != nil {
		f.Say("%s is live, %s of the limit of %s.", units.Bytes(pace.Live), units.Percent(pace.Live/float64(*limit)), units.Bytes(float64(*limit)))
	} else {
		f.Title = "The heap gets almost no room to grow, so the GC runs without rest"
		f.Say("%s is live. GOMEMLIMIT cannot be read this way; a very low GOGC would look the same.", units.Bytes(pace.Live))
	}
	f.Say("The GC runs %s times a second, each time after only %s of allocation.", units.About(*pace.Cycles), units.Bytes(growth))
	if room := float64(e.Process.MemoryLimit); room > 0 && room < roomy*(1<<20) {
		f.Say("The cgroup allows only %s, so its limit has to rise too.", units.Bytes(room))
	}
	if n := len(e.Heap.States); n > 0 {
		live := e.Heap.States[n-1].Live
		if holders := live.Functions(); len(holders) > 0 && holders[0].Weight >= live.Total/4 {
			f.Locate(holders[0])
			f.Say("What this function allocates makes up %s of the live heap.", units.Percent(holders[0].Weight/live.Total))
		}
	}
	f.Charge(e, cost)
	return []diagnose.Finding{f}
}
