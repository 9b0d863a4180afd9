package tui

import (
	"math"
	"strings"
)

// keptSamples fills a chart on a wide terminal.
const keptSamples = 120

// A series is the latest values of a figure. Most processes sleep, so it takes no room until the figure changes.
type series struct {
	n    int
	flat float32
	ring *[keptSamples]float32
}

func (s *series) push(value float64) {
	v := float32(value)
	if s.n == 0 {
		s.flat = v
	}
	if s.ring == nil && v != s.flat {
		s.ring = new([keptSamples]float32)
		for i := range s.ring {
			s.ring[i] = s.flat
		}
	}
	if s.ring != nil {
		s.ring[s.n%keptSamples] = v
	}
	s.n++
}

// ago returns the value of so many samples back, or 0 if there is none.
func (s *series) ago(samples int) float64 {
	switch {
	case samples >= min(s.n, keptSamples):
		return 0
	case s.ring == nil:
		return float64(s.flat)
	}
	return float64(s.ring[(s.n-1-samples)%keptSamples])
}

func (s *series) peak(samples int) (peak float64) {
	for i := range samples {
		peak = max(peak, s.ago(i))
	}
	return peak
}

// bars draws the latest values from zero to top, newest on the right, as rows of text from the highest down.
// The last eighth stays empty, which keeps them apart from the line above.
func (s *series) bars(g *glyphs, width, height int, top float64) []string {
	steps := len(g.levels) - 1
	rows := make([]string, height)
	for y := range rows {
		var b strings.Builder
		b.Grow(width * len(g.levels[steps]))
		for x := width - 1; x >= 0; x-- {
			level := 0
			if v := s.ago(x); v > top/200 {
				level = int(math.Ceil(min(v/top, 1) * float64(height*steps-1)))
			}
			b.WriteString(g.levels[min(max(level-(height-1-y)*steps, 0), steps)])
		}
		rows[y] = b.String()
	}
	return rows
}

// chart is bars in an ink, on a dotted line that shows the time for which there are no samples yet.
func (s *series) chart(g *glyphs, i ink, width, height int, top float64) (lines []line) {
	filled := min(s.n, width)
	for y, bars := range s.bars(g, filled, height, top) {
		before := line{}.gap(width - filled)
		if y == height-1 {
			before = text(faint, strings.Repeat(g.dot, width-filled))
		}
		lines = append(lines, before.add(i, bars))
	}
	return lines
}

// A portion is a share of a meter.
type portion struct {
	share float64
	ink   ink
}

func meter(g *glyphs, width int, portions ...portion) (l line) {
	var sum float64
	used, width := 0, max(width, 0)
	for _, p := range portions {
		sum += p.share
		end := min(max(int(math.Round(sum*float64(width))), used), width)
		l, used = l.add(p.ink, strings.Repeat(g.filled, end-used)), end
	}
	return l.add(faint, strings.Repeat(g.rule, width-used))
}
