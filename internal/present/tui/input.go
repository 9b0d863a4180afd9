package tui

import (
	"math"
	"slices"
	"unicode/utf8"

	"github.com/gdamore/tcell/v2"
)

// The keys of htop and of pagers have their meaning here too.
var (
	keyAliases  = map[tcell.Key]rune{tcell.KeyF1: '?', tcell.KeyF3: '/', tcell.KeyF4: '/', tcell.KeyF5: 't', tcell.KeyF6: '>', tcell.KeyF10: 'q'}
	runeAliases = map[rune]tcell.Key{'j': tcell.KeyDown, 'k': tcell.KeyUp, '-': tcell.KeyLeft, '+': tcell.KeyRight}
	sortKeys    = map[rune]string{'c': "cpu", 'P': "cpu", 'm': "mem", 'M': "mem", 'T': "time", 'N': "pid", 'n': "name"}
)

const (
	// wheelRows is how far one notch of the wheel moves.
	wheelRows = 3
	// maxSearch bounds what a paste can put in the search.
	maxSearch = 200
)

func (v *view) key(event *tcell.EventKey) {
	key, char := event.Key(), keyAliases[event.Key()]
	if key == tcell.KeyRune {
		char = event.Rune()
	}
	if v.pasting && key != tcell.KeyCtrlC && (!v.typing || key != tcell.KeyRune) {
		return // pasted text is not commands
	}
	v.notice, v.noticeAge = "", 0
	if v.typing && v.edit(key, char) {
		return
	}
	if alias, ok := runeAliases[char]; ok {
		key = alias
	}
	const far = math.MaxInt32 / 2
	step := map[tcell.Key]int{tcell.KeyUp: -1, tcell.KeyDown: 1, tcell.KeyPgUp: -v.page, tcell.KeyPgDn: v.page, tcell.KeyHome: -far, tcell.KeyEnd: far}[key]
	back := key == tcell.KeyEscape || char == 'q'
	switch {
	case key == tcell.KeyCtrlC || key == tcell.KeyCtrlBackslash:
		v.quit = true
	case step != 0 && (v.help || v.report != nil):
		v.scroll = max(min(v.scroll+step, far), 0)
	case v.help:
		v.help = !back && char != '?'
	case v.report != nil && back:
		v.closeReport()
	case v.report != nil:
		v.reportKey(key, char)
	case key == tcell.KeyHome:
		v.toTop()
		v.follow()
	case step != 0:
		v.choose(v.cursor + step)
	default:
		v.tableKey(key, char)
		v.arrange()
	}
}

// toTop lets go of the chosen task, so that the cursor stays on whatever comes first.
func (v *view) toTop() { v.chosen, v.first = nil, 0 }

// edit applies a key to the search, and reports whether it was one for that.
func (v *view) edit(key tcell.Key, char rune) bool {
	switch key {
	case tcell.KeyEnter:
		v.typing = false
		v.choose(v.cursor)
		return true
	case tcell.KeyEscape:
		v.typing, v.Search = false, ""
	case tcell.KeyCtrlU:
		v.Search = ""
	case tcell.KeyBackspace, tcell.KeyBackspace2:
		_, last := utf8.DecodeLastRuneInString(v.Search)
		v.Search = v.Search[:len(v.Search)-last]
	case tcell.KeyRune:
		if len(v.Search) < maxSearch {
			v.Search += string(char)
		}
	default:
		return false
	}
	v.toTop()
	v.arrange()
	return true
}

func (v *view) tableKey(key tcell.Key, char rune) {
	switches := map[rune]*bool{
		't': &v.Tree, 'H': &v.Threads, 'g': &v.GoOnly, 'K': &v.kernel, 'i': &v.noDetails,
		' ': &v.paused, '/': &v.typing, '?': &v.help, 'h': &v.help, 'q': &v.quit,
	}
	switch r := v.current(); {
	case switches[char] != nil:
		*switches[char], v.scroll = !*switches[char], 0
		if char == 't' && v.Tree {
			v.choose(v.cursor) // or the cursor would land on the root
		}
		if char == 'H' {
			for _, p := range v.processes {
				p.flipped = false
			}
		}
	case sortKeys[char] != "":
		v.Sort.key, v.reversed = sortKeys[char], false
		v.toTop()
	case char == 'r' || char == 'I':
		v.reversed = !v.reversed
		v.toTop()
	case char == '<':
		v.sortBeside(-1)
	case char == '>':
		v.sortBeside(1)
	case key == tcell.KeyEscape:
		v.Search = ""
	case r != nil:
		v.rowKey(r, key, char)
	}
}

func (v *view) sortBeside(step int) {
	keys := SortKeys()
	v.Sort.key, v.reversed = keys[(slices.Index(keys, v.Sort.String())+step+len(keys))%len(keys)], false
	v.toTop()
}

func (v *view) rowKey(r *row, key tcell.Key, char rune) {
	switch {
	case char == 'd':
		v.diagnose(r.of)
	case key == tcell.KeyEnter && len(r.of.threads) < 2:
		v.notice = r.of.title() + " has one thread."
	case key == tcell.KeyEnter:
		r.of.flipped = !r.of.flipped
	case key == tcell.KeyRight:
		r.of.folded = false
	case key == tcell.KeyLeft && len(r.children) > 0 && v.Search == "":
		r.of.folded = true
	case key == tcell.KeyLeft:
		above := r.of
		if !r.isThread() && v.Tree {
			above = r.of.parent
		}
		if at := slices.IndexFunc(v.rows, func(r *row) bool { return r.of == above }); at >= 0 {
			v.cursor = at
		}
	default:
		return
	}
	v.choose(v.cursor)
}

func (v *view) mouse(event *tcell.EventMouse) {
	x, y := event.Position()
	y -= v.headingsY
	switch buttons := event.Buttons(); {
	case buttons&(tcell.WheelUp|tcell.WheelDown) != 0:
		key := tcell.KeyDown
		if buttons&tcell.WheelUp != 0 {
			key = tcell.KeyUp
		}
		for range wheelRows {
			v.key(tcell.NewEventKey(key, 0, 0))
		}
	case buttons&tcell.ButtonPrimary == 0 || v.help || v.report != nil:
	case y == 0:
		for _, s := range v.slots {
			if s.key != "" && x >= s.x && x <= s.x+s.width {
				v.Sort.key, v.reversed = s.key, s.key == v.Sort.String() && !v.reversed
				v.toTop()
				v.arrange()
			}
		}
	case y > 0 && y <= v.page && v.first+y <= len(v.rows):
		v.choose(v.first + y - 1)
	}
}
