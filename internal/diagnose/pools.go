package diagnose

import (
	"time"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/analyze/tracesummary"
)

// A Pool is the goroutines that run one function.
type Pool struct {
	Start stacks.Frame // the zero Frame if the evidence does not show it
	Count int64
	// The mean number that wait in a run queue; that run or are in a system
	// call; and that sleep or wait for the network, which more of them can overlap.
	Queued, Active, External float64
	// Their waits in a run queue. Without a trace, the quantiles are those of all goroutines.
	MeanWait, MedianWait, P99Wait time.Duration
}

func (e *Evidence) gatherPools(in *inputs) {
	switch looks := in.inMemory(); {
	case e.Has(Scheduling):
		e.poolsInTrace()
	case len(looks) == 0 || e.Runtime == nil:
		e.lacks[RunQueues] = e.lacks[Scheduling]
	case len(looks) < TrendPoints:
		e.lacks[RunQueues] = "the goroutines were looked at too few times; try a longer --duration"
	case e.Pace.Turns == nil:
		e.lacks[RunQueues] = "there is no trace, and the runtime's record of scheduler waits could not be read"
	default:
		e.poolsInMemory(looks)
	}
}

func (e *Evidence) poolsInTrace() {
	t, byStart, groups := e.Trace, map[string]*tracesummary.Group{}, []*tracesummary.Group(nil)
	for _, g := range t.Groups {
		start := g.Start
		if g.Started == 0 && t.Mean(g.SchedWait.Total) >= 1 {
			start = e.profiledStart(start)
		}
		sum := byStart[start.Function]
		if sum == nil {
			sum = &tracesummary.Group{Start: start}
			byStart[start.Function], groups = sum, append(groups, sum)
		}
		sum.Add(g)
	}
	for _, g := range groups {
		e.Pools = append(e.Pools, &Pool{
			Start: g.Start, Count: g.Count, Queued: t.Mean(g.SchedWait.Total), Active: t.Mean(g.Running + g.InSyscall), External: t.Mean(g.External),
			MeanWait: g.SchedWait.Mean(), MedianWait: g.SchedWait.Quantile(0.5), P99Wait: g.SchedWait.Quantile(0.99),
		})
	}
}

// profiledStart corrects the start function of goroutines that are older than the trace, by the CPU
// profile's whole stacks. A worker that never blocks shows the trace only its innermost frames, or none.
func (e *Evidence) profiledStart(start stacks.Frame) stacks.Frame {
	entries := e.NewTally()
	for _, s := range e.CPU.Samples {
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
func (e *Evidence) poolsInMemory(looks []timedProfile) {
	byStart, queued := map[string]*Pool{}, 0.0
	for _, look := range looks {
		present := map[*Pool]int64{}
		for _, s := range look.Samples {
			if s.Standing == nil {
				continue
			}
			start := e.startOf(s)
			p := byStart[start.Function]
			if p == nil {
				p = &Pool{Start: start}
				byStart[start.Function], e.Pools = p, append(e.Pools, p)
			} else if p.Start.File == "" {
				p.Start = start
			}
			present[p] += int64(s.Value(0))
			p.Count = max(p.Count, present[p])
			switch mean, wait := s.Value(0)/float64(len(looks)), waitOf(s); {
			case s.Standing.State == "runnable":
				p.Queued, queued = p.Queued+mean, queued+mean
			case wait == stacks.NotWaiting:
				p.Active += mean
			case wait == stacks.Network || wait == stacks.Sleep:
				p.External += mean
			}
		}
	}
	// By Little's law, the mean wait is the length of the queue over the rate at which it is served.
	mean := time.Duration(min(queued/max(*e.Pace.Turns, 1/e.Runtime.Seconds), e.Runtime.Seconds) * float64(time.Second))
	for _, p := range e.Pools {
		p.MeanWait, p.MedianWait, p.P99Wait = mean, e.Runtime.Waits.Quantile(0.5), e.Runtime.Waits.Quantile(0.99)
	}
}

// startOf returns the function that a sample's goroutines were started for. Those that run
// or have yet to run have no stack to show it, so behind a launcher the CPU profile does.
func (e *Evidence) startOf(s stacks.Sample) stacks.Frame {
	if entry := s.Stack.Entry(); entry != nil && entry.Function != "" {
		return *entry
	}
	start := stacks.Frame{Function: s.Standing.Start}
	if start.IsLauncher() {
		if e.launched[start.Function].Function == "" {
			e.launched[start.Function] = e.profiledStart(start)
		}
		return e.launched[start.Function]
	}
	return start
}
