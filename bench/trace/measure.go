//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"
)

type cost struct{ seconds, peakMB float64 }

func (c cost) String() string { return fmt.Sprintf("%6.2f s  %6.0f MB", c.seconds, c.peakMB) }

// medians takes the measurements in turn, several times, and returns each one's median cost.
func medians(runs int, measurements ...func() (cost, error)) ([]cost, error) {
	seconds, peaks := make([][]float64, len(measurements)), make([][]float64, len(measurements))
	for range max(runs, 1) {
		for i, measure := range measurements {
			c, err := measure()
			if err != nil {
				return nil, err
			}
			seconds[i], peaks[i] = append(seconds[i], c.seconds), append(peaks[i], c.peakMB)
		}
	}
	costs := make([]cost, len(measurements))
	for i := range costs {
		slices.Sort(seconds[i])
		slices.Sort(peaks[i])
		costs[i] = cost{seconds[i][len(seconds[i])/2], peaks[i][len(peaks[i])/2]}
	}
	return costs, nil
}

// command returns the measurement of a command, with its output discarded.
func command(args ...string) func() (cost, error) {
	return func() (cost, error) {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Stderr = os.Stderr
		began := time.Now()
		if err := cmd.Run(); err != nil {
			return cost{}, fmt.Errorf("%s: %w", filepath.Base(args[0]), err)
		}
		return cost{time.Since(began).Seconds(), peakMB(cmd)}, nil
	}
}

// peakMB is of a command that has ended. It cannot be below this
// program's own few megabytes, which the child inherits at its start.
func peakMB(cmd *exec.Cmd) float64 {
	peak := float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS != "darwin" { // which alone counts bytes
		peak *= 1024
	}
	return peak / 1e6
}
