// Package tracestats makes an execution trace's tables and profiles, in one pass.
//
// Every total and count is exact. Memory follows the goroutines alive at once and the distinct
// stacks, never the length of the trace: of the goroutines, tasks, regions and logs that have
// ended, only the notable ones are kept, and any other is found by reading its generations again.
// Times count from the start of the trace.
package tracestats

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/gowhy/gowhy/internal/analyze/exectrace"
	"github.com/gowhy/gowhy/internal/analyze/tracespan"
	"github.com/gowhy/gowhy/internal/units"
)

// Options say what to keep beyond the usual. The zero value is the usual.
type Options struct {
	// CPUs is how many the program could use, if known. A worker count assumes the lesser of that and GOMAXPROCS.
	CPUs int
	// Goroutine and Task ask for the detail of the one with that id.
	Goroutine int64
	Task      uint64
	// Logs picks the messages that are kept, by their category or text.
	Logs *regexp.Regexp

	windows []time.Duration // of the utilisation curves
}

// Stats is what a trace shows. It is safe for concurrent use.
type Stats struct {
	Format   string        `json:"format"` // the Go release that introduced it
	Duration time.Duration `json:"duration_ns"`
	// Loss says what part of the file could not be analysed, if any.
	Loss string `json:"loss,omitempty"`

	Procs int `json:"gomaxprocs"` // 0 if the trace does not say
	// Busy[n] is how long exactly n Ps were running a goroutine.
	Busy     []time.Duration `json:"busy_procs_ns"`
	MeanBusy float64         `json:"mean_busy_procs"`

	Population `json:"goroutines"`
	Groups     []*Group      `json:"groups"` // by execution time
	Delays     []Delay       `json:"delays"`
	Ranges     []*RangeTotal `json:"ranges"` // by total time
	Curves     []Curve       `json:"mutator_utilization"`

	Tasks   []*Latency `json:"tasks"` // by total time
	Regions []*Latency `json:"regions"`
	Logs    Logs       `json:"logs"`

	// What the Options asked for; nil if the trace does not have it.
	Goroutine *GoroutineDetail `json:"goroutine,omitempty"`
	Task      *TaskDetail      `json:"task,omitempty"`

	options    Options
	reader     *exectrace.Reader
	origin     time.Duration
	names      *tracespan.Names
	categories []category
	sites      []site
	ids        []idRanges // by generation
}

// A Population counts goroutines.
type Population struct {
	Count   int64 `json:"count"`   // seen in the trace
	Started int64 `json:"started"` // during it
	// Peak and Mean are of those alive at once.
	Peak int64   `json:"peak_alive"`
	Mean float64 `json:"mean_alive"`
}

// A RangeTotal sums up one of the runtime's activities, such as mark assist or one kind of stop-the-world.
type RangeTotal struct {
	Name      string        `json:"name"`
	Count     int64         `json:"count"`
	Total     time.Duration `json:"total_ns"`
	Longest   time.Duration `json:"longest_ns"`
	LongestAt time.Duration `json:"longest_at_ns"`
}

// Read analyses a trace. Progress, if not nil, is told the size of each generation once it is done.
// If ctx ends, Read returns what it has, and Loss says so.
func Read(ctx context.Context, t *exectrace.Trace, o Options, progress func(bytes int64)) (*Stats, error) {
	r := exectrace.NewReader(t)
	tracker := tracespan.NewTracker(tracespan.NewNames(r.Table))
	s := NewScan(r, tracker, o)
	if progress != nil {
		tracker.AfterGeneration(func(g exectrace.Generation, _ error) { progress(g.Size) })
	}
	_ = r.Events(ctx, tracker) // Stats sees for itself that generations are missing
	tracker.Close()
	return s.Stats()
}

func describeLoss(r exectrace.Result) string {
	if r.Cause == nil {
		return ""
	}
	return fmt.Sprintf("%v; %s analysed, and up to %s dropped", r.Cause,
		units.Plural(r.Generations, "complete generation"), units.Bytes(float64(r.Dropped)))
}
