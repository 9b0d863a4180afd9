package evidence

import (
	"math"
	"slices"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/diagnose/facts"
)

// This file turns each goroutine's count of stops, from the runtime's memory, into the rates of its waits.

// stopsInMemory takes the mean of the looks at each goroutine's count of stops. Counted is false if they have none.
func (e *Evidence) stopsInMemory() (turns []*facts.Turn, counted bool) {
	if e.Runtime == nil {
		return nil, false
	}
	looks := e.in.inMemory()
	table := e.newTurnTable()
	// A goroutine that is running has no stack to read, so its stops go to the busiest wait of its like.
	running := map[string]float64{}
	busiest := map[string]*facts.Turn{}
	for _, look := range looks {
		for _, s := range look.Samples {
			if s.Standing == nil || s.Standing.Stops == 0 {
				continue
			}
			counted = true
			goroutines := s.Value(0) / float64(len(looks))
			rate := goroutines * float64(s.Standing.Stops-1) / capture.StopsScale
			start := s.Standing.Start
			switch wait := s.Stack.Waiting(); {
			case s.Stack.IsProfiler(), s.Stack.InBlockingCall():
			case wait == stacks.NotWaiting:
				running[start] += rate
			default:
				turn := table.add(facts.Turn{Reason: facts.Woken, Stack: s.Stack, Wait: wait, PerSecond: rate, Goroutines: goroutines})
				if busiest[start] == nil || turn.PerSecond > busiest[start].PerSecond {
					busiest[start] = turn
				}
			}
		}
	}
	for start, turn := range busiest {
		// It may be another goroutine of that function that never blocks, so no wait gets more than it has.
		turn.PerSecond += min(running[start], turn.PerSecond)
	}
	return slices.DeleteFunc(table.turns, func(t *facts.Turn) bool { return t.PerSecond == 0 }), counted
}

const (
	// A goroutine that is running stops up to stopsPerCycle times for a GC cycle, and stopsPerPause times for any other stop of the world.
	stopsPerCycle, stopsPerPause = 10, 2
	// otherStopShare is the part of a goroutine's CPU, in work that stops it, from which its count is not believed.
	otherStopShare = 0.05
)

// stoppingCalls stop a goroutine, or wait so briefly that a look seldom finds it there.
var stoppingCalls = []string{"runtime.gcAssistAlloc", "runtime.gcStart", "runtime.stopTheWorld", "runtime.ReadMemStats", "net.", "net/http."}

// discountOtherStops lowers the rates of goroutines that stop for more than their waits. The runtime also counts a stop when
// the world stops, when a goroutine helps the GC and, before Go 1.26, at every system call.
func (e *Evidence) discountOtherStops(turns []*facts.Turn) {
	worldStops := stopsPerCycle * facts.GC.Of(e.Facts).Cycles
	if pauses := perSecond(e.Runtime.First.Stops, e.Runtime.Last.Stops, e.Runtime.Seconds); pauses != nil {
		worldStops += stopsPerPause * *pauses
	}
	callsStop := e.Facts.Process.GoBefore("go1.26")
	all, stopping, timers := map[string]float64{}, map[string]float64{}, 0.0
	waiting := e.code.NewTally()
	for _, s := range facts.Samples.Of(e.Facts) {
		root := s.Stack.Root()
		all[root] += s.Cores
		switch {
		case s.Activity == stacks.Syscalls && callsStop, e.code.Library(s.Stack).Under(stoppingCalls...):
			stopping[root] += s.Cores
		case s.Activity == stacks.Timers && e.code.UserIndex(s.Stack) < 0:
			timers += s.Cores
		case e.code.Library(s.Stack).BlockingCall() != stacks.OtherWait:
			waiting.Add(s.Stack, s.Cores)
		}
	}
	for _, t := range turns {
		i, root := e.code.UserIndex(t.Stack), t.Stack.Root()
		// A few such stops hardly change the period, and the bound on them is generous.
		if worldStops > t.PerSecond/3 && all[root] > 0 {
			t.PerSecond = max(t.PerSecond-worldStops, t.PerSecond/stopsPerCycle)
		}
		// The CPU in the wait itself then shows its rate better.
		if i >= 0 && stopping[root] > otherStopShare*all[root] {
			t.PerSecond = min(t.PerSecond, max((waiting.At(*t.Stack[i])+timers)/coldParkCost, 1))
		}
	}
}

// boundByTickers keeps a receive that timers end from being more frequent than the fastest ticker, unless its function is seen to set other timers.
func (e *Evidence) boundByTickers(turns []*facts.Turn) {
	fastest := 0.0 // ticks a second
	for _, t := range slices.Concat(e.Runtime.timers...) {
		if t.Period > 0 && t.Count > t.Unread {
			fastest = max(fastest, 1/t.Period.Seconds())
		}
	}
	setting := e.Facts.CPUWhere(func(s facts.Sample) bool {
		library := e.code.Library(s.Stack)
		return len(library) > 0 && library[len(library)-1].Is("time.After", "time.NewTimer", "time.(*Timer).Reset", "context.WithTimeout", setsDeadline)
	})
	for _, t := range turns {
		setsTimers := setting.In(facts.KeyOf(e.code, t.Stack, t.Wait).At.Function) > 0
		if t.ByTimer && t.Wait.OnChannel() && !setsTimers {
			t.PerSecond = min(t.PerSecond, max(fastest*math.Ceil(t.Goroutines), 1))
		}
	}
}

// briefGoroutinesWaits estimates the waits of goroutines that end too soon for their stops to be counted: at most one for each that starts.
func (e *Evidence) briefGoroutinesWaits(counted, starts []*facts.Turn) (turns []*facts.Turn) {
	rates := map[facts.WaitKey]float64{}
	for _, t := range counted {
		rates[facts.KeyOf(e.code, t.Stack, t.Wait)] = t.PerSecond
	}
	for _, t := range e.waitsInProfile(starts) {
		t.PerSecond -= rates[facts.KeyOf(e.code, t.Stack, t.Wait)]
		t.Goroutines = 0
		if t.PerSecond > 0 {
			turns = append(turns, t)
		}
	}
	if total := min(rateOf(turns), rateOf(starts)); total > 0 {
		return scaleTo(turns, total)
	}
	return nil
}
