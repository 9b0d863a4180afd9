package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/gowhy/gowhy/internal/recording"
)

// showAll passes every process, also one that uses nothing.
var showAll = Filter{-1, -1, -1, -1}

// A life is where to look for one process.
type life struct {
	recording.Key
	from, to recording.Time

	// summarized is false for one that is among the short-lived in the summaries.
	summarized bool
}

func (r *Run) lifeOf(ctx context.Context, q Query) (l life, err error) {
	if _, err := fmt.Sscanf(q.Process, "%d-%d", &l.PID, &l.Started); err != nil || l.PID < 0 || idOf(l.Key) != q.Process {
		return l, fmt.Errorf("process %q: %w", q.Process, ErrNotFound)
	}
	l.from, l.to = r.bounds(q)
	whole, err := sum(ctx, r.reader.Walk, l.from, l.to)
	if u := whole.Find(l.Key); u != nil {
		l.from, l.to, l.summarized = u.First, u.Last, true
	} else if whole.Find(recording.Brief) == nil {
		l.to = -1 // it did not live in the range
	}
	return l, err
}

// samples returns a walk over the life's samples, in which the process is replaced by its parts.
func (l life) samples(w recording.Walk, parts func([]recording.Process, *recording.Process) []recording.Process) recording.Walk {
	var view recording.Sample
	return recording.Walk{From: l.from, To: l.to, PeaksOnly: w.PeaksOnly, Sample: func(s *recording.Sample) error {
		i, found := slices.BinarySearchFunc(s.Processes, l.PID, func(p recording.Process, pid int32) int { return cmp.Compare(p.ID, pid) })
		if !found || s.Processes[i].Started != l.Started {
			return nil
		}
		view.Stamp, view.Processes = s.Stamp, parts(view.Processes[:0], &s.Processes[i])
		return w.Sample(&view)
	}}
}

func (r *Run) chartOfProcess(ctx context.Context, q Query) (*Chart, error) {
	l, err := r.lifeOf(ctx, q)
	if err != nil {
		return nil, err
	}
	q.Filter = showAll
	return r.chart(ctx, q, func(ctx context.Context, w recording.Walk) error {
		alone := l.samples(w, func(list []recording.Process, p *recording.Process) []recording.Process { return append(list, *p) })
		alone.Accept = func(s recording.Span) bool { return l.summarized && w.Accept(s) }
		alone.Summary = func(s *recording.Summary) error {
			u := s.Find(l.Key)
			if u == nil {
				return nil
			}
			view, total := *s, *u
			total.Key = recording.Total
			view.Usages = []recording.Usage{total, *u}
			return w.Summary(&view)
		}
		return r.reader.Walk(ctx, alone)
	})
}

// Threads returns the threads of the query's process, with a series for each that
// ran. No summary holds threads, so it reads every sample of the process's life in
// the range.
func (r *Run) Threads(ctx context.Context, q Query) (*Chart, error) {
	l, err := r.lifeOf(ctx, q)
	if err != nil {
		return nil, err
	}
	// A process that passes the filter can be made of threads that all fail it.
	q.Filter = Filter{}
	chart, err := r.chart(ctx, q, func(ctx context.Context, w recording.Walk) error {
		return r.reader.Walk(ctx, l.samples(w, func(list []recording.Process, p *recording.Process) []recording.Process {
			for _, t := range p.Threads {
				list = append(list, recording.Process{Task: t})
			}
			return list
		}))
	})
	if err != nil {
		return nil, err
	}
	chart.Memory = []MemorySeries{}
	return chart, nil
}
