package timeline

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gowhy/gowhy/internal/analyze/tracespan"
)

// A View is a stretch of the trace. Its times are nanoseconds from the start of that.
type View struct {
	From time.Duration `json:"from"`
	To   time.Duration `json:"to"`
	// Step is the time that each value of a counter or share stands for.
	Step time.Duration `json:"step"`
	// Kind is that of the lanes: Groups, if Goroutines were asked for over more than can be decoded.
	Kind LaneKind `json:"kind"`
	// Summary says that nothing was decoded. Exact says that there are Slices in place of Shares.
	Summary bool `json:"summary"`
	Exact   bool `json:"exact"`

	Counters map[string][]float64       `json:"counters"` // means
	Lanes    []Lane                     `json:"lanes"`
	Slices   []Slice                    `json:"slices"` // by start
	Groups   map[tracespan.Group]string `json:"groups"` // the names of those mentioned
}

// A Lane is one row.
type Lane struct {
	Kind   LaneKind        `json:"kind"`
	ID     int64           `json:"id"`    // -1 for all that have no lane of their own
	Group  tracespan.Group `json:"group"` // of a goroutine
	Depth  int             `json:"depth"` // of its regions
	Shares *Shares         `json:"shares,omitempty"`
}

// Shares split each step of a lane, in thousandths. A group that runs on several Ps passes 1000.
// In the GC's lane, Running is the mark phase and GC is a stopped world.
type Shares struct {
	Running  []int32 `json:"running,omitempty"`
	GC       []int32 `json:"gc,omitempty"`
	Syscall  []int32 `json:"syscall,omitempty"`
	Runnable []int32 `json:"runnable,omitempty"`
	// Group is the one that ran most, where one ran for over half of the running time.
	Group []tracespan.Group `json:"group"`
}

var counterNames = [counters]string{"running", "runnable", "waiting", "syscall", "heap", "goal"}

func (v *View) name(names *tracespan.Names, g tracespan.Group) { v.Groups[g] = names.Start(g).Function }

func (r *raster) view(names *tracespan.Names, q Query, summary bool) *View {
	v := &View{
		From: r.from, To: r.to, Step: r.width, Kind: q.Lanes, Summary: summary,
		Counters: map[string][]float64{}, Slices: []Slice{}, Groups: map[tracespan.Group]string{},
	}
	for counter, name := range counterNames {
		means := r.means(counter, r.bins())
		for i, mean := range means {
			means[i] = max(math.Round(mean*100)/100, 0)
		}
		v.Counters[name] = means
	}
	v.addLane(r, names, GC, 0)
	ids := q.IDs
	if q.Lanes != Goroutines {
		ids = slices.SortedFunc(maps.Keys(r.lanes[q.Lanes]), func(a, b int64) int { return cmp.Compare(uint64(a), uint64(b)) }) // otherLane last
	}
	for _, id := range ids {
		v.addLane(r, names, q.Lanes, id)
	}
	return v
}

func (v *View) addLane(r *raster, names *tracespan.Names, kind LaneKind, id int64) {
	l, n := r.lanes[kind][id], r.bins()
	out := Lane{Kind: kind, ID: id, Group: l.group, Shares: &Shares{Group: make([]tracespan.Group, n)}}
	if kind == Groups && id != otherLane {
		out.Group = tracespan.Group(id)
	}
	v.name(names, out.Group)
	shares := [parts]*[]int32{&out.Shares.Running, &out.Shares.GC, &out.Shares.Syscall, &out.Shares.Runnable}
	idle := true
	for i, c := range l.cells {
		for p, t := range c.time {
			if t < 1 {
				continue
			}
			if idle = false; *shares[p] == nil {
				*shares[p] = make([]int32, n)
			}
			// Whatever happened at all stays visible, such as a short pause in a long view.
			(*shares[p])[i] = max(int32(math.Round(1000*float64(t)/float64(r.width))), 1)
		}
		out.Shares.Group[i] = c.group
		v.name(names, c.group)
	}
	if kind != Threads || !idle {
		v.Lanes = append(v.Lanes, out)
	}
}
