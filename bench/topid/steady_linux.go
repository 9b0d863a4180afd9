package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/gowhy/gowhy/bench/internal/measure"
)

const (
	soakRefreshes = 10000

	// soakParts divides the soak; the first part is warm-up.
	soakParts = 5

	// maxGrowthMB and maxGrowthFiles allow for where in a collection, and in the
	// lives of short processes, a reading falls. A leak of one allocation or
	// file for each new process is several times more.
	maxGrowthMB    = 0.5
	maxGrowthFiles = 20

	// maxErrorPercent is how far topid's sum may be from the kernel's.
	maxErrorPercent = 1
)

// startTopid returns topid's running process and its output.
func startTopid(args ...string) (*exec.Cmd, *bufio.Reader, error) {
	cmd := unprivileged(args[0], args[1:]...)
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, nil, err
	}
	return cmd, bufio.NewReaderSize(out, 1<<20), cmd.Start()
}

// soak looks for growth over many quick refreshes while processes come and go.
func soak() (met bool, err error) {
	l := load{150, 900, 5, 200}
	fmt.Printf("%v, a refresh every 3 ms\n", l)
	root, end, err := l.start()
	if err != nil {
		return false, err
	}
	defer end()
	cmd, out, err := startTopid("topid", "-p", root, "-tree", "-thread", "-i", "3ms", "-c", "-1")
	if err != nil {
		return false, err
	}
	defer stop(cmd)

	var sizes []float64
	var files []int
	for n := 0; n < soakRefreshes; {
		line, err := out.ReadSlice('\n')
		if err != nil {
			return false, fmt.Errorf("reading topid's output: %w", err)
		}
		if !bytes.HasSuffix(line, []byte("COMM\n")) {
			continue
		}
		if n++; n%(soakRefreshes/soakParts) != 0 {
			continue
		}
		mb, err := measure.StatusMB(cmd.Process.Pid, "VmRSS")
		if err != nil {
			return false, err
		}
		open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", cmd.Process.Pid))
		if err != nil {
			return false, err
		}
		sizes, files = append(sizes, mb), append(files, len(open))
		fmt.Printf("  after %5d refreshes: RSS %.1f MB, %d open files\n", n, mb, len(open))
	}
	return sizes[soakParts-1]-sizes[0] <= maxGrowthMB && files[soakParts-1]-files[0] <= maxGrowthFiles, nil
}

type jsonSample struct {
	Interval  float64 `json:"interval_seconds"`
	Processes []struct {
		CPU     float64 `json:"cpu_percent"`
		Threads []struct {
			CPU float64 `json:"cpu_percent"`
		}
	}
}

// A tally adds up the percentages of a run, as a script would.
type tally struct {
	name               string
	cmd                *exec.Cmd
	processes, threads float64 // CPU seconds
	done               chan struct{}
}

func (t *tally) add(out io.Reader, first chan<- struct{}) {
	for decoder := json.NewDecoder(out); ; first = nil {
		var s jsonSample
		if err := decoder.Decode(&s); err != nil {
			close(t.done)
			return
		}
		for _, p := range s.Processes {
			t.processes += p.CPU / 100 * s.Interval
			for _, thread := range p.Threads {
				t.threads += thread.CPU / 100 * s.Interval
			}
		}
		if first != nil {
			first <- struct{}{}
		}
	}
}

// accuracy holds topid's percentages against the kernel's clocks, with the
// usual limit on open files and with 64. The load is stopped at both ends of
// the run, so that all three cover exactly the same work.
func accuracy() (met bool, err error) {
	l := load{150, 900, 50, 0}
	fmt.Printf("%v, for 10 s\n", l)
	root, end, err := l.start()
	if err != nil {
		return false, err
	}
	defer end()
	var group int
	if _, err := fmt.Sscan(root, &group); err != nil {
		return false, err
	}
	signalLoad := func(sig syscall.Signal, then time.Duration) {
		_ = syscall.Kill(-group, sig) // if the load is gone, its clocks will say so
		time.Sleep(then)
	}
	signalLoad(syscall.SIGSTOP, time.Second)

	args := []string{"topid", "-p", root, "-child", "-thread", "-json"}
	tallies := []*tally{{name: "topid"}, {name: "under ulimit -n 64"}}
	for i, args := range [][]string{args, append([]string{"prlimit", "--nofile=64"}, args...)} {
		t, first := tallies[i], make(chan struct{})
		cmd, out, err := startTopid(args...)
		if err != nil {
			return false, err
		}
		defer stop(cmd)
		t.cmd, t.done = cmd, make(chan struct{})
		go t.add(out, first)
		select {
		case <-first:
		case <-t.done:
			return false, fmt.Errorf("%s printed no sample", args[0])
		}
	}
	before, err := groupCPU(group)
	if err != nil {
		return false, err
	}
	signalLoad(syscall.SIGCONT, 10*time.Second)
	signalLoad(syscall.SIGSTOP, 2500*time.Millisecond)
	after, err := groupCPU(group)
	if err != nil {
		return false, err
	}
	kernel := (after - before).Seconds()
	fmt.Printf("  %-20s %.4f s\n", "kernel", kernel)
	met = true
	for _, t := range tallies {
		_ = t.cmd.Process.Signal(os.Interrupt) // done comes either way
		<-t.done
		byProcess, byThread := 100*(t.processes/kernel-1), 100*(t.threads/kernel-1)
		fmt.Printf("  %-20s %.4f s by process (%+.2f%%), %.4f s by thread (%+.2f%%)\n", t.name, t.processes, byProcess, t.threads, byThread)
		met = met && max(math.Abs(byProcess), math.Abs(byThread)) <= maxErrorPercent
	}
	return met, nil
}

// groupCPU adds up the CPU clocks of a process group.
func groupCPU(group int) (sum time.Duration, err error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return 0, err
	}
	for _, entry := range entries {
		var pid int
		if _, err := fmt.Sscan(entry.Name(), &pid); err != nil {
			continue
		}
		if pgid, _ := syscall.Getpgid(pid); pgid == group {
			cpu, err := cpuTime(pid)
			if err != nil {
				return 0, err
			}
			sum += cpu
		}
	}
	return sum, nil
}
