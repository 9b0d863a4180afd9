package process

import (
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// With BURN set, the test binary is a program that uses that much CPU time and 64 MB.
func TestMain(m *testing.M) {
	d, err := time.ParseDuration(os.Getenv("BURN"))
	if err != nil {
		os.Exit(m.Run())
	}
	held := touched(64 << 20)
	for u := (syscall.Rusage{}); time.Duration(u.Utime.Nano()+u.Stime.Nano()) < d; {
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &u)
	}
	runtime.KeepAlive(held)
	syscall.Exit(0)
}

func touched(size int) []byte {
	b := make([]byte, size)
	for i := 0; i < size; i += 4096 {
		b[i] = 1
	}
	return b
}

func start(t *testing.T, script string) *Process {
	t.Helper()
	p, err := Start(Command{Script: script, Env: []string{"SELF=" + os.Args[0]}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	return p
}

func finish(t *testing.T, script string) Exit {
	t.Helper()
	exit, err := start(t, script).Wait()
	if err != nil {
		t.Fatal(err)
	}
	return exit
}

func TestPeakMemoryIsTheChildsOwn(t *testing.T) {
	held := touched(400 << 20)
	if exit := finish(t, "true"); exit.PeakRSS == 0 || exit.PeakRSS > 5<<20 {
		t.Errorf("%+v", exit)
	}
	if exit := finish(t, `BURN=1ms "$SELF"`); exit.PeakRSS < 64<<20 || exit.PeakRSS > 300<<20 {
		t.Errorf("%+v", exit)
	}
	runtime.KeepAlive(held)
}

func TestCPUIsThatOfTheWholeTree(t *testing.T) {
	// The second is an orphan, for which no shell waits. cat ends when it does.
	exit := finish(t, `BURN=200ms "$SELF"; (BURN=200ms "$SELF" &) | cat`)
	if exit.CPU < 390*time.Millisecond || exit.CPU > 2*time.Second || exit.User+exit.System != exit.CPU || exit.Threads < 2 || exit.Switches == 0 {
		t.Errorf("%+v", exit)
	}
}

func TestStraysAreKilled(t *testing.T) {
	p := start(t, "setsid sleep 60 & echo $!")
	stdout, _ := p.Output()
	pid, _ := strconv.Atoi(strings.TrimSpace(string(stdout)))
	if exit, _ := p.Wait(); pid == 0 || exit.Strays != 1 || syscall.Kill(pid, 0) == nil {
		t.Errorf("pid %d: %+v", pid, exit)
	}
}

func TestARunningTreeIsReadAndStopped(t *testing.T) {
	p := start(t, `BURN=100ms "$SELF"; sleep 60`)
	for limit := time.Now().Add(20 * time.Second); p.Read().CPU < 95*time.Millisecond; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("%+v", p.Read())
		}
	}
	if exit, err := p.Stop(); err != nil || !exit.Stopped || exit.Signal != "SIGTERM" || p.Read().Known {
		t.Errorf("%+v, %v", exit, err)
	}
}

func TestFailuresAreNamed(t *testing.T) {
	for script, want := range map[string]string{"exit 3": "exited with status 3", "kill -KILL $$": "was ended by the signal SIGKILL", "true": ""} {
		if got := finish(t, script).Failure(); got != want {
			t.Errorf("%s: %q", script, got)
		}
	}
	if _, err := Start(Command{Args: []string{"./missing"}}); err == nil || !strings.Contains(err.Error(), "no such file") {
		t.Error(err)
	}
}

func TestWordsSurviveTheShell(t *testing.T) {
	c := Command{Args: []string{"printf", `%s\n`, "a b", "it's", "$HOME", "", "*", "~"}}
	for _, c := range []Command{c, {Script: c.String()}} {
		p, err := Start(c)
		if err != nil {
			t.Fatal(err)
		}
		if stdout, _ := p.Output(); string(stdout) != "a b\nit's\n$HOME\n\n*\n~\n" {
			t.Errorf("%s: %q", c, stdout)
		}
	}
}

func TestProgram(t *testing.T) {
	for script, want := range map[string]string{
		"./app -n 'a;b'": "./app", "GOGC=50 X='a b' app >out": "app", "a && b": "", "a | b": "", `a "$(b)"`: "", "$APP": "", "a 'open": "",
	} {
		if word, at := Program(script); word != want || !strings.HasPrefix(script[at:], word) {
			t.Errorf("%s: %q at %d", script, word, at)
		}
	}
}

func TestParseCPUs(t *testing.T) {
	allowed, _ := allowedCPUs()
	first := strconv.Itoa(allowed[0])
	if cpus, err := ParseCPUs(first + "-" + first); err != nil || !slices.Equal(cpus, allowed[:1]) {
		t.Error(cpus, err)
	}
	for _, text := range []string{"", "1-0", "x", "-1", "0-99999999999"} {
		if _, err := ParseCPUs(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
	if _, err := OtherCPUs(allowed); err == nil {
		t.Error("no CPU is left")
	}
}
