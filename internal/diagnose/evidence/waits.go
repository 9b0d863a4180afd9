package evidence

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/analyze/tracesummary"
	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/diagnose/facts"
	"github.com/gowhy/gowhy/internal/histogram"
)

// A waitSite is a facts.WaitSite while its sources are being added.
type waitSite struct {
	facts.WaitSite

	heaviest float64
	woken    histogram.Durations
	runAfter time.Duration
	private  int64 // wake-ups through what seems a channel of the goroutine's own
}

// waitTable merges the sources' views of each wait site.
type waitTable struct {
	code  *stacks.Code
	sites map[facts.WaitKey]*waitSite
	view  map[*waitSite]float64 // mean goroutines blocked, by the source now being added
}

func (t *waitTable) add(s stacks.Stack, wait stacks.Wait, blocked float64) (site *waitSite, heaviest bool) {
	key := facts.KeyOf(t.code, s, wait)
	if site = t.sites[key]; site == nil {
		site = &waitSite{WaitSite: facts.WaitSite{WaitKey: key, Stack: s}, heaviest: -1}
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

func (e *Evidence) provideWaits() {
	block := contentionOf(e.in, capture.Block, "runtime.SetBlockProfileRate(10_000)")
	mutex := contentionOf(e.in, capture.Mutex, "runtime.SetMutexProfileFraction(100)")
	facts.Waits.Provide(e.Facts, func() ([]*facts.WaitSite, error) { return e.waits(block, mutex) })
	e.holds(facts.WaitAverages, func() error {
		_, noTrace := e.trace()
		if noTrace == nil || e.Facts.Has(facts.GoroutineTrend) || len(e.in.named(capture.Wall)) > 0 || block.span > 0 || mutex.span > 0 {
			return nil
		}
		return errors.New("it takes a trace, or profiles from several moments, to see how often goroutines queue")
	})
	holders := e.code.NewTally()
	for _, s := range mutex.samples {
		if s.stack.Under("sync.") {
			holders.Add(s.stack, s.delay)
		}
	}
	facts.LockHolders.Put(e.Facts, holders)
}

func (e *Evidence) waits(block, mutex contention) (sites []*facts.WaitSite, err error) {
	t := waitTable{e.code, map[facts.WaitKey]*waitSite{}, map[*waitSite]float64{}}
	trace, noTrace := e.trace()
	censuses := facts.Censuses.Of(e.Facts)
	wall := e.in.named(capture.Wall)
	if noTrace != nil && len(censuses)+len(wall)+len(block.samples)+len(mutex.samples) == 0 {
		if e.in.byPid() {
			return nil, noTrace
		}
		return nil, errors.New("there is no trace, and no goroutine, block or mutex profile with data")
	}
	if noTrace == nil {
		t.addTrace(trace)
	}
	if looks := e.in.inMemory(); len(looks) >= manyLooks && noTrace != nil {
		t.addMemory(looks)
	} else {
		t.addCensuses(censuses)
	}
	t.addWall(wall)
	t.addContention(block, stacks.Stack.BlockedOn)
	if len(t.sites) == 0 { // with nothing else to go by, the unlock stands in for the lock
		t.addContention(mutex, func(s stacks.Stack) stacks.Wait {
			if s.Under("sync.") {
				return stacks.Mutex
			}
			return stacks.OtherWait // one of the runtime's own locks
		})
	}
	for _, site := range t.sites {
		if noTrace == nil {
			site.Wakes = site.wakes(trace)
		}
		sites = append(sites, &site.WaitSite)
	}
	slices.SortFunc(sites, func(a, b *facts.WaitSite) int {
		return cmp.Or(cmp.Compare(b.Blocked, a.Blocked), cmp.Compare(b.Delay, a.Delay), a.At.Compare(b.At), cmp.Compare(a.Wait, b.Wait))
	})
	return sites, nil
}

func (s *waitSite) wakes(t *tracesummary.Summary) *facts.Wakes {
	return &facts.Wakes{
		PerSecond: t.PerSecond(s.woken.Count), RunAfter: s.runAfter / time.Duration(max(s.woken.Count, 1)),
		Mean: s.woken.Mean(), P50: s.woken.Quantile(0.5), P90: s.woken.Quantile(0.9), P99: s.woken.Quantile(0.99),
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
		site.runAfter += b.RunAfter
		site.woken.Merge(&b.Woken)
		site.OwnChannels = 2*site.private > site.woken.Count
		if heaviest && b.Group != nil {
			site.Start = b.Group.Start.Function
		}
	}
	t.endSource()
}

func (t *waitTable) addWall(profiles []timedProfile) {
	for _, p := range profiles {
		for _, s := range p.Samples {
			if wait := s.Stack.Waiting(); wait != stacks.NotWaiting && p.Duration > 0 {
				t.add(s.Stack, wait, s.Value(p.Column("time", "wallclock"))/float64(p.Duration))
			}
		}
		t.endSource()
	}
}

// addMemory takes the mean of many looks at the runtime's memory, which also
// shows the goroutines that have been woken and have not run yet.
func (t *waitTable) addMemory(looks []timedProfile) {
	waiters, channels := map[*waitSite]int64{}, map[*waitSite]int64{}
	for _, p := range looks {
		present := map[*waitSite]int64{}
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
func (t *waitTable) addCensuses(censuses []facts.Census) {
	done := map[facts.WaitKey]bool{}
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
