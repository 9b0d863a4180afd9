package main

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path"
	"slices"
	"strings"

	"github.com/gowhy/gowhy/internal/capture"
)

// A finding is the part of diagnose's JSON that is scored.
type finding struct {
	Rule, Severity string
	Evidence       []string
	Location       struct {
		File string
		Line int
	}
}

func (f finding) at() string {
	return fmt.Sprintf("%s:%d", path.Base(f.Location.File), f.Location.Line)
}

// A verdict is how the diagnosis of one capture fared.
type verdict struct {
	first, line bool     // of a sick program: its rules come first and in order, the first above low; and at marked lines
	excused     bool     // the line is missing, and the finding says which evidence would give it
	alarms      []string // of a healthy one: the rules that fired above low
	miss        string   // what went wrong; empty for a pass
}

func (b bench) judge(p program, file string) (v verdict) {
	var r struct {
		Findings []finding
		Sources  []capture.Source
	}
	out, err := exec.Command(b.gowhy, "diagnose", "--json", file).Output()
	if err == nil {
		err = json.Unmarshal(out, &r)
	}
	if err != nil {
		return verdict{miss: err.Error()}
	}
	if b.route == byPid && !slices.ContainsFunc(r.Sources, func(s capture.Source) bool { return s.Name == string(capture.Heap) && s.Status == capture.Empty }) {
		return verdict{miss: "heap profiling was not seen to be off"}
	}
	var seen []string
	for _, f := range r.Findings {
		if seen = append(seen, fmt.Sprintf("%s %s at %s", f.Severity, f.Rule, f.at())); len(p.faults) == 0 && f.Severity != "low" {
			v.alarms = append(v.alarms, f.Rule)
		}
	}
	v.first, v.line = true, true
	for i, want := range p.faults {
		if i >= len(r.Findings) || r.Findings[i].Rule != want.rule || i == 0 && r.Findings[i].Severity == "low" {
			v.first, v.line, v.excused = false, false, false
			break
		}
		if f := r.Findings[i]; len(want.lines) > 0 && !slices.Contains(want.lines, f.at()) {
			v.line = false
			v.excused = b.route == byPid && f.Location.Line == 0 && strings.Contains(strings.Join(f.Evidence, " "), "The line is unknown")
		}
	}
	if v.alarms != nil || !v.line && !v.excused {
		v.miss = "[" + strings.Join(seen, ", ") + "]"
	}
	return v
}
