// Package browser drives pages in a headless Chromium for tests. Whatever a page reports as
// an error on its console fails the test: an exception, a refused request, a broken policy.
package browser

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/gowhy/gowhy/internal/testenv"
)

// screenshotVariable names the folder for screenshots. Without it none are taken.
const screenshotVariable = "GOWHY_SCREENSHOTS"

const (
	// The window of a small laptop.
	width, height = 1366, 768
	// patience is how long one step may take on a busy machine.
	patience = 90 * time.Second
)

// A Page is a browser's one tab. Its methods end the test when they fail.
type Page struct {
	t   testing.TB
	ctx context.Context

	mu       sync.Mutex
	problems []string
	expected []string
}

// Open starts a browser in the light theme, which ends with the test, and loads url.
func Open(t testing.TB, url string) *Page {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Program(t, "chromium")),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium's sandbox refuses root
		chromedp.WSURLReadTimeout(patience),
	)
	allocator, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	p := &Page{t: t, ctx: ctx}
	messages := chromedp.Console(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.Type == chromedp.ConsoleError || m.IsException() {
				p.mu.Lock()
				p.problems = append(p.problems, fmt.Sprintf("%s (%.100s:%d)", m.Text, m.URL, m.Line+1))
				p.mu.Unlock()
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		stopBrowser()
		watcher.Wait()
		for _, problem := range p.unexpected() {
			t.Error("on the browser's console: " + problem)
		}
	})
	p.Resize(width, height)
	p.Dark(false)
	p.Go(url)
	return p
}

// ExpectError lets console errors that contain text pass, such as "401".
func (p *Page) ExpectError(text string) { p.expected = append(p.expected, text) }

func (p *Page) unexpected() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.problems), func(problem string) bool {
		return slices.ContainsFunc(p.expected, func(text string) bool { return strings.Contains(problem, text) })
	})
}

func run[T any](p *Page, what string, action chromedp.Action[T]) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		p.t.Fatalf("%s: %v", what, err)
	}
	return result
}

// Go loads url.
func (p *Page) Go(url string) {
	p.t.Helper()
	run(p, "loading "+url, chromedp.Navigate(url))
}

// Resize sets the size of the window.
func (p *Page) Resize(width, height int64) {
	p.t.Helper()
	run(p, "resizing", chromedp.EmulateViewport(width, height))
}

// Dark sets the system's theme.
func (p *Page) Dark(dark bool) {
	p.t.Helper()
	scheme := &emulation.MediaFeature{Name: "prefers-color-scheme", Value: "light"}
	if dark {
		scheme.Value = "dark"
	}
	run(p, "setting the theme", command(emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{scheme}}))
}

// Eval returns the value of a JavaScript expression, or of the promise that it gives.
func Eval[T any](p *Page, expression string) T {
	p.t.Helper()
	return run(p, expression, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Wait returns once a JavaScript expression is truthy. It outlasts a change of page.
func (p *Page) Wait(expression string) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	for {
		met, err := chromedp.Run(ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		if met {
			return
		}
		if ctx.Err() != nil || len(p.unexpected()) > 0 {
			p.t.Fatalf("never true: %s (%v); the page says:\n%.2000s", expression, err, Eval[string](p, "document.body.innerText"))
		}
		time.Sleep(25 * time.Millisecond)
	}
}

// WaitText returns once the first element that matches selector shows text.
func (p *Page) WaitText(selector, text string) {
	p.t.Helper()
	p.Wait(fmt.Sprintf("document.querySelector(%s)?.innerText.includes(%s)", quote(selector), quote(text)))
}

// Text waits for an element, and returns what it shows.
func (p *Page) Text(selector string) string {
	p.t.Helper()
	element := "document.querySelector(" + quote(selector) + ")"
	p.Wait(element)
	return Eval[string](p, element+".innerText")
}

// Screenshot saves the window as NAME-light.png and NAME-dark.png, if GOWHY_SCREENSHOTS names a folder.
func (p *Page) Screenshot(name string) {
	p.t.Helper()
	dir := os.Getenv(screenshotVariable)
	if dir == "" {
		return
	}
	for _, theme := range []string{"dark", "light"} {
		p.Dark(theme == "dark")
		p.settle()
		png := run(p, "taking a screenshot", chromedp.CaptureScreenshot())
		if err := os.WriteFile(filepath.Join(dir, name+"-"+theme+".png"), png, 0o644); err != nil {
			p.t.Fatal(err)
		}
	}
}

// settle returns once what the page has asked to draw is drawn.
func (p *Page) settle() {
	p.t.Helper()
	Eval[bool](p, "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done(true))))")
}
