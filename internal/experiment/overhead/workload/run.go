// Package workload is the built-in programs on which the cost of observers is measured.
//
// They block and wake as often as a Go program can, which is what most observers pay for,
// so they show the worst case.
package workload

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/pprof"
	"slices"
	"sync/atomic"
	"time"
)

// A Job is what one process is to run.
type Job struct {
	Workloads []string
	Observer  string        // empty for none
	Duration  time.Duration // of each workload
	// Profile, if set, is the file for a CPU profile of the job.
	Profile string
}

// warmUpShare of the duration goes first, unmeasured, to start threads and fill the observer's buffers.
const warmUpShare = 5

// Run runs the job in this process, and writes a line in Go's benchmark format for each workload.
func (j Job) Run(out io.Writer) (err error) {
	if j.Observer != "" {
		i := slices.IndexFunc(Observers, func(o Observer) bool { return o.Name == j.Observer })
		if i < 0 {
			return fmt.Errorf("there is no observer %q", j.Observer)
		}
		if err := Observers[i].Start(); err != nil {
			return err
		}
	}
	if j.Profile != "" {
		f, createErr := os.Create(j.Profile)
		if createErr != nil {
			return createErr
		}
		defer func() { err = errors.Join(err, f.Close()) }()
		if err := pprof.StartCPUProfile(f); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	for _, w := range workloads() {
		if !slices.Contains(j.Workloads, w.name) {
			continue
		}
		if err := errors.Join(w.measure(j.Duration/warmUpShare, io.Discard), w.measure(j.Duration, out)); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	return nil
}

func (w workload) measure(d time.Duration, out io.Writer) error {
	var stop atomic.Bool
	var done atomic.Int64
	cpuBefore, began := cpuTime(), time.Now()
	time.AfterFunc(d, func() { stop.Store(true) })
	if err := w.run(&stop, &done); err != nil {
		return err
	}
	cpu, wall, ops := cpuTime()-cpuBefore, time.Since(began), max(done.Load(), 1)
	_, err := fmt.Fprintf(out, "Benchmark%s %d %g ns/op %g cpu-ns/op\n", w.name, ops, float64(wall)/float64(ops), float64(cpu)/float64(ops))
	return err
}
