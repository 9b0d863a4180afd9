package tui

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gowhy/gowhy/internal/collect/survey"
	"github.com/gowhy/gowhy/internal/units"
)

// A column shows a figure, or a word if it has none.
type column struct {
	key   string // for --sort; a column without one does not sort
	title string
	width int
	// rank is the order in which columns get room.
	rank int
	isGo bool

	figure func(*row) reading
	format func(float64) (ink, string)
	word   func(*view, *row) line
	order  func(a, b *row) int // by the figure, highest first, if nil
}

const (
	// minorRank is the first of the columns that do not fit in 80 cells.
	minorRank = 8
	// The command keeps this many cells from the major columns, and this many from the minor ones.
	leastCommand, fairCommand = 16, 28
	historyWidth              = 10
)

// columns is in the order of the screen.
var columns = []*column{
	{key: "pid", title: "PID", width: 5, rank: 1, figure: func(r *row) reading { return reading{float64(r.id), true} },
		format: func(v float64) (ink, string) { return faint, strconv.Itoa(int(v)) },
		order:  func(a, b *row) int { return a.id - b.id }},
	{key: "user", title: "USER", width: 8, rank: 8, word: func(_ *view, r *row) line { return text(faint, r.of.user) },
		order: func(a, b *row) int { return strings.Compare(a.of.user, b.of.user) }},
	{title: "S", width: 1, rank: 9, word: stateCell},
	{key: "cpu", title: "CPU%", width: 6, rank: 0, figure: func(r *row) reading { return r.cpu }, format: percent(50, 90)},
	{title: "HISTORY", width: historyWidth, rank: 5, word: historyCell},
	{key: "wait", title: "WAIT%", width: 6, rank: 10, figure: func(r *row) reading { return r.wait }, format: percent(20, 50)},
	{key: "mem", title: "MEMORY", width: 7, rank: 2, format: size,
		figure: ofProcess(func(r *row) reading { return reading{float64(r.rss), !r.of.kernel} })},
	{key: "disk", title: "DISK/s", width: 7, rank: 14, figure: ofProcess(func(r *row) reading { return r.of.disk }), format: size},
	{key: "threads", title: "THR", width: 5, rank: 12, format: count,
		figure: ofProcess(func(r *row) reading { return reading{float64(r.of.numThreads), true} })},
	{key: "time", title: "TIME", width: 7, rank: 13, figure: func(r *row) reading { return reading{r.total.Seconds(), true} }, format: clock},
	{title: " GO", width: 5, rank: 3, isGo: true, word: releaseCell},
	{key: "procs", title: "PROCS", width: 6, rank: 6, isGo: true, format: count,
		figure: ofRuntime(func(g *survey.Go) reading { return readingOf(g.Stats.GOMAXPROCS) })},
	{key: "goroutines", title: "GOROUT", width: 7, rank: 4, isGo: true, figure: ofRuntime(goroutines), format: count},
	{key: "gc", title: "GC/s", width: 5, rank: 7, isGo: true, figure: ofRuntime(gcRate), format: rate},
	{key: "heap", title: "HEAP", width: 7, rank: 11, isGo: true, format: size,
		figure: ofRuntime(func(g *survey.Go) reading { return readingOf(g.Stats.HeapInUse) })},
	{key: "name", title: " COMMAND", rank: -1, word: commandCell,
		order: func(a, b *row) int { return strings.Compare(strings.ToLower(a.name), strings.ToLower(b.name)) }},
}

func ofProcess(figure func(*row) reading) func(*row) reading {
	return func(r *row) reading {
		if r.isThread() {
			return reading{}
		}
		return figure(r)
	}
}

func ofRuntime(figure func(*survey.Go) reading) func(*row) reading {
	return func(r *row) reading {
		if !r.isGo() {
			return reading{}
		}
		return figure(r.of.runtime)
	}
}

// An Order is the column that rows are sorted by. It is a flag's value, and its zero is CPU.
type Order struct{ key string }

func (o *Order) String() string { return cmp.Or(o.key, "cpu") }
func (o *Order) Type() string   { return "column" }

// Set parses the name of a column.
func (o *Order) Set(key string) error {
	if key = strings.ToLower(key); !slices.Contains(SortKeys(), key) {
		return errors.New("want one of " + strings.Join(SortKeys(), ", "))
	}
	o.key = key
	return nil
}

// SortKeys returns the names that an Order takes.
func SortKeys() (keys []string) {
	for _, c := range columns {
		if c.key != "" {
			keys = append(keys, c.key)
		}
	}
	return keys
}

func (o *Order) column() *column {
	return columns[slices.IndexFunc(columns, func(c *column) bool { return c.key == o.String() })]
}

// A slot is a column on the screen.
type slot struct {
	*column
	x, width int
}

// layOut gives room to the columns by rank, and first to the one that sorts. The command takes what is left.
func (v *view) layOut() {
	by, last := v.Sort.column(), len(columns)-1
	anyGo := slices.ContainsFunc(v.processes, func(p *process) bool { return p.runtime != nil })
	ranked := slices.SortedFunc(slices.Values(columns[:last]), func(a, b *column) int { return a.rank - b.rank })
	room := func(c *column) int {
		if c.key == "pid" {
			return max(c.width, len(strconv.Itoa(v.highestID))+1)
		}
		return c.width
	}
	chosen, left := map[*column]bool{by: true}, v.width-room(by)-1
	for _, c := range ranked {
		keep := leastCommand
		if c.rank >= minorRank {
			keep = fairCommand
		}
		if c == by || c.isGo && !anyGo {
			continue
		}
		if left -= room(c) + 1; left < keep {
			break
		}
		chosen[c] = true
	}
	v.slots = v.slots[:0]
	x := 0
	for _, c := range columns[:last] {
		if chosen[c] {
			v.slots, x = append(v.slots, slot{c, x, room(c)}), x+room(c)+1
		}
	}
	v.slots = append(v.slots, slot{columns[last], x, max(v.width-x-1, 0)})
}

func (v *view) headings() (l line) {
	by := v.Sort.column()
	for _, s := range v.slots {
		i, title := heading, s.title
		if s.column == by {
			if i = sorted; (by.order == nil) != v.reversed {
				title += v.glyphs.down
			} else {
				title += v.glyphs.up
			}
		}
		cell := text(i, title)
		if s.figure != nil {
			cell = append(line{}.gap(s.width-cell.width()), cell...)
		}
		l = append(l, cell.fit(s.width, "").gap(1).paint(i)...)
	}
	return l
}

func (v *view) cells(r *row) line {
	l := make(line, 0, 3*len(v.slots))
	for _, s := range v.slots {
		if s.figure == nil {
			l = append(l, s.word(v, r).fit(s.width, v.glyphs.more)...).gap(1)
			continue
		}
		i, figure := faint, ""
		if value := s.figure(r); value.known {
			i, figure = s.format(value.v)
		} else if s.isGo && r.isGo() {
			figure = "?"
		}
		l = l.gap(s.width-len(figure)).add(i, figure).gap(1)
	}
	return l
}

func percent(warmFrom, hotFrom float64) func(float64) (ink, string) {
	return func(v float64) (ink, string) {
		i, places := plain, 1
		switch {
		case v < 0.05:
			i = faint
		case v >= hotFrom:
			i = hot
		case v >= warmFrom:
			i = warm
		}
		if v >= 999.95 {
			places = 0
		}
		return i, strconv.FormatFloat(v, 'f', places, 64)
	}
}

func size(v float64) (ink, string) {
	if v == 0 {
		return faint, "0"
	}
	return plain, units.Bytes(v)
}

func count(v float64) (ink, string) {
	if v >= 1e6 {
		return plain, units.About(v/1e6) + "M"
	}
	return plain, strconv.Itoa(int(v))
}

func rate(v float64) (ink, string) {
	if v == 0 {
		return faint, "0"
	}
	return plain, units.About(v)
}

func clock(seconds float64) (ink, string) { return faint, units.Clock(seconds) }

func stateCell(_ *view, r *row) line {
	i := faint
	switch r.state {
	case 'R':
		i = calm
	case 'D', 'Z':
		i = hot
	case 'T', 't':
		i = warm
	}
	return text(i, string(rune(r.state)))
}

// historyCell is drawn to the scale of one CPU, so that rows can be compared, unless the task has used more.
func historyCell(v *view, r *row) line {
	return text(calm, r.history.bars(v.glyphs, historyWidth, 1, max(r.history.peak(historyWidth), 100))[0])
}

var release = regexp.MustCompile(`1\.\d\d?`)

func releaseCell(_ *view, r *row) line {
	if !r.isGo() {
		return nil
	}
	return text(accent, " "+cmp.Or(release.FindString(r.of.runtime.Version), "go"))
}

func commandCell(v *view, r *row) line {
	l := text(faint, r.indent)
	// In a deep tree, the name matters more than the far end of its branches.
	if over := l.width() - v.slots[len(v.slots)-1].width/2; over > 0 {
		_, l = l.split(over)
	}
	l = append(line{}.gap(1), l...)
	switch {
	case r.isThread():
		return l.add(faint, "{").add(plain, r.name).add(faint, "}")
	case r.context || r.of.kernel:
		l = l.add(faint, r.name)
	case r.isGo():
		l = l.add(accent, r.name)
	default:
		l = l.add(strong, r.name)
	}
	if r.foldedAway > 0 {
		l = l.add(warm, " +"+strconv.Itoa(r.foldedAway))
	}
	return l.gap(1).add(faint, r.of.args)
}
