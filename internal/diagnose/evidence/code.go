package evidence

import (
	"cmp"
	"slices"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose/facts"
)

func (e *Evidence) provideCode() {
	compiled := map[string][]stacks.Loop{} // by function, the innermost first
	if e.in.machine != nil {
		for _, l := range e.in.machine.Loops {
			last := slices.Max(append(slices.Clip(l.Lines), l.Line))
			name := stacks.ElideTypes(l.Function)
			compiled[name] = append(compiled[name], stacks.Loop{Lines: stacks.Lines{First: l.Line, Last: last}, Empty: l.Empty})
		}
	}
	for _, loops := range compiled {
		slices.SortFunc(loops, func(a, b stacks.Loop) int { return cmp.Compare(a.Last-a.First, b.Last-b.First) })
	}
	facts.Loops.Put(e.Facts, func(f stacks.Frame) ([]stacks.Loop, bool) {
		if loops, known := e.Source.Loops(f); known {
			return loops, true
		}
		loops := slices.DeleteFunc(slices.Clone(compiled[f.Function]), func(l stacks.Loop) bool { return !l.Has(f.Line) })
		return loops, e.in.machine != nil
	})
}

// tickerCalls lists the calls that make tickers: all of the binary's, or else those in the source files that goroutines are seen in.
func (e *Evidence) tickerCalls() (calls []stacks.TickerCall) {
	if e.in.machine != nil {
		for _, c := range e.in.machine.Tickers {
			at := stacks.Frame{Function: stacks.ElideTypes(c.Function), File: c.File, Line: c.Line}
			calls = append(calls, stacks.TickerCall{At: at, Period: c.Period, InLoop: c.InLoop, Stopped: c.Stopped})
		}
		return calls
	}
	read := map[string]bool{}
	add := func(s stacks.Stack) {
		for _, f := range s {
			if e.code.Owner(f) == stacks.Main && !read[f.File] {
				read[f.File] = true
				calls = append(calls, e.Source.TickerCalls(*f)...)
			}
		}
	}
	for _, w := range facts.Waits.Of(e.Facts) {
		add(w.Stack)
	}
	for _, s := range facts.Samples.Of(e.Facts) {
		add(s.Stack)
	}
	return calls
}
