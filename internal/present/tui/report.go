package tui

import (
	"context"
	"runtime/debug"
	"strings"
	"time"

	"github.com/gdamore/tcell/v2"

	"github.com/gowhy/gowhy/internal/diagnose"
	textreport "github.com/gowhy/gowhy/internal/present/text"
	"github.com/gowhy/gowhy/internal/units"
)

// A Diagnosis is a report, and the capture that it came from.
type Diagnosis struct {
	Report *diagnose.Report
	Save   func() (file string, err error)
	Close  func()
}

// A report is a diagnosis on the screen, from its start.
type report struct {
	of      *process
	began   time.Time
	stop    context.CancelFunc
	running bool

	result *Diagnosis
	err    error
	saved  string

	lines []line
	style textreport.Style // that lines were made in
}

func (v *view) diagnose(p *process) {
	switch {
	case p.kernel:
		v.notice = p.title() + " is a thread of the kernel, which gowhy cannot diagnose."
		return
	case p.gone || p.state == 'Z' && p.numThreads <= 1:
		v.notice = p.title() + " has exited."
		return
	}
	v.closeReport()
	ctx, stop := context.WithCancel(context.Background())
	r := &report{of: p, began: time.Now(), stop: stop, running: true}
	v.report, v.scroll = r, 0
	pid, started := p.id, p.started
	v.background(func() func() {
		result, err := v.Diagnose(ctx, pid, started)
		debug.FreeOSMemory() // top may run for days, and needs a fraction of what a diagnosis does
		return func() {
			if r.running, r.result, r.err = false, result, err; v.report != r {
				r.close()
			}
		}
	})
}

func (r *report) close() {
	if r.stop(); r.result != nil {
		r.result.Close()
	}
}

func (v *view) closeReport() {
	if v.report != nil {
		v.report.close()
		v.report = nil
	}
}

func (v *view) reportKey(key tcell.Key, char rune) {
	switch r := v.report; {
	case r.running && key == tcell.KeyEnter:
		r.stop()
	case char == ' ':
		v.scroll += v.page
	case char == 'v':
		v.verbose = !v.verbose
	case char == 'd' && !r.running:
		v.diagnose(r.of)
	case char == 'w' && r.result != nil:
		if r.saved == "" {
			file, err := r.result.Save()
			if err != nil {
				v.notice = "Not saved: " + err.Error()
				return
			}
			r.saved = file
		}
		v.notice = "Saved " + r.saved + ", which gowhy view opens."
	}
}

// reportPage keeps the process's own row, still live, above its diagnosis.
func (v *view) reportPage(height int) []line {
	r := v.report
	own := rowOf(&r.of.task, r.of)
	lines := []line{v.headings(), v.cells(&own), v.ruled(text(strong, "Diagnosis"))}
	if r.of.gone {
		lines[1] = text(warm, " "+r.of.title()+" has exited.")
	}
	if height < 2*len(lines) {
		lines = nil
	}
	var body []line
	switch {
	case r.running:
		doing := "Watching " + r.of.title() + " for " + units.Duration(v.Window) + ". It keeps running."
		share := float64(time.Since(r.began)) / float64(v.Window)
		if share >= 1 {
			doing = "Analysing " + r.of.title() + "."
		}
		body = []line{nil, text(plain, "  "+doing), append(line{}.gap(2), meter(v.glyphs, min(v.width-4, 60), portion{share, accent})...)}
	case r.err != nil:
		body = []line{nil}
		for message := range strings.SplitSeq(r.err.Error(), "\n") {
			body = append(body, text(hot, "  "+message))
		}
	default:
		style := textreport.Style{Color: true, Width: v.width - 2, Verbose: v.verbose}
		if r.lines == nil || r.style != style {
			var b strings.Builder
			_ = textreport.Diagnosis(&b, r.result.Report, style) // a Builder cannot fail
			r.lines = parseColors(b.String())
			r.style = style
		}
		body = r.lines
	}
	return append(lines, v.scrolled(body, height-len(lines))...)
}

// reportInks are the colours that package text writes. It has escaped all others.
var reportInks = map[string]ink{"1": strong, "2": faint, "1;31": hot, "1;33": warm, "36": accent}

func parseColors(colored string) (lines []line) {
	for s := range strings.SplitSeq(strings.TrimRight(colored, "\n"), "\n") {
		parts := strings.Split(s, "\x1b[")
		l := text(plain, " "+parts[0])
		for _, part := range parts[1:] {
			code, rest, _ := strings.Cut(part, "m")
			l = l.add(reportInks[code], rest)
		}
		lines = append(lines, l)
	}
	return lines
}
