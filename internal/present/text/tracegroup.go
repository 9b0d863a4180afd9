package text

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gowhy/gowhy/internal/analyze/tracespan"
	"github.com/gowhy/gowhy/internal/analyze/tracestats"
	"github.com/gowhy/gowhy/internal/units"
)

func (p tracePage) group(g *tracestats.GroupDetail) {
	p.line(bold, "Group", traceMargin, cyan, g.Name)
	p.fact("Goroutines", population(g.Population))
	p.waitTotals(g.Group)
	if w := g.Workers; w != nil {
		p.fact("Workers", strings.TrimSpace(fmt.Sprintf("%s would keep every P busy: %s. %s", units.Count(w.Suggested), w.Working, w.Caveat)))
	}
	p.breakdown(&g.Breakdown)
	p.contacts(g.Contacts)
	p.wakes("They woke or started", g.Wakes)

	heading := fmt.Sprintf("Its goroutines by %s time", p.r.Query.Order)
	if kept := int64(len(g.Goroutines)); kept < g.Count {
		heading += fmt.Sprintf(" (the first %s of %s are kept)", units.Count(kept), units.Count(g.Count))
	}
	p.heading(heading)
	p.table(slices.Concat([]string{"ID", "FROM", "TOTAL"}, breakdownHeadings, []string{"MOSTLY ON"}), len(g.Goroutines), func(i int) figureRow {
		m := &g.Goroutines[i]
		return figureRow{slices.Concat([]string{fmt.Sprint(m.ID), units.Moment(m.Start)}, spans(m.Total), breakdownFigures(&m.Breakdown)), plain, mainReason(&m.Breakdown)}
	})
}

func (p tracePage) goroutine(g *tracestats.GoroutineDetail) {
	p.line(bold, "Goroutine", traceMargin, cyan, fmt.Sprint(g.ID, " ", g.Group))
	from, to := "before the trace", "its end"
	if g.Started {
		from = units.Moment(g.Start)
	}
	if g.Exited {
		to = units.Moment(g.End)
	} else if g.Started {
		to = "the end of the trace"
	}
	p.fact("Lived", fmt.Sprintf("from %s to %s", from, to))
	if len(g.Creator) > 0 {
		p.line(bold, "Started by", traceMargin, plain, place(g.Creator[0]))
	}
	p.breakdown(&g.Breakdown)
	p.contacts(g.Contacts)
}

func place(f tracespan.Frame) string {
	if f.Function == "" {
		return "(no stack)"
	}
	return fmt.Sprintf("%s %s:%d", f.Function, f.File, f.Line)
}

// shares writes times with their shares of a whole, the longest first.
func (p tracePage) shares(times map[string]time.Duration, whole time.Duration) {
	var rows []figureRow
	for _, name := range longestFirst(times) {
		if d := times[name]; d > 0 {
			rows = append(rows, figureRow{[]string{units.Duration(d), units.Percent(shareOf(d, whole))}, plain, name})
		}
	}
	p.figures(rows)
}

func (p tracePage) breakdown(b *tracestats.Breakdown) {
	times := map[string]time.Duration{
		"execution": b.Execution, "scheduler wait": b.SchedWait, "system call": b.Syscall,
		"system call, having lost its P": b.SyscallBlocked, "unknown": b.Unknown,
	}
	for reason, d := range b.Blocked {
		times["blocked: "+reason] = d
	}
	p.heading("Where " + units.Duration(b.Total) + " went")
	p.shares(times, b.Total)
	if len(b.Ranges) > 0 {
		p.heading("Of that, in the runtime's work")
		p.shares(b.Ranges, b.Total)
	}
}

func (p tracePage) contacts(c tracestats.Contacts) {
	if len(c.Waits) > 0 {
		p.heading("The longest waits")
		p.table([]string{"TOTAL", "COUNT", "REASON", "AT"}, len(c.Waits), func(i int) figureRow {
			w := c.Waits[i]
			return figureRow{[]string{units.Duration(w.Total), units.Count(w.Count), w.Reason}, plain, place(w.At)}
		})
	}
	p.wakes("Woken or started by", c.WokenBy)
}

func (p tracePage) wakes(heading string, all []tracestats.Wakes) {
	if len(all) == 0 {
		return
	}
	p.heading(heading)
	p.table([]string{"WOKEN", "STARTED", "GROUP"}, len(all), func(i int) figureRow {
		w := all[i]
		return figureRow{[]string{units.Count(w.Woken), units.Count(w.Started)}, plain, cmp.Or(w.Group, "(the runtime, for timers and the network)")}
	})
}
