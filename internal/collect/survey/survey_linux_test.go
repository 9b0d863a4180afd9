package survey

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/gowhy/gowhy/internal/collect/goruntime"
	"github.com/gowhy/gowhy/pidinfo"
)

func watchSelf(t *testing.T, opt Options) *Survey {
	opt.Processes = []string{strconv.Itoa(os.Getpid())}
	s, err := New(opt)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// await samples until the process is watched and done.
func await(t *testing.T, s *Survey, pid int, done func(*Process) bool) *Process {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		sample, err := s.Sample()
		if err != nil {
			t.Fatal(err)
		}
		for _, p := range slices.Concat(sample.Watched, sample.Gone) {
			if p.ID == pid && done(p) {
				return p
			}
		}
	}
	t.Fatal("timed out")
	return nil
}

func isGo(p *Process) bool { return p.Go != nil }

func TestARuntimeIsRead(t *testing.T) {
	s := watchSelf(t, Options{})
	g := await(t, s, os.Getpid(), isGo).Go
	if g.Err != nil || g.Version != runtime.Version() || g.Stats.GOMAXPROCS.V != runtime.GOMAXPROCS(0) {
		t.Fatalf("%+v", g)
	}
	await(t, s, os.Getpid(), func(*Process) bool {
		runtime.GC()
		rate, known := g.Rate(func(s *goruntime.Stats) goruntime.Value[uint64] { return s.GCCycles })
		return known && rate > 0
	})
}

func TestNoMemoryStillKnowsGo(t *testing.T) {
	g := await(t, watchSelf(t, Options{NoMemory: true}), os.Getpid(), isGo).Go
	if !errors.Is(g.Err, ErrMemoryOff) || g.Version != runtime.Version() || g.meter != nil {
		t.Errorf("%+v", g)
	}
}

func TestAChildComesAndGoes(t *testing.T) {
	s := watchSelf(t, Options{})
	self := await(t, s, os.Getpid(), isGo)
	cmd := exec.CommandContext(t.Context(), "sleep", "60")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	child := await(t, s, cmd.Process.Pid, func(p *Process) bool { return p.probe.program != fileID{} })
	if !child.Born || !child.Chosen || child.Parent != self || child.Go != nil || child.Program != "sleep" || child.User == "" {
		t.Errorf("%+v", child)
	}
	if !Exists(child.ID, child.Started) || Exists(child.ID, child.Started+time.Second) {
		t.Error("a process is told by its pid and its start together")
	}
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	await(t, s, child.ID, func(p *Process) bool { return p.Gone })
	if n, known := OpenFiles(child.ID); n != 0 || !known {
		t.Errorf("after its exit it has %d files (%v)", n, known)
	}
}

func TestAnotherUsersProcessIsNotExamined(t *testing.T) {
	s := watchSelf(t, Options{Users: []string{strconv.Itoa(os.Geteuid() + 1)}})
	p := await(t, s, os.Getpid(), func(*Process) bool { return s.n > 2 })
	if p.Chosen || p.Go != nil || !p.probe.stale || len(s.sample.Processes) > 0 {
		t.Errorf("%+v", p)
	}
}

func TestLongNames(t *testing.T) {
	for want, args := range map[string][]string{
		"a-rather-long-name":    {"/bin/a-rather-long-name", "x"},
		"a-rather-long-name.sh": {"/bin/sh", "./a-rather-long-name.sh"},
		"a-rather-long-n":       {"a-rather-long-name: serving 10.0.0.1"},
	} {
		if got := programOf(&pidinfo.Process{Task: pidinfo.Task{Name: "a-rather-long-n"}, Args: args}); got != want {
			t.Errorf("%q: got %q", args, got)
		}
	}
}

func TestCgroupIn(t *testing.T) {
	for text, want := range map[string]string{
		"0::/system.slice/a:b.service\n": "/system.slice/a:b.service",
		"5:memory:/a/much/longer/path/than/any\n4:cpu,cpuacct:/\n1:name=systemd:/api.service\n": "/api.service",
		"": "",
	} {
		if got := cgroupIn(text); got != want {
			t.Errorf("%q: got %q", text, got)
		}
	}
}
