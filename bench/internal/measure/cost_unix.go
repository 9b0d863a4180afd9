//go:build unix

package measure

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

// A Cost is the wall time and peak memory of one run.
type Cost struct{ Seconds, PeakMB float64 }

func (c Cost) String() string { return fmt.Sprintf("%6.2f s  %6.0f MB", c.Seconds, c.PeakMB) }

// Medians takes the measurements in turn, several times, and returns each one's median cost.
func Medians(runs int, measurements ...func() (Cost, error)) ([]Cost, error) {
	seconds, peaks := make([][]float64, len(measurements)), make([][]float64, len(measurements))
	for range max(runs, 1) {
		for i, measure := range measurements {
			c, err := measure()
			if err != nil {
				return nil, err
			}
			seconds[i], peaks[i] = append(seconds[i], c.Seconds), append(peaks[i], c.PeakMB)
		}
	}
	costs := make([]Cost, len(measurements))
	for i := range costs {
		costs[i] = Cost{Median(seconds[i]), Median(peaks[i])}
	}
	return costs, nil
}

// Command returns the measurement of a command, with its output discarded.
func Command(args ...string) func() (Cost, error) {
	return func() (Cost, error) {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Stderr = os.Stderr
		began := time.Now()
		if err := cmd.Run(); err != nil {
			return Cost{}, fmt.Errorf("%s: %w", filepath.Base(args[0]), err)
		}
		return Cost{time.Since(began).Seconds(), PeakMB(cmd)}, nil
	}
}

// PeakMB is of a command that has ended. It cannot be below this
// program's own few megabytes, which the child inherits at its start.
func PeakMB(cmd *exec.Cmd) float64 {
	peak := float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS != "darwin" { // which alone counts bytes
		peak *= 1024
	}
	return peak / 1e6
}
