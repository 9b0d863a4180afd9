package goruntime

import (
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/gowhy/gowhy/internal/collect/symbols"
	"github.com/gowhy/gowhy/internal/testenv"
	"github.com/gowhy/gowhy/internal/testenv/toolchain"
)

// A target is a running program from testdata.
type target struct {
	*Runtime
	cmd *exec.Cmd
	in  io.Writer
	out *json.Decoder
}

// A report is the answer of testdata/target.
type report struct {
	Version                          string
	GOMAXPROCS, GOGC, MemProfileRate int
	MemoryLimit                      int64
	Mem                              struct{ HeapAlloc, NextGC, NumGC, NumForcedGC, PauseTotalNs uint64 }
	Threads, CgoCalls                int64
	Pauses, PausesAbove, PausesBelow float64
	Metrics                          map[string]uint64
	LatencyBounds                    []float64
	LatencyCounts                    []uint64
	Stacks                           string
	Profile                          []byte
}

// must is for calls that only a broken test makes fail.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	testenv.Linux(t)
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
}

func attach(t testing.TB, pid int) *Runtime {
	t.Helper()
	p, err := symbols.OpenProcess(pid)
	check(t, err)
	t.Cleanup(func() { p.Close() })
	rt, err := Attach(pid, p)
	check(t, err)
	return rt
}

func startTarget(t testing.TB, program string, args ...string) *target {
	t.Helper()
	return startCommand(t, exec.Command(program, args...))
}

func startCommand(t testing.TB, cmd *exec.Cmd) *target {
	t.Helper()
	cmd.Env = append(cmd.Env, "GOMAXPROCS=4")
	tg := &target{cmd: cmd, in: must(cmd.StdinPipe()), out: json.NewDecoder(must(cmd.StdoutPipe()))}
	start(t, cmd)
	check(t, tg.out.Decode(new(report)))
	tg.Runtime = attach(t, cmd.Process.Pid)
	return tg
}

var strippedPIE = toolchain.Mode{Name: "pie-stripped", PIE: true, Stripped: true}

func startCurrent(t testing.TB) *target {
	t.Helper()
	return startTarget(t, toolchain.Current(t).Build(t, "testdata/target", strippedPIE))
}

// do runs commands, and returns the last answer.
func (tg *target) do(t testing.TB, commands ...string) (r report) {
	t.Helper()
	for _, command := range commands {
		_, err := fmt.Fprintln(tg.in, command)
		check(t, err)
		check(t, tg.out.Decode(&r))
	}
	return r
}

func (tg *target) stats(t testing.TB) Stats {
	t.Helper()
	s, err := tg.Stats()
	check(t, err)
	return s
}

func (tg *target) goroutines(t testing.TB) *Goroutines {
	t.Helper()
	gs, err := tg.Goroutines(t.Context())
	check(t, err)
	return gs
}

// eventually waits until a condition has nothing to complain of.
func eventually(t testing.TB, complaint func() string) {
	t.Helper()
	deadline := time.Now().Add(30 * time.Second)
	for c := complaint(); c != ""; c = complaint() {
		if time.Now().After(deadline) {
			t.Fatal(c)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// differ complains unless got and want print alike.
func differ(what string, got, want any) string {
	if g, w := fmt.Sprint(got), fmt.Sprint(want); g != w {
		return fmt.Sprintf("%s:\n got %s\nwant %s\n", what, g, w)
	}
	return ""
}

func known[T any](v T) Value[T] { return Value[T]{V: v, Known: true} }

func stackText(s *profile.Sample) string {
	var text strings.Builder
	for _, l := range s.Location {
		for _, line := range l.Line {
			fmt.Fprintf(&text, "%s:%d ", line.Function.Name, line.Line)
		}
	}
	return text.String()
}

// byStack lists the summed values of the stacks to keep, with their "bytes" label.
func byStack(p *profile.Profile, keep func(stack string) bool) string {
	sums := map[string][4]int64{}
	for _, s := range p.Sample {
		if stack := stackText(s); keep(stack) && s.Value[0] != 0 {
			key := fmt.Sprint(stack, s.NumLabel["bytes"])
			sum := sums[key]
			for i, v := range s.Value {
				sum[i] += v
			}
			sums[key] = sum
		}
	}
	var lines []string
	for key, sum := range sums {
		lines = append(lines, fmt.Sprintln(key, sum))
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}
