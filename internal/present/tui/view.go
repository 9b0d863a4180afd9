package tui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gowhy/gowhy/internal/collect/survey"
)

// The least heights at which the parts around the table are shown.
const (
	heightForHeader  = 10
	heightForDetails = 20
	heightForCharts  = 32
)

// noticeSamples is time enough to read a line.
const noticeSamples = 5

// A view is all that is on the screen.
type view struct {
	Options
	model
	tasks
	glyphs *glyphs

	reversed, kernel, paused bool
	noDetails, typing, help  bool
	pasting                  bool
	notice                   string // in place of the keys, until one is pressed
	noticeAge                int    // in samples
	report                   *report
	verbose                  bool // a report has the runtime's counters and every entry
	scroll                   int  // of the help or the report
	quit                     bool
	err                      error

	rows          []*row
	store         []row
	matched       int
	cursor, first int // rows: the selected one, and the first on the screen
	chosen        *task
	chosenOf      *process

	// As last drawn.
	width, page int
	headingsY   int
	slots       []slot
}

func newView(o Options) *view {
	return &view{Options: o, tasks: tasks{results: make(chan func())}, glyphs: unicodeGlyphs}
}

func (v *view) add(s *survey.Sample) {
	v.model.add(s)
	if v.noticeAge++; v.notice == "" || v.report != nil {
		v.noticeAge = 0
	} else if v.noticeAge > noticeSamples {
		v.notice = ""
	}
	v.arrange()
}

// draw returns the screen's lines.
func (v *view) draw(width, height int) []line {
	if height < 1 {
		return nil
	}
	v.width = width
	v.layOut()
	var lines []line
	if height >= heightForCharts || height >= heightForHeader && v.report == nil && !v.help {
		lines = v.header()
	}
	room := height - 1 - len(lines)
	switch {
	case v.help:
		lines = append(lines, v.scrolled(v.helpText(), room)...)
	case v.report != nil:
		lines = append(lines, v.reportPage(room)...)
	default:
		details := v.details(height)
		v.headingsY = len(lines)
		lines = slices.Concat(lines, v.table(room-len(details)), details)
	}
	return append(toHeight(lines, height-1), v.footer())
}

func toHeight(lines []line, height int) []line {
	height = max(height, 0)
	return append(lines, make([]line, max(height-len(lines), 0))...)[:height]
}

func (v *view) table(height int) []line {
	v.page = max(height-1, 1)
	v.first = max(min(v.first, v.cursor, len(v.rows)-v.page), v.cursor-v.page+1, 0)
	lines := []line{v.headings()}
	for i := v.first; i < min(v.first+v.page, len(v.rows)); i++ {
		l := v.cells(v.rows[i])
		if i == v.cursor {
			l.paint(selected)
		}
		lines = append(lines, l)
	}
	if len(v.rows) == 0 && v.samples > 0 {
		lines = append(lines, nil, text(faint, "  "+v.whyEmpty()))
	}
	return toHeight(lines, height)
}

func (v *view) whyEmpty() string {
	switch {
	case len(v.processes) == 0:
		return "None of the chosen processes is running."
	case v.Search != "":
		return "No process matches. Esc clears the search."
	case v.GoOnly:
		return "No Go program is known. g shows all processes."
	}
	return "There are only idle kernel threads. K shows them."
}

// scrolled returns the part of a long text that is in view, with its lines broken at the screen's edge.
func (v *view) scrolled(long []line, height int) []line {
	var lines []line
	for _, l := range long {
		for l.width() > max(v.width, 2) {
			var head line
			if head, l = l.split(max(v.width, 2)); head.width() == 0 {
				break // a character wider than the screen
			}
			lines = append(lines, head)
		}
		lines = append(lines, l)
	}
	if v.page = max(height, 1); len(lines) <= v.page {
		v.scroll = 0
		return lines
	}
	v.page = max(v.page-1, 1)
	v.scroll = max(min(v.scroll, len(lines)-v.page), 0)
	end := v.scroll + v.page
	return append(lines[v.scroll:end], v.ruled(text(faint, fmt.Sprintf("lines %d-%d of %d", v.scroll+1, end, len(lines)))))
}

// ruled sets a title in a rule across the screen.
func (v *view) ruled(title line) line {
	l := append(text(faint, v.glyphs.rule+" "), title...).gap(1)
	return l.add(faint, strings.Repeat(v.glyphs.rule, max(v.width-l.width(), 0)))
}

func (v *view) footer() line {
	hint := func(key, does string) line { return text(accent, key).add(plain, " "+does) }
	toggle := func(key, does string, on bool) line {
		if on {
			return text(accent, key).gap(1).add(sorted, does)
		}
		return hint(key, does)
	}
	var l line
	var hints []line
	switch {
	case v.notice != "":
		return text(warm, " "+v.notice)
	case v.help:
		hints = []line{hint("Esc", "back")}
	case v.report != nil && v.report.running:
		hints = []line{hint("Enter", "stop early and report"), hint("Esc", "cancel")}
	case v.report != nil && v.report.err != nil:
		hints = []line{hint("Esc", "back"), hint("d", "again")}
	case v.report != nil:
		hints = []line{hint("Esc", "back"), hint("d", "again"), hint("w", "save the capture"), toggle("v", "counters", v.verbose)}
	case v.typing:
		l = text(accent, " /").add(strong, v.Search).add(heading, " ")
		hints = []line{text(faint, fmt.Sprint(v.matched, " found")), hint("Enter", "keep"), hint("Esc", "clear")}
	default:
		search := hint("/", "search")
		if v.Search != "" {
			search = toggle("/", v.Search, true)
		}
		last := hint("?", "help").extend(v.width, 2, hint("q", "quit"))
		l = hint(" d", "diagnose").extend(v.width-last.width()-2, 2, search, toggle("t", "tree", v.Tree), toggle("H", "threads", v.Threads),
			toggle("g", "Go only", v.GoOnly), hint("<>", "sort"), toggle("Space", "pause", v.paused))
		hints = []line{last}
	}
	if l == nil {
		l, hints = append(l.gap(1), hints[0]...), hints[1:]
	}
	return l.extend(v.width, 2, hints...)
}
