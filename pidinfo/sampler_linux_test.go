package pidinfo

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

func TestOddNamesDoNotShiftFields(t *testing.T) {
	for _, name := range []string{"Web Content 2", "a) R 1 (b", "", ")", "two\nlines", "工作线程工\xe4"} {
		f := newFixture(t)
		f.put(fake{pid: 5, ppid: 3, name: name, user: 10, system: 4})
		next := watch(t, Options{Root: f.root})
		next()
		f.put(fake{pid: 5, ppid: 3, name: name, user: 40, system: 14})
		p := next().Processes[0]
		equal(t, "name", p.Name, name)
		equal(t, "state", p.State, 'S')
		equal(t, "parent", p.PPID, 3)
		equal(t, "recent", p.Recent, Times{CPU: ticks(40), User: ticks(30), System: ticks(10)})
		equal(t, "RSS", p.RSS, 25*uint64(os.Getpagesize()))
		equal(t, "exact CPU", p.Known.Has(FieldExactCPU), false)
	}
}

func TestReusedPIDIsANewProcess(t *testing.T) {
	f := newFixture(t)
	f.put(fake{pid: 9, name: "old", user: 500, start: 100})
	all := watch(t, Options{Root: f.root})
	one, err := New(Options{Root: f.root, PIDs: []int{9}})
	check(t, err)
	defer one.Close()
	all()
	_, err = one.Sample()
	check(t, err)

	f.put(fake{pid: 9, name: "new", user: 3, start: 900})
	p := all().Processes[0]
	equal(t, "name", p.Name, "new")
	equal(t, "start", p.Started, ticks(900))
	equal(t, "recent CPU", p.Recent.CPU, ticks(3))
	equal(t, "total CPU", p.Total.CPU, ticks(3))
	if _, err := one.Sample(); !errors.Is(err, ErrNoProcess) {
		t.Errorf("a sampler of the old process gave %v, want ErrNoProcess", err)
	}
}

func TestUnreadableProcessMakesTheViewPartial(t *testing.T) {
	f := newFixture(t)
	f.put(fake{pid: 1, name: "init"})
	f.write("2/stat/folder", "") // unreadable for root too
	next := watch(t, Options{Root: f.root})
	s := next()
	equal(t, "processes", len(s.Processes), 1)
	equal(t, "partial", s.Partial, true)

	// Coming into view late, with an hour of CPU behind it, is no spike.
	f.remove(2)
	f.write("uptime", "7200.00 0.00\n")
	f.put(fake{pid: 2, name: "old", user: 360000})
	next = watch(t, Options{Root: f.root})
	f.remove(2)
	next()
	f.put(fake{pid: 2, name: "old", user: 360000})
	s = next()
	equal(t, "partial", s.Partial, false)
	equal(t, "total", s.TotalCPU, 0)
	if p := s.find(2); p.Percent(p.Recent.CPU) > 50 {
		t.Errorf("CPU = %v%%, want its mean of 50%%", p.Percent(p.Recent.CPU))
	}
}

func TestSmapsIsOpenedOnlyOnRequest(t *testing.T) {
	f := newFixture(t)
	f.put(fake{pid: 1, name: "big"}, fake{pid: 2, name: "refused"})
	f.write("1/smaps", "")
	f.write("1/smaps_rollup", "Rss: 9 kB\nPss: 7 kB\n")
	events, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	check(t, err)
	defer unix.Close(events)
	_, err = unix.InotifyAddWatch(events, filepath.Join(f.root, "1"), unix.IN_OPEN)
	check(t, err)
	opened := func() bool {
		buf := make([]byte, 1<<16)
		n, err := unix.Read(events, buf)
		check(t, err)
		return strings.Contains(string(buf[:n]), "smaps")
	}

	p := watch(t, Options{Root: f.root, Threads: true})().find(1)
	equal(t, "opened by default", opened(), false)
	equal(t, "PSS known by default", p.Known.Has(FieldPSS), false)
	s := watch(t, Options{Root: f.root, Fields: FieldPSS})()
	equal(t, "opened on request", opened(), true)
	equal(t, "PSS", s.find(1).PSS, 7<<10)
	equal(t, "missing PSS known", s.find(2).Known.Has(FieldPSS), false)
}

func TestIO(t *testing.T) {
	f := newFixture(t)
	f.put(fake{pid: 1}, fake{pid: 2})
	f.write("1/io", "rchar: 1\nwchar: 2\nsyscr: 3\nsyscw: 4\nread_bytes: 5\nwrite_bytes: 6\ncancelled_write_bytes: 7\n")
	s := watch(t, Options{Root: f.root, Fields: FieldIO})()
	equal(t, "I/O", s.find(1).IO, IO{Read: 1, Written: 2, ReadCalls: 3, WriteCalls: 4, StorageRead: 5, StorageWritten: 6})
	equal(t, "known", s.find(1).Known.Has(FieldIO), true)
	equal(t, "known without the file", s.find(2).Known.Has(FieldIO), false)
}

func TestThreadsWithoutSchedstatFallBackToTicks(t *testing.T) {
	f := newFixture(t)
	set := func(user int, schedstat string) {
		f.put(fake{pid: 4, name: "main", user: 2 * user})
		f.write("4/task/4/stat", fake{pid: 4, name: "main", user: user}.stat())
		f.write("4/task/4/schedstat", schedstat)
		f.write("4/task/11/stat", fake{pid: 11, name: "worker", user: user}.stat())
	}
	set(1, "10000000 5 1\n")
	next := watch(t, Options{Root: f.root, Threads: true})
	next()
	set(3, "30000123 905 2\n")
	threads := next().Processes[0].Threads
	equal(t, "threads", len(threads), 2)
	equal(t, "with schedstat", threads[0].Recent, Times{CPU: 20000123, User: 20000123, RunQueueWait: 900})
	equal(t, "without", threads[1].Recent.CPU, ticks(2))
	equal(t, "its wait is known", threads[1].Known.Has(FieldRunQueueWait), false)
}

func TestErrors(t *testing.T) {
	f := newFixture(t)
	f.put(fake{pid: 8})
	f.write("8/status", "Name:\tx\nTgid:\t7\n")
	for pid, want := range map[int]string{6: "pid 6: no such process", 0: "pid 0", 8: "a thread of process 7"} {
		_, err := New(Options{Root: f.root, PIDs: []int{pid}})
		if !errors.Is(err, ErrNoProcess) || !strings.Contains(err.Error(), want) {
			t.Errorf("pid %d: got %v, want ErrNoProcess with %q", pid, err, want)
		}
	}
	if _, err := New(Options{Root: f.root + "/absent"}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("absent root: got %v", err)
	}
	s, err := New(Options{Root: f.root})
	check(t, errors.Join(err, s.Close(), s.Close()))
	if _, err := s.Sample(); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("after Close: got %v", err)
	}
}

func TestFind(t *testing.T) {
	f := newFixture(t)
	f.put(fake{pid: 30, name: "a-very-long-pro"}, fake{pid: 4, name: "nginx"}, fake{pid: 200, name: "nginx"}, fake{pid: 7, name: "nginx-x"})
	f.write("30/cmdline", "/opt/a-very-long-program\x00nginx\x00")
	f.put(fake{pid: 31, name: "a-very-long-scr"}, fake{pid: 32, name: "vi"})
	f.write("31/cmdline", "/bin/sh\x00-e\x00./a-very-long-script.sh\x00")
	f.write("32/cmdline", "vi\x00a-very-long-script.sh\x00")
	for name, want := range map[string][]int{
		"a-very-long-script.sh": {31}, "a-very-long-scrawl": nil,
		"nginx": {4, 200}, "a-very-long-program": {30}, "/opt/a-very-long-program": {30}, "ngin": nil, ".": nil,
	} {
		got, err := Find(f.root, name)
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("Find(%q) = %v, %v; want %v", name, got, err, want)
		}
	}
}

// TestTreeFollowsAModel lets a tree fork, work, exit and reuse pids at random.
// Its root reaps orphans, so every tick of work must be counted exactly once.
func TestTreeFollowsAModel(t *testing.T) {
	const root, stranger, maxPID = 5, 1, 12
	base := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(base, "")
		check(t, err)
		f := fixture{t, dir}
		model := map[int]*fake{root: {pid: root, ppid: stranger, user: 50, children: 70}}
		f.put(fake{pid: stranger}, *model[root])
		s, err := New(Options{Root: dir, PIDs: []int{root}, Descendants: true})
		check(t, err)
		defer s.Close()
		_, err = s.Sample()
		check(t, err)

		var births, worked int
		recent := map[*fake]int{}
		pick := func(t *rapid.T) *fake {
			return model[rapid.SampledFrom(slices.Sorted(maps.Keys(model))).Draw(t, "pid")]
		}
		t.Repeat(map[string]func(*rapid.T){
			"fork": func(t *rapid.T) {
				pid := rapid.IntRange(stranger+1, maxPID).Draw(t, "child")
				if model[pid] != nil {
					t.Skip()
				}
				births++
				model[pid] = &fake{pid: pid, ppid: pick(t).pid, start: births}
			},
			"work": func(t *rapid.T) {
				p, n := pick(t), rapid.IntRange(1, 99).Draw(t, "ticks")
				p.user, worked, recent[p] = p.user+n, worked+n, recent[p]+n
			},
			"exit": func(t *rapid.T) {
				p := pick(t)
				if p.pid == root {
					t.Skip()
				}
				model[p.ppid].children += p.user + p.children
				delete(model, p.pid)
				f.remove(p.pid)
				for _, child := range model {
					if child.ppid == p.pid {
						child.ppid = root
					}
				}
			},
			"sample": func(t *rapid.T) {
				for _, p := range model {
					f.put(*p)
				}
				sample, err := s.Sample()
				check(t, err)
				if len(sample.Processes) != len(model) || sample.TotalCPU != ticks(worked) {
					t.Fatalf("%d processes used %v, want %d and %v", len(sample.Processes), sample.TotalCPU, len(model), ticks(worked))
				}
				for i, pid := range slices.Sorted(maps.Keys(model)) {
					got, want := sample.Processes[i], model[pid]
					if got.ID != pid || got.PPID != want.ppid || got.Recent.CPU != ticks(recent[want]) {
						t.Fatalf("got %+v, want %+v with %d recent ticks", got, want, recent[want])
					}
				}
				clear(recent)
			},
		})
	})
}

func TestUnwaitedChildDoesNotHideLaterOnes(t *testing.T) {
	f := newFixture(t)
	f.put(fake{pid: 1}, fake{pid: 2, ppid: 1, user: 9000})
	next := watch(t, Options{Root: f.root})
	next()
	f.remove(2) // and pid 1 gains nothing, as with SA_NOCLDWAIT
	next()
	next()
	f.put(fake{pid: 1, children: 100})
	equal(t, "total", next().TotalCPU, time.Second)
}
