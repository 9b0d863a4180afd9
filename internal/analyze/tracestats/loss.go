package tracestats

import (
	"math"
	"slices"
	"time"
)

// exactSteps is how many changes of utilisation are held at full resolution: 500 kB for each curve.
const exactSteps = 1 << 15

// A step is a moment, and the time lost to the GC up to it. Between steps the loss grows evenly.
type step struct {
	at   time.Duration
	lost float64
}

// A loss finds the worst window of each length, in bounded memory. It searches the recent steps
// whenever there are enough of them, which is exact for any window that half of them span. Longer
// windows, which hold many thousand steps, are searched at the end in a thinned copy of the whole.
type loss struct {
	limit   int
	share   float64 // being lost now
	recent  []step
	thinned []step
	exactTo time.Duration // the longest window that the recent steps have always spanned
	points  []Point
}

func newLoss(windows []time.Duration, limit int) loss {
	l := loss{limit: limit, exactTo: math.MaxInt64}
	for _, w := range windows {
		l.points = append(l.points, Point{Window: w, Utilisation: 1})
	}
	return l
}

func (l *loss) set(now time.Duration, share float64) {
	if share != l.share || len(l.recent) == 0 {
		l.advance(now)
		l.share = share
	}
}

func (l *loss) advance(now time.Duration) {
	next := step{at: now}
	if n := len(l.recent); n > 0 {
		last := l.recent[n-1]
		if now == last.at {
			return
		}
		next.lost = last.lost + l.share*float64(now-last.at)
	}
	if l.recent = append(l.recent, next); len(l.recent) < l.limit {
		return
	}
	for i := range l.points {
		l.points[i].lower(l.recent)
	}
	half := l.limit / 2
	l.exactTo = min(l.exactTo, now-l.recent[half].at)
	l.thinned = thin(append(l.thinned, l.recent[:half]...), l.limit)
	l.recent = slices.Delete(l.recent, 0, half)
}

// thin keeps about n to 2n steps, evenly spread, and both ends of every long stretch.
func thin(steps []step, n int) []step {
	spacing := (steps[len(steps)-1].at - steps[0].at) / time.Duration(n)
	kept := steps[:1]
	for i := 1; i < len(steps); i++ {
		if s := steps[i]; i == len(steps)-1 || s.at-kept[len(kept)-1].at >= spacing || steps[i+1].at-s.at >= spacing {
			kept = append(kept, s)
		}
	}
	return kept
}

// lower searches steps for a window that is worse than p. The worst one begins or ends at a step.
func (p *Point) lower(steps []step) {
	lostAt := func(i int, t time.Duration) float64 { // t lies between steps i and i+1
		a, b := steps[i], steps[i+1]
		return a.lost + (b.lost-a.lost)*float64(t-a.at)/float64(b.at-a.at)
	}
	most := (1 - p.Utilisation) * float64(p.Window)
	consider := func(start time.Duration, lost float64) {
		if lost > most {
			most, p.At, p.Utilisation = lost, start, max(1-lost/float64(p.Window), 0)
		}
	}
	ahead, behind := 0, 0
	for _, s := range steps {
		if p.Utilisation == 0 {
			return
		}
		if end := s.at + p.Window; end <= steps[len(steps)-1].at {
			for steps[ahead+1].at < end {
				ahead++
			}
			consider(s.at, lostAt(ahead, end)-s.lost)
		}
		if start := s.at - p.Window; start >= steps[0].at {
			for steps[behind+1].at < start {
				behind++
			}
			consider(start, s.lost-lostAt(behind, start))
		}
	}
}

// worst returns the worst window of each length that fits, and then the whole.
func (l *loss) worst(end time.Duration) (points []Point) {
	if len(l.recent) == 0 {
		return nil
	}
	l.advance(end)
	whole := slices.Concat(l.thinned, l.recent)
	span := end - whole[0].at
	if span == 0 {
		return nil
	}
	for _, p := range append(slices.DeleteFunc(l.points, func(p Point) bool { return p.Window >= span }), Point{Window: span, Utilisation: 1}) {
		if p.lower(l.recent); p.Window > l.exactTo || p.Window == span {
			p.lower(whole)
		}
		points = append(points, p)
	}
	return points
}
