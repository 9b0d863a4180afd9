package main

import (
	"slices"
	"strings"

	"github.com/gowhy/gowhy/internal/capture"
)

// A verdict is how the diagnosis of one capture of the rules suite fared.
type verdict struct {
	first, line bool     // of a sick program: its rules come first and in order, the first above low; and at marked lines
	excused     bool     // the line is missing, and the finding says which evidence would give it
	alarms      []string // of a healthy one: the rules that fired above low
	miss        string   // what went wrong; empty for a pass
}

// judgeRules judges the report of a program in the rules suite.
func judgeRules(p program, route string, r report) (v verdict) {
	if route == byPid && !slices.ContainsFunc(r.Sources, func(s capture.Source) bool { return s.Name == string(capture.Heap) && s.Status == capture.Empty }) {
		return verdict{miss: "heap profiling was not seen to be off"}
	}
	var seen []string
	for _, f := range r.Findings {
		seen = append(seen, f.String())
		if len(p.faults) == 0 && f.aboveLow() {
			v.alarms = append(v.alarms, f.Rule)
		}
	}
	v.first, v.line = true, true
	for i, want := range p.faults {
		if i >= len(r.Findings) || r.Findings[i].Rule != want.rule || i == 0 && !r.Findings[i].aboveLow() {
			v.first, v.line, v.excused = false, false, false
			break
		}
		if f := r.Findings[i]; len(want.lines) > 0 && !slices.Contains(want.lines, f.Location.String()) {
			v.line = false
			v.excused = route == byPid && f.Location.Line == 0 && strings.Contains(strings.Join(f.Evidence, " "), "The line is unknown")
		}
	}
	if v.alarms != nil || !v.line && !v.excused {
		v.miss = "[" + strings.Join(seen, ", ") + "]"
	}
	return v
}
