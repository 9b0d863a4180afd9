package harness

import (
	"sync/atomic"
	"time"
)

// pacePeriod is no divisor or multiple of the profiler's 10 ms, so that samples do not fall in step with the work.
const pacePeriod = 23 * time.Millisecond

// pacedCalls counts the calls that Pace has made.
var pacedCalls atomic.Int64

// Pace calls work perSecond times a second, for ever, with the number of the call.
// A backlog of over a quarter of a second is dropped.
func Pace(perSecond float64, work func(n int)) {
	start := time.Now()
	n := 0
	for now := range time.NewTicker(pacePeriod).C {
		due := int(now.Sub(start).Seconds() * perSecond)
		n = max(n, due-int(perSecond/4)-1)
		for ; n < due; n++ {
			work(n)
			pacedCalls.Add(1)
		}
	}
}
