package facts

import (
	"time"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
)

// The facts about the scheduler.
var (
	// Turns is why the scheduler has work. The GC's and the profilers' goroutines are left out.
	Turns = newFact[[]*Turn]("why goroutines are scheduled")
	// CountedTurns holds if the rates of Turns were counted. Otherwise they are only weights, from the CPU that each leaves in the profile.
	CountedTurns = newFact[Holds]("how often each goroutine wakes")
	// TurnRate is how many turns all goroutines get, a second.
	TurnRate = newFact[float64]("how often goroutines are scheduled")
	// ThreadWakes is how often threads go to sleep and are woken, a second.
	ThreadWakes = newFact[float64]("how often threads wake")
	Procs       = newFact[ProcUse]("how the Ps are used")
	// ProcCount holds if GOMAXPROCS is known.
	ProcCount = newFact[Holds]("GOMAXPROCS")
	// StartRate is the goroutines that start, a second.
	StartRate = newFact[float64]("how many goroutines start")
	Pools     = newFact[[]*Pool]("the run queues")
	// Starters maps a goroutine's function to the user's line that starts it, directly or through the standard library.
	Starters = newFact[map[string]*stacks.Site]("who starts goroutines")
	Pauses   = newFact[[]Pause]("how the world is stopped")
)

// A Turn is one reason for which the scheduler runs, over and over.
type Turn struct {
	Reason TurnReason
	// Stack is where the goroutines had stopped; or the go statement; or the call that set the timer. It may be nil.
	Stack     stacks.Stack
	PerSecond float64

	Wait       stacks.Wait   // what they were blocked on, for Woken
	ByTimer    bool          // most of those waits ended because their time was up
	Waker      stacks.Stack  // of the goroutine that ended most of them; nil if none did, or without a trace
	Goroutines float64       // how many take these turns; 0 if unknown
	Period     time.Duration // of the tickers, for Ticked; 0 if unknown
	// Running is the cores that they use in these turns, under the tracer; 0 without a trace.
	Running float64
}

// A TurnReason says what came before a turn.
type TurnReason uint8

// The reasons.
const (
	Woken      TurnReason = iota // the goroutine had blocked
	Returned                     // it had slept in a system call
	Yielded                      // it had called runtime.Gosched
	Preempted                    // its time slice had ended
	Started                      // a go statement made it
	TimerFired                   // a timer made it, as time.AfterFunc does
	Ticked                       // a ticker fired that nobody reads, so no goroutine runs at all
)

// Slept reports whether the goroutine had been waiting for something.
func (t *Turn) Slept() bool { return t.Reason == Woken || t.Reason == Returned }

// GoStatements tallies the goroutines that the user's lines start, by the second, less those that a library starts for its own needs.
func (s *Set) GoStatements() *stacks.Tally {
	starts := s.Code.NewTally()
	for _, t := range Turns.Of(s) {
		if t.Reason == Started && s.IsUsersGo(t.Stack) {
			starts.Add(t.Stack, t.PerSecond)
		}
	}
	return starts
}

// IsUsersGo reports whether a goroutine that is started at this stack is the user's, and not one that a library needs.
func (s *Set) IsUsersGo(stack stacks.Stack) bool {
	library := s.Code.Library(stack)
	return len(library) < len(stack) && !library.Under("net", "context.", "time.", "os", "database/", "runtime.gcStart", "runtime.GC")
}

// ProcUse is how busy the Ps are.
type ProcUse struct {
	Mean float64 // Ps in use
	P99  int     // the number that is enough 99% of the time
	// Seen is a lower bound on GOMAXPROCS; 0 if there is none.
	Seen int
	// IdleWakes is the share of the threads' wake-ups that find nothing to run; 0 if unknown.
	IdleWakes float64
}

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

// A Pause is the stops of the world for one kind of call.
type Pause struct {
	Kind      PauseKind
	PerSecond float64 // 0 if unknown
	Share     float64 // of the time
}

// A PauseKind is one way in which a program stops the world, other than a GC.
type PauseKind uint8

// The kinds of pause.
const (
	MemStats PauseKind = iota
	AllStacks
)

// Functions returns the prefixes of the calls that make such a pause.
func (k PauseKind) Functions() []string {
	if k == MemStats {
		return []string{"runtime.ReadMemStats"}
	}
	return []string{"runtime.Stack", "runtime.tracebackothers", "runtime.GoroutineProfile", "runtime.goroutineProfileWithLabels"}
}

// CallsAny reports whether user code on the stack calls a function with one of the prefixes, other than to serve a profile.
func (s *Set) CallsAny(stack stacks.Stack, prefixes []string) bool {
	library := s.Code.Library(stack)
	return len(library) < len(stack) && library.Under(prefixes...) && !stack.Under("net/http/pprof.")
}

// Caller returns the user's line that most calls one of the functions, by goroutines that wait there or else by CPU; or nil.
func (s *Set) Caller(prefixes []string) *stacks.Site {
	waiting := s.Code.NewTally()
	for _, w := range Waits.Of(s) {
		if s.CallsAny(w.Stack, prefixes) {
			waiting.Add(w.Stack, w.Blocked)
		}
	}
	if site := waiting.Heaviest(); site != nil {
		return site
	}
	return s.CPUWhere(func(sample Sample) bool { return s.CallsAny(sample.Stack, prefixes) }).Heaviest()
}
