package rules

import (
	"time"

	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/units"
)

var heapGrowth = diagnose.Rule{
	Name:     "heap-growth",
	Finds:    "live heap growing steadily",
	PointsAt: "the allocating line",
	Doc: `The rule follows each function's live bytes through the heap profiles, and fires when they gain 6 MB or more
as fast late in the capture as early; a cache that warms up slows down, or begins to free what it had kept. A heap profile changes only at a GC, so the rule
measures what share of the bytes allocated stays live, and checks that the program still allocates
as fast. With fewer than two cycles it cannot rule growth out; ` + "`--force-gc`" + ` makes them. In a program without heap
profiling, it follows the runtime's total of live bytes, and cannot name the line. Severity is as for goroutine-leak,
but low in a capture of under 9 s from a program's first minute, where a cache that fills looks the same.`,
	Needs: diagnose.HeapSize,
	Wants: diagnose.HeapTrend,
	Check: checkHeapGrowth,
}

const (
	// minHeapRise is twelve samples at the default rate: fewer come and go by chance.
	minHeapRise = 6e6
	// stillAllocating is the share of the mean growth that allocation during the trace must still support.
	stillAllocating = 0.65
	// keptShare is how much of all that a function ever allocated must be live, for one step to count as a trend.
	keptShare = 0.4
	// A function that held keptAll of its allocations, and then frees evictedShare of its new ones, has reached a bound.
	keptAll, evictedShare = 0.95, 0.25
	// In less than bendWindow, the curve of a cache that fills bends no more than sampling noise bends a straight line.
	bendWindow = 9 * time.Second
	// startUp is the age until which a cache that fills is likelier than a leak.
	startUp = time.Minute
)

func checkHeapGrowth(e *diagnose.Evidence) (found []diagnose.Finding) {
	if !e.Has(diagnose.HeapStacks) {
		return growthByTotals(e)
	}
	states := e.Heap.States
	if len(states) < 2 {
		return nil
	}
	first, last := states[0], states[len(states)-1]
	rises := e.NewTally()
	for _, line := range last.Live.Lines() {
		rises.Add(line.Stack, line.Weight-first.Live.At(line.At))
	}
	for _, site := range rises.Functions() {
		// Memory that only passes from one function's objects to another's is not growth.
		if site.Weight < minHeapRise || last.Live.Total-first.Live.Total < mostly*site.Weight {
			continue
		}
		live, allocated := make([]float64, len(states)), make([]float64, len(states))
		for i, state := range states {
			live[i], allocated[i] = state.Live.In(site.At.Function), allocatedBy(e, state, site.At.Function)
		}
		if rate, ok := growthRate(e, site.At.Function, live); ok && !evicts(live, allocated) {
			found = append(found, heapFinding(e, site, live, rate))
		}
	}
	return found
}

// growthRate returns the bytes a second by which live, one value for each state, grows, if it does so steadily.
func growthRate(e *diagnose.Evidence, function string, live []float64) (perSecond float64, steady bool) {
	h := &e.Heap
	byTime, byAllocation := trend{grain: h.SampleBytes}, trend{grain: h.SampleBytes}
	for i, state := range h.States {
		byTime.add(state.Seen.Sub(h.States[0].Seen).Seconds(), live[i])
		byAllocation.add(state.Allocated, live[i])
	}
	frequent := h.Frequent()
	// When a state was first seen says only roughly when its GC ran, but the bytes allocated by then
	// are exact. So growth is held against allocation, and allocation against the present.
	switch {
	case !byAllocation.steady():
		return 0, false
	case e.Pace.Allocation == nil:
		return byTime.rate(), frequent && byTime.steady()
	case frequent && !byTime.lasts(), len(h.States) < diagnose.TrendPoints && keptBy(e, function) < keptShare:
		return 0, false
	}
	// The last state can be old: a program that stops allocating stops collecting too.
	perSecond = *e.Pace.Allocation * byAllocation.rate()
	steady = perSecond >= stillAllocating*byTime.rise()/h.Span.Seconds()
	if frequent {
		perSecond = byTime.rate()
	}
	return perSecond, steady
}

// allocatedBy returns the bytes that a function had ever allocated as of a state.
func allocatedBy(e *diagnose.Evidence, state diagnose.HeapState, function string) float64 {
	ever := e.NewTally()
	for _, s := range state.Samples {
		ever.Add(s.Stack, s.Bytes)
	}
	return ever.In(function)
}

// keptBy returns the share of a function's allocations that is still live.
func keptBy(e *diagnose.Evidence, function string) float64 {
	last := e.Heap.States[len(e.Heap.States)-1]
	return last.Live.In(function) / max(allocatedBy(e, last, function), 1)
}

// evicts reports whether a function kept all that it allocated, and then began to let go: a cache
// that has filled. That shows a GC cycle before the curve flattens, and without sampling noise.
func evicts(live, allocated []float64) bool {
	last := len(live) - 1
	for i := last; i >= 0; i-- {
		if live[i] >= keptAll*allocated[i] && allocated[i] > 0 {
			added := allocated[last] - allocated[i]
			freed := added - (live[last] - live[i])
			return freed >= minHeapRise/2 && freed >= evictedShare*added
		}
	}
	return false
}

// rateHeapGrowth is rateGrowth, but raises no alarm over a short look at a program that has just started.
func rateHeapGrowth(e *diagnose.Evidence, f *diagnose.Finding, amount, perSecond float64, watched time.Duration) {
	rateGrowth(e, f, amount, perSecond, watched)
	age := e.Age.Seconds()
	if age == 0 { // it is unknown, and what has piled up is the only sign of it
		age = amount / perSecond
	}
	if watched < bendWindow && age < startUp.Seconds() {
		f.Severity = diagnose.Low
		f.Say("The growth is recent, and in so short a capture a cache that is still filling looks the same.")
	}
}

func heapFinding(e *diagnose.Evidence, site *diagnose.Site, live []float64, perSecond float64) diagnose.Finding {
	f := diagnose.Finding{
		Title:  "Memory allocated here stays live, and keeps growing",
		Cost:   "about " + units.Bytes(60*perSecond) + " more live heap a minute",
		Fix:    "find what keeps these objects reachable, such as a map or slice that is only added to, and bound or expire it",
		Growth: perSecond,
	}
	f.Locate(site)
	now := live[len(live)-1]
	f.Say("This function's live heap went from %s to %s in %s, over %s.", units.Bytes(live[0]), units.Bytes(now),
		units.Duration(e.Heap.Span), units.Plural(len(live), "heap profile"))
	rateHeapGrowth(e, &f, now, perSecond, e.Heap.Span)
	f.Weight += perSecond / (perSecond + 10e6) / 10 // the faster one first, but after a goroutine leak in user code
	f.Explains = func(symptom *diagnose.Finding) bool {
		// Marking a growing heap is costly, unless the function makes far more garbage than it keeps.
		return ruleIs(symptom, "gc-pressure", "map-heavy") && f.Near(symptom) && keptBy(e, site.At.Function) >= keptShare
	}
	return f
}
