package collect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/collect/pprofhttp"
)

const (
	// traceShare gives the trace a fifth of the time. It has a window of its own because
	// tracing can double a light program's CPU, which would distort the CPU profile.
	traceShare = 5
	// maxTraceWindow bounds the costliest instrument however long the capture is.
	maxTraceWindow = 5 * time.Second
)

// split divides the total time between the CPU profile, which takes whole seconds, and the trace.
func split(o Options) (cpu, trace time.Duration) {
	switch {
	case o.onlySnapshots():
		return 0, 0
	case o.TraceBytes == 0 || !o.wants(capture.Trace):
		return max(MinDuration, o.Duration.Truncate(time.Second)), 0
	case !o.wants(capture.CPU, capture.Perf):
		return 0, o.Duration
	}
	cpu = max(MinDuration, (o.Duration - min(o.Duration/traceShare, maxTraceWindow)).Truncate(time.Second))
	return cpu, min(max(o.Duration-cpu, 0), maxTraceWindow)
}

// A visit is one collection from a pprof endpoint.
type visit struct {
	Options
	client *pprofhttp.Client
	pid    int   // of the process behind the server; 0 if it is unknown or on another machine
	clock  clock // nil if the process's CPU time cannot be read

	mu       sync.Mutex // guards what follows, since snapshots are taken during the CPU window
	capture  *capture.Capture
	outcomes map[capture.Kind]*outcome
	readings []capture.Reading
	gone     bool // the target answered once and now refuses connections
}

// An outcome sums up the requests for one kind of part.
type outcome struct {
	arrived int
	err     error  // the first failure
	remark  string // about what did arrive
	final   bool   // no snapshot is to be added: a part covers a window, or the server holds it back
}

// newVisit prepares to visit an endpoint, which must be that of the process pid unless pid is 0.
func newVisit(target string, pid int, o Options) (*visit, error) {
	endpoint, err := pprofhttp.ParseEndpoint(target, o.Access.CAFile != "")
	if err != nil {
		return nil, err
	}
	client, err := pprofhttp.NewClient(endpoint, o.Access, o.Timeout)
	if err != nil {
		return nil, err
	}
	if client.ExposesCredentials() {
		o.Warn("the credentials travel unencrypted, since the URL is http")
	}
	if o.Dump {
		o.Warn("--goroutine-dump stops the whole program while it walks every goroutine: about a second for 100,000")
	}
	return &visit{Options: o, client: client, pid: pid, capture: capture.New(), outcomes: map[capture.Kind]*outcome{}}, nil
}

func fromURL(ctx context.Context, target string, pid int, o Options) (*capture.Capture, error) {
	v, err := newVisit(target, pid, o)
	if err != nil {
		return nil, err
	}
	defer v.client.Close()
	endpoint, fill := v.client.Endpoint, v.run
	if o.Snapshot != "" {
		fill = v.fetchSnapshot
	}
	if err := fill(ctx); err != nil {
		_ = v.capture.Close()
		return nil, fmt.Errorf("%s: %w", endpoint, err)
	}
	return v.capture, nil
}

func (v *visit) run(ctx context.Context) error {
	c := v.capture
	c.Live, c.Start, c.Seconds = true, time.Now(), v.Duration.Seconds()
	v.Phase("connecting")
	if err := v.greet(ctx); err != nil {
		return err
	}
	c.Target = append([]string{v.client.Endpoint.Target()}, v.flags()...)
	if err := v.findClock(ctx); err != nil {
		return err
	}

	v.mentionSnapshots(ctx)

	cpuWindow, traceWindow := split(v.Options)
	if cpuWindow > 0 {
		v.Phase("CPU profile")
		v.watchCPU(ctx, cpuWindow)
	}

	// The trace comes last, so that it shows whether a heap that grew is still growing.
	if traceWindow > 0 {
		v.Phase("trace")
		v.trace(ctx, traceWindow)
	}
	if !v.onlySnapshots() {
		v.Phase("last snapshots")
		v.snapshots(ctx, everySnapshot...)
	}
	if v.Dump {
		v.dump(ctx)
	}
	v.readClock(ctx)
	if v.clock != nil {
		v.clock.close()
	}
	c.End = time.Now()
	return v.conclude(ctx, traceWindow > 0)
}

// watchCPU takes the CPU profile and the snapshots that go with it, and looks at
// a local process from outside meanwhile, so that both accounts cover the same time.
func (v *visit) watchCPU(ctx context.Context, window time.Duration) {
	defer v.sampleContention(ctx, window)()
	defer v.watchMetrics(ctx, window)()
	if v.pid != 0 && !v.PprofOnly {
		defer v.watchFromOutside(ctx, window)()
	}
	defer v.snapshotDuring(ctx, window)()
	v.profileCPU(ctx, window)
}

// greet takes the first snapshots, and fails if they show that nothing else can work.
func (v *visit) greet(ctx context.Context) error {
	v.snapshots(ctx, everySnapshot...)
	if v.answered() {
		return nil
	}
	err := v.outcomes[capture.Heap].err
	if other, ok := v.client.Endpoint.Unguessed(); ok && pprofhttp.CauseOf(err) == pprofhttp.NotFound {
		first, outcomes := v.client.Endpoint, v.outcomes
		v.client.Endpoint, v.outcomes = other, map[capture.Kind]*outcome{}
		if v.snapshots(ctx, everySnapshot...); v.answered() {
			return nil
		}
		v.client.Endpoint, v.outcomes = first, outcomes
	}
	switch pprofhttp.CauseOf(err) {
	case pprofhttp.Unreachable, pprofhttp.Dropped, pprofhttp.TimedOut, pprofhttp.Interrupted:
		return err
	}
	return nil // the server may offer only the CPU profile or the trace
}

func (v *visit) answered() bool { return len(v.capture.Parts) > 0 }

func (v *visit) outcome(kind capture.Kind) *outcome {
	if v.outcomes[kind] == nil {
		v.outcomes[kind] = new(outcome)
	}
	return v.outcomes[kind]
}

// keep adds a part that has just arrived.
func (v *visit) keep(kind capture.Kind, r pprofhttp.Request, began time.Time, data capture.Data) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.capture.Add(capture.Part{Kind: kind, Source: "pprof " + r.Handler, Start: began, End: time.Now(), Seconds: r.Window.Seconds(), Data: data})
	v.outcome(kind).arrived++
	v.gone = false
}

func (v *visit) fail(kind capture.Kind, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if pprofhttp.CauseOf(err) == pprofhttp.Unreachable && v.answered() {
		v.gone, err = true, errGone
	}
	if o := v.outcome(kind); o.err == nil {
		o.err = err
	}
}

func (v *visit) remark(kind capture.Kind, text string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.outcome(kind).remark = text
}

const interruptedNote = "The capture was interrupted; this is what had been measured."

var errGone = errors.New("the target stopped accepting connections: it has exited or crashed")

// conclude writes each source's status into the capture.
func (v *visit) conclude(ctx context.Context, traced bool) error {
	c := v.capture
	if !v.answered() {
		// A handler that exists and fails says more than one that is not there.
		for _, kind := range []capture.Kind{capture.Heap, capture.CPU, capture.Trace} {
			if err := v.outcome(kind).err; err != nil && pprofhttp.CauseOf(err) != pprofhttp.NotFound {
				return err
			}
		}
		return v.outcomes[capture.Heap].err
	}
	var sources []capture.Source
	for _, kind := range slices.Concat([]capture.Kind{capture.CPU}, everySnapshot, []capture.Kind{capture.Trace, capture.Dump}) {
		o := v.outcome(kind)
		s := capture.Source{Name: string(kind), Status: capture.OK, Reason: o.remark}
		switch {
		case kind == capture.Dump && !v.Dump, o.arrived == 0 && o.err == nil && !v.wants(kind):
			continue
		case kind == capture.Trace && !traced:
			s.Status, s.Reason = capture.Missing, "it needs a --duration of more than 1s and a --trace-limit above 0"
		case errors.Is(o.err, errHeldBack) && o.arrived == 0:
			s.Status, s.Reason = capture.Missing, o.err.Error()
		case pprofhttp.CauseOf(o.err) == pprofhttp.Interrupted && o.arrived == 0:
			if s.Status, s.Reason = capture.Missing, "the capture was interrupted before it"; !interrupted(ctx) {
				s.Reason = "the capture ended before it"
			}
		case pprofhttp.CauseOf(o.err) == pprofhttp.Interrupted: // the note says so once
		case o.err != nil && o.arrived > 0:
			s.Status, s.Reason = capture.Partial, o.err.Error()
		case o.err != nil:
			s.Status, s.Reason = capture.Failed, o.err.Error()
		}
		sources = append(sources, s)
	}
	c.Sources = append(sources, c.Sources...)
	if v.clock != nil {
		if err := c.AddReadings(v.clock.source(), v.readings); err != nil {
			return err
		}
	}
	switch c.CutShort = interrupted(ctx) || v.gone; {
	case interrupted(ctx):
		c.Notes = append(c.Notes, interruptedNote)
	case v.gone:
		c.Notes = append(c.Notes, "The target exited or crashed during the capture; this is what arrived before.")
	}
	return nil
}
