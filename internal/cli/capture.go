package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/gowhy/gowhy/internal/analyze/exectrace"
	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/collect"
	"github.com/gowhy/gowhy/internal/safetext"
)

func captureCommand() *cobra.Command {
	var (
		target  targetFlags
		output  string
		waiting triggerFlags
	)
	cmd := &cobra.Command{
		Use:   "capture TARGET... (-o FILE | --when CONDITION)",
		Short: "Save a target's profiles and trace as one file, to diagnose later or elsewhere",
		Long: `Capture collects what diagnose would, and saves it as a .gowhy file: a zip of
standard profiles and a trace. Diagnosing that file gives the same findings.

` + targetHelp + "\n\n" + triggerHelp,
		Example: `  gowhy capture localhost:6060 -o api.gowhy
  ssh prod gowhy capture localhost:6060 -o - | gowhy diagnose -
  gowhy capture api --when 'cpu>80%'
  gowhy capture api --when 'rss-growth>100MB/5m' --when 'goroutines>10000' --cooldown 1h
  gowhy capture localhost:6060 --when 'throttled>25% and cpu>50%' --for 5s -o api.gowhy`,
		Args: target.checkArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch err := waiting.check(cmd.Flags(), &target, args, output); {
			case err != nil:
				return err
			case len(waiting.When) > 0:
				return failed(waiting.run(args[0], output))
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
	target.addSnapshot(cmd.Flags())
	waiting.addFlags(cmd.Flags())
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
// It also catches "--save cpu.pprof heap.pprof", where the output's name was forgotten.
func checkWritable(path string) error {
	if parts := partsOfFile(path); len(parts) == 1 && parts[0].Source == path {
		return fmt.Errorf("%s is a profile or trace, which the capture would replace; give another name", path)
	}
	return checkOutput(path)
}

// partsOfFile describes the evidence that a file holds, if any.
func partsOfFile(path string) []*capture.Part {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || collect.IsLive([]string{path}) {
		return nil
	}
	c, err := collect.Collect(context.Background(), []string{path}, collect.Options{})
	if err != nil {
		return nil
	}
	defer c.Close()
	return c.Parts
}

func save(c *capture.Capture, path string) error { return writeOutput(path, c.Write) }
