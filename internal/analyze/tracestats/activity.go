package tracestats

import (
	"time"

	"github.com/gowhy/gowhy/internal/analyze/exectrace"
	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/analyze/tracespan"
)

// An activity is what a task or region is doing. Where several goroutines work for one task, it is doing
// the first of these that any of them is: a parent at a WaitGroup waits for whatever its child waits for.
type activity uint8

const (
	running activity = iota
	helpingGC
	calling
	queued
	onNetwork
	onLock
	asleep
	sending
	onOther
	onCond
	selecting
	receiving
	onWaitGroup
	handedOver   // no goroutine is known to work for the task
	worldStopped // overrides all others
	activities
)

var activityNames = [activities]string{
	"running", "GC assist", "system call", "scheduler wait", "network", "lock", "sleep", "chan send",
	"other wait", "sync.Cond", "select", "chan receive", "WaitGroup", "handed over", "stop-the-world",
}

var waitActivities = [...]activity{
	stacks.NotWaiting: onOther, stacks.OtherWait: onOther, stacks.ChanSend: sending, stacks.ChanReceive: receiving,
	stacks.Select: selecting, stacks.Mutex: onLock, stacks.Cond: onCond, stacks.WaitGroup: onWaitGroup,
	stacks.Network: onNetwork, stacks.Sleep: asleep,
}

// spending is time by activity.
type spending [activities]time.Duration

// A pauseClock runs only while the world is stopped.
type pauseClock struct {
	total, since time.Duration
	on           bool
}

func (c *pauseClock) read(now time.Duration) time.Duration {
	if c.on {
		return c.total + now - c.since
	}
	return c.total
}

func (c *pauseClock) set(now time.Duration, on bool) { *c = pauseClock{c.read(now), now, on} }

// A stopwatch splits the time since it was last read into the program's own and that of a stopped world.
type stopwatch struct{ now, paused time.Duration }

func (s *Scan) stopwatch() stopwatch { return stopwatch{s.Now, s.pauses.read(s.Now)} }

func (s *Scan) lap(w *stopwatch) (own, paused time.Duration) {
	before := *w
	*w = s.stopwatch()
	paused = w.paused - before.paused
	return w.now - before.now - paused, paused
}

// A worker is a goroutine's part in tasks and regions.
type worker struct {
	activity activity
	stack    exectrace.StackID
	helpsGC  bool
	task     *task // that it works for, if any
	regions  []region
	watch    stopwatch // while it has regions
	tooDeep  int       // regions that are open beyond maxOpenRegions
}

func (s *Scan) activityOf(a *account, g *tracespan.Goroutine) activity {
	switch {
	case g.State == exectrace.Running && a.helpsGC:
		return helpingGC
	case g.State == exectrace.Running:
		return running
	case g.State == exectrace.Runnable:
		return queued
	case g.State == exectrace.Syscall:
		return calling
	case g.State != exectrace.Waiting:
		return onOther
	}
	id := s.categories.ofBlock(s.Names, g)
	switch c := &s.categories.all[id]; {
	case c.forGC:
		return helpingGC
	case c.wait == stacks.OtherWait: // to a trace, a lock and a WaitGroup are both "sync"
		return waitActivities[s.BlockedOn(g.Stack)]
	default:
		return waitActivities[c.wait]
	}
}

func (s *Scan) setActivity(a *account, g *tracespan.Goroutine) {
	s.settleRegion(a)
	s.attend(a, -1)
	a.activity, a.stack = s.activityOf(a, g), g.Stack
	s.attend(a, +1)
}
