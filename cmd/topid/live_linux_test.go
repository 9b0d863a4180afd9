package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

type task struct {
	CPU float64 `json:"cpu_percent"`
}

type sample struct {
	Interval  float64 `json:"interval_seconds"`
	Processes []struct {
		task
		PID     int
		Threads []task
	}
}

// start runs a command in a process group that ends with the test.
func start(t *testing.T, args ...string) (pid int, out *bufio.Reader) {
	t.Helper()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL), cmd.Wait() })
	return cmd.Process.Pid, bufio.NewReader(pipe)
}

func next(t *testing.T, out *bufio.Reader) (s sample) {
	t.Helper()
	line, err := out.ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &s)
	}
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func signalGroup(t *testing.T, pid int, sig syscall.Signal, then time.Duration) {
	t.Helper()
	if err := syscall.Kill(-pid, sig); err != nil {
		t.Fatal(err)
	}
	time.Sleep(then)
}

func TestPausedSamplerShowsNoSpike(t *testing.T) {
	burner, _ := start(t, "sh", "-c", "i=0; while [ $i -lt 20000000 ]; do i=$((i+1)); done")
	topid, out := start(t, "topid", "-json", "-i", "0.2", "-p", strconv.Itoa(burner))
	next(t, out)
	signalGroup(t, topid, syscall.SIGSTOP, time.Second)
	signalGroup(t, topid, syscall.SIGCONT, 0)
	var longest float64
	for n := 0; n < 3 || longest < 0.9 && n < 20; n++ {
		s := next(t, out)
		longest = max(longest, s.Interval)
		if cpu := s.Processes[0].CPU; cpu <= 0 || cpu > 115 {
			t.Errorf("one thread used %v%% in %v s", cpu, s.Interval)
		}
	}
	if longest < 0.9 {
		t.Errorf("the longest interval was %v s, so none held the pause", longest)
	}
}

// TestSumsMatchTheKernel adds up the percentages of 200 threads, with far fewer
// files than that. The load is stopped at both ends, so that topid and the
// kernel's clocks cover the same work.
func TestSumsMatchTheKernel(t *testing.T) {
	taskload := filepath.Join(t.TempDir(), "taskload")
	need(t, "a C compiler", exec.Command("cc", "-O2", "-pthread", "-o", taskload, "../../bench/taskload/main.c").Run())
	root, ready := start(t, taskload, "-procs", "20", "-threads", "200", "-busy", "80", "-for", "60s")
	if _, err := ready.ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	signalGroup(t, root, syscall.SIGSTOP, 300*time.Millisecond)
	_, out := start(t, "sh", "-c", fmt.Sprint("ulimit -n 64; exec topid -json -child -thread -i 0.5 -p ", root))
	first := next(t, out)
	kernel := func() (seconds float64) {
		for _, p := range first.Processes {
			var ts unix.Timespec
			if err := unix.ClockGettime(int32(^p.PID<<3|2), &ts); err != nil {
				t.Fatal(err)
			}
			seconds += float64(ts.Nano()) / 1e9
		}
		return seconds
	}
	want := -kernel()
	signalGroup(t, root, syscall.SIGCONT, 0)

	var byProcess, byThread float64
	for n, before := 0, -1.0; n < 6 || byProcess != before; n++ {
		if n == 4 {
			signalGroup(t, root, syscall.SIGSTOP, 0)
		}
		s, threads := next(t, out), 0
		before = byProcess
		for _, p := range s.Processes {
			byProcess += p.CPU / 100 * s.Interval
			for _, thread := range p.Threads {
				byThread += thread.CPU / 100 * s.Interval
				threads++
			}
		}
		if threads != 200 {
			t.Fatalf("sample %d has %d threads, want 200", n, threads)
		}
	}
	// The benchmark holds it to 1%; a busy machine can hold up a sample midway.
	if want += kernel(); math.Abs(byProcess/want-1) > 0.05 || math.Abs(byThread/want-1) > 0.05 {
		t.Errorf("%.4f s by process and %.4f s by thread, want %.4f s", byProcess, byThread, want)
	}
}
