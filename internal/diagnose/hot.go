package diagnose

import (
	"errors"
	"maps"
	"path"
	"slices"

	"github.com/gowhy/gowhy/internal/analyze/cputime"
	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose/evidence"
	"github.com/gowhy/gowhy/internal/diagnose/facts"
	"github.com/gowhy/gowhy/internal/diagnose/findings"
)

// A HotFunction is a user function with the CPU that it and the standard library spend for it.
type HotFunction struct {
	findings.Location
	// Cores is unknown for samples without a time, such as folded stacks. Share, of all samples, is given instead.
	Cores *float64 `json:"cores"`
	Share *float64 `json:"share,omitempty"`
	// From is "profile", or "trace" for the running time of the goroutines that start in the function.
	From string `json:"from"`
}

const (
	hotFunctions = 5
	// A function is worth listing from a fiftieth of the CPU, and from more than a stray sample or two.
	hotShare, hotCores = 0.02, 0.005
)

// hottest lists the hot functions by the profile, and by the trace too where the profile cannot be trusted.
func hottest(e *evidence.Evidence) []HotFunction {
	hot := []HotFunction{}
	add := func(sites []*stacks.Site, total float64, from string) {
		for _, s := range sites[:min(len(sites), hotFunctions)] {
			if s.Weight >= hotShare*total && s.Weight >= hotCores {
				hot = append(hot, HotFunction{Location: findings.At(s.At), Cores: &s.Weight, From: from})
			}
		}
	}
	sites := functionsIn(e, facts.Samples.Of(e.Facts))
	if add(sites, e.CPU.Cores(), "profile"); len(hot) == 0 {
		add(sites, e.CPU.Cores()/4, "profile") // a flat profile, such as a compiler's, has a top too
	}
	if used := e.CPU.Used; used != nil && errors.Is(used.Unusable, cputime.ErrUntimed) {
		samples, total := e.SamplesOf(used), 0.0
		for _, s := range samples {
			total += s.Cores
		}
		for i, s := range functionsIn(e, samples) {
			if i < hotFunctions && s.Weight >= hotShare*total {
				hot = append(hot, HotFunction{Location: findings.At(s.At), Share: new(s.Weight / total), From: "profile"})
			}
		}
	}
	coverage, judged := e.CPU.Coverage(e.CPU.Used)
	poorProfile := !e.Facts.Has(facts.Samples) || judged && coverage < cputime.PoorCoverage
	if e.TraceShowsRates() && poorProfile {
		groups := map[string]*stacks.Site{}
		for _, g := range e.Trace.Groups {
			if !e.Facts.Code.IsUser(&g.Start) {
				continue
			}
			if groups[g.Start.Function] == nil {
				groups[g.Start.Function] = &stacks.Site{At: g.Start}
			}
			groups[g.Start.Function].Weight += e.Trace.Mean(g.Running)
		}
		add(slices.SortedFunc(maps.Values(groups), stacks.HeavierFirst), e.Trace.MeanBusy(), "trace")
	}
	return hot
}

// functionsIn lists the functions that samples are charged to, the heaviest first.
func functionsIn(e *evidence.Evidence, samples []facts.Sample) []*stacks.Site {
	own := e.Facts.Code.NewTally()
	for _, s := range samples {
		if s.Activity != stacks.Profiling {
			own.Add(s.Stack, s.Cores)
		}
	}
	all := append(own.Functions(), nativeFunctions(e, samples)...)
	slices.SortFunc(all, stacks.HeavierFirst)
	return all
}

// nativeFunctions charges the samples that show no Go code, as those in C often do,
// to their innermost function outside the kernel.
func nativeFunctions(e *evidence.Evidence, samples []facts.Sample) []*stacks.Site {
	functions := map[string]*stacks.Site{}
	for _, s := range samples {
		if e.Process.Foreign == "" && (s.Activity != stacks.Working || slices.ContainsFunc(s.Stack, func(f *stacks.Frame) bool { return f.Package() != "" })) {
			continue
		}
		at := stacks.Frame{Function: "(no symbol)"}
		if i := slices.IndexFunc(s.Stack, func(f *stacks.Frame) bool { return !f.Kernel }); i >= 0 && s.Stack[i].Function != "" {
			at = *s.Stack[i]
		} else if i >= 0 && s.Stack[i].Image != "" {
			at.Function = "(no symbol, in " + path.Base(s.Stack[i].Image) + ")"
		}
		if functions[at.Function] == nil {
			functions[at.Function] = &stacks.Site{At: at}
		}
		functions[at.Function].Weight += s.Cores
	}
	return slices.Collect(maps.Values(functions))
}
