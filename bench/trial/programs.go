package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gowhy/gowhy/bench/internal/measure"
	"github.com/gowhy/gowhy/internal/demo"
	"github.com/gowhy/gowhy/internal/diagnose/rules"
)

const (
	standaloneDir = "bench/trial/testdata"
	// settle is how long a standalone program may take to reach its steady state.
	settle = 2 * time.Second
)

// A program is a sick program, a fixed twin or a control.
type program struct {
	name   string // demo.timer-churn, timer-churn-a.fixed
	folder string // under standaloneDir; empty for a demo
	demo   string
	fixed  bool
	faults []fault // in the order in which they should be found; none for a healthy program
}

// A fault is what a finding should say.
type fault struct {
	rule  string
	lines []string // file:line of each place that it may name; empty if the rule names none
}

func listPrograms(pattern *regexp.Regexp) ([]program, error) {
	var programs []program
	add := func(p program) {
		twin := program{name: p.name + ".fixed", folder: p.folder, demo: p.demo, fixed: true}
		if pattern.MatchString(p.name) {
			programs = append(programs, p)
		}
		if p.faults != nil && pattern.MatchString(twin.name) {
			programs = append(programs, twin)
		}
	}
	for _, c := range demo.Cases {
		p := program{name: "demo." + c.Name, demo: c.Name}
		if c.Sick {
			p.faults = []fault{{c.Name, c.FaultLines()}}
		}
		add(p)
	}
	folders, err := os.ReadDir(standaloneDir)
	if err != nil {
		return nil, fmt.Errorf("run this from the root of the checkout: %w", err)
	}
	for _, f := range folders {
		p := program{name: f.Name(), folder: f.Name()}
		if p.name == "host" {
			continue
		}
		if p.faults, err = markedFaults(p.folder); err != nil {
			return nil, err
		}
		add(p)
	}
	return programs, nil
}

// markedFaults reads a standalone program's marks: "// want RULE" in a folder RULE-x, or "// want 1 RULE" and so on in several-x.
func markedFaults(folder string) (faults []fault, err error) {
	dir, kind := filepath.Join(standaloneDir, folder), folder[:max(strings.LastIndex(folder, "-"), 0)]
	switch {
	case strings.HasPrefix(folder, "healthy-"):
		return nil, nil
	case kind != "several":
		lines, err := markedLines(dir, "// want "+kind)
		return []fault{{kind, lines}}, err
	}
	for place := 1; place == len(faults)+1; place++ {
		for _, rule := range rules.All {
			lines, err := markedLines(dir, fmt.Sprintf("// want %d %s", place, rule.Name))
			if err != nil {
				return nil, err
			}
			if len(lines) > 0 {
				faults = append(faults, fault{rule.Name, lines})
			}
		}
	}
	return faults, nil
}

func markedLines(dir, mark string) ([]string, error) {
	files, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}
	var lines []string
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		lines = append(lines, demo.MarkedLines(filepath.Base(file), text, mark)...)
	}
	return lines, nil
}

func (b bench) buildPrograms(programs []program) error {
	var args []string
	if b.route == byPid {
		args = []string{"-tags", "nopprof", "-buildmode", "pie", "-ldflags", "-s -w"}
	}
	for _, p := range programs {
		pkg := "./" + standaloneDir + "/" + p.folder
		if p.folder == "" {
			pkg = "./bench/trial/bare"
		}
		if !slices.Contains(args, pkg) {
			args = append(args, pkg)
		}
	}
	return measure.Build(b.work+string(filepath.Separator), args...)
}

// record starts the program and captures it, as a user would.
func (b bench) record(p program, file string, flags ...string) error {
	cmd := exec.Command(filepath.Join(b.work, "bare"), "-fixed="+strconv.FormatBool(p.fixed), p.demo)
	if p.folder != "" {
		cmd = exec.Command(filepath.Join(b.work, p.folder), "-for", "90s")
		if p.fixed {
			cmd.Args = append(cmd.Args, "-fixed")
		}
	}
	cmd.Env = append(os.Environ(), "TMPDIR="+b.work)
	child, err := demo.Start(context.Background(), cmd)
	if err != nil {
		return err
	}
	defer child.Stop()
	if p.folder != "" {
		defer func() { _ = cmd.Process.Signal(syscall.SIGTERM) }()
		time.Sleep(settle)
	}
	target := map[string][]string{byURL: {child.Address, "--pprof-only"}, byPid: {strconv.Itoa(child.PID())}, byBoth: {child.Address}}[b.route]
	if out, err := exec.Command(b.gowhy, slices.Concat([]string{"capture", "-o", file}, target, flags)...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}
