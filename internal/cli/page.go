package cli

import (
	"fmt"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/present/report"
)

// checkPage also catches "--html cpu.pprof heap.pprof", where the page's name was forgotten.
func checkPage(path string, inputs []string) error {
	if err := checkOutput(path, inputs...); err != nil {
		return err
	}
	if len(partsOfFile(path)) > 0 {
		return fmt.Errorf("%s is a profile, trace or capture, which the page would replace; give another name", path)
	}
	return nil
}

// writePage saves a diagnosis as HTML. Ctrl-C leaves out the rest of the traces' flame graphs.
func writePage(path string, c *capture.Capture, r *diagnose.Report) error {
	ctx, stop := interruptible()
	defer stop()
	progress, finish := traceProgress("drawing", c.Size(capture.Trace))
	page := report.Page(ctx, c, r, progress)
	finish()
	return writeOutput(path, page.WriteStandalone)
}
