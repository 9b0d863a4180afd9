package evidence

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/gowhy/gowhy/internal/analyze/cputime"
	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/diagnose/facts"
)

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

	Threads int `json:"-"`

	transfers *facts.IO
}

// perSecond returns the rate of a counter, or nil if it is unknown or ran backwards.
func perSecond[T uint64 | float64](first, last *T, seconds float64) *float64 {
	if first == nil || last == nil || *last < *first || seconds <= 0 {
		return nil
	}
	return new(float64(*last-*first) / seconds)
}

func newKernel(readings []capture.Reading, clock *cputime.Clock) (k Kernel) {
	if len(readings) > 1 {
		k.Threads = readings[len(readings)-1].Threads
	}
	if clock == nil {
		return k
	}
	first, last, wall := clock.First, clock.Last, clock.Seconds
	if system := perSecond(first.SystemSeconds, last.SystemSeconds, wall); system != nil {
		k.SystemCores = new(min(*system, clock.Cores))
		k.UserCores = new(clock.Cores - *k.SystemCores)
	}
	k.Waiting = perSecond(first.QueueSeconds, last.QueueSeconds, wall)
	if a, b := first.Switches, last.Switches; a != nil && b != nil {
		k.Voluntary = perSecond(&a.Voluntary, &b.Voluntary, wall)
		k.Involuntary = perSecond(&a.Involuntary, &b.Involuntary, wall)
	}
	if a, b := first.Throttling, last.Throttling; a != nil && b != nil && b.Periods >= a.Periods {
		k.Throttled = perSecond(&a.Throttled, &b.Throttled, float64(max(b.Periods-a.Periods, 1)))
		k.ThrottledSeconds = perSecond(&a.Seconds, &b.Seconds, 1)
	}
	transfer := func(n0, n1, bytes0, bytes1 uint64) facts.Transfer {
		if n1 <= n0 || bytes1 < bytes0 {
			return facts.Transfer{}
		}
		return facts.Transfer{PerSecond: float64(n1-n0) / wall, MeanBytes: float64(bytes1-bytes0) / float64(n1-n0)}
	}
	if a, b := first.IO, last.IO; a != nil && b != nil {
		k.transfers = &facts.IO{Reads: transfer(a.Reads, b.Reads, a.ReadBytes, b.ReadBytes), Writes: transfer(a.Writes, b.Writes, a.WriteBytes, b.WriteBytes)}
	}
	return k
}

func (e *Evidence) supply() (s facts.CPUSupply, err error) {
	k, in := e.Kernel, e.in
	readOnce := len(in.readings) == 1 && in.readings[0].QueueSeconds != nil
	switch {
	case readOnce || e.CPU.Clock != nil && e.CPU.Clock.Seconds < minSupplySpan && (k.Throttled != nil || k.Waiting != nil):
		return s, errTooShort
	case k.Throttled != nil || k.Waiting != nil:
	case !in.capture.Live && e.Process.PID != 0: // the past of a known process: a flight recorder's snapshot
		return s, errors.New(in.status[capture.ClockSource].Reason)
	default:
		return s, errors.New("the kernel's counters are seen only on the process's own machine, or through the agent")
	}
	zero := new(float64)
	s.Waiting = *cmp.Or(k.Waiting, zero)
	s.Throttled = *cmp.Or(k.Throttled, zero)
	s.Held = time.Duration(*cmp.Or(k.ThrottledSeconds, zero) * float64(time.Second))
	return s, nil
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
