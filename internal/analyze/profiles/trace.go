package profiles

import (
	"context"
	"strings"
	"sync"

	"github.com/gowhy/gowhy/internal/analyze/exectrace"
	"github.com/gowhy/gowhy/internal/analyze/tracestats"
	"github.com/gowhy/gowhy/internal/capture"
)

// A TraceReader returns the analysis of a trace. A Catalog asks once for each.
type TraceReader func(trace *capture.Part) (*tracestats.Stats, error)

// ReadTraces returns a TraceReader that makes a pass of its own. Progress, if not nil, is told the bytes that are done.
func ReadTraces(ctx context.Context, progress func(bytes int64)) TraceReader {
	return func(part *capture.Part) (*tracestats.Stats, error) {
		r, err := part.Data()
		if err != nil {
			return nil, err
		}
		t, err := exectrace.Open(r)
		if err != nil {
			return nil, err
		}
		return tracestats.Read(ctx, t, tracestats.Options{}, progress)
	}
}

func (c *Catalog) fromTrace(part *capture.Part, kind Kind, group string) decoded {
	c.mu.Lock()
	if c.traces[part] == nil {
		c.traces[part] = sync.OnceValues(func() (*tracestats.Stats, error) { return c.readTrace(part) })
	}
	read := c.traces[part]
	c.mu.Unlock() // the other kinds need not wait for a trace
	stats, err := read()
	if err != nil {
		return decoded{err: err}
	}
	p, err := stats.Profile(strings.TrimPrefix(string(kind), "trace-"), group)
	return decoded{p, stats.Loss, err}
}
