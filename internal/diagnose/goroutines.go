package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/analyze/tracesummary"
	"github.com/gowhy/gowhy/internal/capture"
)

// A Census is the goroutines alive at one moment.
type Census struct {
	Time  time.Time
	Alive int
	// Parked counts the blocked ones by where they wait.
	Parked map[WaitKey]*Site
	// Calls counts those that are in a system call or in C.
	Calls *Tally
}

// manyLooks is enough censuses for their mean to stand for the whole time.
const manyLooks = 8

// A WaitKey is a line that goroutines wait at, and what for. Where a stack has no
// user code, At holds only the function that the goroutine was started with.
type WaitKey struct {
	At   stacks.Frame
	Wait stacks.Wait
}

// WaitKeyOf returns the key of a blocked goroutine's stack.
func (e *Evidence) WaitKeyOf(s stacks.Stack, wait stacks.Wait) WaitKey {
	if i := e.Code.UserIndex(s); i >= 0 {
		return WaitKey{s[i].Site(), wait}
	}
	return WaitKey{stacks.Frame{Function: s.Root()}, wait}
}

// InUserCode reports whether the key names a line.
func (k WaitKey) InUserCode() bool { return k.At.File != "" }

func (e *Evidence) newCensus(at time.Time) Census {
	return Census{Time: at, Parked: map[WaitKey]*Site{}, Calls: e.NewTally()}
}

func (e *Evidence) count(c *Census, s stacks.Stack, wait stacks.Wait, n float64) {
	c.Alive += int(n)
	if wait == stacks.NotWaiting && s.InBlockingCall() {
		c.Calls.Add(s, n)
	}
	if wait == stacks.NotWaiting || s.IsProfiler() {
		return
	}
	key := e.WaitKeyOf(s, wait)
	site := c.Parked[key]
	if site == nil {
		site = &Site{At: key.At}
		c.Parked[key] = site
	}
	site.add(s, n)
}

// waitOf returns what the goroutines of a sample from memory wait for.
func waitOf(s stacks.Sample) stacks.Wait {
	if s.Standing.State != "waiting" {
		return stacks.NotWaiting
	}
	return stacks.WaitOf(s.Standing.Reason, s.Stack)
}

// thin returns at most n of the elements, evenly spaced, the first and the last among them.
func thin[T any](all []T, n int) []T {
	if len(all) <= n {
		return slices.Clone(all)
	}
	few := make([]T, n)
	for i := range few {
		few[i] = all[i*(len(all)-1)/(n-1)]
	}
	return few
}

func (e *Evidence) gatherGoroutines(in *inputs) {
	e.Creators = map[string]*stacks.Frame{}
	var served []Census
	for _, p := range in.named(capture.Goroutine) {
		if p.Duration > 0 {
			continue // a difference, from ?seconds=
		}
		c, inMemory := e.newCensus(p.when()), p.part.Source == capture.FromMemory
		for _, s := range p.Samples {
			wait := s.Stack.Waiting()
			if inMemory && s.Standing != nil {
				wait = waitOf(s)
				if creator := s.Standing.Creator; creator != nil {
					e.Creators[cmp.Or(s.Stack.Root(), s.Standing.Start)] = creator
				}
			}
			e.count(&c, s.Stack, wait, s.Value(0))
		}
		if inMemory {
			e.looks = append(e.looks, c)
		} else {
			served = append(served, c)
		}
	}
	// The endpoint's profiles span the trace's window too. A few points show a trend as well as many, with less noise.
	if e.Goroutines = served; len(served) < min(len(e.looks), TrendPoints) {
		e.Goroutines = thin(e.looks, manyLooks)
	}
	// The two formats describe some waits differently, so dumps make a trend only by themselves.
	fromDumps := len(e.Goroutines) < min(len(in.dumps), TrendPoints)
	if fromDumps {
		e.Goroutines = nil
	}
	for _, dump := range in.dumps {
		c := e.newCensus(dump.time)
		for _, g := range dump.goroutines {
			e.count(&c, g.Stack, g.Wait, 1)
			if root := g.Stack.Root(); root != "" && g.CreatedBy != nil {
				e.Creators[root] = g.CreatedBy
			}
		}
		if fromDumps {
			e.Goroutines = append(e.Goroutines, c)
		}
	}
	slices.SortStableFunc(e.Goroutines, func(a, b Census) int { return a.Time.Compare(b.Time) })

	if e.Calling = e.Goroutines; len(e.looks) > len(e.Calling) {
		e.Calling = e.looks
	}

	switch n := len(e.Goroutines); {
	case n == 0:
		if e.lacks[GoroutineTrend] = in.absence(capture.Goroutine); in.byPid() {
			e.lacks[GoroutineTrend] = e.lacks[Scheduling]
		}
		e.lacks[Callers] = e.lacks[GoroutineTrend]
	case n < TrendPoints:
		e.lacks[GoroutineTrend] = fmt.Sprintf("a trend takes %d goroutine profiles or more", TrendPoints)
	case e.Goroutines[n-1].Time.Sub(e.Goroutines[0].Time) < minTrendSpan:
		e.lacks[GoroutineTrend] = "the goroutine profiles are less than a second apart"
	}
}

// maxAncestors bounds the search for a go statement in user code, through goroutines that the library starts.
const maxAncestors = 4

func (e *Evidence) starter(g *tracesummary.Group) *Site {
	for ancestor, n := g, 0; ancestor != nil && n < maxAncestors; ancestor, n = ancestor.Parent, n+1 {
		if i := e.Code.UserIndex(ancestor.Creator); i >= 0 {
			return &Site{At: *ancestor.Creator[i], Stack: ancestor.Creator}
		}
	}
	return nil
}

// StarterOf returns the user's line that starts the most goroutines in a function, directly or
// through the standard library, or nil. A trace shows it only for goroutines that start during it.
func (e *Evidence) StarterOf(function string) (site *Site) {
	if e.Trace != nil {
		var most int64
		for _, g := range e.Trace.Groups {
			if g.Start.Function != function || g.Started <= most {
				continue
			}
			if starter := e.starter(g); starter != nil {
				site, most = starter, g.Started
			}
		}
	}
	if f := e.Creators[function]; site == nil && f != nil && e.Code.IsUser(f) {
		site = &Site{At: *f, Stack: stacks.Stack{f}}
	}
	return site
}
