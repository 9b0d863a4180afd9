package demo

import (
	"fmt"
	"io"
	"runtime"
	"runtime/metrics"
	"time"
)

// A symptom is a figure that the process reports of itself.
type symptom struct {
	name string
	read func() any
}

// symptoms are for the cases whose fault shows in neither CPU nor memory.
var symptoms = map[string]symptom{
	"lock-contention": {"lock_wait", func() any {
		return time.Duration(readMetric("/sync/mutex/wait/total:seconds").Float64() * float64(time.Second))
	}},
	"too-many-workers": {"sched_wait", func() any { return meanOf(readMetric("/sched/latencies:seconds").Float64Histogram()) }},
	"goroutine-leak":   {"goroutines", func() any { return runtime.NumGoroutine() }},
}

// Symptom names the figure that ReportSymptom writes; empty if the case has none.
func (c Case) Symptom() string { return symptoms[c.Name].name }

// symptomTick keeps the last line fresh. One at exit could come too late, from behind a long run queue.
const symptomTick = 250 * time.Millisecond

// ReportSymptom writes "NAME VALUE" again and again, for the case that runs in this process.
func (c Case) ReportSymptom(out io.Writer) {
	if s, ok := symptoms[c.Name]; ok {
		every(symptomTick, func() { fmt.Fprintln(out, s.name, s.read()) })
	}
}

func readMetric(name string) metrics.Value {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value
}

// meanOf takes each time at the low end of its bucket, since the last bucket has no other.
func meanOf(h *metrics.Float64Histogram) time.Duration {
	var sum, count float64
	for i, n := range h.Counts {
		sum, count = sum+float64(n)*max(h.Buckets[i], 0), count+float64(n)
	}
	return time.Duration(sum / max(count, 1) * float64(time.Second))
}
