// Command profile measures gowhy profile beside go tool pprof -top, on a generated CPU profile.
//
//	go run ./bench/profile
//
// Run it from the root of the checkout. It exits with 1 if the goal is missed.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const goal = 4

var (
	stacks = flag.Int("stacks", 200_000, "distinct stacks in the profile")
	runs   = flag.Int("runs", 5, "interleaved runs of each tool; the median counts")
	keep   = flag.String("o", "", "only write the profile, to this file")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal("profile: ", err)
	}
}

func run() error {
	if *keep != "" {
		return generate(*keep, *stacks)
	}
	dir, err := os.MkdirTemp("", "gowhy-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	gowhy, file := filepath.Join(dir, "gowhy"), filepath.Join(dir, "cpu.pprof")
	if out, err := exec.Command("go", "build", "-o", gowhy, "./cmd/gowhy").CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	// The tool is run directly, so that building it and the go command are not counted.
	pprof, err := exec.Command("go", "tool", "-n", "pprof").Output()
	if err != nil {
		return fmt.Errorf("finding go tool pprof: %w", err)
	}
	if err := generate(file, *stacks); err != nil {
		return err
	}
	// pprof leaves out the lightest functions, and gowhy is made to list them all.
	commands := [][]string{{strings.TrimSpace(string(pprof)), "-top", "-symbolize=none", file}, {gowhy, "profile", "--top", "0", file}}
	times := make([][]time.Duration, len(commands))
	for range max(*runs, 1) {
		for i, command := range commands {
			began := time.Now()
			if out, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
				return fmt.Errorf("%s: %w\n%.500s", command[0], err, out)
			}
			times[i] = append(times[i], time.Since(began))
		}
	}
	median := func(all []time.Duration) float64 { return slices.Sorted(slices.Values(all))[len(all)/2].Seconds() }
	theirs, ours := median(times[0]), median(times[1])
	fmt.Printf("A profile of %d stacks\n  go tool pprof -top  %.2f s\n  gowhy profile       %.2f s\n  %.1f× faster (goal %d×)\n", *stacks, theirs, ours, theirs/ours, goal)
	if theirs < goal*ours {
		return fmt.Errorf("the goal of %d× was missed", goal)
	}
	return nil
}
