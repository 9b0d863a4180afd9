package diagnose

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/analyze/tracesummary"
	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/histogram"
)

// A WaitSite is a line at which goroutines block.
type WaitSite struct {
	WaitKey
	Stack stacks.Stack
	// Blocked is the mean number of goroutines that wait here, by the source that saw the most.
	Blocked float64

	// Goroutines is how many different ones wait here, and OwnChannels says that most have a channel
	// to themselves. Both take a trace or the runtime's memory.
	Goroutines  int64
	OwnChannels bool

	// From a trace; zero without one.
	Woken    histogram.Durations
	RunAfter time.Duration // running after a wake-up here
	Group    *tracesummary.Group

	// From a block or mutex profile that covers an unknown time; zero otherwise.
	Contentions float64
	Delay       time.Duration

	heaviest float64
	private  int64 // wake-ups through what seems a channel of the goroutine's own
}

// Site returns the wait's line.
func (w *WaitSite) Site() *Site { return &Site{At: w.At, Stack: w.Stack} }

// waitTable merges the sources' views of each wait site.
type waitTable struct {
	e     *Evidence
	sites map[WaitKey]*WaitSite
	view  map[*WaitSite]float64 // mean goroutines blocked, by the source now being added
}

func (t *waitTable) add(s stacks.Stack, wait stacks.Wait, blocked float64) (site *WaitSite, heaviest bool) {
	key := t.e.WaitKeyOf(s, wait)
	if site = t.sites[key]; site == nil {
		site = &WaitSite{WaitKey: key, Stack: s, heaviest: -1}
		t.sites[key] = site
	}
	t.view[site] += blocked
	if heaviest = blocked > site.heaviest; heaviest {
		site.Stack, site.heaviest = s, blocked
	}
	return site, heaviest
}

func (t *waitTable) endSource() {
	for site, blocked := range t.view {
		site.Blocked = max(site.Blocked, blocked)
	}
	clear(t.view)
}

func (e *Evidence) gatherWaits(in *inputs) {
	t := waitTable{e, map[WaitKey]*WaitSite{}, map[*WaitSite]float64{}}
	if e.Has(Scheduling) {
		t.addTrace(e.Trace)
	}
	if len(e.looks) >= manyLooks && !e.Has(Scheduling) {
		t.addMemory(in.inMemory())
	} else {
		t.addCensuses(e.Goroutines)
	}
	wall := in.named(capture.Wall)
	for _, p := range wall {
		for _, s := range p.Samples {
			if wait := s.Stack.Waiting(); wait != stacks.NotWaiting && p.Duration > 0 {
				t.add(s.Stack, wait, s.Value(p.Column("time", "wallclock"))/float64(p.Duration))
			}
		}
		t.endSource()
	}
	block := contentionOf(in, capture.Block, "runtime.SetBlockProfileRate(10_000)")
	mutex := contentionOf(in, capture.Mutex, "runtime.SetMutexProfileFraction(100)")
	t.addContention(block, stacks.Stack.BlockedOn)
	e.Holders = e.NewTally()
	for _, s := range mutex.samples {
		if s.stack.Under("sync.") {
			e.Holders.Add(s.stack, s.delay)
		}
	}
	if len(t.sites) == 0 { // with nothing else to go by, the unlock stands in for the lock
		t.addContention(mutex, func(s stacks.Stack) stacks.Wait {
			if s.Under("sync.") {
				return stacks.Mutex
			}
			return stacks.OtherWait // one of the runtime's own locks
		})
	}

	e.Waits = slices.SortedFunc(maps.Values(t.sites), func(a, b *WaitSite) int {
		return cmp.Or(cmp.Compare(b.Blocked, a.Blocked), cmp.Compare(b.Delay, a.Delay), a.At.Compare(b.At), cmp.Compare(a.Wait, b.Wait))
	})
	if !e.Has(Scheduling) && len(e.Goroutines)+len(wall)+len(block.samples)+len(mutex.samples) == 0 {
		e.lacks[WaitSites] = "there is no trace, and no goroutine, block or mutex profile with data"
		if in.byPid() {
			e.lacks[WaitSites] = e.lacks[Scheduling]
		}
	}
	if !e.Has(Scheduling) && !e.Has(GoroutineTrend) && len(wall) == 0 && block.span == 0 && mutex.span == 0 {
		e.lacks[WaitAverages] = "it takes a trace, or profiles from several moments, to see how often goroutines queue"
	}
}

func (t *waitTable) addTrace(trace *tracesummary.Summary) {
	for _, b := range trace.Blocks {
		if b.Stack.IsProfiler() {
			continue
		}
		site, heaviest := t.add(b.Stack, b.Wait, trace.Mean(b.Time()))
		site.Goroutines += b.Goroutines
		site.private += b.Private
		site.RunAfter += b.RunAfter
		site.Woken.Merge(&b.Woken)
		site.OwnChannels = 2*site.private > site.Woken.Count
		if heaviest {
			site.Group = b.Group
		}
	}
	t.endSource()
}

// addMemory takes the mean of many looks at the runtime's memory, which also
// shows the goroutines that have been woken and have not run yet.
func (t *waitTable) addMemory(looks []timedProfile) {
	waiters, channels := map[*WaitSite]int64{}, map[*WaitSite]int64{}
	for _, p := range looks {
		present := map[*WaitSite]int64{}
		for _, s := range p.Samples {
			if s.Standing == nil || s.Stack.IsProfiler() || s.Stack.Waiting() == stacks.NotWaiting {
				continue
			}
			wait, blocked := waitOf(s), s.Value(0)
			if wait == stacks.NotWaiting {
				wait, blocked = s.Stack.BlockedOn(), 0
			}
			site, _ := t.add(s.Stack, wait, blocked/float64(len(looks)))
			present[site] += int64(s.Value(0))
			site.Goroutines = max(site.Goroutines, present[site])
			if s.Standing.Channels > 0 {
				waiters[site], channels[site] = waiters[site]+int64(blocked), channels[site]+s.Standing.Channels
				site.OwnChannels = 2*channels[site] > waiters[site]
			}
		}
	}
	t.endSource()
}

// addCensuses takes each site's lower median, so that one unlucky moment does not count.
func (t *waitTable) addCensuses(censuses []Census) {
	done := map[WaitKey]bool{}
	for _, c := range censuses {
		for key, parked := range c.Parked {
			if done[key] {
				continue
			}
			done[key] = true
			counts := make([]float64, len(censuses))
			for i, other := range censuses {
				if site := other.Parked[key]; site != nil {
					counts[i] = site.Weight
				}
			}
			slices.Sort(counts)
			t.add(parked.Stack, key.Wait, counts[(len(counts)-1)/2])
		}
	}
	t.endSource()
}

// contention is a block or mutex profile over some time.
type contention struct {
	span    time.Duration // 0 if unknown
	samples []contentionSample
}

// A contentionSample is negative where it stands for the earlier of two snapshots.
type contentionSample struct {
	stack        stacks.Stack
	count, delay float64
}

func contentionOf(in *inputs, kind capture.Kind, enable string) (c contention) {
	profiles := in.named(kind)
	if len(profiles) == 0 {
		return c
	}
	add := func(p timedProfile, sign float64) {
		count, delay := p.Column("contentions"), p.Column("delay")
		for _, s := range p.Samples {
			c.samples = append(c.samples, contentionSample{s.Stack, sign * s.Value(count), sign * s.Value(delay)})
		}
	}
	first, last := profiles[0], profiles[len(profiles)-1]
	if len(last.Samples) == 0 && last.part.Source != capture.FromAgent {
		in.set(string(kind), capture.Empty, "no data, probably switched off; turn it on with "+enable)
		return c
	}
	add(last, 1)
	if c.span = last.Duration; c.span == 0 && last.when().Sub(first.when()) >= minTrendSpan {
		c.span = last.when().Sub(first.when())
		add(first, -1)
	}
	return c
}

func (t *waitTable) addContention(c contention, waitOf func(stacks.Stack) stacks.Wait) {
	for _, s := range c.samples {
		if s.stack.IsProfiler() {
			continue
		}
		if c.span > 0 {
			t.add(s.stack, waitOf(s.stack), s.delay/float64(c.span))
			continue
		}
		site, _ := t.add(s.stack, waitOf(s.stack), 0)
		site.Contentions += s.count
		site.Delay += time.Duration(s.delay)
	}
	t.endSource()
}
