//go:build unix

// Command diagnose measures how long gowhy diagnose takes to analyse a capture, and how that grows with the number of stacks.
//
//	go run ./bench/diagnose               a new 10 s capture of each real server, by URL and by pid
//	go run ./bench/diagnose FILE...       these captures
//	go run ./bench/diagnose -o FILE       only write a generated profile
//
// Run it from the root of the checkout. New captures come from bench/trial, and need what that needs.
// It exits with 1 if a goal is missed.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gowhy/gowhy/bench/internal/measure"
	"github.com/gowhy/gowhy/internal/capture"
)

const (
	// goalSeconds is the longest that the analysis of a 10 s capture may take.
	goalSeconds = 1.0
	// With scale times the stacks, it may take goalRatio times as long.
	scale, goalRatio = 10, 12
)

var (
	stacks = flag.Int("stacks", 5000, "distinct stacks in the smaller profile")
	runs   = flag.Int("runs", 5, "interleaved runs of each command; the median counts")
	keep   = flag.String("o", "", "only write a profile of -stacks stacks, to this file")
)

func main() { measure.Main("diagnose", run) }

// A bench is the two tools, and a folder for their input.
type bench struct{ dir, gowhy, pprof string }

func run(dir string) (err error) {
	if *stacks < 1 {
		return errors.New("-stacks must be at least 1")
	}
	if *keep != "" {
		return generate(*keep, *stacks)
	}
	b := bench{dir: dir, gowhy: filepath.Join(dir, "gowhy")}
	if err := measure.Build(b.gowhy, "./cmd/gowhy"); err != nil {
		return err
	}
	if b.pprof, err = measure.GoTool("pprof"); err != nil {
		return err
	}
	files := flag.Args()
	if len(files) == 0 {
		if files, err = b.captureServers(); err != nil {
			return err
		}
	}
	return errors.Join(b.timeCaptures(files), b.timeGrowth())
}

func (b bench) captureServers() ([]string, error) {
	dir := filepath.Join(b.dir, "captures")
	// The trial also fails on a wrong diagnosis, which is no reason not to time it.
	out, trialErr := exec.Command("go", "run", "./bench/trial", "-suite", "server", "-gowhy", b.gowhy, "-keep", dir).CombinedOutput()
	files, err := filepath.Glob(filepath.Join(dir, "*", "*.gowhy"))
	if err == nil && len(files) == 0 {
		err = errors.Join(fmt.Errorf("the trial made no captures; name some as arguments:\n%s", out), trialErr)
	}
	return files, err
}

func (b bench) timeCaptures(files []string) error {
	fmt.Printf("%-32s %8s  %-19s  %s\n", "capture", "size", "gowhy diagnose", "go tool pprof -top, of its CPU profile alone")
	var slow []string
	for _, file := range files {
		profile := filepath.Join(b.dir, "cpu.pprof")
		size, err := extractProfile(file, profile)
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		costs, err := measure.Medians(*runs, b.diagnose(file), b.top(profile))
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		name, _, _ := strings.Cut(filepath.Base(file), "@")
		name = filepath.Join(filepath.Base(filepath.Dir(file)), name)
		fmt.Printf("%-32s %5.1f MB  %s  %s\n", name, float64(size)/1e6, costs[0], costs[1])
		if costs[0].Seconds >= goalSeconds {
			slow = append(slow, name)
		}
	}
	if len(slow) > 0 {
		return fmt.Errorf("the goal of %g s was missed by %s", goalSeconds, strings.Join(slow, ", "))
	}
	return nil
}

func (b bench) diagnose(file string) func() (measure.Cost, error) {
	return measure.Command(b.gowhy, "diagnose", file)
}

func (b bench) top(profile string) func() (measure.Cost, error) {
	return measure.Command(b.pprof, "-top", "-symbolize=none", profile)
}

// extractProfile copies a capture's CPU profile to a file: Go's own, or else that of perf events. It returns the capture's size.
func extractProfile(from, to string) (size int64, err error) {
	file, err := os.Open(from)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	c, err := capture.Read(io.NewSectionReader(file, 0, info.Size()))
	if err != nil {
		return 0, err
	}
	defer c.Close()
	parts := slices.Concat(c.Of(capture.CPU), c.Of(capture.Perf))
	if len(parts) == 0 {
		return 0, errors.New("it has no CPU profile")
	}
	part, err := parts[0].Data()
	if err != nil {
		return 0, err
	}
	data, err := io.ReadAll(part)
	if err != nil {
		return 0, err
	}
	return info.Size(), os.WriteFile(to, data, 0o600)
}

func (b bench) timeGrowth() error {
	sizes := []int{*stacks, scale * *stacks}
	var measurements []func() (measure.Cost, error)
	for _, n := range sizes {
		file := filepath.Join(b.dir, fmt.Sprintf("%d.pprof", n))
		// A child inherits its parent's peak memory, so the profile is made in a process of its own.
		if err := exec.Command(os.Args[0], "-o", file, "-stacks", fmt.Sprint(n)).Run(); err != nil {
			return fmt.Errorf("generating %d stacks: %w", n, err)
		}
		measurements = append(measurements, b.diagnose(file), b.top(file))
	}
	costs, err := measure.Medians(*runs, measurements...)
	if err != nil {
		return err
	}
	fmt.Println()
	for i, n := range sizes {
		fmt.Printf("%-41s  %s  %s\n", fmt.Sprintf("a generated profile of %d stacks", n), costs[2*i], costs[2*i+1])
	}
	ratio := costs[2].Seconds / costs[0].Seconds
	fmt.Printf("%d× the stacks take %.1f× as long (goal %d×); pprof takes %.1f×\n", scale, ratio, goalRatio, costs[3].Seconds/costs[1].Seconds)
	if ratio > goalRatio {
		return fmt.Errorf("the goal of %d× was missed", goalRatio)
	}
	return nil
}
