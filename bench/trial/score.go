package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/gowhy/gowhy/internal/capture"
)

// report is the part of diagnose's JSON that is scored.
type report struct {
	Findings []struct {
		Rule, Severity string
		Evidence       []string
		Location       struct {
			File string
			Line int
		}
	}
	Sources []capture.Source
}

// noLine is the verdict on the right rule without a line, where the finding says why it has none.
const noLine = "right, and says why it has no line"

// judge returns what is wrong with the diagnosis of one capture, or "".
func (b bench) judge(p program, file string) string {
	out, err := exec.Command(b.gowhy, "diagnose", "--json", file).Output()
	var r report
	if err == nil {
		err = json.Unmarshal(out, &r)
	}
	if err != nil {
		return err.Error()
	}
	if *by == byPid && !slices.ContainsFunc(r.Sources, func(s capture.Source) bool { return s.Name == string(capture.Heap) && s.Status == capture.Empty }) {
		return "heap profiling was not seen to be off"
	}
	if len(r.Findings) == 0 {
		if p.rule == "" {
			return ""
		}
		return "no finding"
	}
	first := r.Findings[0]
	at := fmt.Sprintf("%s:%d", path.Base(first.Location.File), first.Location.Line)
	switch {
	case p.rule == "" && first.Severity == "low":
		return ""
	case first.Rule == p.rule && first.Severity != "low" && (len(p.lines) == 0 || slices.Contains(p.lines, at)):
		return ""
	case first.Rule == p.rule && first.Severity != "low" && first.Location.Line == 0 && *by == byPid &&
		slices.ContainsFunc(first.Evidence, func(s string) bool { return strings.HasPrefix(s, "The line is unknown") }):
		return noLine
	}
	return fmt.Sprintf("%s %s at %s", first.Severity, first.Rule, at)
}

// score prints a row for each program that has captures in dir, and the totals.
func (b bench) score(dir string, programs []program) (allPassed bool, err error) {
	type tally struct{ passed, lineless, runs int }
	totals, groups := map[string]*tally{}, []string(nil)
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	allPassed = true
	for _, p := range programs {
		files, err := filepath.Glob(filepath.Join(dir, p.name+"@*.gowhy"))
		if err != nil || len(files) == 0 {
			continue
		}
		var misses []string
		lineless := 0
		for _, file := range files {
			if miss := b.judge(p, file); miss == noLine {
				lineless++
			} else if miss != "" {
				_, stamp, _ := strings.Cut(filepath.Base(file), p.name)
				misses, allPassed = append(misses, miss+" ("+stamp+")"), false
			}
		}
		fmt.Fprintf(w, "%s\t%d/%d\t%s\n", p.name, len(files)-len(misses), len(files), strings.Join(misses, "; "))
		group := p.group()
		if totals[group] == nil {
			totals[group], groups = new(tally), append(groups, group)
		}
		totals[group].passed += len(files) - len(misses)
		totals[group].lineless += lineless
		totals[group].runs += len(files)
	}
	if len(groups) == 0 {
		return false, fmt.Errorf("%s has no captures of these programs", dir)
	}
	fmt.Fprintln(w)
	for _, group := range groups {
		t, remark := totals[group], ""
		if t.lineless > 0 {
			remark = fmt.Sprintf("%d of them without a line", t.lineless)
		}
		fmt.Fprintf(w, "%s\t%d/%d\t%s\n", group, t.passed, t.runs, remark)
	}
	return allPassed, w.Flush()
}

func (p program) group() string {
	origin := "standalone"
	if p.demo != "" {
		origin = "demo"
	}
	if p.rule == "" {
		return origin + ", healthy and quiet"
	}
	return origin + ", sick and found"
}
