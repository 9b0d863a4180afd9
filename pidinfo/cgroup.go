package pidinfo

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// noMemoryLimit is below the page-rounded 2⁶³ by which cgroup v1 says "none",
// and above any machine's memory.
const noMemoryLimit = 1 << 62

// A Cgroup holds the limits on a process: the tightest among its control group
// and those above it, as far as they are mounted where the caller can see.
type Cgroup struct {
	Known Fields

	CPULimit    float64 // FieldCPULimit, in CPUs; zero if there is none
	MemoryLimit uint64  // FieldMemoryLimit, in bytes; zero if there is none

	// FieldThrottling, since the group that sets CPULimit was made: the periods
	// in which it wanted to run, those in which it used up its quota, and the
	// time it then waited, summed over CPUs. All zero if there is no limit.
	Periods, ThrottledPeriods uint64
	ThrottledTime             time.Duration

	// Warnings says why the figures missing from Known are.
	Warnings []error
}

// ReadCgroup reads the limits on a process, under cgroup v1, v2 or a mix. It
// fails only if the process cannot be read. root is as in [Options].
func ReadCgroup(root string, pid int) (Cgroup, error) {
	dir, err := openProcDir(root)
	if err != nil {
		return Cgroup{}, err
	}
	defer dir.close()
	if err := checkProcess(dir, pid); err != nil {
		return Cgroup{}, err
	}
	var c Cgroup
	groups, err := os.ReadFile(filepath.Join(dir.root, fmt.Sprint(pid), "cgroup"))
	if !c.check(0, "cgroup", err) {
		return c, nil
	}
	// Our own mounts, since those are the ones that we can open.
	mounts, err := os.ReadFile(filepath.Join(dir.root, "self", "mountinfo"))
	if !c.check(0, "cgroup", err) {
		return c, nil
	}

	cpu, err := locateCgroup(string(groups), string(mounts), "cpu")
	var limiter string
	if err == nil {
		limiter, err = c.readCPULimit(cpu)
	}
	if c.check(FieldCPULimit, "CPU limit", err) {
		c.check(FieldThrottling, "CPU throttling", c.readThrottling(limiter))
	}
	memory, err := locateCgroup(string(groups), string(mounts), "memory")
	if err == nil {
		err = c.readMemoryLimit(memory)
	}
	c.check(FieldMemoryLimit, "memory limit", err)
	return c, nil
}

// check marks a figure as known, or keeps the reason why it is not.
func (c *Cgroup) check(field Fields, what string, err error) bool {
	if err != nil {
		c.Warnings = append(c.Warnings, fmt.Errorf("%s unknown: %w", what, err))
		return false
	}
	c.Known |= field
	return true
}

// readCPULimit returns the folder of the group that sets the limit, if any.
func (c *Cgroup) readCPULimit(g cgroupPath) (limiter string, err error) {
	var tightest float64
	for _, dir := range g.dirs {
		files := []string{"cpu.max"}
		if g.v1 {
			files = []string{"cpu.cfs_quota_us", "cpu.cfs_period_us"}
		}
		limit, err := readLimit(dir, files...)
		if err != nil {
			return "", err
		}
		if limit == nil {
			continue
		}
		if len(limit) != 2 || limit[1] == 0 {
			return "", fmt.Errorf("%s: %w", filepath.Join(dir, files[0]), errMalformed)
		}
		if cpus := float64(limit[0]) / float64(limit[1]); limiter == "" || cpus < tightest {
			tightest, limiter = cpus, dir
		}
	}
	c.CPULimit = tightest
	return limiter, nil
}

func (c *Cgroup) readMemoryLimit(g cgroupPath) error {
	file := "memory.max"
	if g.v1 {
		file = "memory.limit_in_bytes"
	}
	tightest := uint64(noMemoryLimit)
	for _, dir := range g.dirs {
		limit, err := readLimit(dir, file)
		if err != nil {
			return err
		}
		if limit != nil {
			tightest = min(tightest, limit[0])
		}
	}
	if tightest < noMemoryLimit {
		c.MemoryLimit = max(tightest, 1)
	}
	return nil
}

// readLimit returns the numbers in files, or nil if they set no limit. A group
// whose controller is off has no such files, and neither has the root.
func readLimit(dir string, files ...string) (numbers []uint64, err error) {
	for _, file := range files {
		file = filepath.Join(dir, file)
		text, err := os.ReadFile(file)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		var w words
		for word := range strings.FieldsSeq(string(text)) {
			if word == "max" || word == "-1" {
				return nil, nil
			}
			numbers = append(numbers, w.digits([]byte(word), math.MaxUint64))
		}
		if w.bad || numbers == nil {
			return nil, fmt.Errorf("%s: %w", file, errMalformed)
		}
	}
	return numbers, nil
}

func (c *Cgroup) readThrottling(limiter string) error {
	if limiter == "" {
		return nil
	}
	file := filepath.Join(limiter, "cpu.stat")
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	w, unit := lineOf(text, "throttled_usec "), time.Microsecond
	if w.bad {
		w, unit = lineOf(text, "throttled_time "), time.Nanosecond // v1
	}
	c.ThrottledTime = w.duration(unit)
	if w.bad || !lookup(text, "nr_periods ", &c.Periods) || !lookup(text, "nr_throttled ", &c.ThrottledPeriods) {
		return fmt.Errorf("%s: %w", file, errMalformed)
	}
	return nil
}
