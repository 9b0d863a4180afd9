package rules

import (
	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/units"
)

var gcPressure = diagnose.Rule{
	Name:     "gc-pressure",
	Finds:    "GC and allocation taking a large share",
	PointsAt: "the allocating line, charged with its share of GC",
	Doc: `The collector's samples have no user frame, so the rule charges them to the lines that allocate, in proportion
to their bytes in the heap profile, and adds each line's own time in the allocator. It fires when GC and allocation
together take a third of the CPU; a healthy service often spends a quarter. When no function stands out, the finding
names the largest and is advice, unless the total reaches half of the CPU. Below 0.08 cores it is always advice.`,
	Needs: diagnose.CPUStacks,
	Wants: diagnose.FullCPU,
	Check: checkGCPressure,
}

const (
	// gcShare is above the quarter that an ordinary HTTP and JSON service spends.
	gcShare = 0.33
	// gcFunctionShare is the part of the CPU that one function must cause to be accused by itself.
	gcFunctionShare = 0.15
	// gcDominant is a total that is a problem however thinly it is spread.
	gcDominant = 0.5
	// gcCores is above what a light program pays for allocating its results at all.
	gcCores = 0.08
)

func checkGCPressure(e *diagnose.Evidence) (found []diagnose.Finding) {
	// A profile that misses short bursts still sees the GC's long ones, so shares are of the real CPU.
	charge, whole := e.GCCharge(), max(e.CPU.Cores, e.CPU.Profiled())
	if charge.Total < adviceCores || charge.Total < gcShare*whole {
		return nil
	}
	functions := charge.Functions()
	for _, site := range functions {
		if site.Weight >= gcFunctionShare*whole {
			f := garbageFinding(e, charge, site)
			if f.Charge(e, site.Weight); charge.Total < gcCores {
				f.Severity = diagnose.Low
			}
			found = append(found, f)
		}
	}
	if len(found) > 0 {
		return found
	}
	var largest *diagnose.Site
	if len(functions) > 0 {
		largest = functions[0]
	}
	f := garbageFinding(e, charge, largest)
	f.Title = "Garbage from many places keeps the GC busy"
	f.Fix = "raise GOGC, or set GOMEMLIMIT with a high GOGC, to trade memory for CPU; then allocate less in the largest places"
	if f.Charge(e, charge.Total); charge.Total < max(gcDominant*whole, gcCores) {
		f.Severity = diagnose.Low
	}
	return []diagnose.Finding{f}
}

func garbageFinding(e *diagnose.Evidence, charge *diagnose.Tally, site *diagnose.Site) diagnose.Finding {
	f := diagnose.Finding{
		Title:    "Garbage from this line keeps the allocator and the GC busy",
		Fix:      "allocate less here: reuse the object or buffer (sync.Pool if it is shared), or hoist it out of the loop",
		Explains: func(symptom *diagnose.Finding) bool { return ruleIs(symptom, "idle-procs") },
	}
	f.Say("Running the GC takes %s and allocating %s: together %s of the CPU.", units.Cores(e.CollectorCost()),
		units.Cores(e.CPU.By[stacks.Allocating]), units.Percent(e.CPU.Share(charge.Total)))
	if site != nil {
		f.Locate(site)
		if bytes := e.Heap.Allocated; bytes.Total > 0 {
			f.Say("This line allocates %s of all bytes, and its function %s.",
				units.Percent(bytes.At(site.At)/bytes.Total), units.Percent(bytes.In(site.At.Function)/bytes.Total))
		} else {
			f.Say("Without a heap profile, the GC's time is shared out by time in the allocator.")
		}
	}
	if pace := e.Pace; pace.Allocation != nil && pace.Cycles != nil {
		f.Say("The program allocates %s a second, and the GC runs %s times a second.", units.Bytes(*pace.Allocation), units.About(*pace.Cycles))
	}
	return f
}
