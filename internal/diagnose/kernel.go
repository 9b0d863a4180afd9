package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/units"
)

// impossibleCoverage is more than sampling error can add. The clock is then another process's.
const impossibleCoverage = 1.5

// minSupplySpan, in seconds, covers several periods of a quota and many turns of a neighbour.
const minSupplySpan = 0.9

// Kernel is what the kernel counted while the CPU was profiled. A figure that is unknown is nil.
type Kernel struct {
	UserCores   *float64 `json:"user_cores"`
	SystemCores *float64 `json:"system_cores"`
	// Waiting is the mean number of threads that were runnable without a CPU.
	Waiting *float64 `json:"run_queue_threads"`
	// Voluntary and Involuntary are context switches a second.
	Voluntary   *float64 `json:"voluntary_switches_per_second"`
	Involuntary *float64 `json:"involuntary_switches_per_second"`
	// Throttled is the share of its periods in which the cgroup ran out of quota, and ThrottledSeconds the time that it then waited.
	Throttled        *float64 `json:"throttled_share"`
	ThrottledSeconds *float64 `json:"throttled_seconds"`

	Threads       int   `json:"-"`
	Reads, Writes Calls `json:"-"`

	countsIO bool
}

// Calls describes the read or the write system calls of the whole process. It is zero if unknown.
type Calls struct{ PerSecond, MeanBytes float64 }

// perSecond returns the rate of a counter, or nil if it is unknown or ran backwards.
func perSecond[T uint64 | float64](first, last *T, seconds float64) *float64 {
	if first == nil || last == nil || *last < *first || seconds <= 0 {
		return nil
	}
	return new(float64(*last-*first) / seconds)
}

// readClock finds the process's real CPU rate over the windows that were profiled.
// It is a rate because a request starts before its profile and ends after it.
func (e *Evidence) readClock(in *inputs) {
	c, readings := &e.CPU, in.readings
	if len(readings) < 2 {
		return
	}
	first, last := readings[0], readings[len(readings)-1]
	e.Kernel.Threads = last.Threads
	if profiles := in.profiles[capture.CPU]; len(profiles) > 0 {
		var ok bool
		if first, last, ok = bracket(readings, profiles[0].part.Start, profiles[len(profiles)-1].part.End); !ok {
			in.set(capture.ClockSource, capture.Partial, "it was not read on both sides of the CPU profile")
			return
		}
	}
	wall, used := last.Time.Sub(first.Time).Seconds(), last.CPUSeconds-first.CPUSeconds
	if wall <= 0 || used < 0 {
		return
	}
	if a := c.Account(capture.CPU); a != nil && a.Seconds > impossibleCoverage*used+judgedSeconds {
		in.set(capture.ClockSource, capture.Failed, fmt.Sprintf("it shows %s of CPU where the profile shows %s, so it is another process's, such as a proxy's",
			units.Seconds(used), units.Seconds(a.Seconds)))
		return
	}
	c.Clock, c.Cores, c.clockWindow = true, used/wall, wall
	e.Kernel.between(first, last, wall)
	if system := e.Kernel.SystemCores; system != nil {
		*system = min(*system, c.Cores)
		e.Kernel.UserCores = new(c.Cores - *system)
	}
}

func (k *Kernel) between(first, last capture.Reading, wall float64) {
	k.SystemCores, k.Waiting = perSecond(first.SystemSeconds, last.SystemSeconds, wall), perSecond(first.QueueSeconds, last.QueueSeconds, wall)
	if a, b := first.Switches, last.Switches; a != nil && b != nil {
		k.Voluntary, k.Involuntary = perSecond(&a.Voluntary, &b.Voluntary, wall), perSecond(&a.Involuntary, &b.Involuntary, wall)
	}
	if a, b := first.Throttling, last.Throttling; a != nil && b != nil && b.Periods >= a.Periods {
		k.Throttled, k.ThrottledSeconds = perSecond(&a.Throttled, &b.Throttled, float64(max(b.Periods-a.Periods, 1))), perSecond(&a.Seconds, &b.Seconds, 1)
	}
	calls := func(n0, n1, bytes0, bytes1 uint64) Calls {
		if n1 <= n0 || bytes1 < bytes0 {
			return Calls{}
		}
		return Calls{float64(n1-n0) / wall, float64(bytes1-bytes0) / float64(n1-n0)}
	}
	if a, b := first.IO, last.IO; a != nil && b != nil {
		k.Reads, k.Writes, k.countsIO = calls(a.Reads, b.Reads, a.ReadBytes, b.ReadBytes), calls(a.Writes, b.Writes, a.WriteBytes, b.WriteBytes), true
	}
}

// bracket returns the last reading up to start and the first from end on.
func bracket(readings []capture.Reading, start, end time.Time) (first, last capture.Reading, ok bool) {
	for _, r := range readings {
		if !r.Time.After(start) {
			first, ok = r, true
		}
		if !r.Time.Before(end) {
			return first, r, ok
		}
	}
	return first, last, false
}

// SyscallCounts is the process's system calls by name, the most frequent first.
type SyscallCounts []SyscallCount

// A SyscallCount is the calls of one name.
type SyscallCount struct {
	Name      string  `json:"name"`
	Count     uint64  `json:"count"`
	PerSecond float64 `json:"per_second"`
}

func readSyscalls(part *capture.Part) (SyscallCounts, error) {
	var counts map[string]uint64
	if err := part.DecodeJSON(&counts); err != nil {
		return nil, err
	}
	list, seconds := SyscallCounts{}, max(part.End.Sub(part.Start), time.Millisecond).Seconds()
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		list = append(list, SyscallCount{name, counts[name], float64(counts[name]) / seconds})
	}
	slices.SortStableFunc(list, func(a, b SyscallCount) int { return cmp.Compare(b.Count, a.Count) })
	return list, nil
}
