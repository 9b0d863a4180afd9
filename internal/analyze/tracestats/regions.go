package tracestats

import (
	"slices"
	"time"

	"github.com/gowhy/gowhy/internal/analyze/exectrace"
)

const (
	// maxOpenRegions bounds the memory of a goroutine that starts regions and never ends them.
	maxOpenRegions = 64
	// maxRegionTimes is how many kinds of region a task's time is told by.
	maxRegionTimes = 16
)

// A region is one that has begun. Only the innermost is charged, and passes its time outwards when it ends.
type region struct {
	name    exectrace.StringID
	kind    *latencies
	taskID  uint64
	task    *task // nil unless that is open
	resumes *task
	start   time.Duration
	outlay
}

type regionTime struct {
	kind *latencies
	time time.Duration
}

func addRegionTime(all []regionTime, kind *latencies, d time.Duration) []regionTime {
	i := slices.IndexFunc(all, func(r regionTime) bool { return r.kind == kind })
	switch {
	case i >= 0:
		all[i].time += d
	case len(all) < maxRegionTimes:
		all = append(all, regionTime{kind, d})
	}
	return all
}

func (s *Scan) settleRegion(a *account) {
	if len(a.regions) == 0 {
		return
	}
	r := &a.regions[len(a.regions)-1]
	own, paused := s.lap(&a.watch)
	r.spent[a.activity] += own
	r.spent[worldStopped] += paused
	if own > r.longest.time && a.activity != running {
		r.longest = pause{a.activity, a.stack, own}
	}
}

func (s *Scan) beginRegion(a *account, e *exectrace.Event) {
	s.noteTask(e.Task, "region", e)
	kind := s.work.regions.of(s.Table, e.Reason)
	if len(a.regions) == maxOpenRegions {
		a.tooDeep++
		kind.partial++
		return
	}
	s.settleRegion(a)
	a.watch = s.stopwatch()
	t := s.work.open[e.Task]
	a.regions = append(a.regions, region{name: e.Reason, kind: kind, taskID: e.Task, task: t, resumes: a.task, start: s.Now})
	if t != nil {
		s.workFor(a, t)
	}
}

func (s *Scan) endRegion(a *account, e *exectrace.Event) {
	s.noteTask(e.Task, "region-end", e)
	top := len(a.regions) - 1
	if a.tooDeep > 0 {
		a.tooDeep--
		return
	}
	if top < 0 || a.regions[top].name != e.Reason {
		s.work.regions.of(s.Table, e.Reason).partial++ // it began before the trace
		return
	}
	s.settleRegion(a)
	r := &a.regions[top]
	done := instance{task: r.taskID, goroutine: a.id, start: r.start, duration: s.Now - r.start, outlay: r.outlay}
	r.kind.add(&done, nil)
	if top > 0 {
		outer := &a.regions[top-1]
		for i, d := range r.spent {
			outer.spent[i] += d
		}
		if r.longest.time > outer.longest.time {
			outer.longest = r.longest
		}
	}
	if t := r.task; t != nil {
		t.regions = addRegionTime(t.regions, r.kind, done.duration)
		if a.task == t {
			s.workFor(a, r.resumes)
		}
	}
	a.regions = a.regions[:top]
}

// dropWork takes a goroutine that has retired out of its tasks and regions.
func (s *Scan) dropWork(a *account) {
	s.workFor(a, nil)
	for _, r := range a.regions {
		r.kind.partial++
	}
}
