package rules

import (
	"fmt"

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
names the largest and is advice, unless the total reaches half of the CPU. Below 0.08 cores it is always advice.
A live heap under 16 MB that is collected ten times a second or more is told apart: if the cycles cost more than the allocator does, and
no one line allocates 300 MB a second, the fix is a higher GOGC or a memory limit and not the line.`,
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
	// A heap is tiny if eight times its size is still no burden, and it collects tinyCycles times a second.
	tinyHeap, tinyCycles = 16 << 20, 10
	// heavyAllocation, in bytes a second, costs real CPU to clear and sweep at any GOGC.
	heavyAllocation = 300e6
	// From wakingShare, the finding's total visibly differs from the summary's.
	wakingShare = 0.03
)

func checkGCPressure(e *diagnose.Evidence) (found []diagnose.Finding) {
	// A profile that misses short bursts still sees the GC's long ones, so shares are of the real CPU.
	charge, whole := e.GCCharge(), e.CPU.Rest(max(e.CPU.Cores, e.CPU.Profiled()))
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
			adviseOnPace(e, &f)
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
	f.Title, f.Diffuse = "Garbage from many places keeps the GC busy", true
	f.Fix = "allocate less in the largest places, or trade memory for CPU: " + moreRoom(e, "a higher GOGC")
	if f.Charge(e, charge.Total); charge.Total < max(gcDominant*whole, gcCores) {
		f.Severity = diagnose.Low
	}
	if adviseOnPace(e, &f) && f.Severity == diagnose.Low {
		// One setting cures this, so it need not be as large to be worth the change.
		var cycles diagnose.Finding
		cycles.Charge(e, e.MarkingCost())
		f.Severity = cycles.Severity
	}
	return []diagnose.Finding{f}
}

func moreRoom(e *diagnose.Evidence, gogc string) string {
	if e.GoBefore("go1.19") {
		return "set " + gogc
	}
	return "set " + gogc + ", or GOGC=off with a GOMEMLIMIT"
}

// adviseOnPace tells a tiny heap, which collects often because it reaches its goal at once, from heavy
// allocation, which no setting cures. It reports whether the heap's size is the cause.
func adviseOnPace(e *diagnose.Evidence, f *diagnose.Finding) (tiny bool) {
	pace := e.Pace
	if !e.Has(diagnose.GCPace) || *pace.Cycles < tinyCycles || pace.Live > tinyHeap {
		return false
	}
	now := 100
	if _, gogc := e.GCSettings(); gogc != nil && *gogc > 0 {
		now = *gogc
	}
	try, marking := max(8*now, 400), e.MarkingCost()
	setting := moreRoom(e, fmt.Sprintf("GOGC=%d", try))
	f.Say("The live heap gets as small as %s, so a cycle starts after every %s. A higher GOGC saves up to %s, and none of the time in the allocator.",
		units.Bytes(pace.Live), units.Bytes(*pace.Allocation / *pace.Cycles), units.Cores(marking))
	// Large objects reach the goal at once too, but there one line's reuse cures both costs.
	if heavy := *pace.Allocation >= heavyAllocation && !f.Diffuse; heavy || marking < mostly*e.GCCharge().Total && !f.Diffuse || marking < gcFunctionShare*e.CPU.Cores {
		if !f.Diffuse {
			f.Fix += ". Until then, " + setting
		}
		return false
	}
	f.Title = "A tiny heap is collected " + units.About(*pace.Cycles) + " times a second"
	f.Fix = setting + fmt.Sprintf(": the heap will then grow to about %s", units.Bytes(max(leastGoal, pace.Live)*float64(try)/100))
	if !f.Diffuse {
		f.Fix += ". Allocating less here helps too"
	}
	f.Try = fmt.Sprintf("GOGC=%d,%d,%d,%d", now, try/2, try, 2*try)
	return true
}

func garbageFinding(e *diagnose.Evidence, charge *diagnose.Tally, site *diagnose.Site) diagnose.Finding {
	f := diagnose.Finding{
		Title:    "Garbage from this line keeps the allocator and the GC busy",
		Fix:      "allocate less here: reuse the object or buffer (sync.Pool if it is shared), or hoist it out of the loop",
		Explains: func(symptom *diagnose.Finding) bool { return ruleIs(symptom, "idle-procs") },
	}
	collector := e.CollectorCost()
	f.Say("Running the GC takes %s and allocating %s: together %s of the CPU.", units.Cores(collector),
		units.Cores(e.CPU.By[stacks.Allocating]), units.Percent(e.CPU.Share(charge.Total)))
	if waking := collector - e.CPU.By[stacks.Collecting]; e.CPU.Share(waking) >= wakingShare {
		f.Say("That includes %s of the scheduler's, for starting and stopping the GC's workers.", units.Cores(waking))
	}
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
		f.Say("Towards the end, it allocates %s a second, and the GC runs %s times a second.", units.Bytes(*pace.Allocation), units.About(*pace.Cycles))
	}
	return f
}
