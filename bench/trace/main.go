//go:build unix

// Command trace measures gowhy diagnose beside go tool trace, on traces from gentrace.
//
//	go run ./bench/trace
//
// Run it from the root of the checkout. It needs 4 GB of memory, for the standard tool,
// and exits with 1 if a goal is missed.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// The goals.
const (
	timeRatio, memoryRatio = 6, 25
	largeMemoryMB          = 300
)

var (
	smallMB = flag.Int("mb", 30, "size of the trace that both tools read")
	largeMB = flag.Int("large", 300, "size of the trace that only gowhy reads; 0 for none")
	runs    = flag.Int("runs", 3, "interleaved runs of each tool; the median counts")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	met, err := run()
	if err != nil {
		log.Fatal("trace: ", err)
	}
	if !met {
		log.Fatal("trace: a goal was missed")
	}
}

func run() (met bool, err error) {
	dir, err := os.MkdirTemp("", "gowhy-bench-")
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(dir)
	if out, err := exec.Command("go", "build", "-trimpath", "-o", dir, "./cmd/gowhy", "./bench/gentrace").CombinedOutput(); err != nil {
		return false, fmt.Errorf("%w\n%s", err, out)
	}
	// The tool is run directly, so that building it and the go command are not counted.
	tool, err := exec.Command("go", "tool", "-n", "trace").Output()
	if err != nil {
		return false, fmt.Errorf("finding go tool trace: %w", err)
	}
	file := filepath.Join(dir, "trace.out")
	generate := func(mb int) error {
		if _, err := measure(filepath.Join(dir, "gentrace"), "-mb", strconv.Itoa(mb), "-o", file); err != nil {
			return err
		}
		info, err := os.Stat(file)
		if err == nil {
			fmt.Printf("A trace of %.0f MB\n", float64(info.Size())/1e6)
		}
		return err
	}
	ours := []string{filepath.Join(dir, "gowhy"), "diagnose", file}
	theirs := []string{strings.TrimSpace(string(tool)), "-pprof=sched", file}

	if err := generate(*smallMB); err != nil {
		return false, err
	}
	costs, err := medians(theirs, ours)
	if err != nil {
		return false, err
	}
	peer, own := costs[0], costs[1]
	faster, smaller := peer.seconds/own.seconds, peer.peakMB/own.peakMB
	fmt.Printf("  go tool trace -pprof=sched  %s\n  gowhy diagnose              %s\n", peer, own)
	fmt.Printf("  %.1f× less time (goal %d×), %.1f× less memory (goal %d×)\n", faster, timeRatio, smaller, memoryRatio)
	met = faster >= timeRatio && smaller >= memoryRatio
	if *largeMB == 0 {
		return met, nil
	}

	if err := generate(*largeMB); err != nil {
		return false, err
	}
	large, err := measure(ours...)
	if err != nil {
		return false, err
	}
	fmt.Printf("  gowhy diagnose              %s (goal: under %d MB)\n", large, largeMemoryMB)
	return met && large.peakMB < largeMemoryMB, nil
}

type cost struct{ seconds, peakMB float64 }

func (c cost) String() string { return fmt.Sprintf("%6.2f s  %6.0f MB", c.seconds, c.peakMB) }

// medians runs the commands in turn, several times, and returns each one's median cost.
func medians(commands ...[]string) ([]cost, error) {
	seconds, peaks := make([][]float64, len(commands)), make([][]float64, len(commands))
	for range max(*runs, 1) {
		for i, command := range commands {
			c, err := measure(command...)
			if err != nil {
				return nil, err
			}
			seconds[i], peaks[i] = append(seconds[i], c.seconds), append(peaks[i], c.peakMB)
		}
	}
	costs := make([]cost, len(commands))
	for i := range commands {
		slices.Sort(seconds[i])
		slices.Sort(peaks[i])
		costs[i] = cost{seconds[i][len(seconds[i])/2], peaks[i][len(peaks[i])/2]}
	}
	return costs, nil
}

// measure runs a command with its output discarded. The peak cannot be
// below this program's own few megabytes, which the child inherits at its start.
func measure(command ...string) (cost, error) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stderr = os.Stderr
	began := time.Now()
	if err := cmd.Run(); err != nil {
		return cost{}, fmt.Errorf("%s: %w", filepath.Base(command[0]), err)
	}
	peak := float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS != "darwin" { // which alone counts bytes
		peak *= 1024
	}
	return cost{time.Since(began).Seconds(), peak / 1e6}, nil
}
