package tui

import (
	"strings"

	"github.com/rivo/uniseg"

	"github.com/gowhy/gowhy/internal/safetext"
)

// An ink is the part that some text plays. The canvas chooses its colour.
type ink uint8

const (
	plain ink = iota
	strong
	faint
	accent // Go, and the keys
	calm
	warm
	hot
	memory
	heading
	sorted
	selected
	inks
)

// A span is text that is safe to show, and how many cells it takes.
type span struct {
	text  string
	width int
	ink   ink
}

// A line is one row of the screen. Text gets there only through add, which escapes it.
type line []span

func (l line) add(i ink, text string) line {
	if text == "" {
		return l
	}
	text = safetext.String(text)
	return append(l, span{text, widthOf(text), i})
}

func text(i ink, s string) line { return line{}.add(i, s) }

func widthOf(text string) int {
	for i := range len(text) {
		if text[i] >= 0x80 {
			return uniseg.StringWidth(text)
		}
	}
	return len(text)
}

func (l line) width() (n int) {
	for _, s := range l {
		n += s.width
	}
	return n
}

var blanks = strings.Repeat(" ", 512)

func (l line) gap(n int) line {
	for ; n > 0; n -= len(blanks) {
		w := min(n, len(blanks))
		l = append(l, span{blanks[:w], w, plain})
	}
	return l
}

// split cuts l after at most width cells, between two characters.
func (l line) split(width int) (head, rest line) {
	for i, s := range l {
		if s.width <= width {
			width -= s.width
			continue
		}
		used, tail := 0, s.text
		for tail != "" {
			_, after, w, _ := uniseg.FirstGraphemeClusterInString(tail, -1)
			if used+w > width {
				break
			}
			used, tail = used+w, after
		}
		head = append(l[:i:i], span{s.text[:len(s.text)-len(tail)], used, s.ink})
		return head, append(line{{tail, s.width - used, s.ink}}, l[i+1:]...)
	}
	return l, nil
}

// fit makes l exactly width cells, and ends it with more if it had to be cut.
func (l line) fit(width int, more string) line {
	if l.width() > width {
		l, _ = l.split(width - widthOf(more))
		l = l.add(faint, more)
	}
	return l.gap(width - l.width())
}

// extend adds the parts that have room within width, each after a gap.
func (l line) extend(width, gap int, parts ...line) line {
	for _, part := range parts {
		if len(part) > 0 && l.width()+gap+part.width() <= width {
			l = append(l.gap(gap), part...)
		}
	}
	return l
}

// paint gives all of l one ink.
func (l line) paint(i ink) line {
	for n := range l {
		l[n].ink = i
	}
	return l
}

// fact is a figure after its label.
func fact(label, value string) line { return text(faint, label+" ").add(plain, value) }
