package collect

import (
	"context"
	"errors"
	"fmt"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/collect/pprofhttp"
)

// A Connection is a pprof endpoint and its process's CPU clock, for a caller that makes
// requests of its own. It must be closed.
type Connection struct {
	Client *pprofhttp.Client
	// PID is 0 if the process is unknown or on another machine.
	PID int
	// NoClock says why the process's CPU time cannot be read; empty if it can.
	NoClock string
	// NoProfiles says why the server gave no profile; nil if it did.
	NoProfiles error

	clock clock
}

// Connect finds the endpoint's base, and the process behind it, as a collection does. It needs o.Warn.
func Connect(ctx context.Context, target string, o Options) (*Connection, error) {
	v, err := newVisit(target, 0, o)
	if err != nil {
		return nil, err
	}
	defer v.capture.Close()
	if err = v.greet(ctx); err == nil {
		err = v.findClock(ctx)
	}
	if err != nil {
		v.client.Close()
		return nil, fmt.Errorf("%s: %w", v.client.Endpoint, err)
	}
	c := &Connection{Client: v.client, PID: v.pid, clock: v.clock}
	if agent, ok := v.clock.(*agentClock); ok {
		agent.brief = true
	}
	if !v.answered() {
		c.NoProfiles = v.outcomes[capture.Heap].err
	}
	if v.clock == nil {
		c.NoClock = v.capture.Sources[len(v.capture.Sources)-1].Reason
	}
	return c, nil
}

// Read reads the process's clock.
func (c *Connection) Read(ctx context.Context) (capture.Reading, error) {
	if c.clock == nil {
		return capture.Reading{}, errors.New(c.NoClock)
	}
	return c.clock.read(ctx)
}

// Goroutines counts them by the agent or by /metrics. A goroutine profile would stop the program each time.
func (c *Connection) Goroutines(ctx context.Context) (n int, err error) {
	if c.Client.IsAgent() {
		err = askMetrics(ctx, c.Client, map[string]any{goroutinesMetric: &n})
	} else {
		var m pprofhttp.Metrics
		_, m, err = c.Client.FindMetrics(ctx)
		n = int(m.Goroutines)
	}
	if err == nil && n == 0 {
		err = errors.New("the server does not report their number")
	}
	return n, err
}

// Close drops the connections and the clock.
func (c *Connection) Close() {
	if c.Client.Close(); c.clock != nil {
		c.clock.close()
	}
}
