package tui

import (
	"cmp"
	"math"
	"strconv"

	"github.com/gowhy/gowhy/internal/collect/survey"
	"github.com/gowhy/gowhy/internal/units"
)

const (
	chartHeight = 3
	// leastChart holds the title of a chart.
	leastChart = 26
)

// details describes the selected process, in as many lines for one as for another, so that the table keeps its size.
func (v *view) details(height int) []line {
	r := v.current()
	if r == nil || v.noDetails || height < heightForDetails {
		return nil
	}
	p := r.of
	title := text(strong, p.name).extend(v.width-3, 2, fact("pid", strconv.Itoa(p.id)), fact("user", cmp.Or(p.user, "?")), fact("threads", strconv.Itoa(p.numThreads)))
	if !v.boot.IsZero() {
		title = title.extend(v.width-3, 2, fact("age", units.Age(v.time.Sub(v.boot)-p.started)))
	}
	if p.cpu.known {
		title = title.extend(v.width-3, 2, fact("CPU in the kernel", units.PrecisePercent(p.system/100)))
	}
	lines := []line{v.ruled(title), text(plain, " "+p.command), v.runtimeLine(p)}
	if height >= heightForCharts {
		lines = append(lines, v.charts(p)...)
	}
	return lines
}

func (v *view) runtimeLine(p *process) line {
	g := p.runtime
	switch {
	case p.kernel:
		return text(faint, " A thread of the kernel.")
	case g == nil && p.hidden:
		return text(faint, " Its executable may not be read, so it could be a Go program. Run as root to see.")
	case g == nil:
		return nil
	case g.Err != nil:
		return text(accent, " "+g.Version).add(warm, "  No runtime figures: "+g.Err.Error())
	}
	return text(accent, " "+g.Version).extend(v.width, 2, runtimeFacts(g)...)
}

func runtimeFacts(g *survey.Go) (facts []line) {
	s := &g.Stats
	if procs, known := s.GOMAXPROCS.Get(); known {
		l := fact("GOMAXPROCS", strconv.Itoa(procs))
		if g.CPULimit > 0 {
			i := faint
			if float64(procs) > max(math.Ceil(g.CPULimit), 2) { // more than the runtime would choose
				i = warm
			}
			l = l.add(i, " (CPU limit "+units.Short(g.CPULimit)+")")
		}
		facts = append(facts, l)
	}
	if s.HeapInUse.Known && s.HeapMarked.Known {
		l := fact("heap", units.Bytes(float64(s.HeapInUse.V)))
		if s.HeapMarked.V > 0 { // before the first GC, nothing is known to be live
			l = l.add(faint, ", live ").add(plain, units.Bytes(float64(s.HeapMarked.V)))
		}
		facts = append(facts, l)
	}
	if percent, known := s.GOGC.Get(); known && percent < 0 {
		facts = append(facts, fact("GOGC", "off"))
	} else if known {
		facts = append(facts, fact("GOGC", strconv.Itoa(percent)))
	}
	if limit, known := s.MemoryLimit.Get(); known && limit < math.MaxInt64 {
		facts = append(facts, fact("GOMEMLIMIT", units.Bytes(float64(limit))))
	}
	if s.SchedLatency.Known && g.Before.SchedLatency.Known {
		// A 99th percentile takes a hundred waits.
		if waits := s.SchedLatency.V.Sub(g.Before.SchedLatency.V); waits.Total() >= 100 {
			facts = append(facts, fact("scheduler wait p99", units.Duration(waits.Quantile(0.99))))
		}
	}
	return facts
}

// charts draws the past of a process's figures side by side, each from zero to its peak.
func (v *view) charts(p *process) []line {
	type chart struct {
		title  string
		past   *series
		ink    ink
		least  float64 // top of the scale, so that noise does not fill it
		format func(float64) string
	}
	whole := func(n float64) string { return units.Count(int64(n)) }
	charts := []chart{
		{"CPU", &p.history, calm, 10, func(n float64) string { return units.About(n) + "%" }},
		{"Memory", &p.rssHistory, memory, 1, units.Bytes},
	}
	if g := p.runtime; g != nil && goroutines(g).known {
		charts = append(charts, chart{"Goroutines", &p.goroutineHistory, accent, 1, whole})
	}
	if g := p.runtime; g != nil && gcRate(g).known {
		charts = append(charts, chart{"GC/s", &p.gcHistory, warm, 1, units.About})
	}
	charts = charts[:min(max(v.width/leastChart, 1), len(charts))]
	width := min(max(v.width/len(charts)-2, 1), keptSamples)
	lines := make([]line, 1+chartHeight)
	for _, c := range charts {
		peak := c.past.peak(width)
		title := text(faint, c.title)
		if c.past.n > 0 {
			title = title.add(strong, " "+c.format(c.past.ago(0))).extend(width, 2, fact("peak", c.format(peak)))
		}
		lines[0] = append(lines[0].gap(1), title.fit(width, v.glyphs.more)...).gap(1)
		for y, bars := range c.past.chart(v.glyphs, c.ink, width, chartHeight, max(peak, c.least)) {
			lines[1+y] = append(lines[1+y].gap(1), bars...).gap(1)
		}
	}
	return lines
}
