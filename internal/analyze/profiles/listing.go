package profiles

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
)

// A SourceFinder returns the text of the declaration that holds a frame, and the number
// of its first line. It returns no text unless it is sure to have the right function.
type SourceFinder func(stacks.Frame) (first int, text []string)

// A Line is a line of a function, with its text if that is at hand.
type Line struct {
	File      string
	Number    int
	Text      string
	Found     bool // Text is from the file
	Flat, Cum Weight
}

// sourceContext is the lines shown around those with samples: all of most functions, but not a thousand-line switch.
const sourceContext = 12

// Listing returns a function's lines in order. Those with samples are there even without their text.
func (p *Profile) Listing(r Row, find SourceFinder) []Line {
	var flat, cum tally[int32]
	for i, s := range p.Samples {
		for depth, frame := range s.Stack {
			if f := p.Frames[frame]; f.Function == r.index && f.Line > 0 {
				if cum.add(frame, i, s.Weight); depth == 0 {
					flat.add(frame, i, s.Weight)
				}
			}
		}
	}
	type place struct {
		file   string
		number int
	}
	type declaration struct {
		file  string
		first int
		text  []string
	}
	lines, around := map[place]Line{}, declaration{}
	sampled := slices.SortedFunc(maps.Keys(cum), func(a, b int32) int {
		return cmp.Or(cmp.Compare(p.Frames[a].File, p.Frames[b].File), cmp.Compare(p.Frames[a].Line, p.Frames[b].Line))
	})
	for _, frame := range sampled {
		f := p.Frames[frame]
		if f.File != around.file || f.Line >= around.first+len(around.text) {
			around.file = f.File
			around.first, around.text = find(stacks.Frame{Function: stacks.ElideTypes(r.Name), File: f.File, Line: f.Line})
		}
		for i, text := range around.text {
			if at := (place{f.File, around.first + i}); max(at.number-f.Line, f.Line-at.number) <= sourceContext && !lines[at].Found {
				lines[at] = Line{File: f.File, Number: at.number, Text: text, Found: true}
			}
		}
	}
	for _, frame := range sampled {
		f := p.Frames[frame]
		l := lines[place{f.File, f.Line}]
		l.File, l.Number, l.Flat, l.Cum = f.File, f.Line, flat[frame].Weight, cum[frame].Weight
		lines[place{f.File, f.Line}] = l
	}
	return slices.SortedFunc(maps.Values(lines), func(a, b Line) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Number, b.Number)) })
}
