package diagnose

import (
	"fmt"
	"time"

	"github.com/gowhy/gowhy/internal/analyze/exectrace"
	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/units"
)

const (
	// poorCoverage is where the profile's shares stop being the process's. A sound profile covers 90% and more.
	poorCoverage = 0.7
	// uselessCoverage is where a cause of the size that rules look for could hide entirely.
	uselessCoverage = 0.5
	// judgedSeconds is the CPU time below which coverage is sampling noise: 30 samples.
	judgedSeconds = 0.3
	// impossibleCoverage is more than sampling error can add. The clock is then another process's.
	impossibleCoverage = 1.5
	// lateStamp is how much longer than asked for a profile may say it ran before that is doubted.
	lateStamp = 1.25
	// A profile that is short and nearly empty cannot tell an idle program from a brief lull.
	minCPUWindow, minCPUSeconds = 0.5, 0.3
)

// CPU is where the process's CPU time went.
type CPU struct {
	Window          float64 // seconds profiled; 0 if unknown
	ProfiledSeconds float64
	// Clock says that Cores comes from the kernel's account rather than from the profile.
	Clock bool
	Cores float64
	// Samples and By are as profiled. They are never scaled up to make good poor coverage,
	// because what a profile misses is not a fair sample of the rest.
	Samples []CPUSample
	By      [stacks.Activities]float64

	// MeanRead and MeanWrite are the bytes per read and write system call; 0 if unknown.
	MeanRead, MeanWrite float64
	Threads             int

	profiled    bool    // there is a profile whose samples can be turned into seconds
	clockWindow float64 // seconds that the clock was watched, where there is no profile
}

// A CPUSample is the CPU spent at one stack.
type CPUSample struct {
	Stack    stacks.Stack
	Activity stacks.Activity
	Cores    float64
}

// Share returns cores as a share of the process's CPU; 0 if that is unknown.
func (c *CPU) Share(cores float64) float64 {
	if c.Cores == 0 {
		return 0
	}
	return min(cores/c.Cores, 1)
}

// Profiled returns the cores that the profile accounts for.
func (c *CPU) Profiled() float64 {
	if c.Window == 0 {
		return 0
	}
	return c.ProfiledSeconds / c.Window
}

// Unseen returns the cores that the process used and the profile missed.
func (c *CPU) Unseen() float64 { return max(c.Cores-c.Profiled(), 0) }

// Base is what the share of a cause in the profile is taken of. It lies between the profiled
// and the real CPU, because what the profile missed may be more of the same or something else.
func (c *CPU) Base() float64 { return c.Profiled() + c.Unseen()/2 }

// Load returns the cores that the process uses, by the best account there is; 0 if there is none.
func (e *Evidence) Load() float64 {
	if e.CPU.Cores > 0 || !e.Has(Scheduling) {
		return e.CPU.Cores
	}
	load := e.Trace.MeanBusy()
	for _, s := range e.Trace.Syscalls {
		if s.Calls.Mean() <= BriefSyscall {
			load += e.Trace.Mean(s.Calls.Total)
		}
	}
	return load
}

// BriefSyscall is a call too short to have slept, so that its time is CPU time.
const BriefSyscall = 20 * time.Microsecond

// SchedulerCost returns the cores that the scheduler spends on the goroutines that match.
// Its samples are on a stack of its own, so they are shared out by the turns that each group takes.
func (e *Evidence) SchedulerCost(match func(*exectrace.Group) bool) float64 {
	if !e.Has(Scheduling) {
		return 0
	}
	var turns int64
	for _, g := range e.Trace.Groups {
		if match(g) {
			turns += g.SchedWait.Count
		}
	}
	return (e.CPU.By[stacks.Switching] + e.CPU.By[stacks.Waking]) * float64(turns) / float64(max(e.Trace.SchedWait.Count, 1))
}

// Coverage returns profiled CPU over real CPU, if both are known and large enough to compare.
func (c *CPU) Coverage() (float64, bool) {
	if !c.Clock || !c.profiled || c.Cores*c.Window < judgedSeconds {
		return 0, false
	}
	return c.Profiled() / c.Cores, true
}

// CPUWhere tallies, in cores, the samples that match.
func (e *Evidence) CPUWhere(match func(CPUSample) bool) *Tally {
	t := e.NewTally()
	for _, s := range e.CPU.Samples {
		if match(s) {
			t.Add(s.Stack, s.Cores)
		}
	}
	return t
}

// CPUIn tallies, in cores, the samples of one activity.
func (e *Evidence) CPUIn(a stacks.Activity) *Tally {
	return e.CPUWhere(func(s CPUSample) bool { return s.Activity == a })
}

// cpuSeconds returns the column of a CPU profile that measures time, and the seconds in one of its units.
func cpuSeconds(p *stacks.Profile) (column int, unit float64) {
	if column = p.Column("cpu"); column >= 0 && p.Timed[column] {
		return column, 1e-9
	}
	return p.Column("samples", "cpu"), float64(p.Period) * 1e-9
}

func (e *Evidence) gatherCPU(in *inputs) {
	c := &e.CPU
	timed, asked := true, 0.0
	for _, p := range in.profiles[capture.CPU] {
		column, unit := cpuSeconds(p.Profile)
		for _, s := range p.Samples {
			c.ProfiledSeconds += s.Value(column) * unit
		}
		c.Window, asked = c.Window+p.Duration.Seconds(), asked+p.part.Seconds
		c.profiled = c.profiled || unit > 0
		timed = timed && unit > 0 && p.Duration > 0
	}
	if !timed {
		c.Window = 0
	}
	c.Cores = c.Profiled()
	e.readClock(in)
	// In a program with long run queues, the goroutine that stamps the profile's end runs long
	// after sampling has stopped. The true window is then somewhere between the two.
	if c.Clock && c.Cores > 0 && asked > 0 && c.Window > lateStamp*asked {
		c.Window = min(max(c.ProfiledSeconds/c.Cores, asked), c.Window)
	}

	named := in.named(capture.CPU)
	switch {
	case len(named) == 0 || len(named) < len(in.profiles[capture.CPU]):
		e.lacks[CPUStacks] = in.absence(capture.CPU)
	case !timed:
		e.lacks[CPUStacks] = "the CPU profile does not say how long it or its samples ran, so its samples cannot be judged in cores"
	case c.Window < minCPUWindow && c.ProfiledSeconds < minCPUSeconds:
		e.lacks[CPUStacks] = "the CPU profile is only " + units.Seconds(c.Window) + " long"
	}
	if e.lacks[FullCPU] = e.lacks[CPUStacks]; e.lacks[CPUStacks] != "" {
		return
	}
	classifier := stacks.Classifier{Code: e.Code}
	for _, p := range named {
		column, unit := cpuSeconds(p.Profile)
		for _, s := range p.Samples {
			sample := CPUSample{s.Stack, classifier.Activity(s.Stack), s.Value(column) * unit / c.Window}
			c.Samples = append(c.Samples, sample)
			c.By[sample.Activity] += sample.Cores
		}
	}
	if coverage, ok := c.Coverage(); ok && coverage < uselessCoverage && c.Unseen() >= mediumCores {
		e.lacks[FullCPU] = "the CPU profile covers only " + units.Percent(coverage) + " of the process's CPU"
	}
}

// readClock finds the process's real CPU rate over the windows that were profiled.
// It is a rate because a request starts before its profile and ends after it.
func (e *Evidence) readClock(in *inputs) {
	c, readings := &e.CPU, in.readings
	if len(readings) < 2 {
		return
	}
	first, last := readings[0], readings[len(readings)-1]
	c.Threads = last.Threads
	if profiles := in.profiles[capture.CPU]; len(profiles) > 0 {
		var ok bool
		if first, last, ok = bracket(readings, profiles[0].part.Start, profiles[len(profiles)-1].part.End); !ok {
			in.set(capture.ClockSource, capture.Partial, "it was not read on both sides of the CPU profile")
			return
		}
	}
	wall, used := last.Time.Sub(first.Time).Seconds(), last.CPUSeconds-first.CPUSeconds
	if wall <= 0 || used < 0 {
		return
	}
	if c.ProfiledSeconds > impossibleCoverage*used+judgedSeconds {
		in.set(capture.ClockSource, capture.Failed, fmt.Sprintf("it shows %s of CPU where the profile shows %s, so it is another process's, such as a proxy's",
			units.Seconds(used), units.Seconds(c.ProfiledSeconds)))
		return
	}
	c.Clock, c.Cores, c.clockWindow = true, used/wall, wall
	if a, b := first.IO, last.IO; a != nil && b != nil {
		c.MeanRead = float64(b.ReadBytes-a.ReadBytes) / float64(max(b.Reads-a.Reads, 1))
		c.MeanWrite = float64(b.WriteBytes-a.WriteBytes) / float64(max(b.Writes-a.Writes, 1))
	}
}

// bracket returns the last reading up to start and the first from end on.
func bracket(readings []capture.Reading, start, end time.Time) (first, last capture.Reading, ok bool) {
	for _, r := range readings {
		if !r.Time.After(start) {
			first, ok = r, true
		}
		if !r.Time.Before(end) {
			return first, r, ok
		}
	}
	return first, last, false
}
