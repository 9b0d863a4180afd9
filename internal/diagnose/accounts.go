package diagnose

import (
	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/units"
)

const (
	// lateStamp is how much longer than asked for a profile may say it ran before that is doubted.
	lateStamp = 1.25
	// A profile that is short and nearly empty cannot tell an idle program from a brief lull.
	minCPUWindow, minCPUSeconds = 0.5, 0.3
	// fuller is how much more perf events must see to be preferred. Where the two
	// agree, pprof's stacks are the better ones: they go on through C code and stack growth.
	fuller = 1.1
	// skew is the share of the CPU by which pprof may misjudge one function: over three times the sampling error of a second.
	skew = 0.15
)

// An Account is one profiler's view of the CPU.
type Account struct {
	Kind capture.Kind // CPU for pprof's, or Perf
	// Seconds of CPU were profiled in Window seconds. Window is 0 if that is unknown.
	Seconds, Window float64
	Samples         []CPUSample
	Sampling        capture.Sampling // of perf events
	Used            bool

	profiles []timedProfile
	// shares stands in for Samples where the time is unknown. Its Cores are shares of all samples.
	shares []CPUSample
	timed  bool    // its samples can be turned into seconds
	asked  float64 // the window that was requested
	fault  string  // why its stacks cannot be used
}

// Cores returns the CPU that the account saw; 0 if that is unknown.
func (a *Account) Cores() float64 {
	if a.Window == 0 {
		return 0
	}
	return a.Seconds / a.Window
}

// cpuSeconds returns the column of a CPU profile that measures time, and the seconds in one of its units.
func cpuSeconds(p *stacks.Profile) (column int, unit float64) {
	if column = p.Column("cpu"); column >= 0 && p.Timed[column] {
		return column, 1e-9
	}
	return p.Column("samples", "cpu"), float64(p.Period) * 1e-9
}

func newAccount(kind capture.Kind, profiles []timedProfile) *Account {
	a, whole := &Account{Kind: kind, profiles: profiles}, true
	for _, p := range profiles {
		column, unit := cpuSeconds(p.Profile)
		for _, s := range p.Samples {
			a.Seconds += s.Value(column) * unit
		}
		a.Window, a.asked, a.timed = a.Window+p.Duration.Seconds(), a.asked+p.part.Seconds, a.timed || unit > 0
		whole = whole && unit > 0 && p.Duration > 0
		if !p.Named && kind != capture.Perf {
			a.fault = "the CPU profile has no function names"
		}
		if s := p.part.Sampling; s != nil {
			a.Sampling = *s
		}
	}
	if !whole {
		a.Window = 0
	}
	return a
}

// fit corrects the window by the process's real CPU rate.
func (a *Account) fit(cores float64) {
	first := a.profiles[0].part
	switch {
	case a.asked > 0 && a.Window > lateStamp*a.asked:
		// In a program with long run queues, the goroutine that stamps the profile's end runs long
		// after sampling has stopped. The true window is then somewhere between the two.
		a.Window = min(max(a.Seconds/cores, a.asked), a.Window)
	case a.Sampling.ClockSeconds > 0 && a.Window < 0.9*first.End.Sub(first.Start).Seconds():
		// Sampling that paused is scaled by the CPU used while it was on, which is more than in the pauses.
		a.Window = a.Sampling.ClockSeconds / cores
	}
}

func (a *Account) classify(e *Evidence) {
	switch {
	case a.fault != "":
	case a.Window == 0:
		a.fault = "the CPU profile does not say how long it or its samples ran, so its samples cannot be judged in cores"
		a.shares = sharesOf(e, a.profiles)
	case a.Window < minCPUWindow && a.Seconds < minCPUSeconds:
		a.fault = "the CPU profile is only " + units.Seconds(a.Window) + " long"
	}
	if a.fault != "" {
		return
	}
	classifier := stacks.Classifier{Code: e.Code}
	for _, p := range a.profiles {
		column, unit := cpuSeconds(p.Profile)
		for _, s := range p.Samples {
			activity := classifier.Activity(s.Stack)
			if e.Process.Foreign != "" && s.Stack.InSyscall() {
				activity = stacks.Syscalls
			}
			a.Samples = append(a.Samples, CPUSample{s.Stack, activity, s.Value(column) * unit / a.Window})
		}
	}
}

// skewed returns a function to which pprof gives far more CPU than perf events do, though their totals agree; or nil.
// pprof samples at the kernel's tick, so work on a round timer is seen always or never.
func (e *Evidence) skewed(pprof, perf *Account) *Site {
	excess, mine, theirs := e.NewTally(), 0.0, 0.0
	for _, s := range pprof.Samples {
		if e.Code.UserIndex(s.Stack) >= 0 {
			excess.Add(s.Stack, s.Cores)
			theirs += s.Cores
		}
	}
	for _, s := range perf.Samples {
		if e.Code.UserIndex(s.Stack) >= 0 {
			excess.Add(s.Stack, -s.Cores)
			mine += s.Cores
		}
	}
	// Where perf events lose the user's frames, as in C, it is they that are wrong.
	if all := excess.Functions(); len(all) > 0 && pprof.Seconds >= 1 && fuller*mine >= theirs && all[0].Weight > skew*pprof.Cores() {
		return all[0]
	}
	return nil
}

func (e *Evidence) gatherCPU(in *inputs) {
	c := &e.CPU
	for _, kind := range []capture.Kind{capture.CPU, capture.Perf} {
		if profiles := in.profiles[kind]; len(profiles) > 0 {
			c.Accounts = append(c.Accounts, newAccount(kind, profiles))
		}
	}
	e.readClock(in)
	var used *Account
	for _, a := range c.Accounts {
		if c.Clock && c.Cores > 0 {
			a.fit(c.Cores)
		}
		if a.classify(e); used == nil || a.fault == "" && (used.fault != "" || a.Cores() > fuller*used.Cores() || e.skewed(used, a) != nil) {
			used = a
		}
	}
	if used == nil {
		if e.lacks[CPUStacks] = in.absence(capture.CPU); in.byPid() {
			e.lacks[CPUStacks] = "CPU stacks could not be sampled"
		}
		e.lacks[FullCPU] = e.lacks[CPUStacks]
		return
	}
	used.Used = true
	c.Window, c.ProfiledSeconds, c.Samples, c.profiled = used.Window, used.Seconds, used.Samples, used.timed
	if !c.Clock {
		c.Cores = c.Profiled()
	}
	for _, s := range c.Samples {
		c.By[s.Activity] += s.Cores
	}
	e.lacks[CPUStacks], e.lacks[FullCPU] = used.fault, used.fault
	if coverage, ok := c.Coverage(); used.fault == "" && ok && coverage < uselessCoverage && c.Unseen() >= mediumCores {
		e.lacks[FullCPU] = "the CPU profile covers only " + units.Percent(coverage) + " of the process's CPU"
	}
}

// Account returns a profiler's account, or nil.
func (c *CPU) Account(kind capture.Kind) *Account {
	for _, a := range c.Accounts {
		if a.Kind == kind {
			return a
		}
	}
	return nil
}
