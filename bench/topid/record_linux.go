package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gowhy/gowhy/bench/internal/measure"
	"github.com/gowhy/gowhy/internal/store"
)

// recordings is a load and the goals of topid -o and topid -chart under it. A zero is no goal.
type recordings struct {
	load
	seconds                       int // enough for several summaries and changes of base
	timesCheaper, maxMB, maxBytes float64
}

// A recorder is a topid that prints nothing, so its samples are counted in what it stored.
type recorder struct {
	monitor
	stored  string // a file, or a folder with one run
	samples int64
	bytes   int64
}

func (c recordings) run() (met bool, err error) {
	c.seconds = cmp.Or(*seconds, c.seconds)
	fmt.Printf("%v, for %d s\n", c.load, c.seconds)
	dir, err := os.MkdirTemp("", "topid-bench")
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(dir)
	if err := os.Chown(dir, nobody, nobody); err != nil {
		return false, err
	}
	root, end, err := c.start()
	if err != nil {
		return false, err
	}
	defer end()
	file, folder := filepath.Join(dir, "file.topid"), filepath.Join(dir, "runs")
	server, out, err := startTopid("gowhy", "serve", "--port", "0", "--dir", folder)
	if err != nil {
		return false, err
	}
	defer stop(server)
	url, err := measure.ServedAt(out)
	if err != nil {
		return false, err
	}

	watched := []string{"-p", root, "-tree", "-thread", "-sys", "-c", "-1"}
	htop := &monitor{args: []string{"htop", "-d", "10"}, onTerminal: true}
	recorders := []*recorder{
		{monitor: monitor{args: append([]string{"topid", "-o", file}, watched...)}, stored: file},
		{monitor: monitor{args: append([]string{"topid", "-chart", "-server", url}, watched...)}, stored: folder},
	}
	errs := make([]error, len(recorders)+1)
	var timing sync.WaitGroup
	if err := htop.start(); err != nil {
		return false, err
	}
	defer stop(htop.cmd)
	timing.Go(func() { errs[len(recorders)] = htop.time(c.seconds) })
	for i, r := range recorders {
		time.Sleep(time.Second / 3) // out of step
		timing.Go(func() { errs[i] = r.measure(c.seconds) })
	}
	timing.Wait()
	if err := errors.Join(errs...); err != nil {
		return false, err
	}

	fmt.Printf("  %-12s %16s %12s %12s %15s\n", "", "CPU ms / refresh", "times less", "peak RSS MB", "bytes / sample")
	fmt.Printf("  %-12s %16.2f %12s %12.1f\n", "htop", htop.cpu.Seconds()*1000, "", htop.peakMB)
	met = true
	for _, r := range recorders {
		ratio, size := float64(htop.cpu)/float64(r.cpu), float64(r.bytes)/float64(r.samples)
		fmt.Printf("  %-12s %16.2f %12.1f %12.1f %15.0f\n", strings.Join(r.args[:2], " "), r.cpu.Seconds()*1000, ratio, r.peakMB, size)
		met = met && ratio >= c.timesCheaper && (c.maxMB == 0 || r.peakMB <= c.maxMB) && (c.maxBytes == 0 || size <= c.maxBytes)
	}
	fmt.Printf("  %-12s %16s %12v %12v %15v\n", "goal", "", c.timesCheaper, c.maxMB, c.maxBytes)
	return met, nil
}

// measure takes the size of the whole recording, with its start and its end.
func (r *recorder) measure(seconds int) (err error) {
	r.cmd = unprivileged(r.args[0], r.args[1:]...)
	r.cmd.Stderr = os.Stderr
	if err := r.cmd.Start(); err != nil {
		return err
	}
	defer stop(r.cmd)
	var cpu [2]time.Duration
	for i, wait := range []time.Duration{warmUp*time.Second + time.Second/2, time.Duration(seconds) * time.Second} {
		time.Sleep(wait)
		if cpu[i], err = cpuTime(r.cmd.Process.Pid); err != nil {
			return err
		}
	}
	if r.peakMB, err = measure.StatusMB(r.cmd.Process.Pid, "VmHWM"); err != nil {
		return err
	}
	if err := errors.Join(r.cmd.Process.Signal(os.Interrupt), r.cmd.Wait()); err != nil {
		return fmt.Errorf("ending topid %s: %w", r.args[1], err)
	}
	runs, err := store.OpenFile(r.stored)
	if err != nil {
		return err
	}
	defer runs.Close()
	run, err := runs.Only()
	if err != nil {
		return err
	}
	r.samples, r.bytes = run.Samples, run.Bytes
	r.cpu = (cpu[1] - cpu[0]) / time.Duration(min(r.samples-warmUp, int64(seconds)))
	return run.Close()
}
