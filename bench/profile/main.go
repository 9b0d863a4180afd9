//go:build unix

// Command profile measures gowhy profile beside go tool pprof -top, on a generated CPU profile.
//
//	go run ./bench/profile
//
// Run it from the root of the checkout. It exits with 1 if the goal is missed.
package main

import (
	"flag"
	"fmt"
	"path/filepath"

	"github.com/gowhy/gowhy/bench/internal/measure"
)

const goal = 4

var (
	stacks = flag.Int("stacks", 200_000, "distinct stacks in the profile")
	runs   = flag.Int("runs", 5, "interleaved runs of each tool; the median counts")
	keep   = flag.String("o", "", "only write the profile, to this file")
)

func main() { measure.Main("profile", run) }

func run(dir string) error {
	if *keep != "" {
		return generate(*keep, *stacks)
	}
	gowhy, file := filepath.Join(dir, "gowhy"), filepath.Join(dir, "cpu.pprof")
	if err := measure.Build(gowhy, "./cmd/gowhy"); err != nil {
		return err
	}
	pprof, err := measure.GoTool("pprof")
	if err != nil {
		return err
	}
	if err := generate(file, *stacks); err != nil {
		return err
	}
	// pprof leaves out the lightest functions, and gowhy is made to list them all.
	costs, err := measure.Medians(*runs, measure.Command(pprof, "-top", "-symbolize=none", file), measure.Command(gowhy, "profile", "--top", "0", file))
	if err != nil {
		return err
	}
	theirs, ours := costs[0].Seconds, costs[1].Seconds
	fmt.Printf("A profile of %d stacks\n  go tool pprof -top  %.2f s\n  gowhy profile       %.2f s\n  %.1f× faster (goal %d×)\n", *stacks, theirs, ours, theirs/ours, goal)
	if theirs < goal*ours {
		return fmt.Errorf("the goal of %d× was missed", goal)
	}
	return nil
}
