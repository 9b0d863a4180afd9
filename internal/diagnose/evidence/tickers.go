package evidence

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/diagnose/facts"
)

const (
	// tickCost is about what one tick that nobody reads costs, in seconds: sifting the timers' heap, and a send that fails.
	tickCost = 300e-9
	// costlyFiring is more CPU, in seconds, than the timers need for each goroutine that one of them wakes or starts.
	costlyFiring = 20e-6
	// leastTicking is the cores in firing timers below which the profile cannot tell who reads them.
	leastTicking = 0.01
	// lastingShare is the part of the unread tickers that every look must show. Those with a slow reader are unread only at times.
	lastingShare = 0.1
	// tickerBytes is about what a ticker and its channel take on the heap.
	tickerBytes = 250
)

var makesTicker = []string{"time.NewTicker", "time.Tick"}

// tickersInMemory counts the tickers whose channel is full.
func (e *Evidence) tickersInMemory() (groups []facts.TickerGroup, err error) {
	r := e.Runtime
	if r == nil || !slices.ContainsFunc(slices.Concat(r.timers...), func(t capture.Timers) bool { return t.Period > 0 }) {
		return nil, errors.New("the runtime's timers show no periods")
	}
	for _, last := range r.timers[len(r.timers)-1] {
		unread := func(t capture.Timers) int { return countIf(t.Period == last.Period, t.Unread) }
		counts := make([]float64, len(r.timers))
		for i, look := range r.timers {
			counts[i] = countTimers(look, unread)
		}
		if last.Unread == 0 || last.Period <= 0 || slices.Min(counts) < lastingShare*float64(last.Unread) {
			continue
		}
		g := facts.TickerGroup{Count: float64(last.Unread), Period: last.Period}
		if slices.IsSorted(counts) { // a leak never shrinks
			g.Gained = r.timersGained(unread)
		}
		g.PerSecond = g.Count / g.Period.Seconds()
		e.locateTickers(&g)
		groups = append(groups, g)
	}
	return groups, nil
}

// tickersInProfiles looks for far more firing of timers with a channel than the goroutines' turns explain.
func (e *Evidence) tickersInProfiles() ([]facts.TickerGroup, error) {
	if err := facts.Samples.Missing(e.Facts); err != nil {
		return nil, err
	}
	turns, err := facts.TurnRate.Get(e.Facts)
	if err != nil {
		return nil, err
	}
	if t, err := e.trace(); err == nil {
		turns = 0
		for _, turn := range stopsInTrace(t) {
			if turn.ByTimer {
				turns += turn.PerSecond
			}
		}
		turns += t.PerSecond(t.Started)
	}
	firing := e.Facts.CPUWhere(func(s facts.Sample) bool { return s.Activity == stacks.Timers && e.code.UserIndex(s.Stack) < 0 }).Total
	if firing < max(leastTicking, turns*costlyFiring) || e.Facts.CPUUnder(sendsTime).Total == 0 {
		return nil, nil
	}
	g := facts.TickerGroup{PerSecond: firing / tickCost, Count: e.tickersOnHeap().Total / tickerBytes}
	e.locateTickers(&g)
	return []facts.TickerGroup{g}, nil
}

// tickersOnHeap sums the live bytes of tickers by the line that makes them.
func (e *Evidence) tickersOnHeap() *stacks.Tally {
	live := e.code.NewTally()
	for _, s := range facts.Heap.Of(e.Facts).Last().Samples {
		if e.code.Library(s.Stack).Under(makesTicker...) {
			live.Add(s.Stack, s.LiveBytes)
		}
	}
	return live
}

// locateTickers finds where they are made: by the heap profile, or else among the calls in the code.
func (e *Evidence) locateTickers(g *facts.TickerGroup) {
	if g.Site = e.tickersOnHeap().Heaviest(); g.Site != nil {
		return
	}
	making := e.Facts.CPUUnder(makesTicker...)
	best := 0
	for _, call := range e.tickerCalls() {
		score := e.leakScore(call, g.Period) + countIf(making.At(call.At) > 0, 2)
		if score > best {
			best = score
			g.Site = &stacks.Site{At: call.At, Stack: stacks.Stack{&call.At}}
			g.Guessed = true
		}
	}
	if g.Site == nil {
		g.Site = making.Heaviest()
	}
}

// leakScore scores a call as the maker of tickers that nobody stops. One that cannot be scores 0 or less.
func (e *Evidence) leakScore(call stacks.TickerCall, period time.Duration) int {
	// Periods are recorded to two significant digits.
	samePeriod := (call.Period - period).Abs() <= period/10
	if call.Period > 0 && period > 0 && !samePeriod {
		return -2
	}
	function, seen := call.At.Function, false
	for _, w := range facts.Waits.Of(e.Facts) {
		// A goroutine that lives in the function makes its ticker once, unless it does so in a loop.
		if w.At.Function == function && cmp.Or(w.Start, w.Stack.Root()) == function && !call.InLoop && w.Blocked < 2 {
			return 0
		}
		seen = seen || w.Stack.Has(function)
	}
	seen = seen || slices.ContainsFunc(facts.Samples.Of(e.Facts), func(s facts.Sample) bool { return s.Stack.Has(function) })
	isMain := e.code.Owner(&call.At) == stacks.Main
	return countIf(period > 0 && samePeriod, 4) + countIf(seen, 2) + countIf(isMain, 2) + countIf(!call.Stopped, 1) + countIf(call.InLoop, 1)
}
