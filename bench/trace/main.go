//go:build unix

// Command trace measures gowhy trace, diagnose and view beside go tool trace, on traces from gentrace.
//
//	go run ./bench/trace
//
// Run it from the root of the checkout. It needs 7 GB of memory, for the standard tool,
// and 1.2 GB of disk. It exits with 1 if a goal is missed.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gowhy/gowhy/bench/internal/measure"
)

// The goals.
const (
	timeRatio, memoryRatio, readyRatio = 6, 25, 15
	// diagnoseMB bounds diagnose's memory on a large trace, and viewMB that of trace and view.
	diagnoseMB, viewMB = 300, 1000
	// sameSpeed is how far two runs of one command differ on a shared machine.
	sameSpeed = 0.8
)

var (
	smallMB = flag.Int("mb", 30, "most megabytes in the trace that both tools read; 0 for none")
	largeMB = flag.Int("large", 1000, "size of the trace that only gowhy reads, beside one a tenth as large; 0 for none")
	runs    = flag.Int("runs", 3, "interleaved runs of each tool on the small trace; the median counts")
	keep    = flag.String("keep", "", "keep the traces in this `folder`, and use those that it has")
)

func main() { measure.Main("trace", run) }

type bench struct {
	dir, gowhy string
	met        bool
}

func run(dir string) error {
	b := &bench{dir: dir, gowhy: filepath.Join(dir, "gowhy"), met: true}
	err := measure.Build(dir, "./cmd/gowhy", "./bench/gentrace")
	if err == nil && *smallMB > 0 {
		err = b.besidePeer()
	}
	if err == nil && *largeMB > 0 {
		err = b.atScale()
	}
	if err == nil && !b.met {
		err = errors.New("a goal was missed")
	}
	return err
}

// generate returns a trace of a little over the size, which gentrace passes by what is still in its buffers.
func (b *bench) generate(mb int) (file string, size float64, err error) {
	dir := b.dir
	if *keep != "" {
		dir = *keep
	}
	file = filepath.Join(dir, strconv.Itoa(mb)+".trace")
	if _, err := os.Stat(file); err != nil {
		if _, err := measure.Command(filepath.Join(b.dir, "gentrace"), "-mb", strconv.Itoa(mb), "-o", file)(); err != nil {
			return "", 0, err
		}
	}
	info, err := os.Stat(file)
	if err != nil {
		return "", 0, err
	}
	return file, float64(info.Size()) / 1e6, nil
}

func (b *bench) goal(met bool, format string, args ...any) {
	verdict := "met"
	if b.met = b.met && met; !met {
		verdict = "MISSED"
	}
	fmt.Printf("  %s: %s\n", fmt.Sprintf(format, args...), verdict)
}

func (b *bench) besidePeer() error {
	tool, err := measure.GoTool("trace")
	if err != nil {
		return err
	}
	// The standard tool's memory grows by 200 MB for each one more, so the size is a ceiling.
	var file string
	size := float64(*smallMB + 1)
	for mb := *smallMB - 1; size > float64(*smallMB); mb-- {
		if file, size, err = b.generate(mb); err != nil {
			return err
		}
	}
	fmt.Printf("A trace of %.1f MB\n", size)
	costs, err := measure.Medians(*runs, measure.Command(tool, "-pprof=sched", file), measure.Command(b.gowhy, "trace", file), measure.Command(b.gowhy, "diagnose", file))
	if err != nil {
		return err
	}
	peer := costs[0]
	fmt.Printf("  go tool trace -pprof=sched  %s\n", peer)
	for i, name := range []string{"trace", "diagnose"} {
		own := costs[1+i]
		faster, smaller := peer.Seconds/own.Seconds, peer.PeakMB/own.PeakMB
		fmt.Printf("  gowhy %-21s %s\n", name, own)
		b.goal(faster >= timeRatio && smaller >= memoryRatio, "%.1f× less time (goal %d×), %.1f× less memory (goal %d×)", faster, timeRatio, smaller, memoryRatio)
	}

	if peer, err = standardViewer(tool, file); err != nil { // once, since it takes most of a minute
		return err
	}
	if costs, err = measure.Medians(*runs, func() (measure.Cost, error) { return view(b.gowhy, file, nil) }); err != nil {
		return err
	}
	fmt.Printf("  go tool trace -http         %s\n  gowhy view                  %s\n", peer, costs[0])
	sooner := peer.Seconds / costs[0].Seconds
	b.goal(sooner >= readyRatio, "ready %.1f× sooner (goal %d×)", sooner, readyRatio)
	return nil
}

func (b *bench) atScale() error {
	names := []string{"trace", "diagnose", "view"}
	var speeds, peaks [2][3]float64
	for i, mb := range []int{max(*largeMB/10, 1), *largeMB} {
		file, size, err := b.generate(mb)
		if err != nil {
			return err
		}
		fmt.Printf("A trace of %.0f MB\n", size)
		for j, name := range names {
			run := measure.Command(b.gowhy, name, file)
			if name == "view" {
				run = func() (measure.Cost, error) { return view(b.gowhy, file, browse) }
			}
			c, err := run()
			if err != nil {
				return err
			}
			speeds[i][j], peaks[i][j] = size/c.Seconds, c.PeakMB
			fmt.Printf("  gowhy %-21s %s  %5.1f MB/s\n", name, c, speeds[i][j])
		}
	}
	for j, limit := range []float64{viewMB, diagnoseMB, viewMB} {
		speed := speeds[1][j] / speeds[0][j]
		b.goal(peaks[1][j] < limit && speed >= sameSpeed, "%s at %.2f× the speed (goal %.1f×) in %.0f MB (goal %.0f)", names[j], speed, sameSpeed, peaks[1][j], limit)
	}
	return nil
}
