package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"sync/atomic"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/diagnose/rules"
	"github.com/gowhy/gowhy/internal/present/progress"
	"github.com/gowhy/gowhy/internal/present/text"
)

// A diagnosis is the options and steps that diagnose and demo share.
type diagnosis struct {
	target     targetFlags
	json       bool
	savePath   string
	sourceDirs []string
	gate       findingGate

	checkouts []diagnose.Checkout
	// show prints the report, if something is to go with it.
	show func(*diagnose.Report) error
}

func diagnoseCommand() *cobra.Command {
	var d diagnosis
	cmd := &cobra.Command{
		Use:   "diagnose TARGET...",
		Short: "Name the cause and the line in a Go program that burns CPU or runs slow",
		Long: `Diagnose watches a program for ten seconds, or reads what was saved of one, and says
what is wrong, where, what it costs and what to change.

` + targetHelp + `

Exit status: 0 done, 1 failed, 2 wrong usage, 3 a finding reached --fail-on.`,
		Example: `  gowhy diagnose 4182
  gowhy diagnose api --pprof auto
  gowhy diagnose -- ./batch input.csv
  gowhy diagnose localhost:6060
  gowhy diagnose https://api.internal/admin --token-file token --save api.gowhy
  gowhy diagnose cpu.pprof heap.pprof trace.out --source ~/src/api
  gowhy diagnose localhost:6060 --fail-on medium --baseline main.gowhy`,
		Args: d.target.checkArgs,
		RunE: func(_ *cobra.Command, args []string) error {
			if err := d.validate(); err != nil {
				return err
			}
			c, err := d.collect(args)
			if err != nil {
				return failed(err)
			}
			defer c.Close()
			return failed(d.report(c))
		},
	}
	d.addFlags(cmd.Flags())
	cmd.Flags().StringArrayVar(&d.sourceDirs, "source", nil, "show lines from the checkout in this `folder`, matched by module path (repeatable)")
	d.target.addWindow(cmd.Flags())
	d.target.addAccess(cmd.Flags())
	return cmd
}

func (d *diagnosis) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&d.json, "json", false, "print the report as JSON")
	flags.StringVar(&d.savePath, "save", "", "also save the capture to this `file`")
	d.gate.addFlags(flags)
}

func (d *diagnosis) validate() error {
	if d.savePath == "-" {
		return errors.New("--save needs a file, since the report goes to standard output; 'gowhy capture -o -' writes a capture there")
	}
	for _, dir := range d.sourceDirs {
		c, err := diagnose.OpenCheckout(dir)
		if err != nil {
			return fmt.Errorf("--source: %w", err)
		}
		d.checkouts = append(d.checkouts, c)
	}
	return d.gate.prepare()
}

func (d *diagnosis) collect(args []string) (*capture.Capture, error) {
	if d.savePath != "" {
		if err := checkWritable(d.savePath); err != nil {
			return nil, err
		}
	}
	return d.target.collect(args)
}

// report saves the capture if asked to, and prints its diagnosis even if that fails.
func (d *diagnosis) report(c *capture.Capture) error {
	var saveErr error
	if d.savePath != "" {
		saveErr = save(c, d.savePath)
	}
	evidence, err := gather(c)
	if err != nil {
		return errors.Join(saveErr, err)
	}
	r := diagnose.Diagnose(c, evidence, rules.All)
	d.gate.mark(r)
	r.ShowSource(d.checkouts...)
	switch {
	case d.show != nil:
		err = d.show(r)
	case d.json:
		err = printJSON(r)
	default:
		err = text.Diagnosis(os.Stdout, r, terminalStyle())
	}
	if err = errors.Join(saveErr, err); err != nil {
		return err
	}
	return d.gate.verdict(r)
}

// traceGCPercent nearly halves the peak memory for a trace, at little cost:
// the heap is then mostly byte buffers, which the GC does not scan.
const traceGCPercent = 25

// gather analyses the capture, with a progress bar for its traces.
func gather(c *capture.Capture) (*diagnose.Evidence, error) {
	ctx, stop := interruptible()
	defer stop()
	var total, done atomic.Int64
	for _, part := range c.Of(capture.Trace) {
		if r, err := part.Data(); err == nil {
			total.Add(r.Size())
		}
	}
	if total.Load() > 0 && os.Getenv("GOGC") == "" {
		defer debug.SetGCPercent(debug.SetGCPercent(traceGCPercent))
	}
	bar := progress.Start(os.Stderr, "analysing", func() float64 { return float64(done.Load()) / float64(max(total.Load(), 1)) })
	defer bar.Stop()
	return diagnose.Gather(ctx, c, func(bytes int64) { done.Add(bytes) })
}

func terminalStyle() text.Style {
	width, _, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil {
		return text.Style{}
	}
	return text.Style{Color: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && enableColor(os.Stdout), Width: width}
}

func printJSON(v any) error { return writeJSON(os.Stdout, v) }

func writeJSON(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}
