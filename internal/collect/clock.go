package collect

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/google/pprof/profile"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/collect/pprofhttp"
	"github.com/gowhy/gowhy/internal/fileformat"
)

// A clock reads the CPU time that the kernel has charged to the target.
type clock interface {
	read(context.Context) (capture.Reading, error)
	source() string
	close()
}

// findClock looks for the target on this machine, then for the agent, then for its own metrics.
// It fails if the server should be a certain process's, and is not.
func (v *visit) findClock(ctx context.Context) error {
	var localErr, remoteErr error
	if v.clock, localErr = v.localClock(); localErr != nil && v.pid != 0 {
		return localErr
	} else if localErr != nil && v.client.IsAgent() {
		v.clock, remoteErr = v.agentClock(ctx)
	} else if localErr != nil {
		v.clock, remoteErr = v.metricsClock(ctx)
	}
	status := capture.Source{Name: capture.ClockSource, Status: capture.Missing}
	if v.clock == nil {
		status.Reason = fmt.Sprintf("%v, and %v", localErr, remoteErr)
	} else {
		status.Status, status.Reason = capture.OK, "from "+v.clock.source()
	}
	v.capture.Sources = append(v.capture.Sources, status)
	return nil
}

// readClock takes a reading. A failed one is left out: the windows that it would have bounded stay unknown.
func (v *visit) readClock(ctx context.Context) {
	if v.clock == nil {
		return
	}
	// An interrupted window still needs its closing reading.
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
	}
	r, err := v.clock.read(ctx)
	v.mu.Lock()
	defer v.mu.Unlock()
	if err == nil {
		v.readings = append(v.readings, r)
		return
	}
	for i := range v.capture.Sources {
		if s := &v.capture.Sources[i]; s.Name == capture.ClockSource {
			s.Status, s.Reason = capture.Partial, err.Error()
		}
	}
}

// firstProfile returns the earliest snapshot of one of the kinds, or nil.
func (v *visit) firstProfile(kinds ...capture.Kind) *profile.Profile {
	for _, kind := range kinds {
		for _, part := range v.capture.Of(kind) {
			if r, err := part.Data(); err == nil {
				if p, err := fileformat.DecodeProfile(r); err == nil {
					return p
				}
			}
		}
	}
	return nil
}

// metricsClock reads the CPU time that the server reports about itself.
type metricsClock struct {
	client  *pprofhttp.Client
	path    string
	started float64
}

func (v *visit) metricsClock(ctx context.Context) (clock, error) {
	path, m, err := v.client.FindMetrics(ctx)
	if err != nil {
		return nil, err
	}
	if p := v.firstProfile(capture.Goroutine); p != nil && m.Goroutines > 0 {
		counted := 0.0
		for _, s := range p.Sample {
			counted += float64(s.Value[0])
		}
		// A moment apart, one process's counts can differ by a burst of requests, but not by this much.
		const factor, slack = 3, 50
		if math.Max(counted, m.Goroutines) > factor*math.Min(counted, m.Goroutines)+slack {
			return nil, fmt.Errorf("/metrics describes another process, such as a proxy (%.0f goroutines, where the profile has %.0f)", m.Goroutines, counted)
		}
	}
	p := &v.capture.Process
	p.GoVersion, p.Procs = m.GoVersion, int(m.Procs)
	if m.StartTime > 0 {
		p.Started = time.Unix(int64(m.StartTime), 0)
	}
	return &metricsClock{v.client, path, m.StartTime}, nil
}

func (c *metricsClock) read(ctx context.Context) (capture.Reading, error) {
	m, err := c.client.Metrics(ctx, c.path)
	if err != nil {
		return capture.Reading{}, err
	}
	// The start time is derived from the boot time, which wobbles by a second.
	if math.Abs(m.StartTime-c.started) > 2 {
		return capture.Reading{}, pprofhttp.ErrOtherProcess
	}
	return capture.Reading{Time: time.Now(), CPUSeconds: m.CPUSeconds, Threads: int(m.Threads), RSSBytes: int64(m.RSSBytes)}, nil
}

func (c *metricsClock) source() string { return "process_cpu_seconds_total at " + c.path }
func (c *metricsClock) close()         {}
