package collect

import (
	"context"
	"encoding/json"
	"maps"
	"math"
	"net/url"
	"slices"
	"time"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/collect/pprofhttp"
)

const (
	// metricPoints is few because the target pays for each, and enough because its totals are exact.
	metricPoints = 16
	// trackedWaits is how many of a goroutine's waits go by for each that the runtime times.
	trackedWaits = 8

	goroutinesMetric = "/sched/goroutines:goroutines"
)

// A metricHistogram is the filled buckets of a histogram of seconds. An open end is 0.
type metricHistogram []struct {
	From, To float64
	Count    uint64
}

// total returns how many durations there are, and about their sum. Both are nil for a metric that is unknown.
func (h metricHistogram) total() (*uint64, *float64) {
	if h == nil {
		return nil, nil
	}
	var count uint64
	var seconds float64
	for _, b := range h {
		count, seconds = count+b.Count, seconds+float64(b.Count)*(b.From+max(b.From, b.To))/2
	}
	return &count, &seconds
}

// waitsSince returns the scheduler waits that h has and earlier lacks.
func (h metricHistogram) waitsSince(earlier metricHistogram) []capture.Bucket {
	before := map[float64]uint64{}
	for _, b := range earlier {
		before[b.From] += b.Count
	}
	waits := []capture.Bucket{}
	for _, b := range h {
		if b.Count > before[b.From] {
			wait := capture.Bucket{From: time.Duration(math.Round(b.From * 1e9)), To: time.Duration(math.Round(b.To * 1e9)), Count: (b.Count - before[b.From]) * trackedWaits}
			if b.To < b.From {
				wait.To = math.MaxInt64
			}
			waits = append(waits, wait)
		}
	}
	return waits
}

// askMetrics fills each of the pointers with the metric of its name. Those that the runtime lacks stay as they are.
func askMetrics(ctx context.Context, client *pprofhttp.Client, into map[string]any) error {
	var answer struct{ Metrics map[string]json.RawMessage }
	if err := client.AskAgent(ctx, "runtime", url.Values{"name": slices.Sorted(maps.Keys(into))}, &answer); err != nil {
		return err
	}
	for name, field := range into {
		if value, ok := answer.Metrics[name]; ok {
			if err := json.Unmarshal(value, field); err != nil {
				return err
			}
		}
	}
	return nil
}

func readMetrics(ctx context.Context, client *pprofhttp.Client) (r capture.RuntimeReading, waits metricHistogram, err error) {
	var gogc *uint64
	var pauses, stops metricHistogram
	err = askMetrics(ctx, client, map[string]any{
		"/sched/gomaxprocs:threads": &r.Procs, "/gc/gogc:percent": &gogc, "/gc/gomemlimit:bytes": &r.MemoryLimit,
		"/memory/classes/heap/objects:bytes": &r.HeapBytes, "/gc/heap/live:bytes": &r.HeapLive,
		"/gc/heap/goal:bytes": &r.HeapGoal, "/gc/heap/allocs:bytes": &r.Allocated,
		"/gc/cycles/total:gc-cycles": &r.GCCycles, "/gc/cycles/forced:gc-cycles": &r.ForcedGCCycles,
		goroutinesMetric: &r.Goroutines, "/sched/goroutines-created:goroutines": &r.Started,
		"/sched/pauses/total/gc:seconds": &pauses, "/sched/pauses/total/other:seconds": &stops, "/sched/latencies:seconds": &waits,
	})
	if r.Time = time.Now(); gogc != nil {
		r.GOGC = new(int(int32(*gogc))) // off is -1, which the runtime reports as unsigned
	}
	_, r.GCPauseSeconds = pauses.total()
	r.Stops, r.StopSeconds = stops.total()
	return r, waits, err
}

// watchMetrics reads an agent's runtime/metrics over a window. The function that it returns
// ends that and stores them, unless the runtime's memory has told the same and more.
func (v *visit) watchMetrics(ctx context.Context, window time.Duration) (stop func()) {
	if !v.client.IsAgent() || !v.wants(capture.Runtime) {
		return func() {}
	}
	var (
		log         capture.RuntimeLog
		first, last metricHistogram
		failure     error
	)
	read := func(ctx context.Context) {
		r, waits, err := readMetrics(ctx, v.client)
		if err != nil {
			failure = err
			return
		}
		if last = waits; len(log.Readings) == 0 {
			first = waits
		}
		log.Readings = append(log.Readings, r)
	}
	over, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for {
			began := time.Now()
			read(ctx)
			select {
			case <-over:
				read(ctx)
				return
			case <-time.After(max(window/metricPoints, restFactor*time.Since(began))):
			}
		}
	}()
	return func() {
		close(over)
		<-done
		if first != nil && last != nil {
			log.SchedWait = last.waitsSince(first)
		}
		v.keepMetrics(log, failure)
	}
}

func (v *visit) keepMetrics(log capture.RuntimeLog, failure error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	c := v.capture
	if len(c.Of(capture.Runtime)) > 0 {
		return
	}
	s := capture.Source{Name: string(capture.Runtime), Status: capture.OK, Reason: "from the agent"}
	if n := len(log.Readings); n == 0 {
		s.Status, s.Reason = capture.Missing, failure.Error()
	} else if err := c.AddJSON(capture.Part{Kind: capture.Runtime, Source: capture.FromAgent, Start: log.Readings[0].Time, End: log.Readings[n-1].Time}, log); err != nil {
		s.Status, s.Reason = capture.Missing, err.Error()
	} else if procs := log.Readings[n-1].Procs; procs != nil {
		c.Process.Procs = *procs
	}
	c.Sources = append(slices.DeleteFunc(c.Sources, func(old capture.Source) bool { return old.Name == s.Name }), s)
}
