package timeline

import (
	"time"

	"github.com/gowhy/gowhy/internal/analyze/tracespan"
)

const (
	// The summary starts with bins of firstWidth, and doubles them to stay within
	// maxBins, and within maxCells for all lanes together, which is about 50 MB.
	firstWidth = 1 << 17 * time.Nanosecond
	maxBins    = 1 << 17
	maxCells   = 2 << 20
	// maxThreads and maxGroups bound the lanes. Those that appear later share one, with the id otherLane.
	maxThreads, maxGroups = 256, 64
	otherLane             = -1
)

// A part is one of the things that a lane's time is split into.
type part int

const (
	running part = iota
	forGC
	inSyscall
	runnable
	parts
)

// A cell is one bin of one lane.
type cell struct {
	time [parts]float32
	// group ran most, if any ran for over half the time: it survives a running vote, ahead by lead.
	lead  float32
	group tracespan.Group
}

func (c *cell) vote(g tracespan.Group, weight float32) {
	switch {
	case g == c.group:
		c.lead += weight
	case weight > c.lead:
		c.group, c.lead = g, weight-c.lead
	default:
		c.lead -= weight
	}
}

func (c *cell) merge(other *cell, share float32) {
	for p, t := range other.time {
		c.time[p] += t * share
	}
	c.vote(other.group, other.lead*share)
}

type lane struct {
	cells []cell
	group tracespan.Group // of a goroutine's lane
}

// The counters.
const (
	runningCount = iota
	runnableCount
	waitingCount
	syscallCount
	heapBytes
	heapGoal
	counters
)

// A change is what happened to a counter within one bin. Changes may be added in any order,
// which they must: a goroutine that has been parked all along is reported last.
type change struct {
	by   float64
	area float64 // that the changes add between their moments and the end of the bin
}

// A raster is lanes and counters, in bins of equal width.
type raster struct {
	from, to time.Duration
	width    time.Duration
	grows    bool // it is a summary, whose bins widen as the trace goes on
	cells    int
	lastBin  int

	lanes   map[LaneKind]map[int64]*lane
	base    [counters]float64 // at from
	changes [][counters]change
}

func newRaster(from, to time.Duration, pixels int) *raster {
	n := time.Duration(pixels)
	return &raster{
		from: from, to: to, width: (to - from + n - 1) / n,
		lanes: map[LaneKind]map[int64]*lane{Procs: {}, Threads: {}, Groups: {}, Goroutines: {}, GC: {0: {}}},
	}
}

func newSummaryRaster() *raster {
	r := newRaster(0, 1<<62, 1)
	r.width, r.grows = firstWidth, true
	return r
}

func (r *raster) bins() int { return int((r.to - r.from + r.width - 1) / r.width) }

// laneIn returns the lane with that id, or the one for all others if there are already limit.
func laneIn(lanes map[int64]*lane, id int64, limit int) (*lane, int64) {
	l := lanes[id]
	if l == nil && len(lanes) >= limit {
		id, l = otherLane, lanes[otherLane]
	}
	if l == nil {
		l = new(lane)
		lanes[id] = l
	}
	return l, id
}

// reach makes room for times up to t.
func (r *raster) reach(t time.Duration) {
	for r.grows && (t/maxBins >= r.width || r.cells > maxCells) {
		r.widen()
	}
}

// binOf returns the bin of a time counted from r.from. It is mostly the same as last time, which spares a division.
func (r *raster) binOf(t time.Duration) int {
	if start := time.Duration(r.lastBin) * r.width; t < start || t >= start+r.width {
		r.lastBin = int(t / r.width)
	}
	return r.lastBin
}

// paint adds start..end to a part of a lane. With a sign of -1 it takes it away again.
func (r *raster) paint(l *lane, p part, start, end time.Duration, g tracespan.Group, sign float32) {
	r.reach(end)
	start, end = max(start, r.from)-r.from, min(end, r.to)-r.from
	for i := r.binOf(start); start < end; i++ {
		if i >= len(l.cells) {
			r.cells += i + 1 - len(l.cells)
			l.cells = tracespan.Grow(l.cells, i)
		}
		stop := min(time.Duration(i+1)*r.width, end)
		c, t := &l.cells[i], float32(stop-start)
		if c.time[p] += sign * t; p == running && sign > 0 {
			c.vote(g, t)
		}
		start = stop
	}
}

func (r *raster) count(counter int, at time.Duration, by float64) {
	if at <= r.from {
		r.base[counter] += by
	} else if at < r.to {
		r.reach(at)
		i := r.binOf(at - r.from)
		if i >= len(r.changes) {
			r.changes = tracespan.Grow(r.changes, i)
		}
		c := &r.changes[i][counter]
		c.by += by
		c.area += by * float64(r.from+time.Duration(i+1)*r.width-at)
	}
}

// widen joins the bins in pairs.
func (r *raster) widen() {
	r.cells = 0
	for _, lanes := range r.lanes {
		for _, l := range lanes {
			joined := make([]cell, (len(l.cells)+1)/2)
			for i := range l.cells {
				joined[i/2].merge(&l.cells[i], 1)
			}
			l.cells, r.cells = joined, r.cells+len(joined)
		}
	}
	joined := make([][counters]change, (len(r.changes)+1)/2)
	for i := range r.changes {
		for counter, c := range r.changes[i] {
			sum := &joined[i/2][counter]
			sum.by, sum.area = sum.by+c.by, sum.area+c.area+c.by*float64(r.width)*float64(1-i%2)
		}
	}
	r.changes, r.width = joined, 2*r.width
}

// adoptLanes adds the summary's lanes of a kind, so that an idle P or a group keeps its place as the view moves.
func (r *raster) adoptLanes(summary *raster, kind LaneKind) {
	if kind != Procs && kind != Groups {
		return
	}
	for id := range summary.lanes[kind] {
		if r.lanes[kind][id] == nil {
			r.lanes[kind][id] = new(lane)
		}
	}
}

// resample fills r from the summary: the lanes of one kind, the GC's, and the counters.
func (r *raster) resample(summary *raster, kind LaneKind) {
	first, last := int(r.from/summary.width), int((r.to-1)/summary.width)
	for _, kind := range []LaneKind{kind, GC} {
		for id, source := range summary.lanes[kind] {
			l := &lane{cells: make([]cell, r.bins())}
			for i := first; i <= min(last, len(source.cells)-1); i++ {
				start, end := max(time.Duration(i)*summary.width, r.from)-r.from, min(time.Duration(i+1)*summary.width, r.to)-r.from
				for j := start / r.width; start < end; j++ {
					stop := min((j+1)*r.width, end)
					l.cells[j].merge(&source.cells[i], float32(stop-start)/float32(summary.width))
					start = stop
				}
			}
			r.lanes[kind][id] = l
		}
	}
	for counter := range counters {
		var before float64
		for i, mean := range summary.means(counter, last+1)[first:] {
			r.count(counter, time.Duration(first+i)*summary.width, mean-before)
			before = mean
		}
	}
}

// means returns a counter's mean in each of the first n bins.
func (r *raster) means(counter, n int) []float64 {
	means, level := make([]float64, n), r.base[counter]
	for i := range means {
		means[i] = level
		if i < len(r.changes) {
			c := r.changes[i][counter]
			means[i], level = level+c.area/float64(r.width), level+c.by
		}
	}
	return means
}
