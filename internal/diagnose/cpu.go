package diagnose

import (
	"time"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/analyze/tracesummary"
)

const (
	// poorCoverage is where the profile's shares stop being the process's. A sound profile covers 90% and more.
	poorCoverage = 0.7
	// uselessCoverage is where a cause of the size that rules look for could hide entirely.
	uselessCoverage = 0.5
	// judgedSeconds is the CPU time below which coverage is sampling noise: 30 samples.
	judgedSeconds = 0.3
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

	// Accounts lists each profiler's view. Samples and the figures above are from the one that is Used.
	Accounts []*Account

	explained   float64 // cores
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
func (c *CPU) Base() float64 { return c.Rest(c.Profiled() + c.Unseen()/2) }

// leastRest keeps one overwhelming cause from making everything else look large.
const leastRest = 0.25

// Rest takes from a total the cores that earlier findings account for, so that a large cause does not hide a smaller one.
func (c *CPU) Rest(total float64) float64 { return max(total-c.explained, leastRest*total) }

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
func (e *Evidence) SchedulerCost(match func(*tracesummary.Group) bool) float64 {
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
