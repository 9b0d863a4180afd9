//go:build unix

// Command trace measures gowhy trace, diagnose and view beside go tool trace, on traces from gentrace.
//
//	go run ./bench/trace
//
// Run it from the root of the checkout. It needs 7 GB of memory, for the standard tool,
// and 1.2 GB of disk. It exits with 1 if a goal is missed.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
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

func main() {
	log.SetFlags(0)
	flag.Parse()
	b := &bench{met: true}
	if err := b.run(); err != nil {
		log.Fatal("trace: ", err)
	}
	if !b.met {
		log.Fatal("trace: a goal was missed")
	}
}

type bench struct {
	dir, gowhy string
	met        bool
}

func (b *bench) run() (err error) {
	if b.dir, err = os.MkdirTemp("", "gowhy-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if out, err := exec.Command("go", "build", "-trimpath", "-o", b.dir, "./cmd/gowhy", "./bench/gentrace").CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	b.gowhy = filepath.Join(b.dir, "gowhy")
	if *smallMB > 0 {
		if err := b.besidePeer(); err != nil {
			return err
		}
	}
	if *largeMB > 0 {
		return b.atScale()
	}
	return nil
}

// generate returns a trace of a little over the size, which gentrace passes by what is still in its buffers.
func (b *bench) generate(mb int) (file string, size float64, err error) {
	dir := b.dir
	if *keep != "" {
		dir = *keep
	}
	file = filepath.Join(dir, strconv.Itoa(mb)+".trace")
	if _, err := os.Stat(file); err != nil {
		if _, err := command(filepath.Join(b.dir, "gentrace"), "-mb", strconv.Itoa(mb), "-o", file)(); err != nil {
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
	// The tool is run directly, so that building it and the go command are not counted.
	out, err := exec.Command("go", "tool", "-n", "trace").Output()
	if err != nil {
		return fmt.Errorf("finding go tool trace: %w", err)
	}
	tool := strings.TrimSpace(string(out))
	// The standard tool's memory grows by 200 MB for each one more, so the size is a ceiling.
	var file string
	size := float64(*smallMB + 1)
	for mb := *smallMB - 1; size > float64(*smallMB); mb-- {
		if file, size, err = b.generate(mb); err != nil {
			return err
		}
	}
	fmt.Printf("A trace of %.1f MB\n", size)
	costs, err := medians(*runs, command(tool, "-pprof=sched", file), command(b.gowhy, "trace", file), command(b.gowhy, "diagnose", file))
	if err != nil {
		return err
	}
	peer := costs[0]
	fmt.Printf("  go tool trace -pprof=sched  %s\n", peer)
	for i, name := range []string{"trace", "diagnose"} {
		own := costs[1+i]
		faster, smaller := peer.seconds/own.seconds, peer.peakMB/own.peakMB
		fmt.Printf("  gowhy %-21s %s\n", name, own)
		b.goal(faster >= timeRatio && smaller >= memoryRatio, "%.1f× less time (goal %d×), %.1f× less memory (goal %d×)", faster, timeRatio, smaller, memoryRatio)
	}

	if peer, err = standardViewer(tool, file); err != nil { // once, since it takes most of a minute
		return err
	}
	if costs, err = medians(*runs, func() (cost, error) { return view(b.gowhy, file, nil) }); err != nil {
		return err
	}
	fmt.Printf("  go tool trace -http         %s\n  gowhy view                  %s\n", peer, costs[0])
	sooner := peer.seconds / costs[0].seconds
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
			run := command(b.gowhy, name, file)
			if name == "view" {
				run = func() (cost, error) { return view(b.gowhy, file, browse) }
			}
			c, err := run()
			if err != nil {
				return err
			}
			speeds[i][j], peaks[i][j] = size/c.seconds, c.peakMB
			fmt.Printf("  gowhy %-21s %s  %5.1f MB/s\n", name, c, speeds[i][j])
		}
	}
	for j, limit := range []float64{viewMB, diagnoseMB, viewMB} {
		speed := speeds[1][j] / speeds[0][j]
		b.goal(peaks[1][j] < limit && speed >= sameSpeed, "%s at %.2f× the speed (goal %.1f×) in %.0f MB (goal %.0f)", names[j], speed, sameSpeed, peaks[1][j], limit)
	}
	return nil
}
