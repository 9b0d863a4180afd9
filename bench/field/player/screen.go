package main

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"time"

	"example.com/field/harness"
)

const columns = 160

type widget interface{ lines() []string }

type episodeList []string

func (l episodeList) lines() []string { return l }

type gauge struct {
	audio  *playback
	length time.Duration
}

func (g gauge) lines() []string {
	position := g.audio.position()
	filled := int(position * columns / g.length)
	return []string{strings.Repeat("=", filled), position.Round(time.Second).String()}
}

type screen struct {
	terminal io.Writer
	widgets  []widget
	frame    bytes.Buffer
}

func (s *screen) redraw() {
	for _, w := range s.widgets {
		for row, line := range w.lines() {
			for column, cell := range line {
				fmt.Fprintf(&s.frame, "\x1b[%d;%dH%c", row+1, column+1, cell)
			}
		}
	}
	harness.Must(s.frame.WriteTo(s.terminal))
}

func (s *screen) refresh() {
	interval := 250 * time.Microsecond // CAUSE
	if harness.Fixed {
		interval = 250 * time.Millisecond
	}
	for {
		time.Sleep(interval) // CAUSE
		s.redraw()
	}
}
