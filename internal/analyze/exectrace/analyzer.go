package exectrace

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"
)

// maxProcs keeps a damaged number from being believed.
const maxProcs = 1 << 16

// An Analyzer sums up one or more traces of a program. The zero value is ready.
type Analyzer struct {
	// Progress, if set, is told the size of each generation once it is done.
	Progress func(bytes int64)

	table   Table
	summary Summary

	// The stretch of events now being read: a trace, or what lies between its damaged generations.
	begun      bool
	began, now time.Duration
	goroutines IDMap[goroutine]
	spare      []*goroutine
	running    int
	busySince  time.Duration
	idleStart  map[int64]bool // Ps that have run nothing since they started
	pauseBegan time.Duration
	heap       uint64

	groups   map[groupKey]*Group
	groupOf  map[groupOrigin]*Group // spares the lookup of stacks
	blocks   map[blockKey]*Block
	syscalls map[StackID]*SyscallSite
	ranges   map[StringID]rangeKind
	regions  map[StringID]*Region

	result Result
}

// Add analyses a trace. It fails if no generation of it could be read.
// If ctx ends, what has been read stays in the summary.
func (a *Analyzer) Add(ctx context.Context, t *Trace) (Result, error) {
	if a.groups == nil {
		a.summary.TimesSyscalls, a.summary.Stops = true, map[string]*Durations{}
		a.idleStart, a.regions = map[int64]bool{}, map[StringID]*Region{}
		a.groups, a.groupOf = map[groupKey]*Group{}, map[groupOrigin]*Group{}
		a.blocks, a.syscalls, a.ranges = map[blockKey]*Block{}, map[StackID]*SyscallSite{}, map[StringID]rangeKind{}
	}
	a.summary.TimesSyscalls = a.summary.TimesSyscalls && t.Format >= firstStreamedFormat
	a.result = NewResult(t)
	before := a.summary.Duration
	interrupted := a.read(ctx, t)
	a.endStretch()
	r := a.result
	err := r.Close(a.summary.Duration > before, interrupted != nil)
	return r, err
}

// EndGeneration implements Visitor.
func (a *Analyzer) EndGeneration(g Generation, err error) {
	if a.Progress != nil {
		a.Progress(g.Size)
	}
	if a.result.Count(g, err); err != nil {
		a.endStretch() // the next generation tells every goroutine's state again
	}
}

// Event implements Visitor.
func (a *Analyzer) Event(e *Event) {
	if a.now = e.Time; !a.begun {
		a.begun, a.began, a.busySince = true, e.Time, e.Time
	}
	s := &a.summary
	switch e.Kind {
	case Transition:
		a.transition(e)
	case ProcStart:
		s.ProcStarts++
		s.ProcsSeen = max(s.ProcsSeen, int(min(e.Proc+1, maxProcs)))
		a.idleStart[e.Proc] = true
	case ProcStop:
		if a.idleStart[e.Proc] {
			s.IdleStarts++
			delete(a.idleStart, e.Proc)
		}
	case RangeBegin, RangeActive, RangeEnd:
		a.rangeEvent(e)
	case RegionBegin, RegionEnd:
		a.regionEvent(e)
	case Procs:
		s.Procs = int(min(e.Value, maxProcs))
	case HeapBytes:
		if a.heap > 0 && e.Value > a.heap {
			s.GC.Allocated += e.Value - a.heap
		}
		if a.heap = e.Value; s.GC.LeastHeap == 0 || e.Value < s.GC.LeastHeap {
			s.GC.LeastHeap = e.Value
		}
	}
}

type rangeKind uint8

const (
	otherRange rangeKind = iota + 1
	markPhase
	markAssist
	gcPause
	otherPause
)

func (a *Analyzer) rangeEvent(e *Event) {
	kind := a.ranges[e.Reason]
	if kind == 0 {
		switch name := a.table.String(e.Reason); {
		case name == "GC concurrent mark phase":
			kind = markPhase
		case name == "GC mark assist":
			kind = markAssist
		case strings.HasPrefix(name, "stop-the-world") && strings.HasSuffix(name, " termination)"):
			kind = gcPause
		case strings.HasPrefix(name, "stop-the-world"):
			kind = otherPause
		default:
			kind = otherRange
		}
		a.ranges[e.Reason] = kind
	}
	gc := &a.summary.GC
	switch {
	case kind == markPhase && e.Kind == RangeBegin:
		gc.Cycles++
	case (kind == gcPause || kind == otherPause) && e.Kind == RangeBegin:
		a.pauseBegan = a.now
	case kind == gcPause && e.Kind == RangeEnd && a.pauseBegan != 0:
		gc.Pauses.add(a.now - a.pauseBegan)
		a.pauseBegan = 0
	case kind == otherPause && e.Kind == RangeEnd && a.pauseBegan != 0:
		reason := strings.Trim(strings.TrimPrefix(a.table.String(e.Reason), "stop-the-world"), " ()")
		if a.summary.Stops[reason] == nil {
			a.summary.Stops[reason] = new(Durations)
		}
		a.summary.Stops[reason].add(a.now - a.pauseBegan)
		a.pauseBegan = 0
	case kind == markAssist:
		if g := a.goroutines.Get(e.Goroutine); g != nil {
			if g.state == Running {
				a.settle(g)
			}
			g.assisting = e.Kind != RangeEnd
		}
	}
}

// setRunning changes the number of running goroutines.
func (a *Analyzer) setRunning(n int) {
	s := &a.summary
	for len(s.Busy) <= a.running {
		s.Busy = append(s.Busy, 0)
	}
	s.Busy[a.running] += a.now - a.busySince
	a.running, a.busySince = n, a.now
}

// endStretch closes every state at the last event seen.
func (a *Analyzer) endStretch() {
	if !a.begun {
		return
	}
	a.summary.Alive = a.goroutines.Len()
	for _, id := range a.goroutines.IDs() {
		g := a.goroutines.Get(id)
		if b := g.block; g.state == Waiting && b != nil {
			b.Open++
			b.OpenTime += a.now - g.since
			g.block = nil
		}
		g.syscall = nil // a call that has not returned has no length
		a.settle(g)
		a.retire(id, g)
	}
	a.setRunning(0)
	a.summary.Duration += a.now - a.began
	a.begun, a.pauseBegan, a.heap = false, 0, 0
	clear(a.idleStart)
}

// Summary returns the sum of the traces added, or nil if they covered no time.
// Its lists are ordered, so the same input always gives the same result.
func (a *Analyzer) Summary() *Summary {
	s := a.summary
	if s.Duration <= 0 {
		return nil
	}
	s.Groups = slices.SortedFunc(maps.Values(a.groups), func(x, y *Group) int {
		return cmp.Or(x.Start.Compare(y.Start), x.Creator.Compare(y.Creator), cmp.Compare(x.Count, y.Count))
	})
	s.Blocks = slices.SortedFunc(maps.Values(a.blocks), func(x, y *Block) int {
		return cmp.Or(x.Stack.Compare(y.Stack), cmp.Compare(x.Reason, y.Reason))
	})
	s.Syscalls = slices.SortedFunc(maps.Values(a.syscalls), func(x, y *SyscallSite) int { return x.Stack.Compare(y.Stack) })
	s.Regions = slices.SortedFunc(maps.Values(a.regions), func(x, y *Region) int {
		return cmp.Or(cmp.Compare(y.Whole.Total, x.Whole.Total), cmp.Compare(x.Name, y.Name))
	})
	return &s
}
