// Package tui is the screen of gowhy top.
//
// One goroutine owns the view. Samples and diagnoses are made on others, since a read of /proc can hang,
// and the keys must still work then. The view is drawn as lines of spans, and a canvas sends on only the
// lines that changed.
package tui

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"time"

	"github.com/gdamore/tcell/v2"

	"github.com/gowhy/gowhy/internal/collect/survey"
	"github.com/gowhy/gowhy/pidinfo"
)

// Fields is what the view needs a survey to read, besides threads and the system.
const Fields = pidinfo.FieldRunQueueWait | pidinfo.FieldIO

const (
	// firstInterval brings the first rates soon, and is still many scheduler ticks.
	firstInterval = 300 * time.Millisecond
	// progressInterval moves the bar of a diagnosis.
	progressInterval = 250 * time.Millisecond
)

// Options are what the view shows at first, and where its figures come from.
type Options struct {
	Host     string
	Interval time.Duration
	Sample   func() (*survey.Sample, error)

	Tree, Threads, GoOnly bool
	Sort                  Order
	Search                string

	// Diagnose watches a process for Window, or until ctx ends. The process is the one of that pid and start.
	Diagnose func(ctx context.Context, pid int, started time.Duration) (*Diagnosis, error)
	Window   time.Duration
}

// Run takes over the terminal until the user quits or a signal ends it. It gives the terminal back before it
// returns or panics, and then waits for the calls to Sample and Diagnose that are under way.
func Run(o Options) error {
	v := newView(o)
	defer v.finish()

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, endingSignals...)
	defer signal.Stop(signals)

	tcell.SetEncodingFallback(tcell.EncodingFallbackASCII)
	screen, err := tcell.NewScreen()
	if err == nil {
		err = screen.Init()
	}
	if err != nil {
		return fmt.Errorf("cannot draw on this terminal (TERM=%s): %w", os.Getenv("TERM"), err)
	}
	c := newCanvas(screen)
	defer c.close()
	return v.loop(c, signals)
}

func (v *view) loop(c *canvas, signals <-chan os.Signal) error {
	continued := make(chan os.Signal, 1)
	notifyContinued(continued)
	defer signal.Stop(continued)
	next := time.NewTimer(0)
	defer next.Stop()
	v.glyphs = c.glyphs
	for !v.quit && v.err == nil {
		var progress <-chan time.Time
		if v.report != nil && v.report.running {
			progress = time.After(progressInterval)
		}
		select {
		case <-next.C:
			v.sample(next)
			continue
		case apply := <-v.results:
			apply()
		case <-progress:
		case <-signals:
			v.quit = true
		case <-continued: // after a stop from outside, the shell has had the terminal
			v.err = c.retake(func() {})
		case event := <-c.events:
			switch event := event.(type) {
			case nil, *tcell.EventError: // the terminal is gone
				v.quit = true
			case *tcell.EventResize:
				c.forget()
			case *tcell.EventPaste:
				v.pasting = event.Start()
			case *tcell.EventMouse:
				v.mouse(event)
			case *tcell.EventKey:
				switch event.Key() {
				case tcell.KeyCtrlZ:
					v.err = c.retake(func() { stopJob(continued) })
				case tcell.KeyCtrlL:
					c.screen.Sync()
				default:
					v.key(event)
				}
			}
		}
		if len(c.events) == 0 && !v.quit && v.err == nil {
			// A report is there to be copied from, which a terminal does not allow while it sends the mouse here.
			c.useMouse(v.report == nil)
			c.show(v.draw(c.screen.Size()))
		}
	}
	return v.err
}

// sample takes a sample in the background, and sets next for the one after it.
func (v *view) sample(next *time.Timer) {
	began := time.Now()
	if v.paused {
		next.Reset(min(v.Interval, firstInterval))
		return
	}
	v.background(func() func() {
		s, err := v.Sample()
		return func() {
			if v.err = err; err != nil {
				return
			}
			wait := v.Interval
			if v.add(s); v.samples == 1 {
				wait = min(wait, firstInterval)
			}
			// However slow a sample is, half of the time is left for rest.
			next.Reset(max(wait-time.Since(began), wait/2))
		}
	})
}

// tasks runs work beside the view's goroutine.
type tasks struct {
	results chan func()
	running sync.WaitGroup
}

// background runs work, and has the view's goroutine run what it returns. A panic is carried there too,
// where it can pass through the call that restores the terminal.
func (t *tasks) background(work func() (apply func())) {
	t.running.Go(func() {
		defer func() {
			if cause := recover(); cause != nil {
				stack := debug.Stack()
				t.results <- func() { panic(fmt.Sprintf("%v\n\n%s", cause, stack)) }
			}
		}()
		t.results <- work()
	})
}

// finish ends the background work, and releases what it made.
func (v *view) finish() {
	v.closeReport()
	go func() {
		v.running.Wait()
		close(v.results)
	}()
	for apply := range v.results {
		apply()
	}
}
