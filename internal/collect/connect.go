package collect

import (
	"context"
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
	if v.clock == nil {
		c.NoClock = v.capture.Sources[len(v.capture.Sources)-1].Reason
	}
	return c, nil
}

// Read reads the process's clock.
func (c *Connection) Read(ctx context.Context) (r capture.Reading, ok bool) {
	if c.clock == nil {
		return r, false
	}
	r, err := c.clock.read(ctx)
	return r, err == nil
}

// Close drops the connections and the clock.
func (c *Connection) Close() {
	if c.Client.Close(); c.clock != nil {
		c.clock.close()
	}
}
