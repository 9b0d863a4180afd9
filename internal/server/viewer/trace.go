package viewer

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/gowhy/gowhy/internal/analyze/exectrace"
	"github.com/gowhy/gowhy/internal/analyze/timeline"
	"github.com/gowhy/gowhy/internal/analyze/tracestats"
	"github.com/gowhy/gowhy/internal/capture"
)

// maxReplays bounds the requests that decode at once, and so the memory.
// It is more than one, so that a search of the whole trace does not hold up the timeline.
const maxReplays = 2

// A traceSet is a capture's traces, as the pass that made its findings left them.
type traceSet struct {
	traces  []*watchedTrace
	replays chan struct{}
}

// A watchedTrace is the exectrace.Visitor that fills a trace's tables and timeline.
type watchedTrace struct {
	*tracestats.Scan // nil if the trace could not be opened
	part             *capture.Part
	timeline         *timeline.Timeline
	stats            func() (*tracestats.Stats, error)
}

func (w *watchedTrace) EndGeneration(g exectrace.Generation, err error) {
	w.Scan.EndGeneration(g, err)
	w.timeline.EndGeneration()
}

// watchTraces returns the context to give to diagnose.Gather. The traceSet may be used once that has returned.
func watchTraces(ctx context.Context, c *capture.Capture) (context.Context, *traceSet) {
	t := &traceSet{replays: make(chan struct{}, maxReplays)}
	for _, part := range c.Of(capture.Trace) {
		t.traces = append(t.traces, &watchedTrace{part: part, stats: func() (*tracestats.Stats, error) { return nil, whyUnread(part) }})
	}
	return exectrace.WithObserver(ctx, func(r *exectrace.Reader) exectrace.Visitor {
		// The parts come in order, but one that cannot be opened is passed over.
		i := slices.IndexFunc(t.traces, func(w *watchedTrace) bool {
			data, err := w.part.Data()
			return w.Scan == nil && err == nil && data.Size() == r.Trace.Size
		})
		if i < 0 {
			return nil
		}
		w := t.traces[i]
		w.Scan = tracestats.NewScan(r, tracestats.Options{CPUs: c.Process.CPUs})
		w.timeline, w.stats = timeline.New(r, w.Tracker), sync.OnceValues(w.Stats)
		return w
	}), t
}

func whyUnread(part *capture.Part) error {
	r, err := part.Data()
	if err == nil {
		_, err = exectrace.Open(r)
	}
	if err == nil {
		err = io.ErrUnexpectedEOF // it has changed since
	}
	return err
}

// stats returns the tables and profiles of one of the capture's traces.
func (t *traceSet) stats(part *capture.Part) (*tracestats.Stats, error) {
	for _, w := range t.traces {
		if w.part == part {
			return w.stats()
		}
	}
	return nil, fmt.Errorf("%s is not a trace of this capture", part.Source)
}
