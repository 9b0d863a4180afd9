package tui

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gdamore/tcell/v2"
)

// glyphs are the characters that are drawn with.
type glyphs struct {
	levels                   []string // from empty to a full cell
	filled, rule, more, dot  string
	branch, lastBranch, stem string
	down, up                 string
}

var (
	unicodeGlyphs = &glyphs{strings.Split(" ▁▂▃▄▅▆▇█", ""), "━", "─", "…", "·", "├─", "└─", "│ ", "▼", "▲"}
	asciiGlyphs   = &glyphs{strings.Split(" __..-=*#", ""), "#", "-", "~", " ", "|-", "`-", "| ", "v", "^"}
)

// styles uses the terminal's own palette, so that it suits light and dark themes alike.
func styles(colors bool) [inks]tcell.Style {
	s := tcell.StyleDefault
	if !colors {
		return [inks]tcell.Style{
			strong: s.Bold(true), faint: s.Dim(true), hot: s.Bold(true), accent: s.Bold(true),
			heading: s.Underline(true), sorted: s.Underline(true).Bold(true), selected: s.Reverse(true),
		}
	}
	return [inks]tcell.Style{
		strong: s.Bold(true), faint: s.Dim(true), accent: s.Foreground(tcell.ColorTeal),
		calm: s.Foreground(tcell.ColorGreen), warm: s.Foreground(tcell.ColorOlive), hot: s.Foreground(tcell.ColorMaroon).Bold(true),
		memory:  s.Foreground(tcell.ColorPurple),
		heading: s.Reverse(true), sorted: s.Background(tcell.ColorTeal).Foreground(tcell.ColorBlack),
		selected: s.Background(tcell.ColorNavy).Foreground(tcell.ColorWhite).Bold(true),
	}
}

// A canvas puts lines on a screen, and brings its events.
type canvas struct {
	screen tcell.Screen
	events chan tcell.Event
	styles [inks]tcell.Style
	glyphs *glyphs
	shown  []line
	width  int
	mouse  bool
}

func newCanvas(screen tcell.Screen) *canvas {
	c := &canvas{screen: screen, styles: styles(screen.Colors() >= 8), glyphs: asciiGlyphs}
	if strings.EqualFold(strings.ReplaceAll(screen.CharacterSet(), "-", ""), "utf8") {
		c.glyphs = unicodeGlyphs
	}
	c.events = make(chan tcell.Event, 64)
	go screen.ChannelEvents(c.events, nil)
	screen.EnablePaste()
	return c
}

// quietInput is a longer gap than a paste has, and too short to notice.
const quietInput = 25 * time.Millisecond

// dropInput waits out a flood of input, which the shell should not get either. If tcell lets go
// of the terminal while its queues are full, it waits for ever for its own reader.
func (c *canvas) dropInput() {
	for quiet := 0; quiet < 2; { // one gap may be this process waiting for a CPU
		select {
		case <-c.events:
			quiet = 0
		case <-time.After(quietInput):
			quiet++
		}
	}
}

func (c *canvas) close() {
	c.dropInput()
	c.screen.Fini()
}

func (c *canvas) show(lines []line) {
	width, _ := c.screen.Size()
	if width != c.width {
		c.shown, c.width = nil, width
	}
	for y, l := range lines {
		if y >= len(c.shown) || !slices.Equal(l, c.shown[y]) {
			c.put(y, l)
		}
	}
	c.shown = lines
	c.screen.Show()
}

func (c *canvas) put(y int, l line) {
	x := 0
	for _, s := range slices.Clip(l).fit(c.width, c.glyphs.more) {
		for end, rest := x+s.width, s.text; x < end; {
			var width int
			if rest, width = c.screen.Put(x, y, rest, c.styles[s.ink]); width == 0 {
				return // the screen has just shrunk
			}
			x += width
		}
	}
}

// forget has the next show draw every line.
func (c *canvas) forget() { c.shown = nil }

func (c *canvas) useMouse(on bool) {
	if on && !c.mouse {
		c.screen.EnableMouse(tcell.MouseButtonEvents)
	} else if !on && c.mouse {
		c.screen.DisableMouse()
	}
	c.mouse = on
}

// retake gives the terminal back for the length of a call, and sets it up anew.
func (c *canvas) retake(meanwhile func()) error {
	c.dropInput()
	err := c.screen.Suspend()
	meanwhile()
	c.forget()
	return errors.Join(err, c.screen.Resume())
}
