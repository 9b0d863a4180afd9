package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/gowhy/gowhy/internal/analyze/exectrace"
	"github.com/gowhy/gowhy/internal/capture"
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
		warn(note)
	}
	for _, s := range c.Sources {
		if s.Status == capture.Failed || s.Status == capture.Partial {
			warn(s.Name + ": " + s.Reason)
		}
	}
	for _, part := range c.Of(capture.Trace) {
		r, err := part.Data()
		if err == nil {
			_, err = exectrace.Open(r)
		}
		if err != nil {
			warn(part.Source + ": " + err.Error())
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

func save(c *capture.Capture, path string) error { return writeOutput(path, c.Write) }
