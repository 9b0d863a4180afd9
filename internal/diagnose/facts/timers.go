package facts

import (
	"time"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
)

// The facts about timers.
var (
	// Timers describes the timeouts of contexts, and the other timers that fire once.
	Timers = newFact[[]TimerGroup]("the timers")
	// TimerRates holds if Timers says how often they fire.
	TimerRates = newFact[Holds]("how often timers fire")
	// UnreadTickers lists the running tickers whose ticks nobody receives.
	UnreadTickers = newFact[[]TickerGroup]("the tickers")
)

// A TimerGroup is the timers that are set in one way.
type TimerGroup struct {
	Context bool         // they are the deadlines of contexts
	Site    *stacks.Site // the line that sets them; nil if unknown
	// Unwatched is how many fire a second to no effect, and Expired how many wake someone.
	Unwatched, Expired float64
	// Callbacks is the functions that they start.
	Callbacks []string

	// Pending is how many wait to fire. Counted says that it is the runtime's own figure, and not one from a heap profile's samples.
	Pending float64
	Counted bool
	Bytes   float64 // that they hold; 0 if unknown
	Gained  float64 // how many more are pending a second, if that number rises steadily
	// NeverStopped says that the profile shows them being set, and none being stopped.
	NeverStopped bool
}

// A TickerGroup is tickers of one period that nobody reads.
type TickerGroup struct {
	Count  float64       // 0 if unknown
	Period time.Duration // 0 if unknown
	// PerSecond is how many ticks they make. It is an estimate where Count or Period is unknown.
	PerSecond float64
	Gained    float64      // how many more there are a second
	Site      *stacks.Site // where they are made; nil if unknown
	// Guessed says that Site was chosen from the calls in the code, and not seen to make them.
	Guessed bool
}
