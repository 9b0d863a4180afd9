package rules

import (
	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/units"
)

var sliceGrowth = diagnose.Rule{
	Name:     "slice-growth",
	Finds:    "CPU spent regrowing slices",
	PointsAt: "the `append`",
	Doc: `An append that finds no room allocates a larger array, copies the old one and leaves it as garbage.
The rule charges each function with its time under ` + "`growslice`" + `, and with the GC's time in proportion to the bytes
that this regrowth allocates. A growing ` + "`bytes.Buffer` or `strings.Builder`" + ` counts too. It fires from a fifth of
the CPU, and is advice from a tenth. A copy made with one append regrows nothing, and is left to gc-pressure.`,
	Needs: diagnose.CPUStacks,
	Wants: diagnose.FullCPU,
	Check: checkSliceGrowth,
}

const (
	// Ordinary code spends up to a tenth of its CPU on appends; a fifth in one function is a fault.
	growthAdviceShare, growthShare = 0.10, 0.20
	// mostly is the part of a function's allocation that must be regrowth for regrowth to be the cause.
	mostly = 0.5
	// sizeSamples is how many heap samples must agree on one size to show that a slice does not regrow.
	sizeSamples = 20
)

func regrows(e *diagnose.Evidence, s diagnose.CPUSample) bool {
	library := e.Code.Library(s.Stack)
	return s.Activity == stacks.Allocating && library.Under("runtime.growslice", "bytes.growSlice", "bytes.makeSlice") &&
		!library.Under("slices.Clone", "bytes.Clone", "slices.Concat")
}

// oneSize reports whether the heap profile shows a line allocating arrays of a single size.
func oneSize(e *diagnose.Evidence, line stacks.Frame) bool {
	sizes, bytes := map[int64]bool{}, 0.0
	for _, s := range e.Heap.Recent {
		if i := e.Code.UserIndex(s.Stack); i >= 0 && s.Stack[i].Site() == line.Site() {
			sizes[s.ObjectSize] = true
			bytes += s.Bytes
		}
	}
	return len(sizes) == 1 && !sizes[0] && bytes >= sizeSamples*e.Heap.SampleBytes
}

func checkSliceGrowth(e *diagnose.Evidence) (found []diagnose.Finding) {
	growth := e.CPUWhere(func(s diagnose.CPUSample) bool { return regrows(e, s) })
	allocating, charge := e.CPUIn(stacks.Allocating), e.GCCharge()
	costs := e.NewTally()
	for _, line := range growth.Lines() {
		if line.Weight > 0 {
			costs.Add(line.Stack, charge.At(line.At)*line.Weight/allocating.At(line.At))
		}
	}
	for _, site := range costs.Functions() {
		share := site.Weight / e.CPU.Base()
		if share < growthAdviceShare || site.Weight < adviceCores {
			break
		}
		if site.Weight < mostly*charge.In(site.At.Function) || oneSize(e, site.At) {
			continue
		}
		f := diagnose.Finding{
			Title: "A slice is regrown and copied over and over",
			Fix:   "give it its capacity at once, with make([]T, 0, n) or slices.Grow, or keep it and reuse it with s[:0]",
		}
		if e.Code.Library(site.Stack).Under("bytes.", "strings.", "io.ReadAll") {
			f.Fix = "size the buffer first with Grow, or keep it and reuse it with Reset"
		}
		f.Locate(site)
		own := growth.In(site.At.Function)
		f.Say("Allocating larger arrays and copying to them takes %s.", units.Cores(own))
		if gc := site.Weight - own; gc >= adviceCores/2 {
			f.Say("Collecting the arrays that are left behind takes %s more.", units.Cores(gc))
		}
		if f.Charge(e, site.Weight); share < growthShare {
			f.Severity = diagnose.Low
		}
		f.Explains = func(symptom *diagnose.Finding) bool {
			return ruleIs(symptom, "idle-procs") || ruleIs(symptom, "gc-pressure") && (f.Near(symptom) || costs.Total >= mostly*charge.Total)
		}
		found = append(found, f)
	}
	return found
}
