package diagnose

import (
	"maps"
	"path"
	"slices"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
)

// A HotFunction is a user function with the CPU that it and the standard library spend for it.
type HotFunction struct {
	Location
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
func hottest(e *Evidence) []HotFunction {
	hot := []HotFunction{}
	add := func(sites []*Site, total float64, from string) {
		for _, s := range sites[:min(len(sites), hotFunctions)] {
			if s.Weight >= hotShare*total && s.Weight >= hotCores {
				hot = append(hot, HotFunction{Location: At(s.At), Cores: &s.Weight, From: from})
			}
		}
	}
	sites := functionsIn(e, e.CPU.Samples)
	if add(sites, e.CPU.Cores, "profile"); len(hot) == 0 {
		add(sites, e.CPU.Cores/4, "profile") // a flat profile, such as a compiler's, has a top too
	}
	for _, a := range e.CPU.Accounts {
		for i, s := range functionsIn(e, a.shares) {
			if a.Used && i < hotFunctions && s.Weight >= hotShare {
				hot = append(hot, HotFunction{Location: At(s.At), Share: &s.Weight, From: "profile"})
			}
		}
	}
	if coverage, ok := e.CPU.Coverage(); e.Has(Scheduling) && (!e.Has(CPUStacks) || ok && coverage < poorCoverage) {
		groups := map[string]*Site{}
		for _, g := range e.Trace.Groups {
			if !e.Code.IsUser(&g.Start) {
				continue
			}
			if groups[g.Start.Function] == nil {
				groups[g.Start.Function] = &Site{At: g.Start}
			}
			groups[g.Start.Function].Weight += e.Trace.Mean(g.Running)
		}
		add(slices.SortedFunc(maps.Values(groups), heavierFirst), e.Trace.MeanBusy(), "trace")
	}
	return hot
}

// functionsIn lists the functions that samples are charged to, the heaviest first.
func functionsIn(e *Evidence, samples []CPUSample) []*Site {
	own := e.NewTally()
	for _, s := range samples {
		if s.Activity != stacks.Profiling {
			own.Add(s.Stack, s.Cores)
		}
	}
	all := append(own.Functions(), nativeFunctions(e, samples)...)
	slices.SortFunc(all, heavierFirst)
	return all
}

// sharesOf weighs each sample of CPU profiles by its share of them all.
func sharesOf(e *Evidence, profiles []timedProfile) (samples []CPUSample) {
	classifier, total := stacks.Classifier{Code: e.Code}, 0.0
	for _, p := range profiles {
		column := p.Column("samples", "cpu")
		for _, s := range p.Samples {
			if n := s.Value(column); n > 0 {
				samples, total = append(samples, CPUSample{s.Stack, classifier.Activity(s.Stack), n}), total+n
			}
		}
	}
	for i := range samples {
		samples[i].Cores /= total
	}
	return samples
}

// nativeFunctions charges the samples that show no Go code, as those in C often do,
// to their innermost function outside the kernel.
func nativeFunctions(e *Evidence, samples []CPUSample) []*Site {
	functions := map[string]*Site{}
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
			functions[at.Function] = &Site{At: at}
		}
		functions[at.Function].Weight += s.Cores
	}
	return slices.Collect(maps.Values(functions))
}
