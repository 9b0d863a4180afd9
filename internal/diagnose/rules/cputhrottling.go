package rules

import (
	"fmt"
	"math"
	"strconv"

	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/units"
)

var cpuThrottling = diagnose.Rule{
	Name:     "cpu-throttling",
	Finds:    "a cgroup quota pausing the process, or other processes starving it of CPU",
	PointsAt: "a GOMAXPROCS value or a quota to try",
	Doc: `A cgroup that has used its quota stands still for the rest of the period, usually up to 100 ms, and more Ps than the quota
use it up sooner. The rule reads the cgroup's own counters: throttling in a tenth of the periods is medium, and in half of them high.
Without a quota, it reads how long the threads waited for a CPU that the process itself was not using. That is advice when they wait
as long as they run, and medium from 2.5 times if one waits nearly always; it never comes before a finding of the same severity in the program's own code.`,
	Needs: diagnose.CPUSupply,
	Check: checkThrottling,
}

const (
	// Shares of the periods. A burst at start-up or a GC cycle throttles one in a hundred.
	throttleAdvice, throttleMedium, throttleHigh = 0.03, 0.10, 0.50
	// atQuota is the use of a quota from which no pacing would keep the process under it.
	atQuota = 0.9
	// starveAdvice and starveMedium are time waiting over time running. One busy neighbour on each CPU makes it 1.
	starveAdvice, starveMedium = 1, 2.5
	// Waiting of starveThreads is more than the delay of each wake-up. From heldBack, some thread nearly always waits.
	starveThreads, heldBack = 0.4, 0.7
	// ownCrowd is the share of its CPUs from which a process's threads may be waiting for each other.
	ownCrowd = 0.6
)

func checkThrottling(e *diagnose.Evidence) []diagnose.Finding {
	// Time spent throttled counts as waiting for a CPU too.
	if share := e.Kernel.Throttled; share != nil && *share >= throttleAdvice && e.Process.CPULimit > 0 {
		return []diagnose.Finding{quotaFinding(e, *share)}
	}
	waiting, running := e.Kernel.Waiting, e.CPU.Cores
	if waiting == nil || *waiting < starveThreads || *waiting < starveAdvice*running || running >= ownCrowd*float64(e.Process.CPUs) {
		return nil
	}
	f := diagnose.Finding{
		Title:    "Other processes take the CPUs, so this one waits for its turn",
		Severity: diagnose.Low,
		Cost:     fmt.Sprintf("its work takes %.1f times as long as its CPU time", min((*waiting+running)/running, 99)),
		Fix:      "find them with topid -sort cpu -n 10; then move or nice them, or give this process more CPUs or a higher cpu.weight",
		Outside:  true,
	}
	f.Say("It runs for %s of the %s that it may use, while %.2f of its threads are ready and get no CPU.",
		units.Cores(running), units.Plural(e.Process.CPUs, "CPU"), *waiting)
	// Threads that are woken all at once, far more of them than there are CPUs, wait for each other.
	if *waiting >= max(starveMedium*running, heldBack) && e.Pace.Bursts <= 2*max(e.Process.CPUs, 2) {
		f.Severity = diagnose.Medium
	}
	return []diagnose.Finding{f}
}

func quotaFinding(e *diagnose.Evidence, share float64) diagnose.Finding {
	quota := e.Process.CPULimit
	fits, limit := int(math.Ceil(quota)), strconv.FormatFloat(quota, 'g', 3, 64)
	f := diagnose.Finding{
		Title:    "The cgroup's CPU quota pauses the process",
		Severity: diagnose.Low,
		Weight:   share,
		Cost:     "a pause of the whole process in " + units.Percent(share) + " of the quota's periods",
		Explains: func(symptom *diagnose.Finding) bool { return ruleIs(symptom, "idle-procs") },
		Outside:  true,
	}
	f.Say("The quota is %s CPUs, and the process uses %s on average.", limit, units.Cores(e.CPU.Cores))
	if lost := e.Kernel.ThrottledSeconds; lost != nil {
		f.Say("The cgroup ran out in %s of its periods, and was held for %s in all, summed over its CPUs.", units.Percent(share), units.Seconds(*lost))
	}
	switch {
	case e.Procs > fits:
		f.Title = "GOMAXPROCS is above the cgroup's CPU quota, so the process is paused"
		f.Say("With GOMAXPROCS %d, a burst can spend a period's quota in %s of the period.", e.Procs, units.Percent(quota/float64(e.Procs)))
		f.Fix = fmt.Sprintf("set GOMAXPROCS=%d, or raise the quota. %s", fits, defaultProcs(e))
		if e.CPU.Cores >= atQuota*quota {
			f.Say("It needs all of the quota, so fewer Ps will shorten the pauses but add no throughput.")
		}
	case e.CPU.Cores >= atQuota*quota:
		f.Fix = "raise the quota, or use less CPU: the process needs all that it is given"
	default:
		f.Fix = "raise or remove the quota, which bursts or the cgroup's other processes use up; cpu.max.burst lets a quiet period pay for a busy one"
	}
	if share >= throttleHigh {
		f.Severity = diagnose.High
	} else if share >= throttleMedium {
		f.Severity = diagnose.Medium
	}
	return f
}

// defaultProcs says why the runtime did not choose GOMAXPROCS by the quota itself.
func defaultProcs(e *diagnose.Evidence) string {
	if e.GoBefore("go1.25") {
		return "Before Go 1.25, the default ignores the quota"
	}
	return "From Go 1.25 the default follows the quota, but never below 2, and not if GOMAXPROCS is set, go.mod names an older Go or the quota is a parent cgroup's"
}
