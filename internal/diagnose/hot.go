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
	Cores float64 `json:"cores"`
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
				hot = append(hot, HotFunction{At(s.At), s.Weight, from})
			}
		}
	}
	profiled := append(e.CPUWhere(func(s CPUSample) bool { return s.Activity != stacks.Profiling }).Functions(), nativeFunctions(e)...)
	slices.SortFunc(profiled, heavierFirst)
	add(profiled, e.CPU.Cores, "profile")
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

// nativeFunctions charges the samples that show no Go code, as those in C often do,
// to their innermost function outside the kernel.
func nativeFunctions(e *Evidence) []*Site {
	functions := map[string]*Site{}
	for _, s := range e.CPU.Samples {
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
