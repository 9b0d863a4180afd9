package trigger

import (
	"math"
	"slices"
	"time"
)

// A figure is something that a probe reads.
type figure int

const (
	cpuSeconds figure = iota
	rssBytes
	threads
	goroutines
	periods
	throttledPeriods
	figureCount
)

// A look is a process at one moment. A figure that is unknown is NaN, and why may give the reason.
type look struct {
	time    time.Time
	figures [figureCount]float64
	why     [figureCount]error
}

func newLook(at time.Time) look {
	l := look{time: at}
	for f := range l.figures {
		l.figures[f] = math.NaN()
	}
	return l
}

// marksPerWindow bounds the memory for a window of any length, which is then up to a hundredth too short.
const marksPerWindow = 100

// A history is as much of one process's past as the conditions need.
type history struct {
	before, now look
	marks       map[time.Duration][]look // by window of growth, oldest first
}

func newHistory(conditions []Condition) *history {
	h := &history{now: newLook(time.Time{}), marks: map[time.Duration][]look{}}
	for _, c := range conditions {
		for _, t := range c.terms {
			if t.window > 0 {
				h.marks[t.window] = nil
			}
		}
	}
	return h
}

func (h *history) add(l look) {
	h.before, h.now = h.now, l
	for window, marks := range h.marks {
		marks = slices.DeleteFunc(marks, func(m look) bool { return l.time.Sub(m.time) > window+window/marksPerWindow })
		if n := len(marks); !math.IsNaN(l.figures[rssBytes]) && (n == 0 || l.time.Sub(marks[n-1].time) >= window/marksPerWindow) {
			marks = append(marks, l)
		}
		h.marks[window] = marks
	}
}

// step returns a counter's rise since the look before. One that fell was reset, as by a move to another cgroup.
func (h *history) step(f figure) float64 {
	if rise := h.now.figures[f] - h.before.figures[f]; rise >= 0 {
		return rise
	}
	return math.NaN()
}

// ago returns the oldest look within a window.
func (h *history) ago(window time.Duration) look {
	if marks := h.marks[window]; len(marks) > 0 && marks[0].time.Before(h.now.time) {
		return marks[0]
	}
	return newLook(time.Time{})
}
