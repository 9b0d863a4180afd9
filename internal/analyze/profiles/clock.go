package profiles

import (
	"slices"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/units"
)

const (
	// asFull is how near to Go's own CPU profile that of perf events must come to be
	// preferred for its kernel frames. Two sound profiles of one window differ by sampling error.
	asFull = 0.95
	// poorCoverage and judgedSeconds are where a profile's shares stop being the process's,
	// and the CPU time below which that is sampling noise.
	poorCoverage, judgedSeconds = 0.7, 0.3
)

// cpuTime returns the seconds of CPU in the inputs, and the seconds that they watched.
func cpuTime(inputs []input) (cpu, window float64) {
	for _, in := range inputs {
		if column := in.column("cpu"); column >= 0 && in.SampleType[column].Unit == "nanoseconds" {
			for _, s := range in.Sample {
				cpu += float64(s.Value[column]) / 1e9
			}
		}
		window += float64(in.DurationNanos) / 1e9
	}
	return cpu, window
}

// fullness is a rate, since perf events may have been on for only some of the window.
func fullness(s *selection) float64 {
	cpu, window := cpuTime(s.inputs)
	if window <= 0 {
		return cpu
	}
	return cpu / window
}

// checkClock holds one replica's CPU profiles against the kernel's account of its CPU time.
func (s *selection) checkClock(c *capture.Capture, inputs []input) {
	profiled, window := cpuTime(inputs)
	var used float64
	switch s.kind {
	case Perf:
		for _, part := range c.Of(capture.Perf) {
			if part.Sampling != nil {
				used += part.Sampling.ClockSeconds
			}
		}
	case CPU:
		used = clockRate(c) * window
	}
	if used >= judgedSeconds && profiled < poorCoverage*used {
		s.warn("the profile covers only %s of the %s of CPU that the process used, so its shares are not the process's; 'gowhy diagnose' says more",
			units.Percent(profiled/used), units.Seconds(used))
	}
}

// clockRate returns the cores that the process used around its CPU profiles; 0 if unknown.
func clockRate(c *capture.Capture) float64 {
	counters, parts := c.Of(capture.Counters), c.Of(capture.CPU)
	if len(counters) == 0 || len(parts) == 0 {
		return 0
	}
	readings, _ := counters[0].Readings() // without them there is nothing to check against
	first := slices.IndexFunc(readings, func(r capture.Reading) bool { return r.Time.After(parts[0].Start) }) - 1
	last := slices.IndexFunc(readings, func(r capture.Reading) bool { return !r.Time.Before(parts[len(parts)-1].End) })
	if first < 0 || last <= first {
		return 0
	}
	return (readings[last].CPUSeconds - readings[first].CPUSeconds) / readings[last].Time.Sub(readings[first].Time).Seconds()
}
