package text

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gowhy/gowhy/internal/analyze/tracestats"
	"github.com/gowhy/gowhy/internal/units"
)

// traceMargin is the width of the label column in a trace's report.
const traceMargin = 12

// Trace writes the overview of a trace, or the closer look that the report has. Its tables have top rows, or with 0 all.
func Trace(w io.Writer, r *tracestats.Report, top int, style Style) error {
	p := tracePage{newPage(style), r, top}
	p.paint(bold, r.Source)
	p.paint(plain, fmt.Sprintf(": %s, %s format", units.Duration(r.Duration), r.Format))
	if r.Procs > 0 {
		p.paint(plain, fmt.Sprintf(", GOMAXPROCS %d", r.Procs))
	}
	p.blank()
	if r.Loss != "" {
		p.paragraph(yellow, "Partial", traceMargin, plain, r.Loss)
	}
	p.blank()
	switch {
	case r.Group != nil:
		p.group(r.Group)
	case r.Goroutine != nil:
		p.goroutine(r.Goroutine)
	case r.Latency != nil:
		p.latency(r.Latency)
	case r.Task != nil:
		p.task(r.Task)
	case r.ShowLogs:
		p.logs()
	default:
		p.overview()
	}
	return p.flush(w)
}

type tracePage struct {
	*page
	r   *tracestats.Report
	top int
}

func (p tracePage) fact(label, text string) { p.paragraph(bold, label, traceMargin, plain, text) }

func (p tracePage) heading(text string) {
	p.blank()
	p.paragraph(plain, "", 0, bold, text)
}

// shown is how many of n rows a table has.
func (p tracePage) shown(n int) int { return min(n, cmp.Or(p.top, n)) }

// table writes the first rows under their headings, of which the last is that of the rows' text.
func (p tracePage) table(headings []string, n int, row func(i int) figureRow) {
	last := len(headings) - 1
	rows := []figureRow{{headings[:last], faint, headings[last]}}
	for i := range p.shown(n) {
		rows = append(rows, row(i))
	}
	p.figures(rows)
	if more := n - p.shown(n); more > 0 {
		p.line(plain, "", 0, faint, fmt.Sprintf("and %s more; --top 0 shows them", units.Count(int64(more))))
	}
}

// spans formats times for a table, in which a dash is easier to pass over than a zero.
func spans(all ...time.Duration) (figures []string) {
	for _, d := range all {
		if figures = append(figures, "-"); d != 0 {
			figures[len(figures)-1] = units.Duration(d)
		}
	}
	return figures
}

func shareOf(part, whole time.Duration) float64 { return float64(part) / float64(max(whole, 1)) }

func bar(share float64) string {
	const cells = 40
	if share == 0 {
		return ""
	}
	return cmp.Or(strings.Repeat("#", int(share*cells+0.5)), ".")
}

// longestFirst returns the names of some times.
func longestFirst(times map[string]time.Duration) []string {
	return slices.SortedFunc(maps.Keys(times), func(a, b string) int { return cmp.Or(cmp.Compare(times[b], times[a]), cmp.Compare(a, b)) })
}

func (p tracePage) overview() {
	p.fact("Goroutines", population(p.r.Population))
	p.waitTotals(nil)
	p.utilisation()
	p.busy()
	p.groups()
	p.workers()
	if ranges := p.r.Ranges; len(ranges) > 0 {
		p.heading("The runtime's work")
		p.table([]string{"COUNT", "TOTAL", "LONGEST", "AT", ""}, len(ranges), func(i int) figureRow {
			r := ranges[i]
			return figureRow{slices.Concat([]string{units.Count(r.Count)}, spans(r.Total, r.Longest), []string{units.Moment(r.LongestAt)}), plain, r.Name}
		})
	}
	p.latencies("Tasks", p.r.Tasks)
	for _, l := range p.r.Tasks[:p.shown(len(p.r.Tasks))] {
		if l.Count >= fewForTail {
			p.tail(l)
		}
	}
	p.latencies("Regions", p.r.Regions)
	if logs := p.r.Logs; logs.Count > 0 {
		p.heading("Logs")
		p.table([]string{"COUNT", "CATEGORY"}, len(logs.Categories), func(i int) figureRow {
			return figureRow{[]string{units.Count(logs.Categories[i].Count)}, plain, cmp.Or(logs.Categories[i].Name, "(none)")}
		})
	}
	p.blank()
	p.paragraph(plain, "", 0, faint, "Look closer with --group, --goroutine, --task, --region or --logs; 'gowhy view' draws the timeline.")
}

func population(n tracestats.Population) string {
	return fmt.Sprintf("%s seen, of which %s started during the trace; alive at once: %s at most, %s on average",
		units.Count(n.Count), units.Count(n.Started), units.Count(n.Peak), units.About(n.Mean))
}

// waitTotals writes the totals of the profiles, for one group or, if that is nil, for all.
func (p tracePage) waitTotals(g *tracestats.Group) {
	total := func(kind string) string { return units.Duration(p.r.Delay(kind, g).Total) }
	p.fact("Profiles", fmt.Sprintf("sched %s, and %s more before first runs; sync %s; net %s; syscall %s",
		total(tracestats.Sched), total(tracestats.FirstRun), total(tracestats.Sync), total(tracestats.Net), total(tracestats.Syscall)))
}

func (p tracePage) utilisation() {
	if len(p.r.Curves) <= tracestats.UsualCurve {
		return
	}
	points := p.r.Curves[tracestats.UsualCurve].Points
	whole := points[len(points)-1].Utilisation
	if whole == 1 {
		p.fact("GC", "took no time from the program")
		return
	}
	text, lead := "left the program "+units.Percent(whole)+" of the Ps", "; in the worst window of "
	for _, point := range points {
		if slices.Contains([]time.Duration{time.Millisecond, 10 * time.Millisecond, 100 * time.Millisecond, time.Second}, point.Window) {
			text, lead = text+lead+units.Duration(point.Window)+" "+units.Percent(point.Utilisation), ", of "
		}
	}
	p.fact("GC", text)
}

// maxBusyRows has a row for each count on a machine of 16 Ps. A larger one has rows for ranges.
const maxBusyRows = 17

func (p tracePage) busy() {
	busy := p.r.Busy
	p.heading(fmt.Sprintf("Busy Ps: %s on average", units.About(p.r.MeanBusy)))
	rows := []figureRow{{[]string{"BUSY", "TIME", "SHARE"}, faint, ""}}
	step := (len(busy) + maxBusyRows - 3) / (maxBusyRows - 1)
	for from, to := 0, 1; from < len(busy); from, to = to, min(to+step, len(busy)) {
		label, sum := fmt.Sprint(from), time.Duration(0)
		if to-from > 1 {
			label += fmt.Sprint("-", to-1)
		}
		for _, d := range busy[from:to] {
			sum += d
		}
		share := shareOf(sum, p.r.Duration)
		rows = append(rows, figureRow{[]string{label, spans(sum)[0], units.Percent(share)}, plain, bar(share)})
	}
	p.figures(rows)
}

var breakdownHeadings = []string{"EXECUTION", "SCHED WAIT", "SYSCALL", "BLOCKED"}

func breakdownFigures(b *tracestats.Breakdown) []string {
	return spans(b.Execution, b.SchedWait, b.Syscall+b.SyscallBlocked, b.BlockedTotal())
}

func mainReason(b *tracestats.Breakdown) string {
	if len(b.Blocked) == 0 {
		return ""
	}
	return longestFirst(b.Blocked)[0]
}

func (p tracePage) groups() {
	p.heading("Goroutines by start function")
	p.table(slices.Concat([]string{"COUNT", "AT ONCE"}, breakdownHeadings, []string{"GROUP"}), len(p.r.Groups), func(i int) figureRow {
		g := p.r.Groups[i]
		row := figureRow{append([]string{units.Count(g.Count), units.Count(g.Peak)}, breakdownFigures(&g.Breakdown)...), cyan, g.Name}
		if g.Runtime {
			row.color = plain
		}
		return row
	})
}

// workers lists the suggestions for the groups that could be pools.
func (p tracePage) workers() {
	pools := slices.DeleteFunc(slices.Clone(p.r.Groups), func(g *tracestats.Group) bool { return g.Workers == nil || g.Peak < 2 })
	if len(pools) == 0 {
		return
	}
	p.heading("Workers that would keep every P busy: Ps × (active + external) ÷ active")
	doubts := false
	p.table([]string{"NOW", "SUGGESTED", "PS", "ACTIVE", "EXTERNAL", "GROUP"}, len(pools), func(i int) figureRow {
		w, mark := pools[i].Workers, " "
		if w.Caveat != "" {
			mark, doubts = "?", true
		}
		counts := []string{units.Count(pools[i].Peak), units.Count(w.Suggested) + mark, fmt.Sprint(w.Procs)}
		return figureRow{append(counts, spans(w.Active, w.External)...), cyan, pools[i].Name}
	})
	note := "Active is running or in system calls; external is on the network or asleep. The count is for a pool that never runs out of work."
	if doubts {
		note += " --group explains each ?."
	}
	p.paragraph(plain, "", 0, faint, note)
}
