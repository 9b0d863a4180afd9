package diagnose

import (
	"cmp"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose/evidence"
	"github.com/gowhy/gowhy/internal/diagnose/facts"
	"github.com/gowhy/gowhy/internal/diagnose/findings"
	"github.com/gowhy/gowhy/internal/histogram"
)

// A Summary describes the process, whether or not anything is wrong with it.
type Summary struct {
	CPU        CPUSummary             `json:"cpu"`
	Hot        []HotFunction          `json:"hot_functions"`
	Goroutines GoroutineSummary       `json:"goroutines"`
	Scheduler  *SchedulerSummary      `json:"scheduler"`
	GC         *GCSummary             `json:"gc"`
	Heap       *HeapSummary           `json:"heap"`
	Regions    []RegionSummary        `json:"regions"`
	Kernel     evidence.Kernel        `json:"kernel"`
	Runtime    *RuntimeSummary        `json:"runtime"`
	Syscalls   evidence.SyscallCounts `json:"syscalls"`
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
	// Accounts has an entry for each profiler.
	Accounts []AccountSummary `json:"accounts"`
}

// An AccountSummary is one profiler's total.
type AccountSummary struct {
	Source   string   `json:"source"` // pprof or perf
	Cores    float64  `json:"cores"`
	Coverage *float64 `json:"coverage"`
	Lost     uint64   `json:"lost_samples"`
	Used     bool     `json:"used"` // by the rules, and for the figures beside it
}

// RuntimeSummary is the runtime's settings and totals at the end, read from its memory.
type RuntimeSummary struct {
	GOGC        *int    `json:"gogc"`               // negative for off
	MemoryLimit *int64  `json:"memory_limit_bytes"` // the largest int64 for none
	HeapBytes   *uint64 `json:"heap_bytes"`
	HeapLive    *uint64 `json:"heap_live_bytes"`
	GCCycles    *uint64 `json:"gc_cycles"`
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

// GoroutineSummary counts goroutines and threads.
type GoroutineSummary struct {
	Alive     *int     `json:"alive"`
	PerSecond *float64 `json:"started_per_second"`
	Threads   *int     `json:"threads"`
}

// SchedulerSummary comes from the trace, or, with TraceSeconds 0, from the runtime's memory.
type SchedulerSummary struct {
	TraceSeconds float64  `json:"trace_seconds"`
	Procs        *int     `json:"gomaxprocs"`
	BusyMean     float64  `json:"procs_busy_mean"`
	BusyP99      int      `json:"procs_busy_p99"`
	WaitP50      *float64 `json:"wait_p50_seconds"`
	WaitP99      *float64 `json:"wait_p99_seconds"`
}

// GCSummary comes from the trace, or else from the runtime's memory.
type GCSummary struct {
	Seconds        float64  `json:"window_seconds"`
	Cycles         int      `json:"cycles"`
	PauseTotal     *float64 `json:"pause_total_seconds"`
	PauseMax       *float64 `json:"pause_max_seconds"`
	Assist         *float64 `json:"assist_seconds"`
	BytesPerSecond *float64 `json:"allocated_bytes_per_second"`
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
	findings.Location
	Share float64 `json:"share"`
}

func heapFunctions(bytes *stacks.Tally) []HeapFunction {
	list := []HeapFunction{}
	for _, s := range bytes.Functions() {
		if len(list) < hotFunctions && s.Weight > 0 && bytes.Total > 0 && s.Weight >= hotShare*bytes.Total {
			list = append(list, HeapFunction{findings.At(s.At), min(s.Weight/bytes.Total, 1)})
		}
	}
	return list
}

func summarize(e *evidence.Evidence) Summary {
	s := Summary{CPU: summarizeCPU(e), Hot: hottest(e), Regions: []RegionSummary{}, Kernel: e.Kernel, Syscalls: e.Syscalls}
	if censuses := facts.Censuses.Of(e.Facts); len(censuses) > 0 {
		s.Goroutines.Alive = &censuses[len(censuses)-1].Alive
	}
	if e.Kernel.Threads > 0 {
		s.Goroutines.Threads = &e.Kernel.Threads
	}
	if live := facts.Heap.Of(e.Facts).Last().Live; live != nil {
		s.Heap = &HeapSummary{&live.Total, heapFunctions(live), heapFunctions(e.Facts.AllocatedBytes())}
	} else if len(facts.Allocations.Of(e.Facts)) > 0 {
		s.Heap = &HeapSummary{nil, []HeapFunction{}, heapFunctions(e.Facts.AllocatedBytes())}
	}
	if e.Runtime != nil {
		s.addRuntime(e)
	}
	if e.Trace != nil {
		s.addTrace(e)
	}
	if s.Scheduler != nil && e.Process.Procs > 0 {
		s.Scheduler.Procs = &e.Process.Procs
	}
	return s
}

func (s *Summary) addRuntime(e *evidence.Evidence) {
	r := e.Runtime
	s.Runtime = &RuntimeSummary{r.Last.GOGC, r.Last.MemoryLimit, r.Last.HeapBytes, r.Last.HeapLive, r.Last.GCCycles}
	if live := r.Last.HeapLive; s.Heap == nil && live != nil && *live > 0 { // it is 0 until the first GC
		s.Heap = &HeapSummary{new(float64(*live)), []HeapFunction{}, []HeapFunction{}}
	}
	if rate, err := facts.StartRate.Get(e.Facts); err == nil {
		s.Goroutines.PerSecond = &rate
	}
	if use, err := facts.Procs.Get(e.Facts); err == nil {
		s.Scheduler = &SchedulerSummary{BusyMean: use.Mean, BusyP99: use.P99}
		if waits := r.RealWaits; waits != nil && waits.Count > 0 {
			s.Scheduler.WaitP50 = new(waits.Quantile(0.5).Seconds())
			s.Scheduler.WaitP99 = new(waits.Quantile(0.99).Seconds())
		}
	}
	if cycles := r.Cycles(); cycles != nil && r.ShowsRates() {
		s.GC = &GCSummary{Seconds: r.Seconds, Cycles: int(*cycles), PauseTotal: r.GCPause()}
		if r.Heap != nil {
			s.GC.BytesPerSecond = new(r.Heap.Allocated / r.Seconds)
		}
	}
}

func (s *Summary) addTrace(e *evidence.Evidence) {
	t := e.Trace
	s.Goroutines.Alive = cmp.Or(s.Goroutines.Alive, &t.Alive)
	s.Goroutines.PerSecond = new(t.PerSecond(t.Started))
	// The sweeper yields thousands of times a cycle, and its waits would drown the program's.
	var waits histogram.Durations
	for _, g := range t.Groups {
		if !g.Start.Is("runtime.") || g.Start.Function == "runtime.main" {
			waits.Merge(&g.SchedWait)
		}
	}
	s.Scheduler = &SchedulerSummary{
		TraceSeconds: t.Duration.Seconds(), BusyMean: t.MeanBusy(), BusyP99: t.BusyQuantile(0.99),
		WaitP50: new(waits.Quantile(0.5).Seconds()), WaitP99: new(waits.Quantile(0.99).Seconds()),
	}
	for _, r := range t.Regions[:min(len(t.Regions), hotFunctions)] {
		region := RegionSummary{Name: r.Name, Count: r.Whole.Count, Partial: r.Partial}
		if region.Count > 0 {
			region.P50, region.P99 = new(r.Whole.Quantile(0.5).Seconds()), new(r.Whole.Quantile(0.99).Seconds())
		}
		s.Regions = append(s.Regions, region)
	}
	s.GC = &GCSummary{
		Seconds: t.Duration.Seconds(), Cycles: t.GC.Cycles, PauseTotal: new(t.GC.Pauses.Total.Seconds()), PauseMax: new(t.GC.Pauses.Max.Seconds()),
		Assist: new(t.GC.Assist.Seconds()), BytesPerSecond: new(t.AllocationRate()),
	}
}

func summarizeCPU(e *evidence.Evidence) CPUSummary {
	m := e.CPU
	s := CPUSummary{Accounts: []AccountSummary{}}
	window := 0.0
	if m.Clock != nil {
		window = m.Clock.Seconds
	}
	if m.Used != nil && m.Used.Timed {
		s.ProfiledSeconds = &m.Used.Seconds
		window = cmp.Or(m.Used.Window, window)
	}
	if window > 0 {
		s.WindowSeconds = &window
		s.Cores = new(m.Cores())
		if m.Clock != nil {
			s.ProcessSeconds = new(m.Cores() * window)
		}
	}
	if coverage, ok := m.Coverage(m.Used); ok {
		s.Coverage = &coverage
	}
	for _, v := range m.Views() {
		view := AccountSummary{Source: "pprof", Cores: v.Cores(), Lost: v.Sampling.Lost, Used: v == m.Used}
		if v == m.Perf {
			view.Source = "perf"
		}
		if s.Coverage != nil {
			view.Coverage = new(v.Cores() / m.Cores())
		}
		if v.Window > 0 {
			s.Accounts = append(s.Accounts, view)
		}
	}
	if samples, err := facts.Samples.Get(e.Facts); err == nil {
		by := byActivity(samples)
		s.Split = &CPUSplit{
			UserCode: by[stacks.Working] + by[stacks.GrowingStacks], Scheduler: by[stacks.Switching] + by[stacks.Waking] + by[stacks.Timers],
			GC: by[stacks.Collecting] + by[stacks.Allocating], Syscalls: by[stacks.Syscalls], Maps: by[stacks.Maps],
			Locks: by[stacks.Locks], Channels: by[stacks.Channels], Profiling: by[stacks.Profiling],
		}
	}
	return s
}

func byActivity(samples []facts.Sample) (cores [stacks.Activities]float64) {
	for _, s := range samples {
		cores[s.Activity] += s.Cores
	}
	return cores
}
