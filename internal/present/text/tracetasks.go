package text

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gowhy/gowhy/internal/analyze/tracestats"
	"github.com/gowhy/gowhy/internal/units"
)

const (
	// fewForTail is the fewest of a kind whose slowest is worth holding against their median.
	fewForTail = 3
	// maxHistogramRows fits a screen, with the tables around it.
	maxHistogramRows = 16
	// minContrast is the share of its column under which a row of the tail is noise.
	minContrast = 0.005
)

func (p tracePage) latencies(heading string, all []*tracestats.Latency) {
	if len(all) == 0 {
		return
	}
	p.heading(heading)
	p.table([]string{"COUNT", "PARTIAL", "TOTAL", "MEDIAN", "P90", "P99", "MAX", "NAME"}, len(all), func(i int) figureRow {
		l := all[i]
		return figureRow{append([]string{units.Count(l.Count), units.Count(l.Partial)}, spans(l.Total, l.P50, l.P90, l.P99, l.Max)...), cyan, l.Name}
	})
}

func (p tracePage) tail(l *tracestats.Latency) {
	t := l.Tail
	slowest := fmt.Sprintf("the slowest 1%% (%s)", units.Count(t.SlowestCount))
	if l.Count < 100 {
		slowest = "the slowest of " + units.Count(l.Count)
	}
	p.heading(fmt.Sprintf("%s: where %s spent their time, against the median", l.Name, slowest))
	rows := []figureRow{{[]string{"MEDIAN", "SLOWEST", "EXTRA"}, faint, ""}}
	add := func(c tracestats.Contrast, color color, name string) {
		if shareOf(c.Median, t.Median) < minContrast && shareOf(c.Slowest, t.Slowest) < minContrast {
			return
		}
		extra := "+" + units.Duration(c.Slowest-c.Median)
		if c.Slowest < c.Median {
			extra = "-" + units.Duration(c.Median-c.Slowest)
		}
		rows = append(rows, figureRow{append(spans(c.Median, c.Slowest), extra), color, name})
	}
	for _, c := range t.Activities {
		add(c, plain, c.Name)
	}
	add(tracestats.Contrast{Median: t.Median, Slowest: t.Slowest}, bold, "in all")
	for _, c := range t.Regions {
		add(c, plain, "in region "+c.Name)
	}
	p.figures(rows)
}

func (p tracePage) latency(l *tracestats.Latency) {
	label := "Task"
	if p.r.Query.Region != "" {
		label = "Region"
	}
	p.line(bold, label, traceMargin, cyan, l.Name)
	if l.Partial > 0 {
		p.fact("Partial", units.Count(l.Partial)+" began before the trace or outlasted it, and are in no figure below")
	}
	if l.Count == 0 {
		return
	}
	p.fact("Latency", fmt.Sprintf("of %s: min %s, median %s, p90 %s, p99 %s, max %s", units.Count(l.Count),
		units.Duration(l.Min), units.Duration(l.P50), units.Duration(l.P90), units.Duration(l.P99), units.Duration(l.Max)))
	p.blank()
	p.histogram(l.Histogram)
	if l.Count >= fewForTail {
		p.tail(l)
	}
	p.heading("The slowest")
	p.table([]string{"TASK", "GOROUTINE", "FROM", "TOOK", "LONGEST WAIT"}, len(l.Slowest), func(i int) figureRow {
		x := l.Slowest[i]
		return figureRow{[]string{taskID(x.ID), fmt.Sprint(x.Goroutine), units.Moment(x.Start), units.Duration(x.Duration)}, plain, longestWait(x.LongestWait)}
	})
}

func taskID(id uint64) string {
	if id == 0 {
		return "-"
	}
	return fmt.Sprint(id)
}

func longestWait(w *tracestats.Wait) string {
	if w == nil {
		return ""
	}
	return fmt.Sprintf("%s %s, at %s", units.Duration(w.Total), w.Reason, place(w.At))
}

func (p tracePage) histogram(fine []tracestats.Bin) {
	var (
		bins []tracestats.Bin
		most int64
	)
	for run := range slices.Chunk(fine, (len(fine)+maxHistogramRows-1)/maxHistogramRows) {
		b := tracestats.Bin{From: run[0].From, To: run[len(run)-1].To}
		for _, part := range run {
			b.Count += part.Count
		}
		bins, most = append(bins, b), max(most, b.Count)
	}
	rows := []figureRow{{[]string{"FROM", "TO", "COUNT"}, faint, ""}}
	for _, b := range bins {
		rows = append(rows, figureRow{[]string{units.Duration(b.From), units.Duration(b.To), units.Count(b.Count)}, plain, bar(float64(b.Count) / float64(most))})
	}
	p.figures(rows)
}

func (p tracePage) task(t *tracestats.TaskDetail) {
	p.line(bold, "Task", traceMargin, cyan, fmt.Sprint(t.ID, " ", t.Name))
	if t.Parent != 0 {
		p.fact("Part of", fmt.Sprint("task ", t.Parent))
	}
	took := units.Duration(t.Duration) + ", from " + units.Moment(t.Start)
	if !t.Ended {
		took = "over " + took + "; the trace ends before it does"
	}
	p.fact("Took", took)
	p.fact("Goroutines", strings.Trim(fmt.Sprint(t.Goroutines), "[]"))
	if t.LongestWait != nil {
		p.line(bold, "Waited", traceMargin, plain, longestWait(t.LongestWait))
	}
	p.heading("Where the time went")
	p.shares(t.Spent, t.Duration)
	p.heading("Events" + firstOf(len(t.Events), t.EventCount))
	p.top = 0 // a story needs its end
	p.table([]string{"AFTER", "GOROUTINE", "EVENT", ""}, len(t.Events), func(i int) figureRow {
		e := t.Events[i]
		text := message(e.Name, e.Text)
		if e.Subtask != 0 {
			text += fmt.Sprintf(" (task %d)", e.Subtask)
		}
		return figureRow{[]string{units.Duration(e.Time - t.Start), fmt.Sprint(e.Goroutine), e.Kind}, plain, text}
	})
}

func firstOf(kept int, all int64) string {
	if int64(kept) == all {
		return ""
	}
	return fmt.Sprintf(" (the first %s are kept, of %s)", units.Count(int64(kept)), units.Count(all))
}

func message(category, text string) string {
	if category == "" || text == "" {
		return cmp.Or(category, text)
	}
	return category + ": " + text
}

func (p tracePage) logs() {
	logs := p.r.Logs
	p.fact("Logs", fmt.Sprintf("%s of %s match%s", units.Count(logs.Matched), units.Count(logs.Count), firstOf(len(logs.Messages), logs.Matched)))
	if logs.Matched == 0 {
		return
	}
	p.blank()
	p.top = 0 // the pattern has chosen
	p.table([]string{"AT", "GOROUTINE", "TASK", "MESSAGE"}, len(logs.Messages), func(i int) figureRow {
		m := logs.Messages[i]
		return figureRow{[]string{units.Moment(m.Time), fmt.Sprint(m.Goroutine), taskID(m.Task)}, plain, message(m.Category, m.Text)}
	})
}
