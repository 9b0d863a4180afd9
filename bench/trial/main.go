// Command trial scores gowhy diagnose on programs whose faults are known.
//
//	go run ./bench/trial                      every program once by URL, and once by pid
//	go run ./bench/trial -by pid              only from outside: stripped PIE binaries that link no pprof
//	go run ./bench/trial -runs 5 -load        five times, beside a process that keeps a core busy
//	go run ./bench/trial -keep DIR            keep the captures
//	go run ./bench/trial -score DIR           score kept captures with today's rules
//
// The programs are the built-in demos and the standalone ones under testdata. A sick one
// passes if its rule is the first finding, above low, at a marked line. A fixed twin or a
// control passes if it gets nothing above low. By pid, a finding without a line passes if it says
// which evidence is missing, and is counted apart. Run it as root, from the root of the checkout.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/gowhy/gowhy/bench/internal/measure"
)

var (
	by       = flag.String("by", "url,pid", "the `routes`: url (pprof alone), pid (from outside alone), both (together)")
	runs     = flag.Int("runs", 1, "captures of each program")
	jobs     = flag.Int("jobs", 1, "programs that run at the same time")
	load     = flag.Bool("load", false, "keep one core busy meanwhile")
	match    = flag.String("match", "", "only the programs whose name matches this `regexp`")
	keep     = flag.String("keep", "", "keep the captures in this `folder`")
	score    = flag.String("score", "", "score the captures in this `folder` instead of taking new ones")
	fixtures = flag.Bool("fixtures", false, "record the rule tests' captures again; run it in a PID namespace of its own")
	spin     = flag.Duration("spin", 0, "be the process that keeps a core busy, for this long")
)

// The routes to a program.
const byURL, byPid, byBoth = "url", "pid", "both"

func main() {
	log.SetFlags(0)
	flag.Parse()
	if *spin > 0 {
		for end := time.Now().Add(*spin); time.Now().Before(end); {
		}
		return
	}
	passed, err := run()
	if err != nil {
		log.Fatal("trial: ", err)
	}
	if !passed {
		os.Exit(1)
	}
}

func run() (passed bool, err error) {
	work, err := os.MkdirTemp("", "gowhy-trial-")
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(work)
	pattern, err := regexp.Compile(*match)
	if err != nil {
		return false, err
	}
	programs, err := listPrograms(pattern)
	if err != nil {
		return false, err
	}
	gowhy, benches := filepath.Join(work, "gowhy"), []bench(nil)
	for route := range strings.SplitSeq(*by, ",") {
		if route != byURL && route != byPid && route != byBoth {
			return false, fmt.Errorf("a route is url, pid or both, not %q", route)
		}
		benches = append(benches, bench{route: route, work: filepath.Join(work, route), gowhy: gowhy})
	}
	if err := measure.Build(gowhy, "./cmd/gowhy"); err != nil {
		return false, err
	}
	if *score != "" {
		return scoreAll(benches, *score, programs)
	}
	dir := cmp.Or(*keep, filepath.Join(work, "captures"))
	for _, b := range benches {
		if err = b.buildPrograms(programs); err == nil && *fixtures {
			err = b.recordFixtures(programs)
		} else if err == nil {
			err = b.recordAll(filepath.Join(dir, b.route), programs)
		}
		if err != nil {
			return false, err
		}
	}
	if *fixtures {
		return true, nil
	}
	return scoreAll(benches, dir, programs)
}

// A bench is one route, and the binaries built for it.
type bench struct{ route, work, gowhy string }

func (b bench) recordAll(dir string, programs []program) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if *load {
		const perCapture = 30 * time.Second // more than one takes, so that the load outlasts them
		self, err := os.Executable()
		if err != nil {
			return err
		}
		spinner := exec.Command(self, "-spin", (time.Duration(*runs*len(programs)) * perCapture).String())
		if err := spinner.Start(); err != nil {
			return err
		}
		defer func() {
			_ = spinner.Process.Kill()
			_ = spinner.Wait()
		}()
	}
	queue := make(chan program)
	var workers sync.WaitGroup
	for range *jobs {
		workers.Go(func() {
			for p := range queue {
				file := filepath.Join(dir, fmt.Sprintf("%s@%d.gowhy", p.name, time.Now().UnixMilli()))
				if err := b.record(p, file); err != nil {
					// An empty capture is scored as a miss.
					log.Printf("%s: %v", p.name, err)
					_ = os.WriteFile(file, nil, 0o600)
				}
			}
		})
	}
	for range *runs {
		for _, p := range programs {
			queue <- p
		}
	}
	close(queue)
	workers.Wait()
	return nil
}
