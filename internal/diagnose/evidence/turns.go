package evidence

import (
	"errors"
	"slices"
	"time"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/analyze/tracesummary"
	"github.com/gowhy/gowhy/internal/diagnose/facts"
)

// sleepingCall is a system call long enough to have put its thread to sleep.
const sleepingCall = 50 * time.Microsecond

var (
	// timedCalls are the system calls that wait until something happens or their time is up.
	timedCalls = []string{"Select", "Pselect", "Poll", "Ppoll", "EpollWait", "Nanosleep", "ClockNanosleep", "Kevent"}
	collectors = []string{"runtime.gcBgMarkWorker", "runtime.bgsweep", "runtime.bgscavenge"}
)

func isTimedCall(s stacks.Stack) bool {
	return slices.ContainsFunc(s, func(f *stacks.Frame) bool {
		return f.Is("syscall.", "golang.org/x/sys/unix.") && slices.Contains(timedCalls, f.Local())
	})
}

func (e *Evidence) provideTurns() {
	fromTrace(e, facts.Turns, func(t *tracesummary.Summary) []*facts.Turn {
		return slices.Concat(stopsInTrace(t), e.startsInTrace(t), e.ticks())
	})
	facts.Turns.Provide(e.Facts, e.turnsWithoutTrace)
	e.holds(facts.CountedTurns, func() error {
		_, noTrace := e.trace()
		if noTrace == nil {
			return nil
		}
		if _, counted := e.stopsInMemory(); counted {
			return nil
		}
		if e.Runtime != nil {
			return errors.New("there is no trace, and the capture has no count of each goroutine's wake-ups")
		}
		return noTrace
	})
}

func stopsInTrace(t *tracesummary.Summary) (turns []*facts.Turn) {
	add := func(turn facts.Turn, count int64, running time.Duration) {
		if count > 0 && !turn.Stack.IsProfiler() && !turn.Stack.Under(collectors...) {
			turn.PerSecond = t.PerSecond(count)
			turn.Running = t.Mean(running)
			turns = append(turns, &turn)
		}
	}
	blocks := map[*tracesummary.Group]bool{}
	for _, b := range t.Blocks {
		turn := facts.Turn{Reason: facts.Woken, Stack: b.Stack, Wait: b.Wait, Goroutines: t.Mean(b.Time())}
		if len(b.Wakers) > 0 && 2*b.Wakers[0].Count > b.Woken.Count {
			turn.ByTimer = b.Wakers[0].Kind == tracesummary.WokenByTimer
			turn.Waker = b.Wakers[0].Stack
		}
		add(turn, b.Woken.Count, b.RunAfter)
		blocks[b.Group] = blocks[b.Group] || b.Woken.Count > 0
	}
	for _, s := range t.StopSites {
		running := s.Ran
		if blocks[s.Group] { // it is counted from the wake-up before
			running = 0
		}
		switch s.Cause {
		case tracesummary.Yielded:
			add(facts.Turn{Reason: facts.Yielded, Stack: s.Stack}, s.Count, running)
		case tracesummary.Preempted:
			add(facts.Turn{Reason: facts.Preempted, Stack: s.Stack}, s.Count, running)
		}
	}
	for _, s := range t.Syscalls {
		if s.Calls.Quantile(0.5) >= sleepingCall {
			add(facts.Turn{Reason: facts.Returned, Stack: s.Stack, ByTimer: isTimedCall(s.Stack), Goroutines: t.Mean(s.Calls.Total)}, s.Calls.Count, 0)
		}
	}
	return turns
}

func (e *Evidence) startsInTrace(t *tracesummary.Summary) (turns []*facts.Turn) {
	for _, g := range t.Groups {
		if g.Started == 0 || g.Creator.IsProfiler() || g.Start.Is(collectors...) {
			continue
		}
		turn := &facts.Turn{Reason: facts.Started, Stack: g.Creator, PerSecond: t.PerSecond(g.Started)}
		if g.ByTimer {
			turn.Reason = facts.TimerFired
			turn.Stack = stacks.Stack{&g.Start}
		}
		for _, timers := range facts.Timers.Of(e.Facts) {
			if timers.Site != nil && slices.Contains(timers.Callbacks, g.Start.Function) {
				turn.Reason = facts.TimerFired
				turn.Stack = timers.Site.Stack
			}
		}
		turns = append(turns, turn)
	}
	return turns
}

func (e *Evidence) ticks() (turns []*facts.Turn) {
	for _, tickers := range facts.UnreadTickers.Of(e.Facts) {
		turn := &facts.Turn{Reason: facts.Ticked, PerSecond: tickers.PerSecond, Period: tickers.Period}
		if tickers.Site != nil {
			turn.Stack = tickers.Site.Stack
		}
		turns = append(turns, turn)
	}
	return turns
}
