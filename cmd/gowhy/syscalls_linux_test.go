package main

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/gowhy/gowhy/internal/testenv"
)

// countEchoes runs gowhy syscalls on a shell that writes 1,200 times, then calls end, and returns gowhy's output.
func countEchoes(t *testing.T, end func(gowhy *os.Process, shellInput io.Closer) error, flags ...string) string {
	t.Helper()
	testenv.Need(t, os.Geteuid() == 0, "root")
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	shell := exec.Command("sh", "-c", `echo; read go; i=1; while [ $i -lt 1200 ]; do echo >&2; i=$((i+1)); done; echo; read end`)
	input, err := shell.StdinPipe()
	check(err)
	output, err := shell.StdoutPipe()
	check(err)
	check(shell.Start())
	defer func() { input.Close(); _ = shell.Wait() }()
	_, err = output.Read(make([]byte, 1))
	check(err)

	var report strings.Builder
	cmd := exec.Command("gowhy", append([]string{"syscalls", strconv.Itoa(shell.Process.Pid), "--duration", "2m"}, flags...)...)
	cmd.Stdout = &report
	stderr, err := cmd.StderrPipe()
	check(err)
	check(cmd.Start())
	warning, _ := bufio.NewReader(stderr).ReadString('\n')
	testenv.Need(t, !strings.Contains(warning, "CAP_BPF"), "CAP_BPF and CAP_PERFMON")
	if !strings.Contains(warning, "every system call on this machine") {
		t.Errorf("no warning of the cost: %q", warning)
	}
	_, err = io.WriteString(input, "\n")
	check(err)
	_, err = output.Read(make([]byte, 1))
	check(err)
	check(end(cmd.Process, input))
	check(cmd.Wait())
	return report.String()
}

func TestSyscallsKeepsItsCountsOnInterrupt(t *testing.T) {
	table := countEchoes(t, func(gowhy *os.Process, _ io.Closer) error { return gowhy.Signal(os.Interrupt) })
	if !regexp.MustCompile(`(?s)^sh \(pid \d+\), [\d.]+ m?s\n\nSYSTEM CALL +CALLS +PER SECOND +SHARE\n.*write +1,200 .*\ntotal .* 100%\n$`).MatchString(table) {
		t.Errorf("got:\n%s", table)
	}
}

func TestSyscallsEndsWithItsTarget(t *testing.T) {
	text := countEchoes(t, func(_ *os.Process, shellInput io.Closer) error { return shellInput.Close() }, "--json")
	var r struct {
		Schema   int
		Process  struct{ Exited bool }
		Seconds  float64
		Syscalls []struct {
			Name      string
			Count     float64
			PerSecond float64 `json:"per_second"`
		}
	}
	if err := json.Unmarshal([]byte(text), &r); err != nil || r.Schema != 1 || !r.Process.Exited {
		t.Fatalf("%v:\n%s", err, text)
	}
	for _, c := range r.Syscalls {
		if c.Name == "write" && c.Count == 1200 && c.PerSecond == c.Count/r.Seconds {
			return
		}
	}
	t.Errorf("no 1,200 writes in:\n%s", text)
}
