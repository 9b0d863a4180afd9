package timeline

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gowhy/gowhy/internal/analyze/exectrace"
	"github.com/gowhy/gowhy/internal/analyze/tracespan"
)

// maxRelated and maxMembers are how many lanes come with one goroutine, and how many a group gets.
const maxRelated, maxMembers = 12, 48

// A casting is the Listener that picks the goroutines of a view: by the wake-ups
// that they share with the one asked for, or by how long they ran.
type casting struct {
	*tracespan.Tracker
	query  Query
	scores map[int64]int64
}

func (c *casting) Enter(g *tracespan.Goroutine) {
	q, w := &c.query, &g.Wake
	if len(q.IDs) == 0 || g.State != exectrace.Runnable || !w.Happened || w.At < q.From || w.At >= q.To {
		return
	}
	if w.By == q.IDs[0] {
		c.scores[g.ID]++
	} else if g.ID == q.IDs[0] && w.By > 0 {
		c.scores[w.By]++
	}
}

func (c *casting) Leave(g *tracespan.Goroutine, at time.Duration, _ *exectrace.Event) {
	q := &c.query
	if len(q.IDs) > 0 || at < q.From || g.Since >= q.To || c.Start(g.Group).Function != q.Group {
		return
	}
	if c.scores[g.ID]++; g.State == exectrace.Running {
		c.scores[g.ID] += int64(min(at, q.To) - max(g.Since, q.From))
	}
}

func (*casting) Retire(*tracespan.Goroutine)                        {}
func (*casting) Range(*tracespan.Goroutine, *tracespan.Range, bool) {}
func (*casting) Note(*tracespan.Goroutine, *exectrace.Event)        {}

// best returns the chosen in the order of their ids, so that lanes do not swap places as the view moves.
func (c *casting) best() []int64 {
	ids := slices.SortedFunc(maps.Keys(c.scores), func(a, b int64) int {
		return cmp.Or(cmp.Compare(c.scores[b], c.scores[a]), cmp.Compare(a, b))
	})
	limit := maxMembers
	if len(c.query.IDs) > 0 {
		limit = maxRelated
	}
	return slices.Sorted(slices.Values(ids[:min(len(ids), limit)]))
}
