// Package progress draws a one-line progress bar on a terminal, and nothing anywhere else.
package progress

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

const (
	redraw = 100 * time.Millisecond
	cells  = 30
	// echo is what the terminal adds to the line for Ctrl-C.
	echo = "^C"
)

// A Bar is safe for concurrent use. It first appears after one redraw, so quick work shows none.
type Bar struct {
	out      *os.File
	fraction func() float64
	stop     func()

	mu    sync.Mutex
	label string
	width int // of the text now on the line
}

// Start draws a bar that follows fraction, from 0 to 1, until Stop.
func Start(out *os.File, label string, fraction func() float64) *Bar {
	b := &Bar{out: out, label: label, fraction: fraction, stop: func() {}}
	if !term.IsTerminal(int(out.Fd())) || os.Getenv("TERM") == "dumb" {
		return b
	}
	var wg sync.WaitGroup
	done := make(chan struct{})
	wg.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(redraw):
				b.draw()
			}
		}
	})
	b.stop = sync.OnceFunc(func() {
		close(done)
		wg.Wait()
	})
	return b
}

// Label says what is happening now.
func (b *Bar) Label(label string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.label = label
}

// Println prints a line that stays, above the bar.
func (b *Bar) Println(line string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.erase()
	fmt.Fprintln(b.out, line)
}

// Stop removes the bar.
func (b *Bar) Stop() {
	b.stop()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.erase()
}

func (b *Bar) draw() {
	b.mu.Lock()
	defer b.mu.Unlock()
	done := min(max(b.fraction(), 0), 1)
	full := int(done * cells)
	line := fmt.Sprintf("[%s%s] %3.0f%% %s", strings.Repeat("=", full), strings.Repeat(" ", cells-full), done*100, b.label)
	line += strings.Repeat(" ", max(0, b.width-len(line)))
	// A line that wraps cannot be drawn over.
	if columns, _, err := term.GetSize(int(b.out.Fd())); err == nil && columns > len(echo) {
		line = line[:min(len(line), columns-1-len(echo))]
	}
	b.width = len(line)
	fmt.Fprint(b.out, "\r"+line)
}

func (b *Bar) erase() {
	if b.width > 0 {
		fmt.Fprint(b.out, "\r"+strings.Repeat(" ", b.width+len(echo))+"\r")
		b.width = 0
	}
}
