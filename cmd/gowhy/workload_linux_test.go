package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gowhy/gowhy/internal/testenv"
	"github.com/gowhy/gowhy/internal/testenv/toolchain"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func ensure(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func needRoot(t *testing.T) {
	t.Helper()
	testenv.Need(t, os.Geteuid() == 0, "root")
}

var strippedPIE = toolchain.Mode{Name: "pie-stripped", PIE: true, Stripped: true}

func buildWorkload(t *testing.T, mode toolchain.Mode) string {
	t.Helper()
	return toolchain.Current(t).Build(t, filepath.Join(testenv.Root(t), "internal", "testenv", "workload"), mode)
}

// publicCopy copies a program to where any user may run it.
func publicCopy(t *testing.T, program, name string) string {
	t.Helper()
	dir := must(os.MkdirTemp("", "gowhy-test-"))
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	ensure(t, os.Chmod(dir, 0o755))
	path := filepath.Join(dir, name)
	// A file that this process wrote could still be open in a child that it was forking just then.
	ensure(t, exec.Command("install", "-m", "755", program, path).Run())
	return path
}

// A workload is a running internal/testenv/workload.
type workload struct {
	*exec.Cmd
	pid string
	in  io.WriteCloser
	out *bufio.Reader
}

func startWorkload(t *testing.T, cmd *exec.Cmd) *workload {
	t.Helper()
	w := &workload{Cmd: cmd, in: must(cmd.StdinPipe()), out: bufio.NewReader(must(cmd.StdoutPipe()))}
	cmd.Stderr = os.Stderr
	ensure(t, cmd.Start())
	t.Cleanup(func() {
		_ = w.in.Close()
		_ = cmd.Wait()
	})
	_, err := w.out.ReadString('\n')
	ensure(t, err)
	w.pid = strconv.Itoa(cmd.Process.Pid)
	return w
}

func (w *workload) steps(t *testing.T) (n int) {
	t.Helper()
	_, err := fmt.Fprintln(w.in)
	ensure(t, err)
	_, err = fmt.Fscanln(w.out, &n)
	ensure(t, err)
	return n
}

// checkWell fails unless the workload still makes progress, and then ends as it should.
func (w *workload) checkWell(t *testing.T) {
	t.Helper()
	before := w.steps(t)
	waitUntil(t, "the workload makes progress", func() bool { return w.steps(t) > before })
	ensure(t, w.in.Close())
	ensure(t, w.Wait())
}

func waitUntil(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out before " + what)
		}
	}
}

// waitForSampling returns once a process holds perf events, and has had time to enable them.
func waitForSampling(t *testing.T, pid int) {
	t.Helper()
	waitUntil(t, "sampling began", func() bool {
		for _, fd := range must(filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))) {
			if name, _ := os.Readlink(fd); strings.Contains(name, "perf_event") {
				return true
			}
		}
		return false
	})
	time.Sleep(time.Second)
}
