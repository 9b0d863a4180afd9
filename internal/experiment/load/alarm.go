package load

import (
	"context"
	"os"
	"time"
)

// An alarm wakes the dispatcher on time. An idle Go program's timers fire up to a millisecond
// late on Linux, which is several times a local server's latency and would be charged to it.
type alarm struct {
	ctx   context.Context
	timer *os.File // a timerfd; nil where there is none
	stop  func() bool
}

func newAlarm(ctx context.Context) *alarm {
	a := &alarm{ctx: ctx, timer: newTimerFile()}
	a.stop = context.AfterFunc(ctx, func() { _ = a.timer.Close() })
	return a
}

func (a *alarm) close() {
	if a.stop() {
		_ = a.timer.Close()
	}
}

// sleepUntil returns early if the alarm's context ends.
func (a *alarm) sleepUntil(t time.Time) {
	if d := time.Until(t); d <= 0 || a.timer != nil && sleepOn(a.timer, d) == nil {
		return
	}
	select {
	case <-time.After(time.Until(t)):
	case <-a.ctx.Done():
	}
}
