package evidence

import (
	"time"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/analyze/tracesummary"
	"github.com/gowhy/gowhy/internal/diagnose/facts"
)

// Without a trace, calls come in bursts if there are burstCalls for each goroutine's turn, or oneWay
// writes for each read. A server that answers each request reads at least as often as it writes.
const burstCalls, oneWay = 6, 1.5

func (e *Evidence) callsInTrace(t *tracesummary.Summary) (sites []facts.CallSite) {
	inKernel := e.Facts.CPUWhere(func(s facts.Sample) bool { return s.Activity == stacks.Syscalls })
	for _, s := range t.Syscalls {
		if s.Calls.Count == 0 || s.Stack.IsProfiler() {
			continue
		}
		library := e.code.Library(s.Stack)
		site := facts.CallSite{
			Stack: s.Stack, Kind: facts.KindOfCall(library), PerSecond: t.PerSecond(s.Calls.Count),
			Typical: s.Calls.Quantile(0.5), Bursts: 2*s.InBurst >= s.Calls.Count,
		}
		if !t.TimesSyscalls && len(library) < len(s.Stack) {
			site.Typical = time.Duration(inKernel.At(*s.Stack[len(library)]) / site.PerSecond * float64(time.Second))
		}
		sites = append(sites, site)
	}
	return sites
}

// callsInProfile shares the kernel's counts of reads and writes out among the stacks, by their CPU.
func (e *Evidence) callsInProfile() (sites []facts.CallSite, err error) {
	samples, err := facts.Samples.Get(e.Facts)
	if err != nil {
		return nil, err
	}
	cores := map[facts.CallKind]float64{}
	for _, s := range samples {
		if s.Activity == stacks.Syscalls {
			kind := facts.KindOfCall(e.code.Library(s.Stack))
			cores[kind] += s.Cores
			sites = append(sites, facts.CallSite{Stack: s.Stack, Kind: kind, PerSecond: s.Cores})
		}
	}
	io := facts.Transfers.Of(e.Facts)
	turns, noTurns := facts.TurnRate.Get(e.Facts)
	for i := range sites {
		site := &sites[i]
		if site.Kind != facts.Read && site.Kind != facts.Write {
			site.PerSecond = 0
			continue
		}
		all := io.Of(site.Kind).PerSecond
		site.PerSecond *= all / cores[site.Kind]
		site.Bursts = noTurns == nil && all >= burstCalls*turns || site.Kind == facts.Write && all >= oneWay*io.Reads.PerSecond
	}
	return sites, nil
}
