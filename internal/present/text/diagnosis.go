package text

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/units"
)

// Diagnosis writes a report: the summary, the findings, then what could not be seen.
func Diagnosis(w io.Writer, r *diagnose.Report, s Style) error {
	p := newPage(s)
	p.summary(r)
	for _, warning := range r.Warnings {
		p.blank()
		p.paragraph(yellow, "Note", margin, plain, warning)
	}
	for i := range r.Findings {
		p.blank()
		p.finding(&r.Findings[i])
	}
	p.blank()
	p.verdict(r)
	p.gaps(r)
	return p.flush(w)
}

// maxSourceLine keeps a generated file's one enormous line off the screen.
const maxSourceLine = 200

func (p *page) finding(f *diagnose.Finding) {
	c := map[diagnose.Severity]color{diagnose.High: red, diagnose.Medium: yellow, diagnose.Low: cyan}[f.Severity]
	p.paragraph(c, strings.ToUpper(f.Severity.String()), margin, bold, f.Title+" ["+f.Rule+"]")
	p.location("", f.Location)
	if f.Caller != nil {
		p.location("called from ", *f.Caller)
	}
	for _, sentence := range f.Evidence {
		p.paragraph(plain, "", margin, plain, sentence)
	}
	const indent = 2 * margin
	pad := strings.Repeat(" ", margin)
	p.paragraph(faint, pad+"Cost:", indent, plain, f.Cost)
	p.paragraph(faint, pad+"Fix:", indent, plain, f.Fix)
	p.line(faint, pad+"Verify:", indent, plain, f.Verify)
}

func (p *page) location(prefix string, l diagnose.Location) {
	if l.Function == "" {
		return
	}
	where := stacks.Frame{Function: l.Function}.Short()
	if l.File != "" {
		where = fmt.Sprintf("%s:%d in %s", l.File, l.Line, where)
	}
	p.line(plain, "", margin, cyan, prefix+where)
	if source := []rune(strings.ReplaceAll(l.Source, "\t", " ")); len(source) > maxSourceLine {
		p.line(faint, "      >", margin, bold, string(source[:maxSourceLine])+"…")
	} else if len(source) > 0 {
		p.line(faint, "      >", margin, bold, string(source))
	}
}

// verdict never calls a program healthy: it says which rules found nothing.
func (p *page) verdict(r *diagnose.Report) {
	all := len(r.Checked) + len(r.NotChecked)
	var text string
	switch {
	case len(r.Checked) == 0:
		text = "No verdict: no rule had the evidence that it needs."
	case len(r.Findings) > 0:
		text = fmt.Sprintf("%s from %d of %d rules checked.", units.Plural(len(r.Findings), "finding"), len(r.Checked), all)
	case len(r.NotChecked) == 0:
		text = fmt.Sprintf("No findings: all %d rules were checked.", all)
	default:
		text = fmt.Sprintf("No findings from the %d of %d rules that could be checked.", len(r.Checked), all)
	}
	p.paragraph(plain, "", 0, bold, text)
}

// gaps lists the rules that were not checked and the sources that fell short, each reason once.
func (p *page) gaps(r *diagnose.Report) {
	var rules, sources []gap
	for _, n := range r.NotChecked {
		rules = addGap(rules, n.Rule, n.Reason)
	}
	for _, s := range r.Sources {
		switch {
		case s.Status != capture.OK:
			sources = addGap(sources, s.Name, string(s.Status)+": "+s.Reason)
		case s.Reason != "" && s.Name != capture.ClockSource:
			sources = addGap(sources, s.Name, s.Reason)
		}
	}
	for _, section := range []struct {
		title string
		gaps  []gap
	}{{"Not checked:", rules}, {"Sources:", sources}} {
		label := section.title
		for _, g := range section.gaps {
			p.paragraph(faint, label, len("Not checked: "), plain, strings.Join(g.names, ", ")+" ("+g.reason+")")
			label = ""
		}
	}
}

type gap struct {
	names  []string
	reason string
}

func addGap(gaps []gap, name, reason string) []gap {
	if i := slices.IndexFunc(gaps, func(g gap) bool { return g.reason == reason }); i >= 0 {
		gaps[i].names = append(gaps[i].names, name)
		return gaps
	}
	return append(gaps, gap{[]string{name}, reason})
}

func (p *page) summary(r *diagnose.Report) {
	p.paragraph(plain, "", 0, bold, heading(r))
	p.paragraph(faint, "CPU", margin, plain, cpuLine(r.CPU))
	label := "Hot"
	for _, h := range r.Hot {
		text := fmt.Sprintf("%.2f  %s", h.Cores, stacks.Frame{Function: h.Function}.Short())
		if h.File != "" {
			text += fmt.Sprintf("  %s:%d", path.Base(h.File), h.Line)
		}
		if h.From == "trace" {
			text += "  (all that its goroutines ran, by the trace)"
		}
		p.line(faint, label, margin, plain, text)
		label = ""
	}
	if line := goroutineLine(r); line != "" {
		p.paragraph(faint, "Sched", margin, plain, line)
	}
	if line := gcLine(r); line != "" {
		p.paragraph(faint, "GC", margin, plain, line)
	}
}

func heading(r *diagnose.Report) string {
	var facts []string
	if r.Process.PID != 0 {
		facts = append(facts, fmt.Sprint("pid ", r.Process.PID))
	}
	if r.Process.GoVersion != "" {
		facts = append(facts, r.Process.GoVersion)
	}
	if r.Scheduler != nil && r.Scheduler.Procs != nil {
		facts = append(facts, fmt.Sprint("GOMAXPROCS ", *r.Scheduler.Procs))
	}
	text := cmp.Or(r.Process.Name, r.Target)
	if len(facts) > 0 {
		text += " (" + strings.Join(facts, ", ") + ")"
	}
	if r.Seconds != nil {
		text += ", " + units.Seconds(*r.Seconds)
	}
	return text
}

// idleCores is where a split would be a handful of samples.
const idleCores = 0.02

func cpuLine(c diagnose.CPUSummary) string {
	switch {
	case c.Cores == nil && c.ProfiledSeconds != nil:
		return units.Seconds(*c.ProfiledSeconds) + " profiled, over an unknown time"
	case c.Cores == nil:
		return "unknown"
	}
	text := units.Cores(*c.Cores)
	if s := c.Split; s != nil && *c.Cores < idleCores {
		text += ": nearly idle"
	} else if s != nil && *c.ProfiledSeconds > 0 {
		// Shares are of the whole process, so that what the profile missed stays visible.
		whole := max(*c.Cores, *c.ProfiledSeconds / *c.WindowSeconds)
		var parts []string
		for _, part := range []struct {
			name  string
			cores float64
		}{
			{"your code", s.UserCode}, {"scheduler", s.Scheduler}, {"GC and allocation", s.GC}, {"system calls", s.Syscalls},
			{"maps", s.Maps}, {"locks", s.Locks}, {"channels", s.Channels}, {"this profiling", s.Profiling},
		} {
			if share := part.cores / whole; share >= 0.005 {
				parts = append(parts, part.name+" "+units.Percent(share))
			}
		}
		text += ": " + strings.Join(parts, ", ")
	}
	switch {
	case c.Coverage != nil:
		text += " (profile covers " + units.Percent(min(*c.Coverage, 1)) + ")"
	case c.ProcessSeconds == nil:
		text += " (as profiled; the real figure is unknown)"
	}
	return text
}

func goroutineLine(r *diagnose.Report) string {
	var parts []string
	if g := r.Goroutines; g.Alive != nil {
		text := units.Plural(*g.Alive, "goroutine") + " alive"
		if g.PerSecond != nil {
			text += ", " + units.About(*g.PerSecond) + " started a second"
		}
		parts = append(parts, text)
	}
	if s := r.Scheduler; s != nil {
		of := ""
		if s.Procs != nil {
			of = fmt.Sprint(" of ", *s.Procs)
		}
		parts = append(parts, fmt.Sprintf("%.2f%s Ps in use", s.BusyMean, of),
			fmt.Sprintf("scheduler wait p50 %s, p99 %s", units.Seconds(s.WaitP50), units.Seconds(s.WaitP99)))
	}
	return strings.Join(parts, "; ")
}

func gcLine(r *diagnose.Report) string {
	var parts []string
	if gc := r.GC; gc != nil {
		text := fmt.Sprintf("%s in the %s trace", units.Plural(gc.Cycles, "cycle"), units.Seconds(r.Scheduler.TraceSeconds))
		if gc.PauseTotal > 0 {
			text += fmt.Sprintf(", paused %s (longest %s), assist %s", units.Seconds(gc.PauseTotal), units.Seconds(gc.PauseMax), units.Seconds(gc.Assist))
		}
		parts = append(parts, text, units.Bytes(gc.BytesPerSecond)+" allocated a second")
	}
	if r.Heap != nil {
		parts = append(parts, units.Bytes(r.Heap.LiveBytes)+" live")
	}
	return strings.Join(parts, "; ")
}
