package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/collect"
	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/experiment"
	"github.com/gowhy/gowhy/internal/experiment/observe"
	"github.com/gowhy/gowhy/internal/fileformat"
	"github.com/gowhy/gowhy/internal/present/progress"
	"github.com/gowhy/gowhy/internal/present/sheet"
)

// compareData compares what gowhy does not run: benchmark results, captures and live targets.
func (c *comparison) compareData(flags *pflag.FlagSet, args []string) error {
	var files []*experiment.File
	var looks []look
	for _, arg := range args {
		if !isData(arg) && !c.live {
			return failed(fmt.Errorf("%s is no file of results, and commands cannot be compared with files; for a running target, add --live", arg))
		}
		file, l, err := readSide(arg)
		switch {
		case err != nil:
			return failed(err)
		case file != nil:
			files = append(files, file)
		default:
			looks = append(looks, l)
		}
	}
	if len(looks) == 0 {
		if err := onlyFlags(flags, "benchmark results", "tolerance", "fail-on", "by"); err != nil {
			return err
		}
		if c.by != "" && len(files) > 1 {
			return errors.New("--by splits one file")
		}
		results, err := experiment.FromFiles(files, c.by)
		if err != nil {
			return failed(err)
		}
		return failed(c.report(results))
	}
	if len(looks) != 2 || len(files) > 0 {
		return errors.New("captures, profiles and targets are compared two at a time, and not with benchmark results")
	}
	if err := onlyFlags(flags, "an observation, which has no runs and no verdicts", append(accessFlags, "live", "duration")...); err != nil {
		return err
	}
	if c.method.Duration > 0 {
		c.target.Duration = c.method.Duration
	}
	if err := c.target.validate(); err != nil {
		return err
	}
	return failed(c.observe(looks))
}

// A look is one side of an observation, not yet collected.
type look struct {
	arg   string
	piped []byte // its content, if it cannot be read twice
}

// readSide returns benchmark results if arg holds them, and otherwise a look.
func readSide(arg string) (*experiment.File, look, error) {
	info, err := os.Stat(arg)
	if !isData(arg) || err == nil && info.IsDir() {
		return nil, look{arg: arg}, nil
	}
	regular := err == nil && info.Mode().IsRegular()
	data, err := readAtMost(arg, experiment.MaxFileBytes+1)
	if err != nil {
		return nil, look{}, err
	}
	file, err := experiment.ParseFile(arg, data)
	switch {
	case err == nil || utf8.Valid(data) && !fileformat.IsDump(data) && !bytes.HasPrefix(data, []byte("heap profile:")):
		return file, look{}, err
	case regular:
		return nil, look{arg: arg}, nil
	case len(data) > experiment.MaxFileBytes:
		return nil, look{}, fmt.Errorf("%s: so large a capture cannot be compared from a pipe; save it to a file", arg)
	}
	return nil, look{"-", data}, nil
}

func (c *comparison) observe(looks []look) error {
	captures, err := c.collectTogether(looks)
	for _, taken := range captures {
		if taken != nil {
			defer taken.Close()
		}
	}
	if err != nil {
		return err
	}
	var sides [2]observe.Side
	for i, taken := range captures {
		evidence, err := gather(taken)
		if err != nil {
			return fmt.Errorf("%s: %w", looks[i].arg, err)
		}
		sides[i] = observe.Side{Capture: taken, Evidence: evidence, Diagnosis: diagnose.Diagnose(taken, evidence)}
		if !collect.IsLive([]string{looks[i].arg}) {
			sides[i].File = looks[i].arg
		}
	}
	r := observe.Compare(sides[0], sides[1])
	return c.out.print(r, sheet.Observation(r))
}

// collectTogether watches live targets over the same seconds, so that they meet the same machine and the same traffic.
func (c *comparison) collectTogether(looks []look) ([]*capture.Capture, error) {
	ctx, stop := interruptible()
	defer stop()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	o, began := c.target.Options, time.Now()
	bar := progress.Start(os.Stderr, "watching", func() float64 { return float64(time.Since(began)) / float64(o.Duration) })
	defer bar.Stop()
	o.Warn = func(text string) { bar.Println(warning(text)) }
	captures := make([]*capture.Capture, len(looks))
	var first error
	var once sync.Once
	var all sync.WaitGroup
	for i, l := range looks {
		o := o
		o.Stdin = bytes.NewReader(l.piped)
		all.Go(func() {
			var err error
			if captures[i], err = collect.Collect(ctx, []string{l.arg}, o); err != nil {
				once.Do(func() { first = err })
				cancel()
			}
		})
	}
	all.Wait()
	return captures, first
}
