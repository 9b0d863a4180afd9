package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gowhy/gowhy/internal/collect/groups"
	"github.com/gowhy/gowhy/internal/collect/survey"
	"github.com/gowhy/gowhy/pidinfo"
)

// byGroup describes a metric whose first label is the group.
func byGroup(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{"group"}, labels...), nil)
}

var (
	processes = byGroup("gowhy_group_processes", "Processes in the group, without zombies.")
	zombies   = byGroup("gowhy_group_zombies", "Processes that have exited and have not been waited for.")
	threads   = byGroup("gowhy_group_threads", "Threads of the group's processes.")
	resident  = byGroup("gowhy_group_resident_memory_bytes", "Sum of the processes' resident sets. A shared page counts in each.")
	openFiles = byGroup("gowhy_group_open_fds", "Open file descriptors.")
	oldest    = byGroup("gowhy_group_oldest_start_time_seconds", "When the oldest process of the group started, since the Unix epoch.")
	started   = byGroup("gowhy_group_processes_started_total", "New processes that lived long enough to be seen.")
	cpu       = byGroup("gowhy_group_cpu_seconds_total", "CPU time. The mode children is what waited-for children used out of sight of any sample.", "mode")
	cpuWait   = byGroup("gowhy_group_cpu_wait_seconds_total", "Time that threads were runnable but had no CPU, throttling included.")
	faults    = byGroup("gowhy_group_page_faults_total", "Page faults.", "kind")
	storage   = byGroup("gowhy_group_storage_bytes_total", "Bytes read from and written to block devices.", "direction")
)

// A writer sends the metrics of one group. What is unknown is left out, and never sent as zero.
type writer struct {
	out   chan<- prometheus.Metric
	group *groups.Group
}

func (w writer) gauge(d *prometheus.Desc, value float64, labels ...string) {
	w.out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, append([]string{w.group.Name}, labels...)...)
}

func (w writer) counter(d *prometheus.Desc, value float64, labels ...string) {
	w.out <- prometheus.MustNewConstMetricWithCreatedTimestamp(d, prometheus.CounterValue, value, w.group.Created, append([]string{w.group.Name}, labels...)...)
}

func (w writer) kernelFigures(boot time.Time) {
	g := w.group
	var alive, dead, threadCount, rss, files float64
	var earliest time.Duration
	filesKnown := true
	for _, p := range g.Processes {
		if p.State == 'Z' && p.NumThreads <= 1 {
			dead++
			continue
		}
		if alive++; alive == 1 || p.Started < earliest {
			earliest = p.Started
		}
		threadCount += float64(p.NumThreads)
		rss += float64(p.RSS)
		if filesKnown && !p.Kernel {
			n, ok := survey.OpenFiles(p.ID)
			files, filesKnown = files+float64(n), ok
		}
	}
	w.gauge(processes, alive)
	w.gauge(zombies, dead)
	w.gauge(threads, threadCount)
	w.gauge(resident, rss)
	if filesKnown {
		w.gauge(openFiles, files)
	}
	if alive > 0 && !boot.IsZero() {
		w.gauge(oldest, float64(boot.Add(earliest).UnixMilli())/1e3)
	}
	w.counter(started, float64(g.Started))
	w.counter(cpu, g.User.Seconds(), "user")
	w.counter(cpu, g.System.Seconds(), "system")
	w.counter(cpu, g.Children.Seconds(), "children")
	w.counter(faults, float64(g.MinorFaults), "minor")
	w.counter(faults, float64(g.MajorFaults), "major")
	if g.Known.Has(pidinfo.FieldRunQueueWait) {
		w.counter(cpuWait, g.RunQueueWait.Seconds())
	}
	if g.Known.Has(pidinfo.FieldIO) {
		w.counter(storage, float64(g.StorageRead), "read")
		w.counter(storage, float64(g.StorageWritten), "written")
	}
}
