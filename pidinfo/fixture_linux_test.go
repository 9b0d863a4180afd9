package pidinfo

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// tester is what testing.T and rapid.T share.
type tester interface {
	Helper()
	Fatal(...any)
}

func check(t tester, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

// A fixture is a folder that stands in for /proc.
type fixture struct {
	t    tester
	root string
}

func newFixture(t *testing.T) fixture { return fixture{t, t.TempDir()} }

func (f fixture) write(name, text string) {
	name = filepath.Join(f.root, name)
	check(f.t, os.MkdirAll(filepath.Dir(name), 0o755))
	check(f.t, os.WriteFile(name, []byte(text), 0o644))
}

// A fake is a task in a fixture. Its times are ticks.
type fake struct {
	pid, ppid                     int
	name                          string
	user, system, children, start int
}

func (p fake) stat() string {
	return fmt.Sprintf("%d (%s) S %d 1 1 0 -1 0 7 0 2 0 %d %d %d 0 20 0 1 0 %d 4096 25 0 0 0 0 0 0 0 0 0 0\n",
		p.pid, p.name, p.ppid, p.user, p.system, p.children, p.start)
}

func (f fixture) put(procs ...fake) {
	for _, p := range procs {
		f.write(fmt.Sprint(p.pid, "/stat"), p.stat())
	}
}

func (f fixture) remove(pid int) { check(f.t, os.RemoveAll(filepath.Join(f.root, fmt.Sprint(pid)))) }

// watch returns a function that takes the next sample.
func watch(t *testing.T, opt Options) func() *Sample {
	t.Helper()
	s, err := New(opt)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return func() *Sample {
		t.Helper()
		sample, err := s.Sample()
		check(t, err)
		return sample
	}
}

func (s *Sample) find(pid int) *Process {
	for _, p := range s.Processes {
		if p.ID == pid {
			return p
		}
	}
	return nil
}

func ticks(n int) time.Duration { return time.Duration(n) * tick }
