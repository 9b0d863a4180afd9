//go:build linux

// Serve's benchmark times the first chart of made-up recordings of rising length,
// each in a server of its own, and reads how much memory that server took.
//
//	go run ./bench/serve [-hours 1,24,168] [-churn 0.05] [-keep DIR]
//
// Run it from the root of the checkout. It exits with 1 if a goal is missed.
package main

import (
	"bufio"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gowhy/gowhy/bench/internal/measure"
	"github.com/gowhy/gowhy/internal/recording/madeup"
)

const (
	// starts is how many new servers show each recording. The median counts.
	starts = 7

	// views is how often each server is asked for the page, so that its heap settles.
	views = 5

	// The goals, against the first recording: for the time of one of 24 hours, and for every peak RSS.
	maxTimeRatio   = 3
	maxMemoryRatio = 1.5
)

var (
	hours = flag.String("hours", "1,24,168", "the lengths of the recordings; the first is the yardstick")
	churn = flag.Float64("churn", 0.05, "processes that are replaced each second, up to 1")
	keep  = flag.String("keep", "", "keep the recordings in this folder, and use those that it has")
)

func main() { measure.Main("serve", run) }

func run(temporary string) error {
	dir, gowhy := cmp.Or(*keep, temporary), filepath.Join(temporary, "gowhy")
	if err := measure.Build(gowhy, "./cmd/gowhy"); err != nil {
		return err
	}
	fmt.Printf("150 processes, 900 threads, 5%% busy, %v new processes a second\n", *churn)
	fmt.Printf("%6s %8s %15s %6s %12s %6s\n", "hours", "file MB", "first chart ms", "ratio", "peak RSS MB", "ratio")
	var first measure.Cost
	met := true
	for text := range strings.SplitSeq(*hours, ",") {
		length, err := strconv.Atoi(text)
		if err != nil {
			return fmt.Errorf("-hours: %w", err)
		}
		name := fmt.Sprintf("%dh-%v", length, *churn)
		size, err := record(filepath.Join(dir, "bench", name+".topid"), length)
		if err != nil {
			return err
		}
		costs, err := measure.Medians(starts, func() (measure.Cost, error) { return visit(gowhy, dir, "/bench/"+name) })
		if err != nil {
			return err
		}
		v := costs[0]
		first = cmp.Or(first, v)
		slower, larger := v.Seconds/first.Seconds, v.PeakMB/first.PeakMB
		fmt.Printf("%6d %8.1f %15.0f %6.2f %12.1f %6.2f\n", length, float64(size)/1e6, v.Seconds*1e3, slower, v.PeakMB, larger)
		met = met && (length != 24 || slower < maxTimeRatio) && larger < maxMemoryRatio
	}
	if !met {
		return errors.New("a goal was missed")
	}
	return nil
}

func record(name string, hours int) (size int64, err error) {
	if info, err := os.Stat(name); err == nil {
		return info.Size(), nil
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o750); err != nil {
		return 0, err
	}
	file, err := os.Create(name)
	if err != nil {
		return 0, err
	}
	out := bufio.NewWriter(file)
	m := madeup.New(madeup.Options{Processes: 150, Threads: 6, Busy: 0.05, Churn: *churn})
	err = cmp.Or(m.Record(out, hours*3600), out.Flush())
	size, _ = file.Seek(0, io.SeekCurrent) // it fails only on a pipe
	return size, cmp.Or(err, file.Close())
}

// visit returns what a new server took for its first page, which holds the first chart.
func visit(gowhy, dir, path string) (v measure.Cost, err error) {
	server := exec.Command(gowhy, "serve", "--port", "0", "--dir", dir)
	out, err := server.StdoutPipe()
	if err = cmp.Or(err, server.Start()); err != nil {
		return v, err
	}
	defer func() {
		_ = server.Process.Kill() // it may have ended
		_ = server.Wait()
	}()
	url, err := measure.ServedAt(bufio.NewReader(out))
	if err != nil {
		return v, err
	}
	for range views {
		began := time.Now()
		if err := fetch(url + path); err != nil {
			return v, err
		}
		v.Seconds = cmp.Or(v.Seconds, time.Since(began).Seconds())
	}
	v.PeakMB, err = measure.StatusMB(server.Process.Pid, "VmHWM")
	return v, err
}

func fetch(url string) error {
	answer, err := http.Get(url)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, answer.Status)
	}
	_, err = io.Copy(io.Discard, answer.Body)
	return err
}
