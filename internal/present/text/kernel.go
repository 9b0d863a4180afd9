package text

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/diagnose/evidence"
	"github.com/gowhy/gowhy/internal/units"
)

// accountRows sets the profilers beside the kernel's clock, where there are two to compare.
func accountRows(c diagnose.CPUSummary) (rows []string) {
	if len(c.Accounts) < 2 || c.Coverage == nil {
		return nil
	}
	rows = []string{fmt.Sprintf("%.2f  the kernel's clock", *c.Cores)}
	for _, a := range c.Accounts {
		text := fmt.Sprintf("%.2f  %s, %s", a.Cores, map[string]string{"pprof": "pprof", "perf": "perf events"}[a.Source], units.Percent(*a.Coverage))
		if a.Used {
			text += " (used here)"
		}
		rows = append(rows, text)
	}
	return rows
}

// minQueue is the least waiting for a CPU that is worth a mention.
const minQueue = 0.005

func kernelRows(r *diagnose.Report) (rows []string) {
	k, facts := r.Kernel, []string(nil)
	if k.SystemCores != nil {
		facts = append(facts, fmt.Sprintf("user %.2f, system %.2f cores", *k.UserCores, *k.SystemCores))
	}
	if k.Voluntary != nil && k.Involuntary != nil {
		facts = append(facts, fmt.Sprintf("%s context switches a second, %s of them forced", units.About(*k.Voluntary+*k.Involuntary), units.About(*k.Involuntary)))
	}
	if k.Waiting != nil && *k.Waiting >= minQueue {
		facts = append(facts, fmt.Sprintf("%.2f threads waiting for a CPU", *k.Waiting))
	}
	if facts != nil {
		rows, facts = append(rows, strings.Join(facts, "; ")), nil
	}
	if limit := r.Process.CPULimit; limit > 0 {
		text := "CPU limit " + strconv.FormatFloat(limit, 'g', 3, 64)
		if k.Throttled != nil {
			text += ", throttled in " + units.Percent(*k.Throttled) + " of periods"
		}
		facts = append(facts, text)
	}
	if limit := r.Process.MemoryLimit; limit > 0 {
		facts = append(facts, "memory limit "+units.Bytes(float64(limit)))
	}
	if facts != nil {
		rows = append(rows, "cgroup: "+strings.Join(facts, "; "))
	}
	return rows
}

func syscallRows(counts evidence.SyscallCounts) []string {
	const shown = 6
	if counts == nil {
		return nil
	}
	total, most := 0.0, []string(nil)
	for i, c := range counts {
		if total += c.PerSecond; i < shown {
			most = append(most, units.About(c.PerSecond)+" "+c.Name)
		}
	}
	return []string{strings.TrimSuffix(units.About(total)+" system calls a second: "+strings.Join(most, ", "), ": ")}
}
