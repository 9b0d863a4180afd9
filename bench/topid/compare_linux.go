package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gowhy/gowhy/bench/internal/measure"
)

const (
	// warmUp is how many refreshes a monitor gets to reach its steady state.
	warmUp = 4

	// quiet is the silence that ends a refresh. Refreshes are counted by their
	// output because top and htop stretch their interval under load.
	quiet = 250 * time.Millisecond

	// traced is how many refreshes run under strace, which makes them slow.
	traced = 3
)

// A comparison is a load and the goals under it.
type comparison struct {
	load
	timesCheaper, maxMB float64
}

func (c comparison) run() (met bool, err error) {
	return c.against(func(root string) *monitor {
		return &monitor{args: []string{"topid", "-p", root, "-tree", "-thread"}}
	})
}

// runTop measures gowhy top, with threads shown as htop has them.
func (c comparison) runTop() (met bool, err error) {
	return c.against(func(string) *monitor {
		return &monitor{args: []string{"gowhy", "top", "--threads"}, onTerminal: true}
	})
}

// against holds one of our monitors, made for the load's root, against the peers.
func (c comparison) against(ours func(root string) *monitor) (met bool, err error) {
	fmt.Println(c.load)
	root, end, err := c.start()
	if err != nil {
		return false, err
	}
	defer end()

	monitors := []*monitor{
		ours(root),
		{args: []string{"htop", "-d", "10"}, onTerminal: true}, // shows threads by default
		{args: []string{"top", "-H", "-b", "-d", "1"}},
	}
	errs := make([]error, len(monitors))
	var timing sync.WaitGroup
	for i, m := range monitors {
		if err := m.start(); err != nil {
			return false, err
		}
		defer stop(m.cmd)
		timing.Go(func() { errs[i] = m.time(*refreshes) })
		time.Sleep(time.Second / time.Duration(len(monitors))) // out of step
	}
	timing.Wait()
	if err := errors.Join(errs...); err != nil {
		return false, err
	}

	fmt.Printf("  %-6s %18s %22s %12s\n", "", "CPU ms / refresh", "system calls / refresh", "peak RSS MB")
	for _, m := range monitors {
		calls := "-"
		if *syscalls {
			if calls, err = m.countCalls(); err != nil {
				return false, err
			}
		}
		stop(m.cmd)
		fmt.Printf("  %-6s %18.2f %22s %12.1f\n", m.args[0], m.cpu.Seconds()*1000, calls, m.peakMB)
	}
	own := monitors[0]
	ratio := float64(min(monitors[1].cpu, monitors[2].cpu)) / float64(own.cpu)
	fmt.Printf("  %.1f times less CPU than the cheaper peer (goal %v), in %.1f MB (goal %v)\n", ratio, c.timesCheaper, own.peakMB, c.maxMB)
	return ratio >= c.timesCheaper && own.peakMB <= c.maxMB, nil
}

// A monitor is a running program that is measured.
type monitor struct {
	args       []string
	onTerminal bool
	cmd        *exec.Cmd
	refreshed  chan struct{} // receives in the pause after a refresh; closed at the end

	cpu    time.Duration // per refresh
	peakMB float64
}

func (m *monitor) start() error {
	open := os.Pipe
	if m.onTerminal {
		open = openTerminal
	}
	ours, theirs, err := open()
	if err != nil {
		return err
	}
	defer theirs.Close()
	m.cmd = unprivileged(m.args[0], m.args[1:]...)
	m.cmd.Stdout, m.cmd.Stderr = theirs, os.Stderr
	if m.onTerminal {
		m.cmd.Stdin = theirs
		m.cmd.SysProcAttr.Setsid, m.cmd.SysProcAttr.Setctty = true, true // for /dev/tty
	}
	if err := m.cmd.Start(); err != nil {
		ours.Close()
		return err
	}
	m.refreshed = make(chan struct{})
	go m.drain(ours)
	return nil
}

func (m *monitor) drain(output *os.File) {
	defer output.Close()
	defer close(m.refreshed)
	buf := make([]byte, 1<<20)
	for {
		_, err := output.Read(buf)
		deadline := time.Now().Add(quiet)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			deadline = time.Time{}
			select {
			case m.refreshed <- struct{}{}:
			default:
			}
		} else if err != nil {
			return
		}
		if output.SetReadDeadline(deadline) != nil {
			return
		}
	}
}

func (m *monitor) await(refreshes int) error {
	for range refreshes {
		if _, running := <-m.refreshed; !running {
			return fmt.Errorf("%s ended early; is it installed?", m.args[0])
		}
	}
	return nil
}

func (m *monitor) time(refreshes int) (err error) {
	var cpu [2]time.Duration
	for i, n := range []int{warmUp, refreshes} {
		if err := m.await(n); err != nil {
			return err
		}
		if cpu[i], err = cpuTime(m.cmd.Process.Pid); err != nil {
			return err
		}
	}
	m.cpu = (cpu[1] - cpu[0]) / time.Duration(refreshes)
	m.peakMB, err = measure.StatusMB(m.cmd.Process.Pid, "VmHWM")
	return err
}

func (m *monitor) countCalls() (string, error) {
	if err := m.await(1); err != nil {
		return "", err
	}
	var summary bytes.Buffer
	strace := exec.Command("strace", "-f", "-q", "-c", "-U", "calls,name", "-p", strconv.Itoa(m.cmd.Process.Pid))
	strace.Stderr = &summary
	if err := strace.Start(); err != nil {
		return "", fmt.Errorf("%w; install it or pass -syscalls=false", err)
	}
	err := m.await(traced)
	_ = strace.Process.Signal(os.Interrupt) // a failure shows in the summary
	_ = strace.Wait()
	if err != nil {
		return "", err
	}
	if words := strings.Fields(summary.String()); len(words) >= 2 && words[len(words)-1] == "total" {
		calls, err := strconv.Atoi(words[len(words)-2])
		return strconv.Itoa(calls / traced), err
	}
	return "", fmt.Errorf("strace printed no total for %s: %s", m.args[0], &summary)
}
