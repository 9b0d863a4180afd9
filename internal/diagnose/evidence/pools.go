package evidence

import (
	"errors"
	"time"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/analyze/tracesummary"
	"github.com/gowhy/gowhy/internal/diagnose/facts"
)

// restless is the mean number of a group's goroutines that run or want to, from which one may never have blocked.
const restless = 0.9

func (e *Evidence) poolsInTrace(t *tracesummary.Summary) (pools []*facts.Pool) {
	byStart := map[string]*tracesummary.Group{}
	var groups []*tracesummary.Group
	for _, g := range t.Groups {
		start := g.Start
		if g.Started == 0 && t.Mean(g.SchedWait.Total+g.Running) >= restless {
			start = e.profiledStart(start)
		}
		sum := byStart[start.Function]
		if sum == nil {
			sum = &tracesummary.Group{Start: start}
			byStart[start.Function] = sum
			groups = append(groups, sum)
		}
		sum.Add(g)
	}
	for _, g := range groups {
		pools = append(pools, &facts.Pool{
			Start: g.Start, Count: g.Count, Queued: t.Mean(g.SchedWait.Total), Active: t.Mean(g.Running + g.InSyscall), External: t.Mean(g.External),
			MeanWait: g.SchedWait.Mean(), MedianWait: g.SchedWait.Quantile(0.5), P99Wait: g.SchedWait.Quantile(0.99),
		})
	}
	return pools
}

// profiledStart corrects the start function of goroutines that are older than the trace, by the CPU
// profile's whole stacks. A worker that never blocks shows the trace only its innermost frames, or none.
func (e *Evidence) profiledStart(start stacks.Frame) stacks.Frame {
	entries := e.code.NewTally()
	for _, s := range facts.Samples.Of(e.Facts) {
		if entry := s.Stack.Entry(); entry != nil && (start.Function == "" || s.Stack.Has(start.Function)) {
			entries.Add(stacks.Stack{entry}, s.Cores)
		}
	}
	if all := entries.Functions(); len(all) > 0 && all[0].Weight > entries.Total/2 && entries.In(start.Function) == 0 {
		return all[0].At
	}
	return start
}

// poolsInMemory averages many looks at every goroutine's state.
func (e *Evidence) poolsInMemory(r *Runtime) (pools []*facts.Pool, err error) {
	looks := e.in.inMemory()
	turns, noTurns := facts.TurnRate.Get(e.Facts)
	switch {
	case len(looks) == 0:
		_, err = e.trace()
		return nil, err
	case len(looks) < facts.TrendPoints:
		return nil, errors.New("the goroutines were looked at too few times; try a longer --duration")
	case noTurns != nil || r.Waits == nil:
		return nil, errNoWaits
	}
	byStart := map[string]*facts.Pool{}
	launched := map[string]stacks.Frame{}
	queued := 0.0
	for _, look := range looks {
		present := map[*facts.Pool]int64{}
		for _, s := range look.Samples {
			if s.Standing == nil {
				continue
			}
			start := e.startOf(s, launched)
			p := byStart[start.Function]
			if p == nil {
				p = &facts.Pool{Start: start}
				byStart[start.Function] = p
				pools = append(pools, p)
			} else if p.Start.File == "" {
				p.Start = start
			}
			present[p] += int64(s.Value(0))
			p.Count = max(p.Count, present[p])
			switch mean, wait := s.Value(0)/float64(len(looks)), waitOf(s); {
			case s.Standing.State == "runnable":
				p.Queued += mean
				queued += mean
			case wait == stacks.NotWaiting:
				p.Active += mean
			case wait == stacks.Network || wait == stacks.Sleep:
				p.External += mean
			}
		}
	}
	// By Little's law, the mean wait is the length of the queue over the rate at which it is served.
	mean := time.Duration(min(queued/max(turns, 1/r.Seconds), r.Seconds) * float64(time.Second))
	for _, p := range pools {
		p.MeanWait = mean
		p.MedianWait = r.Waits.Quantile(0.5)
		p.P99Wait = r.Waits.Quantile(0.99)
	}
	return pools, nil
}

// startOf returns the function that a sample's goroutines were started for. Those that run
// or have yet to run have no stack to show it, so behind a launcher the CPU profile does; launched remembers its answers.
func (e *Evidence) startOf(s stacks.Sample, launched map[string]stacks.Frame) stacks.Frame {
	if entry := s.Stack.Entry(); entry != nil && entry.Function != "" {
		return *entry
	}
	start := stacks.Frame{Function: s.Standing.Start}
	if start.IsLauncher() {
		if launched[start.Function].Function == "" {
			launched[start.Function] = e.profiledStart(start)
		}
		return launched[start.Function]
	}
	return start
}
