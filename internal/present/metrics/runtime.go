package metrics

import (
	"cmp"
	"math"
	"regexp"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gowhy/gowhy/internal/collect/goruntime"
	"github.com/gowhy/gowhy/internal/collect/groups"
	"github.com/gowhy/gowhy/internal/collect/survey"
)

var (
	goProcesses = byGroup("gowhy_go_processes", "Go processes, by the release that built them.", "version")
	goUnread    = byGroup("gowhy_go_unread_processes", "Go processes whose runtime is not read, and which the other Go figures leave out.")

	gcCycles          = byGroup("gowhy_go_gc_cycles_total", "Completed GC cycles.")
	forcedGCCycles    = byGroup("gowhy_go_gc_forced_cycles_total", "GC cycles that the program asked for.")
	gcPause           = byGroup("gowhy_go_gc_pause_seconds_total", "Time that the GC stopped the world.")
	goroutinesStarted = byGroup("gowhy_go_goroutines_started_total", "Goroutines started.")
	cgoCalls          = byGroup("gowhy_go_cgo_calls_total", "Calls from Go to C.")
	schedLatency      = byGroup("gowhy_go_sched_latency_seconds", "How long goroutines were runnable before they ran. The runtime times one wait in eight.")
)

// A goGauge combines one figure of the processes that have it.
type goGauge struct {
	desc    *prometheus.Desc
	combine func(a, b float64) float64
	of      func(*survey.Go) (float64, bool)
}

func sum(a, b float64) float64 { return a + b }

func figure[T int | uint64](v goruntime.Value[T]) (float64, bool) { return float64(v.V), v.Known }

var goGauges = []goGauge{
	{byGroup("gowhy_go_goroutines", "Goroutines, with the runtime's own."), sum,
		func(g *survey.Go) (float64, bool) { return figure(g.Stats.Goroutines) }},
	{byGroup("gowhy_go_gomaxprocs", "Sum of the processes' GOMAXPROCS."), sum,
		func(g *survey.Go) (float64, bool) { return figure(g.Stats.GOMAXPROCS) }},
	{byGroup("gowhy_go_heap_bytes", "Heap in use, with the garbage made since the last GC."), sum,
		func(g *survey.Go) (float64, bool) { return figure(g.Stats.HeapInUse) }},
	{byGroup("gowhy_go_heap_live_bytes", "Heap that the last GC found live."), sum,
		func(g *survey.Go) (float64, bool) { return figure(g.Stats.HeapMarked) }},
	{byGroup("gowhy_go_heap_goal_bytes", "Heap size that GOGC allows, of the processes where it is not off."), sum,
		func(g *survey.Go) (float64, bool) { return figure(g.Stats.HeapGoal) }},
	{byGroup("gowhy_go_live_heap_limit_ratio", "Live heap over GOMEMLIMIT: the highest among the processes that have a limit."), math.Max,
		func(g *survey.Go) (float64, bool) {
			live, limit := g.Stats.HeapMarked, g.Stats.MemoryLimit
			return float64(live.V) / float64(limit.V), live.Known && limit.Known && limit.V > 0 && limit.V < math.MaxInt64
		}},
	{byGroup("gowhy_go_gomaxprocs_limit_ratio", "GOMAXPROCS over the cgroup's CPU limit, rounded up and at least 2: the highest among the processes that have a limit."), math.Max,
		func(g *survey.Go) (float64, bool) {
			// The divisor is what the runtime itself would choose, so that 1 is right under any limit.
			return float64(g.Stats.GOMAXPROCS.V) / max(math.Ceil(g.CPULimit), 2), g.Stats.GOMAXPROCS.Known && g.CPULimit > 0
		}},
}

// maxVersions bounds a label whose value comes from other people's files. A rollout has two.
const maxVersions = 4

var release = regexp.MustCompile(`go1\.\d{1,3}(\.\d{1,3})?`)

func (w writer) goFigures() {
	versions := map[string]float64{}
	var read []*survey.Go
	var unread float64
	for _, p := range w.group.Processes {
		if p.Go == nil {
			continue
		}
		version := cmp.Or(release.FindString(p.Go.Version), "other")
		if versions[version] == 0 && len(versions) >= maxVersions {
			version = "other"
		}
		if versions[version]++; p.Go.Err == nil {
			read = append(read, p.Go)
		} else {
			unread++
		}
	}
	for version, n := range versions {
		w.gauge(goProcesses, n, version)
	}
	if len(versions) > 0 {
		w.gauge(goUnread, unread)
	}
	for _, gauge := range goGauges {
		var total float64
		var known bool
		for _, g := range read {
			if value, ok := gauge.of(g); ok {
				total, known = gauge.combine(total, value), true
			}
		}
		if known {
			w.gauge(gauge.desc, total)
		}
	}
	w.goCounters(&w.group.Go)
}

func (w writer) goCounters(c *groups.GoCounters) {
	const nanos = 1e9
	write := func(d *prometheus.Desc, counter groups.Counter, perUnit float64) {
		if counter.Known {
			w.counter(d, float64(counter.N)/perUnit)
		}
	}
	write(gcCycles, c.GCCycles, 1)
	write(forcedGCCycles, c.ForcedGCCycles, 1)
	write(gcPause, c.GCPauseNanos, nanos)
	write(goroutinesStarted, c.GoroutinesStarted, 1)
	write(cgoCalls, c.CgoCalls, 1)
	if !c.LatencyNanos.Known {
		return
	}
	var count uint64
	buckets := map[float64]uint64{}
	for i, bucket := range c.Latency {
		if count += bucket.N; i < len(groups.LatencyBounds) {
			buckets[groups.LatencyBounds[i].Seconds()] = count
		}
	}
	w.out <- prometheus.MustNewConstHistogramWithCreatedTimestamp(schedLatency, count, float64(c.LatencyNanos.N)/nanos, buckets, w.group.Created, w.group.Name)
}
