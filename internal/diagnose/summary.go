package diagnose

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gowhy/gowhy/internal/analyze/exectrace"
	"github.com/gowhy/gowhy/internal/analyze/stacks"
)

// A Summary describes the process, whether or not anything is wrong with it.
type Summary struct {
	CPU        CPUSummary        `json:"cpu"`
	Hot        []HotFunction     `json:"hot_functions"`
	Goroutines GoroutineSummary  `json:"goroutines"`
	Scheduler  *SchedulerSummary `json:"scheduler"`
	GC         *GCSummary        `json:"gc"`
	Heap       *HeapSummary      `json:"heap"`
	Regions    []RegionSummary   `json:"regions"`
}

// A RegionSummary describes the program's own trace regions of one name. Partial ones
// reach beyond the trace, and are in none of the other figures.
type RegionSummary struct {
	Name    string   `json:"name"`
	Count   int64    `json:"count"`
	Partial int64    `json:"partial"`
	P50     *float64 `json:"p50_seconds"`
	P99     *float64 `json:"p99_seconds"`
}

// CPUSummary holds the profile against the kernel's clock.
type CPUSummary struct {
	ProcessSeconds  *float64 `json:"process_seconds"`
	ProfiledSeconds *float64 `json:"profiled_seconds"`
	WindowSeconds   *float64 `json:"window_seconds"`
	Cores           *float64 `json:"cores"`
	Coverage        *float64 `json:"coverage"`
	// Split divides the profiled CPU.
	Split *CPUSplit `json:"split_cores"`
}

// CPUSplit is in cores.
type CPUSplit struct {
	UserCode  float64 `json:"user_code"`
	Scheduler float64 `json:"scheduler"`
	GC        float64 `json:"gc_and_allocation"`
	Syscalls  float64 `json:"system_calls"`
	Maps      float64 `json:"maps"`
	Locks     float64 `json:"locks"`
	Channels  float64 `json:"channels"`
	Profiling float64 `json:"profiling"`
}

// A HotFunction is a user function with the CPU that it and the standard library spend for it.
type HotFunction struct {
	Location
	Cores float64 `json:"cores"`
	// From is "profile", or "trace" for the running time of the goroutines that start in the function.
	From string `json:"from"`
}

// GoroutineSummary counts goroutines and threads.
type GoroutineSummary struct {
	Alive     *int     `json:"alive"`
	PerSecond *float64 `json:"started_per_second"`
	Threads   *int     `json:"threads"`
}

// SchedulerSummary comes from the trace.
type SchedulerSummary struct {
	TraceSeconds float64 `json:"trace_seconds"`
	Procs        *int    `json:"gomaxprocs"`
	BusyMean     float64 `json:"procs_busy_mean"`
	BusyP99      int     `json:"procs_busy_p99"`
	WaitP50      float64 `json:"wait_p50_seconds"`
	WaitP99      float64 `json:"wait_p99_seconds"`
}

// GCSummary comes from the trace.
type GCSummary struct {
	Cycles         int     `json:"cycles"`
	PauseTotal     float64 `json:"pause_total_seconds"`
	PauseMax       float64 `json:"pause_max_seconds"`
	Assist         float64 `json:"assist_seconds"`
	BytesPerSecond float64 `json:"allocated_bytes_per_second"`
}

// HeapSummary comes from the last heap profile.
type HeapSummary struct {
	LiveBytes *float64 `json:"live_bytes"`
	// Holding lists the functions whose allocations hold the most, and Allocating those that allocate the most.
	Holding    []HeapFunction `json:"holding"`
	Allocating []HeapFunction `json:"allocating"`
}

// A HeapFunction is a user function with its share of the bytes.
type HeapFunction struct {
	Location
	Share float64 `json:"share"`
}

func heapFunctions(bytes *Tally) []HeapFunction {
	list := []HeapFunction{}
	for _, s := range bytes.Functions() {
		if len(list) < hotFunctions && s.Weight > 0 && bytes.Total > 0 && s.Weight >= hotShare*bytes.Total {
			list = append(list, HeapFunction{At(s.At), min(s.Weight/bytes.Total, 1)})
		}
	}
	return list
}

const (
	hotFunctions = 5
	// A function is worth listing from a fiftieth of the CPU, and from more than a stray sample or two.
	hotShare, hotCores = 0.02, 0.005
)

func summarize(e *Evidence) Summary {
	s := Summary{CPU: summarizeCPU(e), Hot: hottest(e), Regions: []RegionSummary{}}
	if n := len(e.Goroutines); n > 0 {
		s.Goroutines.Alive = &e.Goroutines[n-1].Alive
	}
	if e.CPU.Threads > 0 {
		s.Goroutines.Threads = &e.CPU.Threads
	}
	if n := len(e.Heap.States); n > 0 {
		live := e.Heap.States[n-1].Live
		s.Heap = &HeapSummary{&live.Total, heapFunctions(live), heapFunctions(e.Heap.Allocated)}
	} else if len(e.Heap.Recent) > 0 {
		s.Heap = &HeapSummary{nil, []HeapFunction{}, heapFunctions(e.Heap.Allocated)}
	}
	t := e.Trace
	if t == nil {
		return s
	}
	s.Goroutines.Alive = cmp.Or(s.Goroutines.Alive, &t.Alive)
	s.Goroutines.PerSecond = new(t.PerSecond(t.Started))
	// The sweeper yields thousands of times a cycle, and its waits would drown the program's.
	var waits exectrace.Durations
	for _, g := range t.Groups {
		if !g.Start.Is("runtime.") || g.Start.Function == "runtime.main" {
			waits.Merge(&g.SchedWait)
		}
	}
	s.Scheduler = &SchedulerSummary{
		TraceSeconds: t.Duration.Seconds(), BusyMean: t.MeanBusy(), BusyP99: t.BusyQuantile(0.99),
		WaitP50: waits.Quantile(0.5).Seconds(), WaitP99: waits.Quantile(0.99).Seconds(),
	}
	if e.Procs > 0 {
		s.Scheduler.Procs = &e.Procs
	}
	for _, r := range t.Regions[:min(len(t.Regions), hotFunctions)] {
		region := RegionSummary{Name: r.Name, Count: r.Whole.Count, Partial: r.Partial}
		if region.Count > 0 {
			region.P50, region.P99 = new(r.Whole.Quantile(0.5).Seconds()), new(r.Whole.Quantile(0.99).Seconds())
		}
		s.Regions = append(s.Regions, region)
	}
	s.GC = &GCSummary{
		Cycles: t.GC.Cycles, PauseTotal: t.GC.Pauses.Total.Seconds(), PauseMax: t.GC.Pauses.Max.Seconds(),
		Assist: t.GC.Assist.Seconds(), BytesPerSecond: t.AllocationRate(),
	}
	return s
}

func summarizeCPU(e *Evidence) (s CPUSummary) {
	c := &e.CPU
	if c.profiled {
		s.ProfiledSeconds = &c.ProfiledSeconds
	}
	if window := cmp.Or(c.Window, c.clockWindow); window > 0 {
		s.WindowSeconds, s.Cores = &window, &c.Cores
		if c.Clock {
			s.ProcessSeconds = new(c.Cores * window)
		}
	}
	if coverage, ok := c.Coverage(); ok {
		s.Coverage = &coverage
	}
	if by := c.By; e.Has(CPUStacks) {
		s.Split = &CPUSplit{
			UserCode: by[stacks.Working], Scheduler: by[stacks.Switching] + by[stacks.Waking] + by[stacks.Timers],
			GC: by[stacks.Collecting] + by[stacks.Allocating], Syscalls: by[stacks.Syscalls], Maps: by[stacks.Maps],
			Locks: by[stacks.Locks], Channels: by[stacks.Channels], Profiling: by[stacks.Profiling],
		}
	}
	return s
}

// hottest lists the hot functions by the profile, and by the trace too where the profile cannot be trusted.
func hottest(e *Evidence) []HotFunction {
	hot := []HotFunction{}
	add := func(sites []*Site, total float64, from string) {
		for _, s := range sites[:min(len(sites), hotFunctions)] {
			if s.Weight >= hotShare*total && s.Weight >= hotCores {
				hot = append(hot, HotFunction{At(s.At), s.Weight, from})
			}
		}
	}
	add(e.CPUWhere(func(s CPUSample) bool { return s.Activity != stacks.Profiling }).Functions(), e.CPU.Cores, "profile")
	if coverage, ok := e.CPU.Coverage(); e.Has(Scheduling) && (!e.Has(CPUStacks) || ok && coverage < poorCoverage) {
		groups := map[string]*Site{}
		for _, g := range e.Trace.Groups {
			if !e.Code.IsUser(&g.Start) {
				continue
			}
			if groups[g.Start.Function] == nil {
				groups[g.Start.Function] = &Site{At: g.Start}
			}
			groups[g.Start.Function].Weight += e.Trace.Mean(g.Running)
		}
		add(slices.SortedFunc(maps.Values(groups), heavierFirst), e.Trace.MeanBusy(), "trace")
	}
	return hot
}
