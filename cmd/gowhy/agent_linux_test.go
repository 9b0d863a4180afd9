package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gowhy/gowhy/internal/testenv"
)

// A moody is a running testdata/moody.
type moody struct {
	*workload
	address string
}

// build gives a package's program a name that no other process has.
func build(t *testing.T, pkg string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), fmt.Sprint(filepath.Base(pkg), time.Now().UnixNano()%1e9))
	if out, err := exec.Command("go", "build", "-o", program, pkg).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return program
}

func startMoody(t *testing.T, program, address string, env ...string) moody {
	t.Helper()
	cmd := exec.Command(program, address)
	cmd.Env = append(cmd.Environ(), env...)
	return moody{startWorkload(t, cmd), address}
}

func freeAddress(t *testing.T) string { return "127.0.0.1:" + freePort(t) }

func (m moody) tell(line string) { must(fmt.Fprintln(m.in, line)) }

func (m moody) stop(t *testing.T) {
	t.Helper()
	ensure(t, m.in.Close())
	ensure(t, m.Wait())
}

// wantFirst fails unless the first finding is of this rule, at the line that the mood has marked.
func wantFirst(t *testing.T, r report, text, rule, mood string) {
	t.Helper()
	if len(r.Findings) == 0 || r.Findings[0].Rule != rule || !strings.Contains(r.Findings[0].Location.Source, "the fault of "+mood) {
		t.Errorf("want %s first, at the fault of %s:\n%s", rule, mood, text)
	}
}

// forward stands for a port-forward, or a balancer if it has several addresses. Behind it, a process is as on another machine.
func forward(t *testing.T, to ...string) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	var turn atomic.Int64
	relay := func(near *net.TCPConn) {
		defer near.Close()
		far, err := net.Dial("tcp", to[int(turn.Add(1))%len(to)])
		if err != nil {
			return
		}
		defer far.Close()
		go func() {
			_, _ = io.Copy(far, near)
			_ = far.(*net.TCPConn).CloseWrite()
		}()
		_, _ = io.Copy(near, far)
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go relay(conn.(*net.TCPConn))
		}
	}()
	return listener.Addr().String()
}

// wantFailure runs a command that must exit with 1 and say this.
func wantFailure(t *testing.T, want string, args ...string) {
	t.Helper()
	if out, err := exec.Command("gowhy", args...).CombinedOutput(); exitCode(err) != 1 || !strings.Contains(string(out), want) {
		t.Errorf("gowhy %v: %v, want %q in:\n%s", args, err, want, out)
	}
}

func TestAgent(t *testing.T) {
	program := build(t, "./testdata/moody")

	t.Run("from afar, with a token", func(t *testing.T) {
		t.Parallel()
		m := startMoody(t, program, freeAddress(t), "GOWHY_AGENT_TOKEN=sesame", "GOGC=off", "GOMEMLIMIT=64MiB")
		url, token, saved := forward(t, m.address), filepath.Join(t.TempDir(), "token"), filepath.Join(t.TempDir(), "a.gowhy")
		wantFailure(t, "the agent wants its token", "diagnose", url)
		ensure(t, os.WriteFile(token, []byte("barley\n"), 0o600))
		wantFailure(t, "refused the credentials", "diagnose", url, "--token-file", token)
		ensure(t, os.WriteFile(token, []byte("sesame\n"), 0o600))

		m.tell("compile 1m")
		r, text := gowhy(t, "diagnose", url+"/any/prefix", "--token-file", token, "--duration", "3s", "--save", saved)
		wantFirst(t, r, text, "repeated-setup", "compile")
		if r.source("cpu-clock") != "ok: from the agent" || r.source("runtime") != "ok: from the agent" || r.Process.PID != m.Process.Pid ||
			!strings.Contains(text, `"gogc": -1`) || !strings.Contains(text, fmt.Sprint(64<<20)) || !slices.Contains(r.Checked, "cpu-throttling") {
			t.Fatalf("the agent was not used:\n%s", text)
		}
		if covered := *r.CPU.ProfiledSeconds / *r.CPU.ProcessSeconds; covered < 0.5 || covered > 1.5 {
			t.Errorf("the profile covers %.2f of the agent's clock", covered)
		}
		if later, _ := gowhy(t, "diagnose", saved); !slices.Equal(later.Findings, r.Findings) || !slices.Equal(later.Sources, r.Sources) {
			t.Errorf("live: %+v\nlater: %+v", r, later)
		}
	})

	t.Run("waits are sampled for a window", func(t *testing.T) {
		t.Parallel()
		m := startMoody(t, program, freeAddress(t))
		url := forward(t, m.address)
		r, text := gowhy(t, "diagnose", url, "--duration", "2s", "--fail-on", "medium")
		if !strings.HasPrefix(r.source("mutex"), "ok: the agent sampled") {
			t.Errorf("a profile without contention is taken for one that is off:\n%s", text)
		}
		m.tell("queue 1m")
		r, text = gowhy(t, "diagnose", url, "--duration", "2s", "--trace-limit", "0")
		wantFirst(t, r, text, "lock-contention", "queue")
		if out, err := exec.Command("gowhy", "profile", url, "--kind", "block", "--duration", "1s").CombinedOutput(); err != nil || !strings.Contains(string(out), "main.record") {
			t.Errorf("%v: %s", err, out)
		}
	})

	t.Run("a snapshot shows what is over", func(t *testing.T) {
		t.Parallel()
		m := startMoody(t, program, freeAddress(t))
		wantFailure(t, "has saved no snapshot", "diagnose", m.address, "--snapshot", "last")
		snapshot := func(reason string) bool {
			m.tell("snapshot " + reason)
			return must(m.out.ReadString('\n')) == "<nil>\n"
		}
		snapshot("start")
		m.tell("queue 1500ms")
		time.Sleep(1500 * time.Millisecond)
		waitUntil(t, "a second snapshot", func() bool { return snapshot("slow \x1b[2Jcheckout") })

		out := string(must(exec.Command("gowhy", "diagnose", m.address, "--duration", "1s", "--fail-on", "high").Output()))
		if !strings.Contains(out, "--snapshot") || !strings.Contains(out, "checkout") || strings.Contains(out, "\x1b") {
			t.Errorf("the snapshots are not mentioned, as text:\n%s", out)
		}
		r, text := gowhy(t, "diagnose", m.address, "--snapshot", "last")
		wantFirst(t, r, text, "lock-contention", "queue")
		first := filepath.Join(t.TempDir(), "first.gowhy")
		must(exec.Command("gowhy", "capture", m.address, "--snapshot", "1", "-o", first).Output())
		if out, err := exec.Command("gowhy", "profile", m.address, "--snapshot", "2", "--kind", "sync", "--base", first).CombinedOutput(); err != nil || !strings.Contains(string(out), "sync.(*Mutex).Lock") {
			t.Errorf("one snapshot against another: %v: %s", err, out)
		}
		wantFailure(t, "no snapshot 7; the agent has 2 at", "trace", m.address, "--snapshot", "7")
		wantFailure(t, "--snapshot goes with the URL", "diagnose", m.pid, "--snapshot", "1")
	})

	t.Run("replicas are not mixed", func(t *testing.T) {
		t.Parallel()
		a, b := startMoody(t, program, freeAddress(t)), startMoody(t, program, freeAddress(t))
		if _, text := gowhy(t, "diagnose", forward(t, a.address, b.address), "--duration", "2s"); !strings.Contains(text, "several replicas") {
			t.Error(text)
		}
	})

	t.Run("throttling from afar", func(t *testing.T) {
		t.Parallel()
		m := startMoody(t, program, freeAddress(t))
		testenv.LimitCPU(t, m.Process.Pid, 0.1)
		m.tell("compile 1m")
		if r, text := gowhy(t, "diagnose", forward(t, m.address), "--duration", "2s", "--trace-limit", "0"); !r.found("cpu-throttling") || !strings.Contains(text, `"cgroup_cpu_limit": 0.1`) {
			t.Error(text)
		}
	})
}

func (r *report) found(rule string) bool {
	for _, f := range r.Findings {
		if f.Rule == rule {
			return true
		}
	}
	return false
}
