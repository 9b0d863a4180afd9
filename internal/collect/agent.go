package collect

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/collect/pprofhttp"
	"github.com/gowhy/gowhy/internal/units"
)

// agentClock reads the counters that package agent reports about its own process.
type agentClock struct {
	client *pprofhttp.Client
	// brief spares the target a read for each of its threads, and leaves out their waits for a CPU.
	brief bool
}

type agentStatus struct {
	Process  capture.Process
	Counters *capture.Reading
}

func (c *agentClock) ask(ctx context.Context) (s agentStatus, err error) {
	params := url.Values{}
	if c.brief {
		params.Set("brief", "1")
	}
	if err = c.client.AskAgent(ctx, "process", params, &s); err == nil && s.Counters == nil {
		err = errors.New("the agent has no CPU clock on its system")
	}
	return s, err
}

func (v *visit) agentClock(ctx context.Context) (clock, error) {
	c := &agentClock{client: v.client}
	s, err := c.ask(ctx)
	if v.capture.Process = s.Process; err != nil {
		return nil, err
	}
	return c, nil
}

func (c *agentClock) read(ctx context.Context) (capture.Reading, error) {
	s, err := c.ask(ctx)
	if err != nil {
		return capture.Reading{}, err
	}
	// Readings are matched with the times of requests, and the target's clock may be set differently.
	s.Counters.Time = time.Now()
	return *s.Counters, nil
}

func (c *agentClock) source() string { return "the agent" }
func (c *agentClock) close()         {}

const (
	// contentionShare keeps the cost of sampling waits out of most of the CPU profile. It is the first quarter, because
	// writing these profiles allocates megabytes, and the rules read the program's own rate at the capture's end.
	contentionShare = 4
	// maxAgentWindow is the longest that the agent grants.
	maxAgentWindow = time.Hour
)

// sampleContention has an agent switch block and mutex sampling on for a part of a window, or for
// all of it if the CPU is of no interest. The function that it returns waits for the two profiles.
func (v *visit) sampleContention(ctx context.Context, length time.Duration) (wait func()) {
	if v.wants(capture.CPU, capture.Perf) {
		length = max(length/contentionShare, MinDuration)
	}
	var wg sync.WaitGroup
	for _, kind := range []capture.Kind{capture.Block, capture.Mutex} {
		if v.client.IsAgent() && v.wants(kind) {
			wg.Go(func() { v.sample(ctx, kind, min(length, maxAgentWindow)) })
		}
	}
	return wg.Wait
}

func (v *visit) sample(ctx context.Context, kind capture.Kind, length time.Duration) {
	began := time.Now()
	data, err := v.getProfile(ctx, kind, timedRequest(string(kind), length))
	if err != nil {
		v.fail(kind, err)
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	// Totals since the start cannot be set beside it: they were sampled at another rate, or not at all.
	v.capture.Parts = slices.DeleteFunc(v.capture.Parts, func(p *capture.Part) bool { return p.Kind == kind })
	v.capture.Add(capture.Part{Kind: kind, Source: capture.FromAgent, Start: began, End: time.Now(), Seconds: length.Seconds(), Data: data})
	*v.outcome(kind) = outcome{arrived: 1, final: true, remark: "the agent sampled for " + units.Duration(min(length, time.Since(began)))}
}
