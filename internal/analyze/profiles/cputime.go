package profiles

import (
	"github.com/gowhy/gowhy/internal/analyze/cputime"
	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/units"
)

// A cpuCheck is what package cputime makes of a catalog's CPU profiles.
type cpuCheck struct {
	// perfPreferred says that a diagnosis of the same captures believes perf events over pprof.
	perfPreferred bool
	// byReplica has an entry for each replica whose clock was read.
	byReplica map[*capture.Capture]*cputime.Measurement
}

// checkCPU measures only where there is a second profiler or a clock to compare with, since that converts every stack.
func (c *Catalog) checkCPU() cpuCheck {
	check := cpuCheck{byReplica: map[*capture.Capture]*cputime.Measurement{}}
	hasBoth := c.has(CPU) && c.has(Perf)
	code := &stacks.Code{Module: c.mainModule()}
	var allPprof, allPerf []cputime.Input
	for _, r := range c.replicas {
		readings := readingsOf(r)
		if !hasBoth && readings == nil {
			continue
		}
		pprof := c.cpuInputs(r, CPU, code)
		perf := c.cpuInputs(r, Perf, code)
		if readings != nil {
			check.byReplica[r] = cputime.Measure(code, pprof, perf, readings)
		}
		allPprof = append(allPprof, pprof...)
		allPerf = append(allPerf, perf...)
	}
	if !hasBoth {
		return check
	}
	// Replicas are judged together and without a clock, as their diagnosis is.
	whole := check.byReplica[c.replicas[0]]
	if whole == nil || len(c.replicas) > 1 {
		whole = cputime.Measure(code, allPprof, allPerf, nil)
	}
	check.perfPreferred = whole.Perf != nil && whole.Used == whole.Perf
	return check
}

// readingsOf returns nil if a capture has no readings of its process's clock, or they are damaged.
func readingsOf(r *capture.Capture) []capture.Reading {
	for _, part := range r.Of(capture.Counters) {
		if readings, err := part.Readings(); err == nil {
			return readings
		}
	}
	return nil
}

// cpuInputs converts a replica's profiles of one kind, and lets code learn from them. It skips those that are damaged or are differences.
func (c *Catalog) cpuInputs(r *capture.Capture, kind Kind, code *stacks.Code) (inputs []cputime.Input) {
	for _, part := range r.Of(kind.info().part) {
		d := c.decode(part, kind, "")
		if d.err != nil {
			continue
		}
		p := stacks.FromPprof(d.profile)
		if p.HasNegative() {
			continue
		}
		for _, s := range p.Samples {
			code.Learn(s.Stack)
		}
		inputs = append(inputs, cputime.Input{Profile: p, Part: part})
	}
	return inputs
}

// noteCoverage warns if the selection's profiler missed much of a process's CPU time. A nil m stands for a process without a clock.
func (s *selection) noteCoverage(m *cputime.Measurement) {
	if m == nil {
		return
	}
	view := m.Pprof
	if s.kind == Perf {
		view = m.Perf
	}
	if coverage, known := m.Coverage(view); known && coverage < cputime.PoorCoverage {
		s.warn("the profile covers only %s of the %s of CPU that the process used, so its shares are not the process's; 'gowhy diagnose' says more",
			units.Percent(coverage), units.Seconds(m.Clock.Cores*view.Window))
	}
}
