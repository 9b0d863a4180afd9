package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/gowhy/gowhy/internal/analyze/exectrace"
	"github.com/gowhy/gowhy/internal/atomicfile"
	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/collect"
	"github.com/gowhy/gowhy/internal/safetext"
	"github.com/gowhy/gowhy/internal/units"
)

func captureCommand() *cobra.Command {
	var (
		target targetFlags
		output string
	)
	cmd := &cobra.Command{
		Use:   "capture TARGET... -o FILE",
		Short: "Save a target's profiles and trace as one file, to diagnose later or elsewhere",
		Long: `Capture collects what diagnose would, and saves it as a .gowhy file: a zip of
standard profiles and a trace. Diagnosing that file gives the same findings.

` + targetHelp,
		Example: `  gowhy capture localhost:6060 -o api.gowhy
  ssh prod gowhy capture localhost:6060 -o - | gowhy diagnose -`,
		Args: target.checkArgs,
		RunE: func(_ *cobra.Command, args []string) error {
			switch {
			case output == "":
				return errors.New("capture needs -o FILE, or -o - for standard output")
			case output == "-" && term.IsTerminal(int(os.Stdout.Fd())):
				return errors.New("a capture is binary and standard output is a terminal; redirect it, or give -o a file name")
			}
			return failed(runCapture(&target, args, output))
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "write the capture to this `file`; - is standard output")
	target.addWindow(cmd.Flags())
	target.addAccess(cmd.Flags())
	return cmd
}

func runCapture(target *targetFlags, args []string, output string) error {
	if output != "-" {
		if err := checkWritable(output); err != nil {
			return err
		}
	}
	c, err := target.collect(args)
	if err != nil {
		return err
	}
	defer c.Close()
	for _, note := range c.Notes {
		fmt.Fprintln(os.Stderr, "gowhy: warning:", safetext.String(note))
	}
	for _, s := range c.Sources {
		if s.Status == capture.Failed || s.Status == capture.Partial {
			fmt.Fprintln(os.Stderr, "gowhy: warning:", safetext.String(s.Name+": "+s.Reason))
		}
	}
	for _, part := range c.Of(capture.Trace) {
		r, err := part.Data()
		if err == nil {
			_, err = exectrace.Open(r)
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, "gowhy: warning:", safetext.String(part.Source+": "+err.Error()))
		}
	}
	if output == "-" {
		if err := c.Write(os.Stdout); err != nil {
			return fmt.Errorf("cannot write the capture to standard output: %w", err)
		}
		return nil
	}
	return save(c, output)
}

// checkWritable reports a bad destination before the target has paid for a capture.
func checkWritable(path string) error {
	if info, err := os.Stat(path); err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		return nil // opening and closing a pipe would end its reader
	}
	if holdsEvidence(path) {
		return fmt.Errorf("%s is a profile or trace, which the capture would replace; give another name", path)
	}
	f, err := atomicfile.Create(path)
	if err == nil {
		f.Discard()
	}
	return err
}

// holdsEvidence catches "--save cpu.pprof heap.pprof", where the output's name was forgotten.
func holdsEvidence(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	c, err := collect.Collect(context.Background(), []string{path}, collect.Options{})
	if err != nil {
		return false
	}
	defer c.Close()
	return len(c.Parts) == 1 && c.Parts[0].Source == path
}

func save(c *capture.Capture, path string) error {
	_, stop := interruptible() // Ctrl-C must not leave the temporary file behind
	defer stop()
	f, err := atomicfile.Create(path)
	if err != nil {
		return err
	}
	defer f.Discard()
	if err := c.Write(f); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	if err := f.Commit(); err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		fmt.Fprintf(os.Stderr, "Saved %s (%s).\n", safetext.String(path), units.Bytes(float64(info.Size())))
	}
	return nil
}
